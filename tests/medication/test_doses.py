"""Doses, frequencies, routes and infusions. The prescriptions here are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from skills.medication.chat.wording import render
from skills.medication.checker import Checker
from skills.medication.orders import MASS, figure
from skills.medication.reading.regimen import read_regimen
from skills.medication.rules.dose_table import COLUMNS, DoseTable, Line
from skills.medication.rules.loader import BUILTIN

GRAVITY = {"PASS": 0, "WARN": 1, "CLARIFY": 2, "BLOCK": 3}


def kinds(verdict):
    return {finding.kind for finding in verdict.alerts}


@pytest.mark.parametrize(
    ("text", "dose", "per_day"),
    [
        ("阿莫西林胶囊 0.25g*24粒 每次2粒 q6h", (0.5, "g"), 4),
        ("阿莫西林胶囊\t0.25g*24粒\t0.5g\ttid\t口服\t7天\t2盒", (0.5, "g"), 3),
        ("阿莫西林0.5g(2粒) 3次/日", (0.5, "g"), 3),
        ("阿莫西林胶囊 0.25g×24粒×2盒\n用法：0.5g tid po", (0.5, "g"), 3),
        ("20kg 阿莫西林 45mg/kg/d 分3次", (300, "mg"), 3),
        ("青霉素 320万单位+NS 100ml ivgtt q6h", (3200000, "U"), 4),
        ("NS 100ml + 头孢曲松 2g ivgtt qd", (2, "g"), 1),
        ("坎地沙坦 八毫克每晚一次", (8, "mg"), 1),
        ("10%氯化钾15ml+NS 500ml", (1500, "mg"), None),
        ("metformin 500 mg two tablets twice daily", (1000, "mg"), 2),
        ("二甲双胍 0.5 tid，尿蛋白3g", (0.5, "g"), 3),
        ("肾上腺素0.5 im", (0.5, "mg"), None),
        ("门冬胰岛素 30U ih tid", (30, "U"), 3),
        ("甲氨蝶呤片每周一次，每次4片", (10, "mg"), 1 / 7),
        ("维生素B12片 25ug tid", (25, "ug"), 3),
        ("布洛芬 0.2g q4-6h prn 每日不超过1.2g", (0.2, "g"), 4),
    ],
)
def test_an_order_is_read(checker, text, dose, per_day):
    (order,) = checker.check(text).to_json()["orders"]
    assert (tuple(order["dose"].values()), order["per_day"]) == (dose, per_day)


@pytest.mark.parametrize(
    ("text", "action", "kind", "working"),
    [
        ("甲氨蝶呤10mg qd，类风湿", "BLOCK", "frequency", "每周1次"),
        ("3岁 14kg 布洛芬400mg tid", "WARN", "dose", "14kg × "),
        ("10%氯化钾 30ml+NS 70ml ivgtt", "BLOCK", "administration", "3000mg ÷ 100ml = 30mg/ml"),
        ("左甲状腺素钠片 50mg qd", "BLOCK", "dose", "核对单位"),
        ("阿莫西林 0.5mg tid", "WARN", "dose", "写错了单位"),
        ("氨氯地平片 每次10片 qd", "BLOCK", "dose", "未写规格"),
        ("60kg 硝普钠 50mg+5%GS 50ml 泵入 100ml/h", "BLOCK", "administration", "100ml/h即100mg/h"),
        ("顺铂 100mg/m2 ivgtt d1-5", "BLOCK", "dose", "5天共500mg/m²"),
        ("尼美舒利 0.1g bid 连服3个月", "WARN", "duration", "90天"),
        ("吗啡缓释片 30mg q12h 碾碎", "BLOCK", "administration", "不能碾碎"),
        ("奥施康定 20mg q12h 嚼服", "BLOCK", "administration", "不能碾碎"),
        ("0.9%氯化钠注射液 100ml\n氯化钾注射液 1.5g ivgtt qd", "BLOCK", "administration", "15mg/ml"),
        ("CrCl 20 更昔洛韦 5mg/kg q12h", "WARN", "dose", "若为静脉给药"),
        ("3岁 15kg 胰岛素 40U ih tid", "WARN", "dose", "由成人上限从宽推算"),
        ("硝苯地平控释片 半片 qd", "WARN", "administration", "不能掰开"),
        ("鲑降钙素 50IU 口服 qd", "WARN", "route", "没有口服"),
        ("青霉素和氨基糖苷类，放同一瓶里输", None, "administration", "不能同瓶"),
        ("NS 100ml+头孢曲松 2g+葡萄糖酸钙 1g ivgtt", None, "administration", "不能同瓶"),
        ("酚麻美敏片 2片 q6h，对乙酰氨基酚片 0.5g q6h", "WARN", "dose", "合计"),
        ("女 83岁 42kg 肌酐160 西格列汀 100mg qd", "WARN", "dose", "CKD-EPI"),
        ("去甲肾上腺素 2mg 静推", "BLOCK", "dose", "静推每次上限"),
        ("右美托咪定 负荷 1mg/kg 10分钟", "BLOCK", "dose", "负荷"),
        ("多巴胺 200g+NS 50ml 泵入", "BLOCK", "dose", "各种用法"),
        ("肝素 180U/kg/h 静滴", "WARN", "administration", "速度上限"),
        ("阿托品滴眼液 1ml 静推", "BLOCK", "route", "眼用剂型"),
        ("甲硝唑栓 0.5g 口服", "WARN", "route", "剂型不能口服"),
        ("10%氯化钾 10ml 入壶", "BLOCK", "route", "静脉推注"),
        ("替莫唑胺 200mg/m2 qd 连服60天", "WARN", "duration", "60天"),
        ("特拉唑嗪 首剂10mg", "WARN", "dose", "首剂"),
        ("癌痛 阿片初治 吗啡缓释片 100mg q12h", "WARN", "dose", "阿片初治"),
        ("10%氯化钠 500ml 静滴", "WARN", "dose", "50000mg"),
        ("注射用水 500ml 静滴", "BLOCK", "dose", "溶血"),
        ("头痛 吗啡缓释片 300mg q12h", None, "dose", "上限"),
        ("不是癌痛，吗啡缓释片 300mg q12h", None, "dose", "上限"),
    ],
)
def test_an_error_is_found_with_its_working(checker, text, action, kind, working):
    verdict = checker.check(text)
    assert kind in kinds(verdict) and working in render(verdict)
    assert verdict.action == action or (action is None and verdict.action != "PASS")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("氯吡格雷 300mg st", "只适合作负荷量"),
        ("eGFR 35 西格列汀 50mg qd", "已是减量后的剂量"),
        ("顺铂 20mg/m2 ivgtt d1-5", "剂量已核对：顺铂"),
        ("3岁 14kg 布洛芬混悬液 6ml q8h", "100mg/5ml"),
        ("癌痛 吗啡缓释片 300mg q12h", "剂量未核对：吗啡缓释片（该用途不设上限）"),
        ("氨氯地平 5mg qd，阿托伐他汀", "剂量未核对：阿托伐他汀（未写剂量）"),
        ("氨氯地平 5mg qd，皮下结节", "剂量已核对"),
        ("硝苯地平控释片 30mg qd 不可嚼碎或掰开", "剂量已核对"),
    ],
)
def test_a_right_order_is_quiet_and_says_what_was_checked(checker, text, said):
    verdict = checker.check(text)
    assert verdict.action == "PASS" and said in render(verdict)


@pytest.mark.parametrize(
    "text",
    [
        "去甲肾上腺素 18mg+NS 32ml 微泵静推 5ml/h",
        "胰岛素 50U+NS 50ml 泵入 5ml/h",
        "利多卡因 1000mg+5%GS 500ml ivgtt，然后改为 1mg/min",
        "硫酸镁 5g+10%GS 20ml 静推20分钟",
        "低钠 3%氯化钠 150ml 20分钟静滴",
        "特拉唑嗪 首剂1mg，维持5mg qd",
        "替莫唑胺 75mg/m2 qd 42天",
        "卡培他滨 1250mg/m2 bid 21天一个疗程",
        "替吉奥 60mg bid 术后辅助1年",
        "磷酸铝凝胶 20g 口服 tid",
    ],
)
def test_a_right_order_that_resembles_an_error_raises_no_alarm(checker, text):
    assert checker.check(text).alerts == []


async def test_a_child_s_weight_is_asked_for_and_the_answer_is_used(bot):
    assert "体重多少" in await bot.ask("doc", "3岁 布洛芬200mg tid")
    assert "12kg × " in await bot.ask("doc", "12")
    assert bot.model.requests == []


def test_an_egfr_that_can_be_worked_out_is_not_asked_for(checker):
    assert [question.about for question in checker.check("肌酐200 二甲双胍").questions] == ["egfr"]
    verdict = checker.check("女 83岁 42kg 肌酐200 二甲双胍")
    assert (verdict.action, verdict.questions) == ("BLOCK", [])
    assert [each["name"] for each in verdict.to_json()["derived"]] == ["crcl", "egfr"]


def test_one_order_is_judged_against_a_chart(checker):
    (drug,) = checker.read("西格列汀 100mg qd").drugs
    assert not checker.judge_order(drug, checker.read("eGFR 80")).findings
    assert [finding.kind for finding in checker.judge_order(drug, checker.read("eGFR 20")).findings] == ["dose"]


def test_every_row_is_sound_and_can_be_worded(checker):
    assert list(checker.graph.doses.problems()) == []
    assert all(line.partition("：")[2] for drug in checker.graph.doses.lines for line in checker.limits(drug))
    assert any("最多每周1次" in line for line in checker.limits("甲氨蝶呤"))


def test_no_row_s_own_usual_dose_raises_an_alarm(checker):
    """It would, if a unit or a route were lost between the table and the judging."""
    alarms = []
    for drug in checker.graph.doses.lines:
        row = next(iter(checker.graph.doses.of(drug).limits), None)
        if row and row.usual and not (row.form or row.uses or row.who):
            text = f"{drug} 每次{row.usual[0]}"
            alarms += [text] * ("dose" in kinds(checker.check(f"60kg {text}")))
    assert alarms == []


def test_a_bad_row_is_named(checker, tmp_path):
    (tmp_path / "pain").mkdir()
    rows = "布洛芬,,oral,,,,,八百,,,,,,", "不存在,,oral,,,,,1g,,,,,,", "吗啡,,oral,,,,,2g,1g,,,,,", "吗啡,oral"
    (tmp_path / "pain/doses.csv").write_text("\n".join((COLUMNS["doses"], *rows)), encoding="utf-8")
    table = DoseTable(checker.knowledge, tmp_path)
    assert [problem.split(": ")[0] for problem in table.problems()] == [f"pain/doses.csv:{n}" for n in (2, 3, 4, 5)]
    with pytest.raises(UserError, match=r"doses\.csv:2"):
        table.of("布洛芬")


def test_an_overlay_changes_only_what_it_names(checker):
    line = Line("doses", "本院:2", {"drug": "布洛芬", "route": "oral", "max_daily": "1200mg"}, "hospital")
    own = Checker(checker.knowledge, dose_lines=[line])
    assert checker.check("布洛芬 400mg qid").action == "PASS"
    assert [finding.sources for finding in own.check("布洛芬 400mg qid").alerts] == [("本院规则",)]
    assert "frequency" in kinds(own.check("布洛芬 50mg q2h"))


ORAL = sorted(
    {
        line.split(",")[0]
        for path in BUILTIN.glob("*/doses.csv")
        for line in path.read_text(encoding="utf-8").splitlines()
        if ",,oral,,,," in line
    }
)
orders = st.tuples(st.sampled_from(["", "3岁 ", "5岁 18kg ", "男 80岁 55kg 肌酐200 "]), st.sampled_from(ORAL))
milligrams = st.sampled_from([1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 3000, 20000])
FREQUENCIES = [("qd", "每日一次", "once daily"), ("bid", "一天两次", "q12h"), ("tid", "3次/日", "每8小时一次")]


@given(orders, milligrams, st.sampled_from(FREQUENCIES))
def test_equal_amounts_in_other_words_get_the_same_verdict(checker, order, mg, frequencies):
    amounts = [f"{mg}mg", f"{figure(mg / 1000)}g", f"{mg * 1000}微克"]
    if all(
        each.dimension == MASS
        for row in checker.graph.doses.of(order[1]).limits
        for each in row.max_single + row.max_daily + row.usual
    ):
        amounts.append(f"{figure(mg / 2)}mg*24片 每次两片")
    verdicts = [checker.check(f"{''.join(order)} {amount} po {often}") for amount in amounts for often in frequencies]
    assert len({(verdict.action, frozenset(kinds(verdict))) for verdict in verdicts}) == 1


@given(orders, milligrams, milligrams, st.sampled_from(["qd", "tid", "qw", ""]))
def test_a_larger_dose_never_gets_a_milder_verdict(checker, order, a, b, often):
    smaller, larger = (checker.check(f"{''.join(order)} {mg}mg {often}") for mg in sorted((a, b)))
    far_too_small = any("写错了单位" in finding.mechanism for finding in smaller.findings)
    assert far_too_small or GRAVITY[larger.action] >= GRAVITY[smaller.action]


WORDS = [*"01十半两.-/*+%()，gU万片次每日周分qhd再早晚 ", "0.5", "mg", "ml", "kg", "小时", "bid", "NS", "泵入", "iv"]


@given(
    st.sampled_from(["氯化钾", "3岁 布洛芬", "酚麻美敏片", "顺铂", "万古霉素"]),
    st.lists(st.sampled_from(WORDS), max_size=14),
)
def test_any_words_after_a_drug_give_a_verdict(checker, drug, parts):
    order = "".join(parts)
    assert all(0 <= start < end <= len(order) for start, end in read_regimen(order).understood)
    assert render(checker.check(f"{drug} {order}"))


def test_a_herbs_usual_range_is_for_a_day(checker):
    [finding] = checker.check("制川乌10g 水煎服").alerts
    assert finding.severity == "contraindicated"
    assert "常用每日1.5～3g" in finding.advice
