"""`xinglin qc` and REDCap's logic language."""

import json

import pytest

from engine.errors import UserError
from skills.trial.sources.redcap.branching import Unsupported, parse
from skills.trial.sources.redcap.checks import check_project
from skills.trial.sources.redcap.export import read_export
from skills.trial.study.config import RedcapExport
from tests.support.fakes.redcap import read_csv, variable
from tests.trial.data.support import write_csv

VALUES = {"one": "1", "ten": "10", "blank": "", "word": "Abc", "born": "2000-03-01", "seen": "2024-02-29 12:00"}


@pytest.fixture
def checked(tmp_path):
    def run(variables, rows, form_events=None):
        source = RedcapExport(
            kind="redcap_export",
            dictionary=write_csv(tmp_path / "dictionary.csv", [variable("id", "a"), *variables]),
            records=write_csv(tmp_path / "records.csv", rows),
            form_events=form_events and write_csv(tmp_path / "map.csv", [["unique_event_name", "form"], *form_events]),
        )
        findings, unchecked = check_project(read_export(source))
        return {" ".join(filter(None, (f.subject, f.event, f.instance, f.field, f.kind))) for f in findings}, unchecked

    return run


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[one] = '1' AND [ten] > 9", True),
        ("[one] = 1 or [one] = 2 and [ten] = 0", True),
        ("([one] = 1 or [one] = 2) and [ten] = 0", False),
        ("[ten] > '9'", True),
        ("[blank] = 0", False),
        ("[blank] < 5", False),
        ("[blank] = '' and [blank] <> 1 and [one] != \"\"", True),
        ("[blank] + 1 = ''", True),
        ("[ten] / 0 = ''", True),
        ("-2 + 3 * (2)^(3) - [ten] / 5 = 20", True),
        ("[born] < '2000-12-01'", True),
        ("rounddown(datediff([seen], [born], 'y'), 0) = 23", True),
        ("datediff([seen], [born], 'd', 'dmy', true) < 0", True),
        ("datediff([blank], 'today', 'd') > 0", False),
        ("round(2.5) = 3 and sum([one], [blank], [ten]) = 11", True),
        ("if(contains([word], 'aB'), 1, 0) # why\n // more", True),
        ("not([one] = 2) && isblankormissingcode([blank])", True),
        ("[word] = 'x # y'", False),
    ],
)
def test_logic(expression, expected):
    assert parse(expression).holds(lambda reference: VALUES[reference.name]) is expected


@pytest.mark.parametrize("expression", ["__import__('os').getcwd()", "[one] = ", "-" * 5000 + "1", "1+" * 40_000 + "1"])
def test_what_is_not_logic_is_unsupported(expression):
    with pytest.raises(Unsupported):
        parse(expression).holds(str)


def test_all_of_a_large_projects_logic_parses(shared):
    rows = read_csv(shared / "trial/data/redcapdm-example1/Example1_DataDictionary.csv")
    assert sum(parse(row["Branching Logic (Show field only if...)"]) is not None for row in rows) == 2297


def test_the_command_reads_a_dictionary_with_a_bom(xinglin, tmp_path):
    """ignifyr 155."""
    variables = [variable("id", "a"), variable("age", "a", required="y"), variable("note", "a")]
    dictionary = write_csv(tmp_path / "d.csv", variables, "utf-8-sig")
    records = write_csv(tmp_path / "r.csv", [["id", "age", "note"], ["007", "", ""]], "utf-8-sig")
    report = json.loads(xinglin("qc", "--dictionary", dictionary, "--records", records, "--json").stdout)
    found = [(f["subject"], f["event"], f["field"], f["kind"], f["required"]) for f in report["findings"]]
    assert found == [("007", "", "age", "missing", True), ("007", "", "note", "missing", False)]
    assert report["unchecked"] == []


def test_types_ranges_and_choices(checked):
    variables = [
        variable("n", "a", validation="integer", low="1", high="9"),
        variable("x", "a", validation="number_comma_decimal", high="2,5"),
        variable("d", "a", validation="date_mdy", low="2020-01-01", high="today"),
        variable("c", "a", "radio", choices="1, One, or so | b, Bee"),
    ]
    rows = [
        ["1", "9", "2,5", "2020-01-01", "b"],
        ["2", "10", "2,6", "2098-01-01", "One"],
        ["3", "1.5", "a", "2021-02-30", "UNK"],
    ]
    assert checked(variables, [["id", "n", "x", "d", "c"], *rows])[0] == {
        *(f"2 {field} out_of_range" for field in "nxd"),
        *(f"3 {field} wrong_type" for field in "nxd"),
        "2 c invalid_choice",
        "3 c missing_code",
    }


def test_a_blank_is_missing_only_where_its_event_and_logic_show_it(checked):
    variables = [
        variable("sex", "a"),
        variable("box", "a", "checkbox", choices="-1, None | AB, Some"),
        variable("why", "a", logic="[box(AB)] = '1'"),
        variable("secret", "a", annotation="@HIDDEN"),
        variable("test", "b", logic="[one_arm_1][sex] = 'f' and [event-name] <> 'three_arm_1'"),
    ]
    rows = [
        ["id", "redcap_event_name", "sex", "box____1", "box___ab", "why", "secret", "test"],
        ["1", "one_arm_1", "f", "0", "1", "", "", ""],
        ["1", "two_arm_1", "", "", "", "", "", ""],
        ["1", "three_arm_1", "", "", "", "", "", ""],
        ["2", "one_arm_1", "m", "0", "0", "", "", ""],
        ["2", "two_arm_1", "", "", "", "", "", "negative"],
    ]
    findings, _ = checked(variables, rows, [["one_arm_1", "a"], ["two_arm_1", "b"], ["three_arm_1", "b"]])
    assert findings == {
        "1 one_arm_1 why missing",
        "1 two_arm_1 test missing",
        "2 one_arm_1 box missing",
        "2 two_arm_1 test hidden_value",
    }


def test_instances_and_logic_that_cannot_be_checked(checked):
    """redcapAPI 438 and 186."""
    variables = [
        variable("born", "a", validation="date_ymd"),
        variable("dose", "b"),
        variable("change", "b", logic="[current-instance] > 1 AND [dose] <> [dose][previous-instance]"),
        variable("adult", "b", logic='datediff([born], "today", "y", "dmy") >= 18 AND [dose][current-instance] = 5'),
        variable("role", "b", logic="[user-role-name] = 'pi'"),
        variable("broken", "b", logic="[dose] = = 1"),
        variable("absent", "b"),
    ]
    header = [
        "id",
        "redcap_repeat_instrument",
        "redcap_repeat_instance",
        "born",
        "dose",
        "change",
        "adult",
        "role",
        "broken",
    ]
    doses = [["1", "b", number, "", dose, "", "", "", ""] for number, dose in enumerate("557", 1)]
    findings, unchecked = checked(variables, [header, ["1", "", "", "1970-01-01", *[""] * 5], *doses])
    assert findings == {"1 1 adult missing", "1 2 adult missing", "1 3 change missing"}
    assert {item.field for item in unchecked} == {"role", "broken", "absent"}


def test_numbers_as_other_programs_write_them(checked):
    variables = [variable("x", "a", validation="number", high="1000"), variable("c", "a", "yesno")]
    rows = [["id", "x", "c"], ["1", "1.200,5", "1.0"], ["2", "６１,５", "0.0"]]
    assert checked(variables, rows)[0] == {"1 x out_of_range"}


def test_a_file_that_excel_has_saved(checked):
    variables = [variable("d", "a", validation="datetime_ymd", high="2027/1/31 0:00")]
    assert checked(variables, [["id", "d"], ["1", "1/2/2027 9:30"], ["2", "25/12/2026 0:00"]])[0] == {
        "1 d out_of_range"
    }
    with pytest.raises(UserError, match="年月日顺序"):
        checked(variables, [["id", "d"], ["1", "1/2/2027 9:30"]])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["Record ID", "Complete?"], ["1", "Complete"]], "原始数据"),
        ([["id", "a_complete"], ["1", "Complete"]], "原始数据"),
        ([["id", "a_complete"], ["1", "2"], ["2"]], "第3行.*不完整"),
        ([["id", "a_complete"], ["1", "2"], ["1", "0"]], "第3行.*相同"),
    ],
)
def test_an_export_that_cannot_be_trusted_is_refused(checked, rows, cause):
    with pytest.raises(UserError, match=cause):
        checked([], rows)


def test_a_stray_status_does_not_put_a_form_into_an_event(checked):
    header = ["id", "redcap_event_name", "sex", "a_complete", "pulse", "b_complete"]
    rows = [["1", "base_arm_1", "f", "2", "", ""], ["1", "week_arm_1", "", "0", "70", "2"]]
    rows += [["2", "base_arm_1", "", "0", "", ""], ["2", "week_arm_1", "", "", "", "0"]]
    found, _ = checked([variable("sex", "a"), variable("pulse", "b")], [header, *rows])
    assert found == {"2 base_arm_1 sex missing", "2 week_arm_1 pulse missing"}
