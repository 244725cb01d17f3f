"""Numerals, folding, denial, yes and no, and clauses."""

import cn2an
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.text.clauses import clauses, sentences
from engine.text.folding import fold, label_key
from engine.text.numerals import number, number_range, whole_number
from engine.text.replies import opening_answer, yes_or_no
from skills.medication.checker import CHECKER
from skills.trial.safety.noticing import signs
from skills.trial.study.seriousness import criteria_in

DIGITS = "零一二三四五六七八九"


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("一百八", 180, 180), ("两百六", 260, 260), ("一百零八", 108, 108), ("半", 0.5, 0.5), ("两点五", 2.5, 2.5),
        ("三点四五", 3.45, 3.45), ("一八五", 185, 185), ("百", 100, 100), ("07", 7, 7), ("零五", 5, 5),
        ("两三", 2, 3), ("一两", 1, 2), ("三五", 3, 5), ("三四十", 30, 40), ("十一二", 11, 12),
        ("一百七八", 170, 180), ("两三百", 200, 300), ("2-3", 2, 3), ("二十到三十", 20, 30),
    ],
)  # fmt: skip
def test_numerals(text, low, high):
    assert number_range(text) == (low, high)


@given(st.integers(0, 9999))
def test_a_number_written_out_is_itself(value):
    assert whole_number(cn2an.an2cn(value)) == whole_number(str(value)) == value


@given(st.integers(1, 9), st.integers(1, 9))
def test_spoken_hundreds_leave_out_the_ten(hundreds, tens):
    assert number(f"{DIGITS[hundreds]}百{DIGITS[tens]}") == hundreds * 100 + tens * 10


@given(st.integers(1, 8), st.sampled_from([("", 1), ("十", 10), ("百", 100)]))
def test_neighbouring_digits_are_a_range_and_no_whole_number(digit, unit):
    text = DIGITS[digit : digit + 2] + unit[0]
    assert number_range(text) == (digit * unit[1], (digit + 1) * unit[1])
    with pytest.raises(ValueError, match=text):
        whole_number(text)


@given(
    st.text(DIGITS + "两十百半点", min_size=1, max_size=5), st.sampled_from(["血压{}", "{}岁", "停药{}天", "孕{}周"])
)
def test_no_run_of_numerals_stops_a_check(run, form):
    assert CHECKER.get().check(f"{form.format(run)}，胃溃疡，能用布洛芬吗").action == "BLOCK"


@pytest.mark.parametrize("pressure", ["180", "一百八", "两百一", "二百零五", "一百七八"])
def test_a_spoken_blood_pressure_blocks_like_a_written_one(pressure):
    assert CHECKER.get().check(f"血压{pressure}，能用依托考昔吗").action == "BLOCK"


@given(st.text())
def test_folding_keeps_places_and_splitting_loses_nothing(text):
    assert len(fold(text)) == len(text)
    assert "".join(sentences(text)) == text


def test_labels_and_clauses():
    assert label_key("篩選號＊ ") == label_key("筛选_号")
    assert clauses("每次0.5g，饭后服. Stop！") == ["每次0.5g", "饭后服", " Stop"]
    assert sentences("他说“好。”每次0.5g；再看\n完") == ["他说“好。”", "每次0.5g；", "再看\n", "完"]


@pytest.mark.parametrize(
    ("criterion", "texts"),
    [
        ("death", "抢救无效死亡|因不良事件死亡|不明原因死亡|未住院，死亡|FATAL|not recovered and died|致死"),
        ("death", "未痊愈、死亡|无好转、死亡"),
        ("hospitalisation", "非计划住院|不良事件导致住院|导致住院或延长住院时间|不得不住院|Hospitalization"),
        ("hospitalisation", "导致住院医疗|需住院处理|不舒服、住院了"),
        ("other", "其他重要医学事件|无明显诱因出现消化道出血|不明显的骨折|起初没发现骨折，后来查出来了"),
    ],
)
def test_a_serious_event_counts_in_data_and_in_chat(criterion, texts):
    for text in texts.split("|"):
        assert criterion in criteria_in(text), text
        assert criterion in {sign.criterion for sign in signs(f"P003 {text}") if not sign.denied}, text


@pytest.mark.parametrize(
    "text",
    [
        "未发现消化道出血", "没有明显消化道出血", "未见明确骨折", "未导致住院或延长住院", "非致死性", "不危及生命",
        "但是不需要住院", "住院：否", "non-fatal", "did not require hospitalization", "停药后事件消失",
    ],
)  # fmt: skip
def test_a_denied_event_counts_in_neither(text):
    assert not criteria_in(text)
    assert all(sign.denied for sign in signs(f"P003 {text}"))


@pytest.mark.parametrize(
    ("answer", "texts"),
    [
        ("yes", "是|是的。|对对对|嗯嗯|有的|没错|确认|问了，有|肯定有|Yes|有过|患者说有"),
        ("no", "没有|肯定没有|没有没有|问了，没有|都没有啊|不是|无|嗯，没有|从来没有过|阴性|沒有|不|不对"),
        ("unsure", "应该没有吧|不知道|不太清楚|好像有|还没问|没查|记不清了|不确定|没有吧|没有？|不是没有|有没有不清楚"),
        (None, "|好的|问了|有没有|是不是|有吗|没问题|没有发烧|没有了|不都是|不过|不过敏|没有，但是有哮喘|D"),
    ],
)
def test_yes_or_no(answer, texts):
    assert {text: yes_or_no(text) for text in texts.split("|")} == dict.fromkeys(texts.split("|"), answer)


def test_an_answer_may_open_a_longer_message():
    texts = ["有，十年了", "有，不记得了", "嗯，没有，血压正常", "不清楚，家属不在", "有点咳嗽"]
    assert [opening_answer(text) for text in texts] == ["yes", "yes", "no", "unsure", None]
