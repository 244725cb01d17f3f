import csv
import io

import pytest

from engine.errors import UserError
from engine.files.tables import write_workbook
from skills.case.coding.model import Stay
from skills.case.coding.packs import DRG
from skills.case.coding.systems import Systems

HEADER = "id,sex,age_years,age_days,weight_g,diagnoses,procedures\n"


def grouped(xinglin, file):
    return list(csv.DictReader(io.StringIO(xinglin("drg", file).stdout)))


@pytest.mark.parametrize(
    ("stay", "drg", "note"),
    [
        (Stay("male", 50, ["J15.902", "I10.x00x002"]), "ES35", ""),
        (Stay("male", 50, ["j15.902", "J96.000", "M81400/3"]), "ES31", ""),
        (Stay("male", 50, ["J96.000", "J96.000"]), "ES35", ""),
        (Stay("male", 50, ["J15.902", "J96.000x009"]), "ES31", "已转为医保版 J96.000"),
        (Stay("male", 50, ["J15.902", "I10.x00"]), "ES35", "灰码"),
        (Stay("male", 50, ["J15.902"], ["47.0100"]), "EQY", "不匹配"),
        (Stay("male", 50, ["D25.900"]), "MQY", "性别"),
        (Stay("male", 0, ["J15.902"], age_days=10), "PQY", "新生儿"),
        (Stay("male", 0, ["J15.902"]), "0000", "日龄"),
        (Stay(None, 50, ["J15.902"]), "0000", "性别"),
        (Stay("male", 50, []), "0000", "主要诊断"),
        (Stay("male", 50, ["I10.x00"]), "0000", "可考虑 I10.x00x002"),
        (Stay("male", 50, ["J18.900"]), "0000", "不能作主要诊断"),
        (Stay("male", 50, ["J15.902", "J96.0"]), "0000", "可考虑 J96.000"),
    ],
)
def test_a_stay_is_grouped_or_told_why_not(packs, stay, drg, note):
    grouping = Systems().china.group(stay)
    assert grouping.drg == drg
    assert note in "".join(grouping.notes) if note else not grouping.notes
    assert str(grouping).startswith("CHS-DRG 预分组")


def test_a_workbook_with_chinese_headings_and_numeric_codes(xinglin, packs, tmp_path):
    rows = [
        ["病案号", "性别", "年龄", "其他诊断编码1", "主要诊断编码", "主要手术编码"],
        ["=1+1", "女", "30岁", "", "K35.800X001", 47.01],
        [7, 1, 80, "I25.103；J96.000", "J15.902", "无"],
    ]
    file = tmp_path / "首页.xlsx"
    file.write_bytes(write_workbook({"三月": rows}))
    assert [(row["id"], row["drg"]) for row in grouped(xinglin, file)] == [("'=1+1", "GE29"), ("7", "ES31")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,3,50,0,0,J15.902,", "第2行: sex"),
        (HEADER + "1,1,-5,0,0,J15.902,", "第2行: age_years"),
        (HEADER + "1,1,0,3,3.2,J15.902,", "单位应为克"),
        ("id,sex,age_years,diagnoses,procs\n1,1,50,J15.902,47.0100", "procedures"),
        (HEADER + "1,1,50,0,0,J15.902,", "xinglin data add drg"),
    ],
)
def test_bad_input_is_named(xinglin, tmp_path, content, message):
    file = tmp_path / "stays.csv"
    file.write_text(content)
    done = xinglin("drg", file, ok=False)
    assert message in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [
        ("adrg_rules", "9,MDCE,ES3,pdx:HEART", "没有 HEART"),
        ("adrg_rules", "9,MDCE,ES3,stay>5", "不认识条件"),
        ("adrg_rules", "9,MDCE,ES4,or_proc", "没有 ES4"),
        ("drg", "GE21,GE2,2,mcc,阑尾", "应为 any"),
        ("cc_mcc", "J18.9,CC,1", "不是医保版编码"),
    ],
)
def test_a_broken_scheme_is_refused(drg_folder, table, row, message):
    with (drg_folder / f"{table}.csv").open("a", encoding="utf-8") as file:
        file.write(f"\n{row}")
    with pytest.raises(UserError, match=message):
        DRG.add(drg_folder)
    assert DRG.installed() is None


def test_the_grouper_matches_the_oracle_with_and_without_the_code_list(xinglin, shared):
    oracle = shared / "coding/eval/chs_drg2_oracle.csv"
    with oracle.open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))
    xinglin("data", "add", "drg", shared / "coding/data/chs-drg-2.0")
    alone = {row["id"]: row["drg"] for row in grouped(xinglin, oracle)}
    assert [case["id"] for case in cases if not case["precheck"] and alone[case["id"]] != case["drg"]] == []
    xinglin("data", "add", "icd", shared / "coding/data/opendrg-originals")
    expected = [(case["id"], "0000" if case["precheck"] else case["drg"]) for case in cases]
    assert [(row["id"], row["drg"]) for row in grouped(xinglin, oracle)] == expected
