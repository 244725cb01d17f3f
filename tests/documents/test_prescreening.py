"""Drawing criteria, confirming them, and holding a patient against them."""

import pytest

from bot.demo.protocol import word_file
from engine.files.documents.reading import read_document
from skills.documents.screening.criteria import draw
from skills.documents.screening.outcome import by_numbers
from skills.documents.text.body import Body
from skills.medication.checker import CHECKER
from tests.support.fakes.model import call, down

PI = "zhangmingyuan"


def drawn(text):
    return draw(Body(read_document(word_file(text), "file").blocks))


def groups(reply):
    """The labels under ✗, ？ and ✓."""
    paragraphs = [paragraph.splitlines() for paragraph in reply.split("\n\n") if paragraph[0] in "✗？✓"]
    return {lines[0][0]: [line.split()[0] for line in lines[1:]] for lines in paragraphs}


async def confirmed(bot, readings=(), words="确认入排标准"):
    bot.model.script({"criteria": list(readings)})
    listing = await bot.ask(PI, "入排标准")
    assert (await bot.ask(PI, words)).startswith("已确认")
    return listing


@pytest.mark.parametrize(
    ("kind", "criterion", "patient", "passes"),
    [
        ("入选", "年龄18～75岁", "男，75岁半", True),
        ("入选", "年龄≥18岁且≤75岁，性别不限", "女 76岁", False),
        ("入选", "年龄18-75周岁", "男60岁，母亲80岁有糖尿病", True),
        ("入选", "年龄18～75岁", "70多岁", None),
        ("入选", "ECOG评分0~1分", "ECOG 2", False),
        ("入选", "MMSE score of 10 to 23.", "mmse 23分 ECOG 1", True),
        ("入选", "血红蛋白≥90g/L", "Hb 95 PLT 80", True),
        ("入选", "血红蛋白≥90g/L", "血色素 9.5", None),
        ("入选", "血红蛋白≥90g/L", "Hb 9.5g/dL", None),
        ("入选", "血红蛋白≥90g/L", "糖化血红蛋白 95", None),
        ("入选", "血小板≥100×10^9/L", "血小板8万", False),
        ("入选", "血肌酐≤1.5mg/dL", "肌酐 140μmol/L", False),
        ("入选", "血肌酐≤133μmol/L", "去年肌酐200，今天肌酐90", None),
        ("入选", "血肌酐≤133μmol/L", "肌酐100多", None),
        ("入选", "总胆红素≤34μmol/L", "直接胆红素 10", None),
        ("入选", "ALT和AST≤2.5×ULN", "ALT 30（上限40）", None),
        ("入选", "ALT和AST≤2.5×ULN", "谷丙 100（上限40），AST 2倍", True),
        ("入选", "ALT≤2.5×ULN（肝转移者≤5×ULN）", "ALT 3倍", None),
        ("排除", "ALT或AST>3倍正常值上限", "AST 121 ULN 40", False),
        ("排除", "ALT或AST>3倍正常值上限", "ALT 500", None),
        ("排除", "eGFR<45 mL/min/1.73m²", "肌酐清除率 60", None),
        ("排除", "eGFR<45 mL/min/1.73m²", "eGFR 45", True),
        ("排除", "HbA1c>9.5%", "糖化9.6", False),
        ("排除", "HbA1c>9.5%", "糖化从11降到8", None),
        ("排除", "HbA1c>9.5%", "他妈妈糖化10", None),
        ("排除", "HbA1c>9.5%", "目标糖化7%，还没查", None),
    ],
)
def test_code_decides_numbers_or_says_it_cannot(kind, criterion, patient, passes):
    [read] = drawn(f"# {kind}标准\n1. {criterion}")
    assert by_numbers(CHECKER.get(), read, patient).passes is passes


def test_criteria_are_drawn_whole_from_the_fuller_list():
    criteria = drawn(
        "|入选标准|成人\n|排除标准|见正文\n三、受试者\n1）入选标准：\n（1）确诊\n（2）器官功能符合：\n①血象正常\n②肝功能正常\n"
        "2）排除标准：\n有下列情况之一：\n妊娠或哺乳\n正在参加其他试验\n3）退出标准：\n撤回同意"
    )
    assert [(each.label, each.text) for each in criteria] == [
        ("入1", "确诊"),
        ("入2", "器官功能符合：\n①血象正常\n②肝功能正常"),
        ("排1", "妊娠或哺乳"),
        ("排2", "正在参加其他试验"),
    ]


def test_alternatives_are_one_criterion():
    [criterion] = drawn("# 入选标准\n符合以下任意一条即可：\n1. 年龄≥65岁\n2. BMI≥28")
    assert criterion.limits == [] and criterion.text.endswith("BMI≥28")


def test_the_criteria_of_a_real_protocol(shared):
    criteria = draw(Body(read_document((shared / "documents/data/lzzt_protocol.pdf").read_bytes(), "file").blocks))
    assert [each.label for each in criteria] == [f"{'入' if n < 9 else '排'}{n}" for n in range(1, 32)]
    assert [str(limit) for limit in criteria[2].limits] == ["MMSE ≥ 10", "MMSE ≤ 23"]


async def test_only_the_pi_confirms_and_each_version_anew(team):
    bot = await team(model=None)
    assert "PI 还没有确认" in await bot.ask("wangfang", "入排标准")
    await bot.ask("wangfang", "确认入排标准")
    assert "还没有确认" in await bot.ask("wangfang", "预筛 男 78岁")

    assert "按数值：ALT > 5 ×ULN 或 AST > 5 ×ULN" in await confirmed(bot, words="确认入排标准 除了 入3")
    reply = await bot.ask("wangfang", "预筛 男 78岁，BMI 27，eGFR 62，ALT 80")
    assert groups(reply) == {"✗": ["入1"], "？": ["入2", "入3", "入4", "排1", "排3", "排4", "排5", "排6"], "✓": ["排2"]}
    assert "ALT 80，要本院的正常上限；要查AST" in reply

    await bot.ask(PI, "入排标准")
    await bot.add("# 入选标准\n1. 年龄≥18岁\n# 排除标准\n1. 妊娠", "示例研究方案V2.0.docx")
    assert "没有确认" in await bot.ask(PI, "确认入排标准")
    assert "V2.0 的入排标准还没有确认" in await bot.ask("wangfang", "预筛 男 78岁")


async def test_a_models_limits_must_stand_in_the_text(team):
    bot = await team()
    await bot.add(
        "# 入选标准\n1. 年龄不小于 50 岁的男性\n2. 体重至少 45 kg\n# 排除标准\n1. 妊娠", "示例研究方案V2.0.docx"
    )
    age, weight = (
        {"name": name, "sign": "≥", "number": 50, "unit": unit} for name, unit in [("年龄", "岁"), ("体重", "kg")]
    )
    listing = await confirmed(
        bot, [{"label": "入1", "limits": [age], "rest": "more"}, {"label": "入2", "limits": [weight]}]
    )
    assert listing.count("按数值：") == 1 and "按数值：年龄 ≥ 50 岁，另有其他条件" in listing
    bot.model.script(down, down)
    assert groups(await bot.ask("wangfang", "预筛 女 55岁")) == {"？": ["入1", "入2", "排1"]}
    bot.model.script({"criteria": [{"label": "入1", "passes": True, "evidence": "男"}]})
    assert groups(await bot.ask("wangfang", "预筛 男 49岁"))["✗"] == ["入1"]


async def test_the_model_judges_words_on_evidence_and_never_says_eligible(team):
    bot = await team()
    await confirmed(bot)
    opinions = [
        ("入1", True, "78岁"),
        ("排4", True, "否认肝炎和肝硬化"),
        ("排6", True, "未怀孕"),
        ("排5", False, "去年肺癌"),
    ]
    bot.model.script(
        call("prescreen", patient="78岁，肝炎和肝硬化"),
        call("prescreen", patient="78岁，否认肝炎和肝硬化，去年肺癌"),
        {"criteria": [dict(zip(("label", "passes", "evidence"), each, strict=True)) for each in opinions]},
        "这位患者可以入组。能否入组请研究者判定。",
    )
    reply = await bot.ask("wangfang", "78岁，否认肝炎和肝硬化，去年肺癌，能入吗")
    assert "原话" in bot.model.observations[0]
    assert (groups(reply)["✗"], groups(reply)["✓"]) == (["入1", "排5"], ["排4"])
    assert "模型据“去年肺癌”判断" in reply
    assert "可以入组" not in reply and "请研究者判定" in reply
