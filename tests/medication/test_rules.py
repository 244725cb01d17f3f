"""How rules are loaded and weighed, on a rule base small enough to see whole."""

import json

import pytest

from engine.errors import UserError
from skills.medication import validate, words
from skills.medication.checker import Checker
from skills.medication.rules import loader

BASE = {
    "classes": ["甲类药,,,", "他汀类,,他汀,", "抑制剂,,,克拉霉素"],
    "ingredients": [
        "辛伐他汀,simvastatin,他汀类,,舒降之,",
        "普伐他汀,pravastatin,他汀类,,,",
        "克拉霉素,clarithromycin,甲类药,,,",
        "布洛芬,ibuprofen,甲类药,,芬必得,",
        "二甲双胍,metformin,甲类药,,,",
        "氟西汀,fluoxetine,甲类药,,,",
    ],
    "products": ["感冒合剂,,布洛芬,,"],
    "rules": [
        "t-1,drug_drug,他汀类|-普伐他汀,抑制剂,contraindicated,,血药浓度升高,换药",
        "t-2,drug_condition,布洛芬,消化性溃疡,contraindicated,active,损伤胃黏膜,换药",
        "t-3,drug_condition,二甲双胍,egfr<30,contraindicated,,蓄积,停用",
        "t-4,drug_drug,二甲双胍,他汀类,moderate,,机制,监测",
        "t-5,drug_drug,二甲双胍,普伐他汀,ok,,,",
        "t-6,drug_drug,氟西汀,布洛芬,major,washout=35,出血,观察",
        "t-7,population,氟西汀,妊娠,major,ask,致畸,换药",
        "t-8,drug_drug,二甲双胍,布洛芬,minor,,机制,留意",
    ],
}


def write(folder, **extra):
    (folder / "area").mkdir()
    for table, rows in BASE.items():
        lines = [loader.COLUMNS[table], *rows, *extra.get(table, [])]
        (folder / f"area/{table}.csv").write_text("\n".join(lines), encoding="utf-8")
    (folder / "area/conditions.csv").write_bytes((loader.BUILTIN / "conditions/conditions.csv").read_bytes())
    return folder


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    treatments = [f"{name},,," for name in words.table("phrases") if name.endswith(("药", "盐", "剂"))]
    return Checker(loader.load(write(tmp_path_factory.mktemp("base"), classes=treatments)))


@pytest.mark.parametrize(
    ("text", "action", "rules"),
    [
        ("舒降之加克拉霉素", "BLOCK", ["t-1"]),
        ("普伐他汀加克拉霉素", "PASS", []),
        ("他汀加克拉霉素", "CLARIFY", ["t-1"]),
        ("他汀选普伐他汀，加克拉霉素", "PASS", []),
        ("胃溃疡，感冒合剂", "BLOCK", ["t-2"]),
        ("胃溃疡，布洛芬乳膏", "PASS", []),
        ("胃溃疡史，布洛芬", "CLARIFY", ["t-2"]),
        ("胃溃疡已治愈，布洛芬", "PASS", []),
        ("eGFR 29.9，二甲双胍", "BLOCK", ["t-3"]),
        ("eGFR 30，二甲双胍", "PASS", []),
        ("CKD4期，二甲双胍", "BLOCK", ["t-3"]),
        ("肾功能不全，二甲双胍", "CLARIFY", ["t-3"]),
        ("肾功能不全，eGFR 50，二甲双胍", "PASS", []),
        ("肾功能不全，eGFR 20，二甲双胍", "BLOCK", ["t-3", "t-3"]),
        ("二甲双胍、辛伐他汀", "WARN", ["t-4"]),
        ("二甲双胍、普伐他汀", "PASS", []),
        ("二甲双胍、布洛芬", "PASS", ["t-8"]),
        ("氟西汀停了一周，用布洛芬", "WARN", ["t-6"]),
        ("氟西汀停了两个月，用布洛芬", "PASS", []),
        ("氟西汀", "CLARIFY", []),
        ("男，氟西汀", "PASS", []),
        ("80岁，氟西汀", "PASS", []),
        ("感冒合剂和芬必得", "WARN", ["same-ingredient"]),
        ("芬必得（布洛芬）", "PASS", []),
        ("布洛芬过敏，喝感冒合剂", "BLOCK", ["same-allergen"]),
        ("辛伐他汀过敏，用普伐他汀", "WARN", ["same-family"]),
        ("今天天气不错", "CLARIFY", []),
    ],
)
def test_weighing(small, text, action, rules):
    verdict = small.check(text)
    assert (verdict.action, [finding.rule for finding in verdict.findings]) == (action, rules)


@pytest.mark.parametrize(
    ("table", "row", "complaint"),
    [
        ("ingredients", "新药,,没有的类,,,", "ingredients.csv:8: “没有的类”没有定义"),
        ("ingredients", "布洛芬,,甲类药,,,", "已在 area/ingredients.csv:5 定义"),
        ("ingredients", "新药,,甲类药,,芬必得,", "“芬必得”也是 布洛芬"),
        ("ingredients", "新药,,,,,", "没有类别"),
        ("classes", "环,环,,", "成环"),
        ("rules", "t-1,drug_drug,布洛芬,克拉霉素,major,,机制,建议", "编号与 area/rules.csv:2 重复"),
        ("rules", "t-9,drug_drug,布洛芬,二甲双胍,major,,机制,建议", "内容与"),
        ("rules", "t-9,drug_drug,布洛芬,胃溃疡,major,,机制,建议", "这里应是"),
        ("rules", "t-9,drug_condition,布洛芬,gfr<30,major,,机制,建议", "不是有效的阈值"),
        ("rules", "t-9,drug_drug,布洛芬,克拉霉素,major,,机制,建议,多余", "有 9 列"),
    ],
)
def test_a_faulty_base_is_refused_with_file_and_line(tmp_path, capsys, table, row, complaint):
    folder = write(tmp_path, **{table: [row]})
    with pytest.raises(UserError, match=complaint):
        loader.load(folder)
    assert validate.main(folder) == 1
    assert complaint in capsys.readouterr().out


def test_the_built_in_base_is_sound():
    knowledge, problems = loader.read(loader.BUILTIN)
    assert problems == []
    assert set(knowledge.support) <= {rule.id for rule in knowledge.rules}, "run benchmarks.medication_references"


def test_advice_says_which_of_its_substitutes_the_patient_must_not_have(checker):
    assert "不宜用" not in checker.check("孕14周 多西环素").findings[0].advice
    assert "不宜用青霉素类（青霉素过敏）" in checker.check("孕14周 青霉素过敏 多西环素").findings[0].advice
    assert "不宜用对乙酰氨基酚" in checker.check("胃溃疡 Child-Pugh C 布洛芬").findings[0].advice


def test_lists_from_other_skills(checker):
    facts = checker.read_names(["WARFARIN SODIUM", "ZZYZX"]) + checker.read_names(["peptic ulcer"], "condition")
    verdict = checker.judge(facts + checker.read("布洛芬"))
    assert (verdict.action, verdict.to_json()["unrecognised"]) == ("BLOCK", ["ZZYZX"])
    assert "他汀类" in checker.kinds(*checker.resolve("立普妥"))


def test_the_command(xinglin, tmp_path):
    verdict = json.loads(xinglin("check", "胃溃疡能吃芬必得吗", "--json").stdout)
    assert (verdict["action_type"], verdict["unrecognised"], verdict["question"]) == ("BLOCK", [], None)
    assert {"text": "芬必得", "name": "布洛芬", "kind": "drug", "status": "present"} in verdict["entities"]
    subjects = [{"text": "芬必得", "name": "布洛芬"}, {"text": "胃溃疡", "name": "消化性溃疡"}]
    assert verdict["findings"][0]["subjects"] == subjects

    (batch := tmp_path / "batch.jsonl").write_text('{"text": "阿莫西林"}\n{"text": ""}\n', encoding="gbk")
    lines = xinglin("check", "--jsonl", batch).stdout.splitlines()
    assert [json.loads(line)["action_type"] for line in lines] == ["PASS", "CLARIFY"]
    assert "三者选一" in xinglin("check", ok=False).stderr
