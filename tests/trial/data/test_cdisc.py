"""The CDISC pilot study, against figures that were computed independently with pandas."""

import json
import shutil
from collections import Counter
from datetime import date, timedelta

import pytest

from skills.trial.sources.read import ReadFailed
from skills.trial.sources.xport import read_xport
from skills.trial.study.config import load_study
from skills.trial.study.counts import enrolled_between, enrolment, safety
from skills.trial.study.visits import deviations, due, schedule
from tests.support.fakes.redcap import read_csv
from tests.trial.data.support import EXAMPLES, by_id, day, read, write_csv

STUDY = EXAMPLES / "cdiscpilot01.toml"
MONDAY, END = date(2013, 6, 3), date(2016, 1, 1)


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "trial/data/cdiscpilot01"


@pytest.fixture(scope="module")
def pilot(folder):
    return load_study(STUDY).with_data_in(folder)


@pytest.fixture(scope="module")
def snapshot(pilot):
    return read(pilot)


def outside(study, people):
    windows = (window for person in people for window in schedule(study, person, END))
    return {(d.window.subject, d.window.plan.id): d for d in deviations(windows, END) if d.kind != "not_held"}


def test_the_command_lists_the_thirteen_visits(xinglin, folder):
    listed = json.loads(xinglin("visits", STUDY, "--data", folder, "--as-of", MONDAY, "--json").stdout)
    expected = [
        {
            "subject": row["USUBJID"],
            "visit": row["VISITNUM"],
            **{name: row[name] for name in ("target", "window_start", "window_end")},
            "state": "overdue" if row["overdue"] == "1" else "last_day" if row["last_day"] == "1" else "open",
        }
        for row in read_csv(folder / "derived_asof_2013-06-03.csv")
    ]
    assert sorted(listed, key=lambda row: row["subject"]) == expected


def test_enrolment(snapshot):
    counts = enrolment(snapshot.participants)
    assert (counts.screened, counts.screen_failed, counts.enrolled) == (306, 52, 254)
    assert (counts.completed, counts.left_early) == (110, 144)
    assert sorted(counts.reasons.values(), reverse=True) == [92, 27, 7, 6, 4, 3, 3, 2]
    site = enrolment(person for person in snapshot.participants if person.site == "701")
    assert (site.screened, site.enrolled) == (51, 41)
    assert snapshot.unread == []


def test_adverse_events(snapshot):
    counts = safety(snapshot.participants)
    assert (counts.events, counts.people, counts.severe) == (1191, 225, 43)
    assert [subject for subject, _ in counts.serious] == ["01-709-1424", "01-718-1170", "01-718-1371"]
    assert (len(counts.unflagged), len({subject for subject, _ in counts.unflagged})) == (33, 20)
    assert sum("death" in event.criteria for _, event in counts.unflagged) == 3


def test_donepezil_is_entered_under_its_brand(snapshot, folder):
    taken = {(p.id, m.name) for p in snapshot.participants for m in p.medications if "DONEPEZIL" in m.ingredient}
    assert Counter(name for _, name in taken) == {"ARICEPT": 5}
    assert sum("DONEPEZIL" in row["CMDECOD"] for row in read_xport(folder / "cm.xpt", ["CMDECOD"], "cp1252")) == 10


def test_no_term_is_lost_to_the_removal_of_names(snapshot):
    assert "已隐去" not in str([(p.adverse_events, p.medications, p.history) for p in snapshot.participants])


def test_visits_outside_their_windows(pilot, snapshot):
    people = by_id(snapshot)
    held = [w for p in people.values() for w in schedule(pilot, p, END) if w.actual and w.end]
    found = outside(pilot, people.values())
    assert (len(held), sum(w.actual in (w.start, w.end) for w in held)) == (1567, 106)
    assert Counter(d.kind for d in found.values()) == {"early": 74, "late": 289}
    assert len({subject for subject, _ in found}) == 168
    left = {p.id: p.status_date for p in people.values() if p.status != "completed"}
    assert sum(d.window.actual >= left.get(subject, END) for (subject, _), d in found.items()) == 87
    late = [d for (subject, _), d in found.items() if subject == "01-701-1015"]
    assert [(d.window.plan.id, (d.window.actual - d.window.target).days, d.days) for d in late] == [
        ("8", 6, 3),
        ("10", 13, 9),
    ]


def test_counting_from_day_one_changes_84_verdicts(pilot, snapshot):
    settings = pilot.model_dump() | {"first_day": 1}
    for visit in settings["visits"][2:]:
        visit["day"], visit["week"] = visit["week"] * 7, None
    by_day = outside(type(pilot).model_validate(settings), snapshot.participants)
    assert len(by_day) == 423
    assert len(by_day.keys() ^ outside(pilot, snapshot.participants).keys()) == 84


def test_a_past_morning(pilot, snapshot):
    counts = enrolment(snapshot.participants, before=MONDAY)
    assert (counts.screened, counts.enrolled, counts.active) == (143, 124, 54)
    assert len(enrolled_between(snapshot.participants, day("2013-05-27"), day("2013-06-02"))) == 3
    people = [person.before(MONDAY) for person in snapshot.participants]
    windows = due(pilot, people, MONDAY)
    assert Counter(w.state for w in windows) == {"open": 10, "last_day": 1, "overdue": 2}
    assert sum(0 <= (w.target - MONDAY).days <= 3 for w in windows) == 8
    for person in people:
        person.status = "active"
    ignoring_exits = due(pilot, people, MONDAY)
    assert sum(w.state == "overdue" for w in ignoring_exits) == 2 + 160
    assert sum(0 <= (w.target - MONDAY).days <= 3 for w in ignoring_exits) == 8 + 6


def test_other_mornings_agree_with_a_count_from_the_raw_rows(pilot, snapshot, folder):
    visits = read_xport(folder / "sv.xpt", ["USUBJID", "VISITNUM", "SVSTDTC"], "cp1252")
    held = {(row["USUBJID"], row["VISITNUM"]): day(row["SVSTDTC"]) for row in visits}
    outcomes = read_xport(folder / "ds.xpt", ["USUBJID", "DSCAT", "DSSTDTC"], "cp1252")
    left = {row["USUBJID"]: day(row["DSSTDTC"]) for row in outcomes if row["DSCAT"] == "DISPOSITION EVENT"}
    for morning in (date(2012, 7, 1) + timedelta(days) for days in range(0, 1000, 23)):
        expected = {
            (subject, plan.id)
            for subject in left
            if (anchor := held.get((subject, "3"), END)) < morning <= left[subject]
            for plan in pilot.visits[2:]
            if anchor + timedelta(plan.week * 7 - plan.window) <= morning <= held.get((subject, plan.id), END)
        }
        windows = due(pilot, (person.before(morning) for person in snapshot.participants), morning)
        assert {(w.subject, w.plan.id) for w in windows} == expected


def test_allocation_is_kept_only_in_an_open_study(pilot, snapshot):
    stored = b"".join(person.to_json() for person in snapshot.participants).lower()
    assert not any(word in stored for word in (b"placebo", b"xanomeline", b'"arm"'))
    opened = read(pilot.model_copy(update={"blinding": pilot.blinding.model_copy(update={"blinded": False})}))
    assert sorted(Counter(p.arm for p in opened.participants if p.enrolled).values()) == [84, 84, 86]


def test_participants_survive_storage(snapshot):
    assert all(type(person).from_json(person.to_json()) == person for person in snapshot.participants)


@pytest.mark.parametrize("length", [0, 480, 8007, 143_207, None])
def test_a_truncated_or_absent_file_is_refused(pilot, folder, tmp_path, length):
    for name in ("dm", "ds"):
        shutil.copy(folder / f"{name}.xpt", tmp_path)
    if length is not None:
        (tmp_path / "SV.XPT").write_bytes((folder / "sv.xpt").read_bytes()[:length])
    with pytest.raises(ReadFailed, match=r"(?i)sv\.xpt"):
        read(pilot.with_data_in(tmp_path))


def test_domains_as_csv_and_stopping_treatment_only(tmp_path):
    write_csv(tmp_path / "dm.csv", [["USUBJID", "SITEID"], ["A1", "1"], ["A2", "1"]])
    visits = [[subject, "3.0", "2027-01-04T09:30"] for subject in ("A1", "A2")]
    write_csv(tmp_path / "sv.csv", [["USUBJID", "VISITNUM", "SVSTDTC"], *visits])
    write_csv(
        tmp_path / "ds.csv",
        [
            ["USUBJID", "DSCAT", "DSSCAT", "EPOCH", "DSDECOD", "DSSTDTC"],
            ["A1", "DISPOSITION EVENT", "", "SCREENING", "COMPLETED", "2027-01-04"],
            ["A1", "DISPOSITION EVENT", "STUDY TREATMENT", "TREATMENT", "ADVERSE EVENT", "2027-01-06"],
            ["A2", "DISPOSITION EVENT", "STUDY PARTICIPATION", "TREATMENT", "ADVERSE EVENT", "2027-01-06"],
        ],
    )
    study = load_study(STUDY).with_data_in(tmp_path)
    assert [(w.subject, w.plan.id) for w in due(study, read(study).participants, day("2027-01-18"))] == [("A1", "4")]
