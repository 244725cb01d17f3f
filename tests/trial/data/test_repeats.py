"""Repeating visits, remarks and exits, as trackers and REDCap hold them."""

import json
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from skills.trial.sources.dates import Unreadable, split_time
from skills.trial.sources.entries import read_entry
from skills.trial.sources.redcap.export import DICTIONARY_COLUMNS
from skills.trial.sources.redcap.project import parse_choices
from skills.trial.study.config import load_study
from skills.trial.study.obstacles import unschedulable
from skills.trial.study.visits import deviations, due, schedule
from tests.trial.data.support import day, read, study, write_csv

FILES = Path(__file__).parents[1] / "files"
MONDAY = day("2027-01-04")
CYCLES = """[[visits]]
id = "C{n}D1"
days_after = 0
window = 3
max_delay = 14
on_treatment_only = true
repeat = { every_days = 21, from = "previous" }
"""
SAFETY = '[[visits]]\nid = "安全性随访"\nanchor = "last_dose"\ndays_after = 30\nwindow = 7\n'


def second_cycle(folder, cell):
    rows = [["筛选号", "入组日期", "C1D1实际日期", "C2D1实际日期"], ["P1", "2026-12-07", "2026-12-07", cell]]
    write_csv(folder / "tracker.csv", rows)
    described = study(CYCLES, folder=folder)
    return schedule(described, read(described).participants[0], MONDAY)


@pytest.mark.parametrize(
    ("cell", "state", "third", "deviates"),
    [
        ("2027/1/2（延迟5天，PLT低）", "held", "01-23", False),
        ("原定12.28，实际1.2", "held", "01-23", True),
        ("12.29 已给药 减量25%", "held", "01-19", False),
        ("延迟至1.6", "open", "01-27", False),
        ("延迟至1.20", "open", "02-10", False),
        ("12.28 ANC 1.2未给药，延迟1周", "open", "01-25", False),
        ("12.28未来，改1.5", "overdue", "01-26", True),
        ("1.6(预约)", "overdue", "01-27", True),
        ("12.28(未给药)", "overdue", "01-18", True),
        ("取消（ANC 1.2）", "missed", "01-18", True),
        ("暂停（肺炎）", "on_hold", "01-18", False),
    ],
)
def test_a_remark_says_whether_and_when_a_visit_was_held(tmp_path, cell, state, third, deviates):
    windows = second_cycle(tmp_path, cell)
    assert (windows[1].state, f"{windows[2].target:%m-%d}", bool(deviations(windows, MONDAY))) == (
        state,
        third,
        deviates,
    )
    assert not windows[2].uncertain and (windows[2].state == "on_hold") == (state == "on_hold")


@pytest.mark.parametrize(
    "cell", ["12.28(住院)", "12.28-12.30", "改1.6？", "延迟至1.6已给药", "12.28(延迟7天)", "未延迟"]
)
def test_what_rests_on_an_unread_cell_is_uncertain_and_no_deviation(tmp_path, cell):
    windows = second_cycle(tmp_path, cell)
    assert [window.uncertain for window in windows[:4]] == ["", "C2D1", "C2D1", "C2D1"]
    assert deviations(windows, MONDAY) == []


@given(st.lists(st.sampled_from([*"12.-（），周天至 ", "12.28", "延迟", "改", "实际", "原定", "暂停", "未给药", "十"])))
def test_any_remark_is_read_or_refused_and_a_dose_not_given_is_never_held(pieces):
    try:
        entry = read_entry("".join([*pieces, "未给药"]), None, MONDAY)
    except Unreadable:
        return
    assert entry.actual is None


@pytest.mark.parametrize(
    ("written", "after_last_dose", "status"),
    [
        ("出组", SAFETY, "off_treatment"),
        ("PD出组", SAFETY, "off_treatment"),
        ("出组（撤回知情同意）", SAFETY, "withdrawn"),
        ("出组（死亡）", SAFETY, "died"),
        ("出组", "", "completed"),
    ],
)
def test_leaving_treatment_is_not_leaving_the_study(tmp_path, written, after_last_dose, status):
    write_csv(
        tmp_path / "tracker.csv",
        [["筛选号", "状态", "末次给药日期", "安全性随访实际日期"], ["P1", written, "2026-12-09"]],
    )
    described = study(after_last_dose, folder=tmp_path)
    people = read(described).participants
    assert (people[0].status, len(due(described, people, MONDAY))) == (status, status == "off_treatment")


def test_a_schedule_written_out_by_hand_says_when_it_runs_out(tmp_path):
    header = ["筛选号", "入组日期", "末次给药日期", "C1D1实际日期", "安全性随访实际日期"]
    write_csv(tmp_path / "tracker.csv", [header, ["P1", "2026-12-07", "", "2026-12-07"], ["P2", "2027-01-03"]])
    described = study(f'[[visits]]\nid = "C1D1"\nweek = 0\non_treatment_only = true\n{SAFETY}', folder=tmp_path)
    (stuck,) = unschedulable(described, read(described).participants, MONDAY)
    assert stuck.subject == "P1" and "已排完" in stuck.reason


@pytest.mark.parametrize(
    ("visit", "named"),
    [
        ('id = "C{n}", week = 3', "every_days"),
        ('id = "C", week = 3, repeat = { every_days = 21, from = "anchor" }', "id 里写"),
        ('id = "C{n}", week = 3, repeat = { every_days = 21 }', "from"),
        ('id = "C{n}", week = 3, repeat = { every_days = 21, from = "anchor", until = "pd" }', "until pd"),
        ('id = "C{n}", source = "周期", week = 3, repeat = { every_days = 21, from = "anchor" }', "哪一次"),
        ('id = "C{n}", name = "W{week}", week = 3, repeat = { every_days = 10, from = "anchor" }', "整周"),
    ],
)
def test_a_repeat_that_is_not_plain_is_refused(visit, named):
    with pytest.raises(UserError, match=named):
        study(f"visits = [{{ {visit} }}]")


def test_init_drafts_cycles_scans_and_follow_up_from_a_trackers_columns(xinglin, tmp_path):
    xinglin("study", "init", FILES / "LC07跟踪表.xlsx", "--out", tmp_path / "lc.toml", "--open-label")
    drafted = load_study(tmp_path / "lc.toml")
    assert list(drafted.series) == ["C{n}D1", "C{n}D8", "肿评{n}", "EOT", "安全性随访", "生存随访{n}"]
    people = {person.id: person for person in read(drafted).participants}
    assert (people["P007"].status_date, people["P005"].dates["progression"]) == (day("2026-11-20"), day("2026-12-07"))
    coming = {(w.subject, w.plan.id): str(w.target) for w in due(drafted, people.values(), day("2027-01-05"))}
    assert (coming["P001", "C7D1"], coming["P012", "安全性随访"]) == ("2027-01-05", "2027-01-08")


@pytest.fixture
def repeating_event(tmp_path):
    """Its dictionary has the headings that R's janitor gives."""
    headings = "variable_field_name form_name field_type field_label choices_calculations_or_slider_labels"
    headings += " text_validation_type_or_show_slider_number text_validation_min text_validation_max identifier"
    headings += " branching_logic_show_field_only_if required_field field_annotation"
    fields = [
        ("id", "base", ""),
        ("enrol", "base", "date_ymd"),
        ("vdate", "visit", "date_ymd"),
        ("alt", "visit", "number"),
    ]
    rows = [
        [name, form, "text", name.upper(), "", kind] + [""] * (len(DICTIONARY_COLUMNS) - 6)
        for name, form, kind in fields
    ]
    write_csv(tmp_path / "dictionary.csv", [headings.split(), *rows])
    (tmp_path / "records.csv").write_text(
        "id,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,enrol,base_complete,vdate,alt,visit_complete\n"
        "P1,base_arm_1,,,2026-11-02,2,,,\nP1,cycle_arm_1,,1,,,2026-11-23,20,2\nP1,cycle_arm_1,,2,,,2026-12-14,90,2\n"
        "P1,logs_arm_1,,,,,,,\n"
    )
    return tmp_path


def test_a_repeating_events_instances_are_its_occurrences(xinglin, repeating_event):
    path = repeating_event / "s.toml"
    xinglin("study", "init", repeating_event, "--out", path)
    assert list(load_study(path).series) == ["base", "cycle{n}"]
    (person,) = read(load_study(path)).participants
    assert [(lab.name, lab.visit, str(lab.on)) for lab in person.labs][-1] == ("ALT", "cycle2", "2026-12-14")
    (listed,) = json.loads(xinglin("visits", path, "--as-of", "2027-01-05", "--json").stdout)
    assert (listed["visit"], listed["target"]) == ("cycle3", "2027-01-04")


def test_visits_that_share_a_repeating_event_take_its_instances_in_order(repeating_event):
    visits = "".join(f'[[visits]]\nid = "C{n}"\nsource = "cycle"\nweek = {3 * n}\nwindow = 3\n' for n in (1, 2, 3))
    source = 'kind = "redcap_export", dictionary = "dictionary.csv", records = "records.csv"'
    described = study(
        f'fields = {{ dates.enrolled = "enrol", visit_date = "vdate" }}\n{visits}', source, repeating_event
    )
    assert [(w.plan.id, w.state) for w in due(described, read(described).participants, day("2027-01-12"))] == [
        ("C3", "overdue")
    ]


def test_choices_without_codes_and_pipes_in_labels():
    assert parse_choices("在组 | 死亡") == {"在组": "在组", "死亡": "死亡"}
    assert parse_choices("1, 头痛 | 2, 恶心 |或| 呕吐") == {"1": "头痛", "2": "恶心 |或| 呕吐"}


def test_excels_serial_keeps_its_time():
    assert split_time("46390.8819444444") == ("46390", "21:10")


def test_a_failed_formula_is_unread_and_not_blank(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet("表")
        sheet.write_row("A1", ["筛选号", "入组日期", "是否SAE", "年龄"])
        sheet.write_row("A2", ["P1", "2026-12-07", "", 60])
        sheet.write_formula("C2", "=#REF!", None, "#REF!")
    snapshot = read(study("", 'kind = "tracker", path = "t.xlsx"', tmp_path))
    assert [(cell.where, cell.text) for cell in snapshot.unread] == [("表!C2", "#REF!")]


def test_half_a_character_at_the_end_of_a_sas_cell_costs_only_itself():
    folder = FILES / "xpt-cut-character"
    events = [
        event for person in read(load_study(folder / "study.toml")).participants for event in person.adverse_events
    ]
    assert len(events) == 2 and any(event.serious for event in events)


def test_a_visit_may_count_from_a_cycle_that_is_far_ahead(tmp_path):
    write_csv(tmp_path / "tracker.csv", [["筛选号", "入组日期", "C1D1实际日期", "EOT实际日期"], ["P1", "2027-01-04"]])
    described = study(f'{CYCLES}[[visits]]\nid = "EOT"\nanchor = "C17D1"\nweek = 3', folder=tmp_path)
    assert schedule(described, read(described).participants[0], MONDAY)[-1].target == day("2027-12-27")


def test_a_cycle_whose_column_is_gone_fails_the_read(tmp_path):
    write_csv(tmp_path / "tracker.csv", [["筛选号", "入组日期", "C1D1实际日期", "C3D1实际日期"], ["P1", "2027-01-04"]])
    with pytest.raises(UserError, match="C2D1 的实际日期列"):
        read(study(CYCLES, folder=tmp_path))


@pytest.mark.parametrize(
    ("result", "next_scan"), [("SD", [""]), ("pd.", []), ("PD（待确认）", ["疾病进展"]), ("好转", ["疾病进展"])]
)
def test_scans_stop_at_a_plain_progression_and_are_uncertain_after_an_unread_result(tmp_path, result, next_scan):
    header = ["筛选号", "入组日期", "肿评1实际日期", "肿评1疗效"]
    write_csv(tmp_path / "tracker.csv", [header, ["P1", "2026-10-12", "2026-11-23", result]])
    repeat = '{ every_days = 42, from = "anchor", until = "progression" }'
    described = study(
        f'fields.response = "疗效"\n[[visits]]\nid = "肿评{{n}}"\nweek = 6\nrepeat = {repeat}', folder=tmp_path
    )
    assert [window.uncertain for window in due(described, read(described).participants, MONDAY)] == next_scan
