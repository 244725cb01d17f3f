import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.masking.masker import Masker
from skills.medication.checker import CHECKER
from tests.masking.labelled import masked_offsets, read_notes

NOTES = list(read_notes("tuning"))


def sparing(*words):
    return lambda text: [match.span() for word in words for match in re.finditer(re.escape(word), text)]


@pytest.mark.parametrize(("text", "spans"), NOTES, ids=range(len(NOTES)))
def test_exactly_the_labelled_spans_are_masked(text, spans):
    assert masked_offsets(text, sparing()) == {at for _, start, end in spans for at in range(start, end)}, text


def test_placeholders_outlive_the_masker_and_a_found_value_needs_no_cue():
    first = Masker(sparing())
    assert first.mask("高平来过。姓名：高平，住院号 55123") == "[姓名1]来过。姓名：[姓名1]，住院号 [病案号1]"
    assert first.found == {"names": 2, "medical_record": 1}
    later = Masker(sparing(), json.loads(json.dumps(first.placeholders)))
    assert later.mask("55123是高平吗，还是155123？患者王芳呢") == "[病案号1]是[姓名1]吗，还是155123？患者[姓名2]呢"
    assert later.restore("【姓名1】和[姓名2]，[姓名9]") == "高平和王芳，[姓名9]"


def test_a_value_is_found_again_in_another_width():
    masker = Masker(sparing())
    masker.mask("住院号：５５１２３")
    assert "55123" not in masker.mask("查 55123")


@pytest.mark.parametrize(
    ("text", "spared", "masked"),
    [
        ("通知张建国，患者徐长卿过敏", ["张建国", "徐长卿"], "通知张建国，患者徐长卿过敏"),
        ("患者李明华今天来", ["李明"], "患者[姓名1]今天来"),
        ("患者王芳青蒿素过敏", ["青蒿素"], "患者[姓名1]青蒿素过敏"),
        ("患者王安定，男，45岁", ["安定"], "患者[姓名1]，男，45岁"),
        ("01005的电话是13901005123", ["01005"], "01005的电话是[电话1]"),
        ("患者编号 201-716-1160", ["201-716-1160"], "患者编号 201-716-1160"),
    ],
)
def test_spared_words_stay_but_shelter_nothing_longer(text, spared, masked):
    assert Masker(sparing(*spared)).mask(text) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("姓名：白薇", "姓名：[姓名1]"),
        ("患者黄杨宁，男，56岁", "患者[姓名1]，男，56岁"),
        ("苏叶 女 30岁", "[姓名1] 女 30岁"),
        ("白薇10g，徐长卿10g", "白薇10g，徐长卿10g"),
        ("高血压，男，56岁", "高血压，男，56岁"),
    ],
)
def test_a_herbs_name_is_masked_where_only_a_person_stands(text, masked):
    assert Masker(CHECKER.get().spans).mask(text) == masked


def test_skills_are_not_asked_about_a_message_with_nothing_to_mask():
    asked = []
    masker = Masker(lambda text: asked.append(text) or ())
    masker.mask("患者胃溃疡，能用布洛芬吗")
    masker.mask("电话13800138000")
    assert asked == ["电话13800138000"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("时雨今天发烧", "[姓名1]今天发烧"),
        ("问一下，时雨昨晚又住院了", "问一下，[姓名1]昨晚又住院了"),
        ("3床周达峰", "[床号1][姓名1]"),
        ("P001周建国", "P001[姓名1]"),
        *((text, text) for text in ("朋友今天发烧", "居然今天没来", "约2周达峰", "1-2 周达峰", "医生：先停华法林")),
    ],
)
def test_the_words_around_it_tell_a_name_from_a_word(text, masked):
    assert Masker(sparing()).mask(text) == masked


@pytest.mark.parametrize("typed", ["[姓名1]", "【姓名 1】", "[原文姓名1]"])
def test_a_placeholder_typed_by_the_user_never_stands_for_someone(typed):
    masker = Masker(sparing())
    earlier = masker.mask(f"{typed}是谁？")
    assert masker.mask("患者张建国") == "患者[姓名1]"
    later = masker.mask(f"{typed}和张建国")
    assert "[姓名1]" not in earlier
    assert masker.restore(earlier + later) == f"{typed}是谁？{typed}和张建国"


def test_json_stays_json():
    note = {"note": "第一行\nli@example.com\n患者张建国", "url": "https://example.org/a"}
    masked = json.loads(Masker(sparing()).mask(json.dumps(note, ensure_ascii=False)))
    assert masked == {"note": "第一行\n[邮箱1]\n患者[姓名1]", "url": "[网址1]"}


PIECES = sorted({piece for text, _ in NOTES for piece in re.findall(r".{1,7}", text)})
TYPED = st.sampled_from(["[姓名1]", "【电话1】", "[原文姓名1]", "[", "原文", "姓名1]"])


@given(st.lists(st.sampled_from(PIECES) | TYPED | st.text(max_size=3), max_size=12).map("".join))
def test_restoring_gives_back_the_text(text):
    masker = Masker(sparing("华法林", "P001"))
    assert masker.restore(masker.mask(text)) == text


def test_a_second_scan_finds_nothing():
    for text, _ in NOTES:
        scanner = Masker(sparing())
        scanner.mask(Masker(sparing()).mask(text))
        assert not scanner.placeholders, text


@given(st.from_regex(r"1[3-9][0-9]{9}", fullmatch=True), st.sampled_from(["", "打", "a ", "："]), st.booleans())
def test_a_mobile_number_goes_wherever_it_stands(number, before, wide):
    typed = "".join(chr(ord(digit) + 0xFEE0) for digit in number) if wide else number
    assert Masker(sparing()).mask(f"{before}{typed}找他") == f"{before}[电话1]找他"


def test_the_command_masks_each_line_alone_and_spares_drugs(xinglin, tmp_path):
    texts = ["患者张建国，青霉素过敏", "患者王芳\u2028吃麻黄素", ""]
    file = tmp_path / "notes.jsonl"
    file.write_text("\n".join(json.dumps({"text": text}) for text in texts))
    lines = xinglin("mask", "--jsonl", file).stdout.rstrip("\n").split("\n")
    assert [json.loads(line)["text"] for line in lines] == ["患者[姓名1]，青霉素过敏", "患者[姓名1]\u2028吃麻黄素", ""]
    file.write_text('{"text": "a"}\n{"txt": "b"}')
    assert "第2行" in xinglin("mask", "--jsonl", file, ok=False).stderr


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("患者白薇今天发烧", "患者[姓名1]今天发烧"),
        ("3床白薇", "[床号1][姓名1]"),
        ("病人白芷，咳嗽三天。白芷能出院吗", "病人[姓名1]，咳嗽三天。[姓名1]能出院吗"),
        *((text, text) for text in ("患者白薇过敏", "患者白芷 10g", "患者在吃白薇", "患者黄疸", "患者高血压")),
    ],
)
def test_a_patient_may_bear_the_name_of_a_herb(text, masked):
    assert Masker(CHECKER.get().spans).mask(text) == masked
