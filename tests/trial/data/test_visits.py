"""Window arithmetic, working days and the study file."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from skills.trial.study.config import Calendar, Study, load_study
from skills.trial.study.obstacles import unschedulable
from skills.trial.study.records import Participant, Visit, span
from skills.trial.study.visits import add_months, deviations, due, schedule
from skills.trial.study.workdays import calendar_warning, next_working_day, working_days
from tests.trial.data.support import EXAMPLES, day, study

DAYS = st.dates(date(2000, 1, 1), date(2090, 1, 1))
TWO_VISITS = 'visits = [{ id = "V1", week = 4, window = 3 }, { id = "V2", week = 8, window = 3 }]\n'


def person(enrolled="2026-12-07", status="active", left=None, **held):
    visits = {visit: Visit(actual=day(on)) for visit, on in held.items()}
    dates = {"enrolled": day(enrolled)} if enrolled else {}
    return Participant("P1", status=status, status_date=left and day(left), dates=dates, visits=visits)


def states(described, participant, today):
    return [window.state for window in schedule(described, participant, day(today))]


@pytest.mark.parametrize(
    ("first_day", "time", "anchor", "target"),
    [
        (1, "day = 28", "2026-12-07", "2027-01-03"),
        (0, "day = 28", "2026-12-07", "2027-01-04"),
        (1, "day = -1", "2026-12-07", "2026-12-06"),
        (1, "week = 4", "2026-12-07", "2027-01-04"),
        (1, "month = 3", "2026-11-30", "2027-02-28"),
        (1, "week = 12", "2026-11-30", "2027-02-22"),
        (1, "days_after = 90", "2026-11-30", "2027-02-28"),
    ],
)
def test_targets(first_day, time, anchor, target):
    described = study(f'first_day = {first_day}\nvisits = [{{ id = "V", {time} }}]')
    assert schedule(described, person(anchor), day(anchor))[0].target == day(target)


@given(DAYS, st.integers(-100, 100))
def test_months_are_clamped_to_the_months_end(start, months):
    moved = add_months(start, months)
    assert (moved.year - start.year) * 12 + moved.month - start.month == months
    assert moved.day == start.day or (moved.day < start.day and (moved + timedelta(1)).day == 1)


@given(DAYS, st.integers(0, 9), st.integers(0, 9), st.integers(-20, 20))
def test_the_state_and_the_verdict_agree_on_both_edges(anchor, before, after, shift):
    described = study(f'visits = [{{ id = "V", week = 4, before = {before}, after = {after} }}]')
    today = anchor + timedelta(28 + shift)
    inside = -before <= shift <= after
    assert (states(described, person(str(anchor)), str(today))[0] in ("open", "last_day")) == inside
    assert (deviations(schedule(described, person(str(anchor), V=str(today)), today), today) == []) == inside


def test_three_outcomes_and_an_anchor_per_visit():
    """Loris 5054: in, out, and not applicable; a visit may count from the one before."""
    described = study("""visits = [
        { id = "C2", week = 3, window = 2 }, { id = "C3", anchor = "C2", week = 3, window = 2 },
        { id = "CT", week = 6 }]""")
    held = person(C2="2027-01-04", C3="2027-01-25", CT="2027-03-01")
    assert [w.days_outside(w.actual) for w in schedule(described, held, day("2027-04-01"))] == [5, 0, None]


def test_a_missed_visit_does_not_hold_up_the_next():
    described = study(
        'visits = [{ id = "C2", week = 3, window = 2 }, { id = "C3", anchor = "C2", week = 3, window = 2 }]'
    )
    second = schedule(described, person(), day("2027-01-18"))[1]
    assert (second.target, second.state, second.estimated) == (day("2027-01-18"), "open", True)


def test_an_exit_ends_reminders_but_not_earlier_deviations():
    left = person(status="withdrawn", left="2027-01-20")
    assert states(study(TWO_VISITS), left, "2027-02-01") == ["missed", "cancelled"]
    assert [
        d.window.plan.id for d in deviations(schedule(study(TWO_VISITS), left, day("2027-03-01")), day("2027-03-01"))
    ] == ["V1"]


def test_follow_up_goes_on_after_treatment_stops():
    described = study('visits = [{ id = "Dose", week = 4, on_treatment_only = true }, { id = "Safety", week = 4 }]')
    assert states(described, person(status="off_treatment", left="2026-12-20"), "2027-01-04") == ["cancelled", "open"]


def test_a_date_typed_ahead_is_a_booking():
    window = schedule(study(TWO_VISITS), person(V1="2027-01-06"), day("2027-01-04"))[0]
    assert (window.state, window.booked, window.actual, window.target) == (
        "open",
        day("2027-01-06"),
        None,
        day("2027-01-04"),
    )


def test_an_amendment_does_not_judge_the_past_again():
    described = study(f"""{TWO_VISITS}[[amendments]]
        effective = 2027-01-15
        remove = "V2"
        visits = [{{ id = "V1", week = 4, window = 7 }}, {{ id = "V0", week = 2, window = 1 }}]""")
    earlier = schedule(described, person(V1="2027-01-09"), day("2027-03-01"))
    assert [(w.plan.id, w.days_outside(w.actual)) for w in earlier] == [("V1", 2)]
    later = schedule(described, person("2027-01-04", V1="2027-02-06"), day("2027-03-01"))
    assert [(w.plan.id, w.days_outside(w.actual)) for w in later] == [("V1", 0), ("V0", None)]


def test_those_without_an_anchor_are_listed_unless_still_in_screening():
    people = [
        Participant("active", status="active", status_known=True),
        Participant("nothing entered"),
        Participant("long ago", dates={"consent": day("2026-10-01")}),
        Participant("just consented", dates={"consent": day("2026-12-28")}),
        Participant("in screening", status_known=True),
        Participant("left", status="withdrawn"),
    ]
    stuck = unschedulable(study(TWO_VISITS), people, day("2027-01-04"))
    assert {s.subject: s.reason for s in stuck} == dict.fromkeys(
        ["active", "nothing entered", "long ago"], "缺少入组日期"
    )


def test_working_days_follow_the_state_calendar_and_the_clinics():
    assert working_days(day("2026-10-01"), day("2026-10-07"), Calendar()) == []
    assert next_working_day(day("2026-10-09"), Calendar()) == day("2026-10-10")
    clinic = Calendar(working=[day("2026-10-05")], closed=[day("2026-10-10")])
    assert [on.day for on in working_days(day("2026-10-01"), day("2026-10-11"), clinic)] == [5, 8, 9]


def test_an_unknown_year_warns_and_the_alert_still_goes():
    """chinese-calendar 66."""
    described, friday = study(TWO_VISITS), day("2099-03-06")
    (window,) = due(described, [person("2099-02-05")], friday)
    assert friday <= window.end < next_working_day(friday, Calendar())
    assert "2099" in calendar_warning(2099, Calendar())
    assert calendar_warning(2026, Calendar()) == ""


def test_partial_dates_span_their_days():
    assert span("2024-02") == (day("2024-02-01"), day("2024-02-29"))
    assert span("2024") == (day("2024-01-01"), day("2024-12-31"))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("sae_hour = 24", "sae_hour: 没有这个设置项"),
        ('visits = [{ id = "V1", weak = 4 }]', r"visits\[1\].weak"),
        ('visits = [{ id = "V1", day = 28 }]', "first_day"),
        ('visits = [{ id = "V1", anchor = "V2" }, { id = "V2" }]', "anchor V2"),
        ('visits = [{ id = "V1" }, { id = "V1" }]', "两次"),
        ('visits = [{ id = "V1", arms = [1] }]', "泄露分组"),
        ('rules = [{ field = "a", message = "m", logic = \'{"nonsense": [1]}\' }]', "JSON Logic"),
        ("target = ", "TOML"),
    ],
)
def test_a_fault_in_the_study_file_is_named_in_one_line(text, named):
    with pytest.raises(UserError, match=named) as raised:
        study(text)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_load_and_survive_storage(path):
    loaded = load_study(path)
    assert Study.model_validate_json(loaded.model_dump_json()) == loaded
