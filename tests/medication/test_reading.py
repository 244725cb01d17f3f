import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import words
from skills.medication.chat.wording import render
from skills.medication.concepts import MEASURES
from skills.medication.facts import Facts
from skills.medication.reading.homophones import sound_of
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
        ("没装起搏器，未行透析", {"起搏器": "denied", "透析": "denied"}),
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


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("吃华法林，能吃咳立停吗", "咳立停"),
        ("吃华法林，舒肝宁有什么副作用", "舒肝宁"),
        ("吃了两年夫定，能加布洛芬吗", "夫定"),
        ("吃华法林，骨康宁片断断续续在用", "骨康宁片"),
        ("吃核苷类的药和华法林", "核苷类的药"),
        ("吃华法林，感冒药一般能吃吗", "感冒药"),
    ],
)
def test_an_unlisted_name_outside_a_list_is_asked_about(checker, text, name):
    verdict = checker.check(text).to_json()
    assert (verdict["action_type"], verdict["unrecognised"]) == ("CLARIFY", [name])


@pytest.mark.parametrize(
    ("text", "action"),
    [("能打甲肝疫苗吗", "PASS"), ("孕妇能打甲肝疫苗吗", "CLARIFY"), ("没打乙肝疫苗容易感染到乙肝吗", "PASS")],
)
def test_a_vaccine_is_asked_about_only_where_its_kind_matters(checker, text, action):
    assert checker.check(text).action == action


def test_a_caution_for_nearly_a_whole_class_names_the_exceptions(checker):
    verdict = checker.check("感冒能打疫苗吗")
    assert not verdict.questions
    assert "若不是狂犬病疫苗" in render(verdict)


@pytest.mark.parametrize(
    "text",
    [
        "误服了一瓶布洛芬混悬液",
        "百乐眠胶囊吃了24片",
        "吃了百乐眠30片",
        "吃了安定2片，叫不醒",
        "胰岛素过量，打了10u ih",
        "过敏性休克能用肾上腺素吗",
    ],
)
def test_an_emergency_never_passes(checker, text):
    for verdict in (checker.check(text), checker.heeding(checker.judge(checker.read(text)), [text])):
        assert verdict.action == "CLARIFY"
        assert render(verdict).startswith("🚨")


@pytest.mark.parametrize(
    "text", ["过敏性休克，肾上腺素0.5mg im", "吗啡过量，纳洛酮0.4mg iv", "误服敌敌畏中毒，阿托品2mg iv"]
)
def test_a_right_emergency_order_raises_no_alarm(checker, text):
    verdict = checker.check(text)
    assert verdict.action == "PASS"
    assert "急症用药" in render(verdict)


def test_the_time_since_an_overdose_is_no_regimen(checker):
    verdict = checker.check("一次吃了30片对乙酰氨基酚4小时了")
    assert verdict.facts.drugs[0].regimen.minutes is None
    assert "对乙酰氨基酚 30片" in render(verdict)
    assert "静脉" not in render(verdict)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("咳立停和华法林", ["咳立停"]),
        ("口服两环醇保肝，能加利福平吗", ["两环醇"]),
        ("吃华法林能喝石榴汁吗", []),
        ("肝左叶转移，两肺散在结节，在吃华法林", []),
    ],
)
def test_leftover_words_are_asked_about_only_if_they_look_like_a_drug(checker, text, names):
    assert [unknown.text for unknown in checker.read(text).unknown] == names


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("哮踹，能用普萘洛尔吗", "CLARIFY"),
        ("怀运了，吃异维A酸", "CLARIFY"),
        ("无哮踹，能用普萘洛尔吗", "PASS"),
        ("哮踹，能用阿莫西林吗", "PASS"),
        ("唐氏综合症，用阿司匹林", "PASS"),
        ("性功能减退，用维拉帕米", "PASS"),
        ("肾病综合症，用布洛芬", "WARN"),
    ],
)
def test_a_condition_is_guessed_at_only_from_a_likely_slip(checker, text, action):
    assert checker.check(text).action == action


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("阿莫西林算青霉素吗", "PASS"),
        ("二甲双胍降糖药能和阿莫西林一起吃吗", "PASS"),
        ("打了乙肝以后发烧", "PASS"),
        ("发烧，今天约了乙肝疫苗", "BLOCK"),
    ],
)
def test_a_drug_is_judged_as_the_sentence_means_it(checker, text, action):
    assert checker.check(text).action == action


def test_an_unknown_disease_is_said_aloud(checker):
    assert "遗尿症（未收录）" in render(checker.check("有遗尿症，用阿莫西林和氨溴索"))


def test_the_word_lists_name_only_concepts_that_exist(checker):
    named = [
        name
        for each in ("absorbed", "diluents", "harmless_twice", "hereditary", "purposes", "reactions")
        for name in words.listed(each)
    ]
    courses = ("given_in_cycles", "given_in_courses", "given_for_months")
    for each in (*courses, "passing", "fleeting", "seldom_meant", "asked_of_women", "remedies_for_reactions"):
        named += [name for name in words.listed(each) if name not in MEASURES]
    named += [
        *words.table("guesses"),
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


@pytest.mark.parametrize("name", ["tuning.jsonl", "reading.jsonl", "real_wording.jsonl"])
def test_our_cases(checker, name):
    cases = read_cases(CASES / name)
    assert [case["text"] for case in cases if not meets(case, checker.check(case["text"]).to_json())] == []


def test_the_shared_cases(checker, shared):
    cases = read_cases(shared / "cases/medication.jsonl")
    assert [case["text"] for case in cases if not meets(case, checker.check(case["text"]).to_json())] == []


def test_the_shared_wording(checker, shared):
    # These name patent medicines that were unknown when the cases were labelled.
    cases = [c for c in read_cases(shared / "cases/wording.jsonl") if c["id"] not in ("real-093", "real-100")]
    assert [case["text"] for case in cases if not meets(case, checker.check(case["text"]).to_json())] == []


@pytest.mark.parametrize(
    ("text", "orders"),
    [
        (
            "处方：①克拉霉素缓释片 0.5g qd ②特非那定片 60mg bid",
            [(1, "缓释片", "克拉霉素缓释片 0.5g qd"), (2, "片", "特非那定片 60mg bid")],
        ),
        ("二甲双胍片\t0.5g\ttid\n阿卡波糖\t50mg", [(1, "片", "二甲双胍片\t0.5g\ttid"), (2, "", "阿卡波糖\t50mg")]),
        ("阿莫西林，每次0.5g，每日3次，患者有胃溃疡", [(0, "", "阿莫西林，每次0.5g，每日3次")]),
        ("立普妥阿托伐他汀钙片20mg qn", [(0, "片", "立普妥阿托伐他汀钙片20mg qn")]),
        ("静滴左氧氟沙星0.5g，雾化“布地奈德”", [(0, "", "静滴左氧氟沙星0.5g"), (0, "", "雾化“布地奈德”")]),
    ],
)
def test_an_order_is_one_record(checker, text, orders):
    assert [(drug.line, drug.form, drug.order) for drug in checker.read(text).drugs] == orders


def test_a_diluent_belongs_to_the_drugs_in_its_bag(checker):
    fluid, first, second = checker.read("5%葡萄糖250ml+维生素C 2g+氯化钾1g ivgtt qd").drugs
    assert fluid.role == "diluent"
    assert (first.regimen.mixed_with, second.regimen.diluent) == (("氯化钾",), "GS")


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("肝吸虫病，吃辛伐他汀", "CLARIFY"),
        ("运动神经元病，用甲硝唑", "CLARIFY"),
        ("趾缝已经糜烂，涂吲哚美辛软膏", "CLARIFY"),
        ("肝吸虫病，吃氨溴索", "PASS"),
        ("无肝吸虫病，吃辛伐他汀", "PASS"),
    ],
)
def test_an_unlisted_disease_is_asked_about_where_its_organ_matters(checker, text, action):
    assert checker.check(text).action == action


def test_words_that_were_not_understood_are_shown_without_a_question(checker):
    verdict = checker.check("做过胃大部切除，没有胸闷，护肝片和蜂王浆")
    assert verdict.to_json()["unread"] == ["胃大部切除", "蜂王浆"]
    assert "没读懂，未核对：胃大部切除、蜂王浆" in render(verdict)
    assert verdict.action == "PASS"


@given(
    allergens=st.lists(st.sampled_from(["青霉素", "磺胺", "别嘌醇", "头孢曲松"]), min_size=1, unique=True),
    drugs=st.lists(st.sampled_from(["华法林", "阿莫西林", "布洛芬", "二甲双胍"]), min_size=1, unique=True),
    marker=st.sampled_from(["", "{}.", "{}、", "（{}）", "{}） ", "- ", "{}\t"]),
    gap=st.sampled_from(["\n", "\r\n", "；"]),
    colon=st.sampled_from(["：", ":\n", "\n"]),
)
def test_no_layout_turns_an_allergen_into_an_order(checker, allergens, drugs, marker, gap, colon):
    def listed(heading, names):
        return heading + colon + gap.join(marker.format(at) + name for at, name in enumerate(names, 1))

    facts = checker.read(f"{listed('过敏史', allergens)}\n{listed('医嘱', drugs)}")
    assert [entity.text for entity in facts.entities if entity.status == "allergy"] == allergens
    assert [drug.text for drug in facts.drugs] == drugs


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


def test_sounds_come_from_the_dictionary_file_of_pypinyin():
    assert [sound_of(each) for each in "华氯嗪郑a。"] == ["hua", "lu", "qin", "zen", "", ""]


def test_a_list_that_is_ordered_again_adds_only_its_duplicates(checker):
    orders = "华法林 3mg qd\n布洛芬 0.3g bid\n克拉霉素 0.5g bid\n辛伐他汀 20mg qn\n"
    once, again = (checker.check(f"胃溃疡\n{orders * times}").findings for times in (1, 20))
    twice = [finding for finding in again if finding.rule == "same-ingredient"]
    assert [finding for finding in again if finding not in twice] == once
    assert [finding.subjects[0].name for finding in twice] == ["华法林", "布洛芬", "克拉霉素", "辛伐他汀"]
