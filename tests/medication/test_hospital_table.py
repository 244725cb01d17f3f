"""A row of the hospital's table changes only what it names, and nothing is weakened unseen."""

import json

import pytest

from engine.errors import UserError
from engine.files import tables
from engine.files.packs import Installed, Unconfirmed
from skills.medication import checker as checking
from skills.medication import packs
from skills.medication.chat.wording import render
from skills.medication.rules import hospital, loader

HEADER = "编号,药品,冲突对象,级别,机制,建议,审核人\n"
DOSES = "药品,给药途径,人群,单次上限,每日上限\n"


@pytest.fixture
def table(tmp_path):
    def saved(rows, header=HEADER):
        (path := tmp_path / "本院.csv").write_text(header + rows, encoding="utf-8")
        return path

    return saved


def losses(path):
    """Installs the table, and returns what had to be confirmed."""
    try:
        packs.RULES.add(path)
    except Unconfirmed as unconfirmed:
        packs.RULES.add(path, confirmed=unconfirmed.token)
        return unconfirmed.losses
    return []


def grades(text):
    return [finding.severity for finding in checking.build().check(text).findings]


def rule_of(checker, text):
    return checker.check(text).findings[0].rule


@pytest.mark.parametrize(
    ("row", "text"), [("cardio-046,,,严重,,,", "乐卡地平，克拉霉素"), ("met-053,,,,,先查心电图,", "多潘立酮，胺碘酮")]
)
def test_an_edit_touches_no_other_rule(table, row, text):
    assert losses(table(row)) == []
    assert grades(text)[0] == "contraindicated"


def test_a_weakening_is_listed_and_waits_for_a_yes(xinglin, table):
    path = table(",布洛芬,胃溃疡,提示,本院规定,加用护胃药,")
    refused = xinglin("data", "add", "rules", path, ok=False)
    assert "布洛芬 + 胃溃疡：禁忌 → 提示" in refused.stdout
    assert "--yes" in refused.stderr
    assert packs.RULES.installed() is None
    assert "禁忌 → 提示" in xinglin("data", "add", "rules", path, "--yes").stdout
    assert grades("胃溃疡，布洛芬") == ["minor"]


def test_a_confirmation_holds_only_for_what_was_shown(table):
    with pytest.raises(Unconfirmed) as shown:
        packs.RULES.add(table(",华法林,胺碘酮,可合用,,,"))
    with pytest.raises(Unconfirmed):
        packs.RULES.add(table(",华法林,布洛芬,可合用,,,"), confirmed=shown.value.token)


def test_dropping_the_hospital_s_own_row_is_a_weakening(table):
    assert losses(table(",氨溴索,年龄<2,禁忌,本院规定,换药,")) == []
    assert "禁忌 → 不再提示" in losses(table(",氨溴索,氯雷他定,严重,本院规定,换药,"))[0]


def test_the_grade_stop_is_refused(table):
    with pytest.raises(UserError, match="第2行: 级别“停用”有歧义"):
        packs.RULES.add(table(",布洛芬,胃溃疡,停用,溃疡出血,停用布洛芬,"))


def test_an_earlier_version_s_table_loads_without_its_unsafe_rows():
    rows = [
        {"where": "第2行", "a": "布洛芬", "b": "胃溃疡", "severity": "停用"},
        {"where": "第3行", "id": "gone-001", "severity": "关闭"},
        {"where": "第4行", "name": "复方甘草片", "means": "华法林+氨溴索"},
    ]
    packs.RULES.path.parent.mkdir(parents=True)
    packs.RULES.path.write_bytes(Installed(1, "", "", "").line + b"\n" + json.dumps(rows).encode())
    assert grades("胃溃疡，布洛芬")[0] == grades("孕妇，复方甘草片")[0] == "contraindicated"


def test_a_closed_rule_is_not_called_fine(checker, table):
    number = rule_of(checker, "氨氯地平，辛伐他汀")
    assert any("辛伐他汀" in line for line in losses(table(f"{number},,,关闭,,,")))
    assert [rule.grade for rule in checking.build().knowledge.rules if rule.id == number] == ["已关闭"]
    assert grades("氨氯地平，辛伐他汀") == []


def test_a_review_is_told_and_lapses_when_the_rule_changes(checker, table):
    text = "胃溃疡，布洛芬"
    number = rule_of(checker, text)
    assert losses(table(f"{number},,,,,,张药师")) == []
    reply = render(checking.build().check(text))
    assert "已经本院药师审核（张药师）" in reply
    assert "未经药师审核" not in reply

    (row,) = json.loads(packs.RULES.read())
    row["was"] = json.dumps(json.loads(row["was"]) | {"advice": "旧版的建议"})
    hospital.apply(knowledge := loader.load(), json.dumps([row]).encode())
    assert "未经药师审核" in render(checking.Checker(knowledge).check(text))


def test_the_table_tightens_adds_and_loosens_dose_limits(table):
    assert grades("布洛芬 600mg tid") == []
    assert losses(table("布洛芬,口服,,,1200mg\n布洛芬,口服,年龄>=80,400mg,800mg", DOSES)) == []
    assert [finding.sources for finding in checking.build().check("布洛芬 600mg tid").findings] == [("本院规则",)]
    assert "dose" in [finding.kind for finding in checking.build().check("85岁，布洛芬 400mg tid").findings]
    assert losses(table("布洛芬,口服,,,3200mg", DOSES)) == [
        "剂量：布洛芬，口服：每日上限 1200mg → 3200mg",
        "剂量：布洛芬，口服，age>=80：这一行被删去",
    ]
    with pytest.raises(UserError, match="第2行: “很多”不是有效的用量"):
        packs.RULES.add(table("布洛芬,口服,,,很多", DOSES))


def test_the_workbook_carries_every_change_back(checker, table, tmp_path):
    (folder := tmp_path / "tables").mkdir()
    table("布洛芬,口服,,,1200mg", DOSES).rename(folder / "doses.csv")
    table("cardio-046,,,严重,,,李药师\ncardio-001,,,,,,李药师").rename(folder / "rules.csv")
    summary = packs.RULES.add(folder).summary
    (path := tmp_path / "导出.xlsx").write_bytes(hospital.workbook(checker.knowledge, packs.RULES.read()))
    assert packs.RULES.add(path).summary == summary == "2 条规则，0 个名称，1 条剂量"
    assert "剂量" in [sheet.name for sheet in tables.read_sheets(path)]
