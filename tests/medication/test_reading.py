import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import words
from skills.medication.chat.wording import render
from skills.medication.facts import Facts
from skills.medication.reading.reader import MAX_CHARS
from tests.medication.hostile import PIECES, hostile_texts
from tests.medication.scoring import CASES, meets, read_cases

STORED = TypeAdapter(Facts)


def statuses(checker, text):
    return {entity.name: entity.status for entity in checker.read(text).entities if entity.kind != "sex"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("无高血压、糖尿病，有哮喘", {"高血压": "denied", "糖尿病": "denied", "哮喘": "present"}),
        ("没有溃疡和出血", {"溃疡": "denied", "出血": "denied"}),
        ("无哮喘、胃溃疡3年", {"哮喘": "denied", "胃溃疡": "present"}),
        ("否认高血压，糖尿病病史", {"高血压": "denied", "糖尿病": "denied"}),
        ("无明显诱因出现消化道出血", {"消化道出血": "present"}),
        ("不排除妊娠", {"妊娠": "present"}),
        ("能不能喝酒", {"酒精": "present"}),
        ("心衰倒是没有", {"心力衰竭": "denied"}),
        ("HLA-B*5801阴性", {"HLA-B*5801阳性": "denied"}),
        ("胃溃疡病史", {"胃溃疡": "past"}),
        ("会不会引起低血糖", {"低血糖": "hypothetical"}),
        ("华法林未停用", {"华法林": "present"}),
        ("华法林停了会怎样", {"华法林": "present"}),
        ("吃华法林、阿司匹林已停", {"华法林": "present", "阿司匹林": "stopped"}),
        ("华法林、阿司匹林都停了", {"华法林": "stopped", "阿司匹林": "stopped"}),
        ("华法林停了一个月，想恢复，加胺碘酮", {"华法林": "present", "胺碘酮": "present"}),
        ("在吃华法林，换成氟康唑", {"华法林": "present", "氟康唑": "present"}),
        ("今天没吃华法林", {"华法林": "present"}),
        ("吃华法林、青霉素过敏", {"华法林": "present", "青霉素": "allergy"}),
        ("过敏：青霉素、芹菜", {"青霉素": "allergy", "芹菜": "allergy"}),
        ("青霉素皮试阴性", {"青霉素": "present"}),
        ("氯雷他定过敏性鼻炎", {"氯雷他定": "present", "过敏性鼻炎": "present"}),
        ("患者母亲有哮喘", {"哮喘": "relative"}),
        ("我妈有哮喘", {"哮喘": "present"}),
        ("查了甘油三酯，白蛋白25g/L", {}),
        ("硝酸甘油", {"硝酸甘油": "present"}),
        ("有癲癇，ＷＡＲＦＡＲＩＮ", {"癫痫": "present", "华法林": "present"}),
        ("no history of asthma, allergic to aspirin", {"哮喘": "denied", "阿司匹林": "allergy"}),
    ],
)
def test_status(checker, text, expected):
    assert statuses(checker, text) == expected


@pytest.mark.parametrize(
    ("text", "measure", "value"),
    [
        ("三十五岁", "age", 35),
        ("两岁半", "age", 2.5),
        ("男，68，", "age", 68),
        ("6个月大", "age", 0.5),
        ("孕32+4周", "gestation", 32),
        ("肌酐从90涨到260", "creatinine", 260),
        ("Cr 2.0mg/dl", "creatinine", 176.8),
        ("血小板3万", "platelets", 30),
        ("EF 0.35", "lvef", 35),
        ("BP 80/50", "sbp", 80),
        ("Child-Pugh 11分", "child_pugh", 3),
    ],
)
def test_values(checker, text, measure, value):
    assert [(e.name, e.value.low) for e in checker.read(text).entities if e.value] == [(measure, pytest.approx(value))]


@pytest.mark.parametrize("text", ["氯化钾1.0", "氯沙坦钾 5", "维生素K1 10mg", "30岁起", "中性粒细胞 80%"])
def test_what_is_no_value(checker, text):
    assert not [entity for entity in checker.read(text).entities if entity.value]


@pytest.mark.parametrize(
    ("text", "routes"),
    [
        ("红霉素眼膏", ["eye"]),
        ("盐酸左氧氟沙星注射液0.5g qd 静滴", ["iv"]),
        ("华法林外用咪康唑", ["", "topical"]),
        ("布地奈德雾化 氨溴索", ["inhaled", ""]),
        ("硝酸甘油气雾剂", [""]),
    ],
)
def test_routes(checker, text, routes):
    assert [drug.route for drug in checker.read(text).drugs] == routes


@pytest.mark.parametrize(("typo", "meant"), [("华发林", "华法林"), ("二甲双瓜", "二甲双胍"), ("氯吡雷", "氯吡格雷")])
def test_a_typo_is_offered_back_and_never_blocks_by_itself(checker, typo, meant):
    verdict = checker.check(f"孕妇，eGFR 20，脑出血，{typo}能用吗")
    assert verdict.action == "CLARIFY"
    assert f"“{typo}”是指{meant}？" in verdict.to_json()["question"]
    assert all(finding.provided for finding in verdict.findings)


def test_a_known_name_inside_an_unknown_one_is_not_taken_for_it(checker):
    assert checker.check("氨氯地平、瑞格沙坦").to_json()["unrecognised"] == ["瑞格沙坦"]


def test_an_unknown_disease_is_said_aloud(checker):
    assert "遗尿症（未收录）" in render(checker.check("有遗尿症，用阿莫西林和氨溴索"))


def test_the_word_lists_name_only_concepts_that_exist(checker):
    named = [
        name
        for each in ("absorbed", "diluents", "harmless_twice", "hereditary", "purposes", "reactions")
        for name in words.listed(each)
    ]
    named += [
        *words.table("phrases"),
        *words.table("denials"),
        *words.table("suspicions"),
        *words.table("shown_by").values(),
    ]
    named += [name for table in ("high", "low", "lingers") for name in words.table(table)]
    named += [*words.table("narrower"), *words.headings("narrower")]
    assert set(named) <= set(checker.knowledge.concepts)


def test_every_name_is_read_as_itself(checker):
    misread = [
        name
        for name, concept in checker.knowledge.concepts.items()
        if concept.kind in ("ingredient", "product") and checker.resolve(name) != [name]
    ]
    assert misread == []


@pytest.mark.parametrize("name", ["tuning.jsonl", "reading.jsonl"])
def test_our_cases(checker, name):
    cases = read_cases(CASES / name)
    assert [case["text"] for case in cases if not meets(case, checker.check(case["text"]).to_json())] == []


def test_the_shared_cases(checker, shared):
    cases = read_cases(shared / "cases/medication.jsonl")
    assert [case["text"] for case in cases if not meets(case, checker.check(case["text"]).to_json())] == []


messages = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=25).map("".join)


@given(text=messages)
def test_any_text_gives_a_verdict_that_quotes_it_exactly(checker, text):
    verdict = checker.check(text)
    assert len(fold(text)) == len(text)
    assert all(entity.text in text for entity in verdict.facts.entities)
    assert render(verdict)
    assert checker.judge(STORED.validate_json(STORED.dump_json(verdict.facts))).to_json() == verdict.to_json()


@given(text=messages, claims=messages)
def test_untrusted_facts_take_nothing_away(checker, text, claims):
    facts = checker.read(f"28岁，异维A酸。{text}")
    alone, together = checker.judge(facts), checker.judge(facts, untrusted=checker.read(claims))
    assert {finding.subjects for finding in alone.alerts} <= {finding.subjects for finding in together.alerts}
    assert set(alone.questions) <= set(together.questions)


@pytest.mark.parametrize("text", hostile_texts(MAX_CHARS, 25), ids=lambda text: ascii(text[3:9]))
def test_hostile_text_of_the_greatest_length_is_judged_or_refused(checker, text):
    try:
        verdict = checker.check(text)
    except UserError as error:
        assert "请分开" in str(error)
    else:
        assert "华法林" in {entity.name for entity in verdict.facts.entities}
