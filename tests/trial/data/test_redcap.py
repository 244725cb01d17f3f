"""REDCap studies, through the API and from files. Docstrings name the public bug report that a test comes from."""

import asyncio
from collections import Counter

import pytest

from skills.trial.drafting.guess import draft_study
from skills.trial.sources.read import ReadFailed, read_study
from skills.trial.study.config import parse_study
from skills.trial.study.records import OpenForm, Visit
from skills.trial.study.visits import schedule
from tests.support.fakes.redcap import FAULTS, TOKEN, FakeRedcap, variable
from tests.trial.data.support import by_id, day, study

METADATA = [
    variable("record_id", "entry"),
    variable("xm", "entry", label="姓名"),
    variable("rand_date", "entry", validation="date_dmy"),
    variable("fz", "entry", "radio", choices="1, 杏林胶囊 | 2, 模拟胶囊"),
    variable("level", "entry", logic="[fz] = '1'", required="y"),
    variable("diabetes", "entry", "yesno"),
    variable("came", "visit", "yesno"),
    variable("booked", "visit", validation="date_ymd"),
    variable("visit_date", "visit", validation="date_ymd"),
    variable("alt", "visit", validation="number", high="500", required="y"),
    variable("symptoms", "diary", "checkbox", choices="1, 头痛 | 2, 恶心"),
    variable("volume", "infusion", required="y"),
    variable("ae_term", "ae", identifier="y"),
    variable("ae_serious", "ae", "radio", choices="1, 否 | 2, 是"),
    variable("ae_why", "ae", "checkbox", choices="1, 导致死亡 | 2, 导致住院"),
]
FORM_EVENTS = {
    "base_arm_1": ["entry", "ae"],
    "week_4_arm_1": ["visit", "diary", "infusion"],
    "call_arm_1": ["diary"],
    "pump_arm_1": ["visit", "infusion"],
    "base_arm_2": ["entry", "ae"],
    "week_4_arm_2": ["visit", "diary"],
    "call_arm_2": ["diary"],
}
SETTINGS = """visits = [{ id = "week_4", week = 4, window = 3 }, { id = "call", week = 6, window = 3 }]
[fields]
arm = "fz"
dates.enrolled = "rand_date"
visit_date = "visit_date"
visit_done = "came"
booking_date = "booked"
values = { "糖尿病" = "diabetes", "浓度" = "level", "姓名" = "xm", "体积" = "volume" }
labs.ALT = { field = "alt", unit = "U/L", high = 40 }
adverse_events = { term = "ae_term", serious = "ae_serious", seriousness = "ae_why" }
"""
SAME = {"rand_date": "2026-12-07", "entry_complete": "2"}
UNOPENED = {"symptoms___1": "0", "symptoms___2": "0", "diary_complete": "0"}


def row(subject, event, instrument="", instance="", **cells):
    keys = {"redcap_event_name": event, "redcap_repeat_instrument": instrument, "redcap_repeat_instance": instance}
    return {"record_id": subject, **keys, "redcap_data_access_group": "a" if subject < "3" else "b", **cells}


@pytest.fixture
async def redcap(monkeypatch):
    monkeypatch.setenv("REDCAP_TOKEN", TOKEN)
    rows = [
        row("1", "base_arm_1", xm="张建国", fz="1", diabetes="UNK", **SAME),
        row("1", "base_arm_1", "ae", 2, ae_term="张建国服杏林胶囊后跌倒", ae_serious="1", ae_why___2="1"),
        row(
            "1",
            "week_4_arm_1",
            visit_date="2027-01-02",
            alt="600",
            volume="5",
            visit_complete="2",
            infusion_complete="0",
            **UNOPENED,
        ),
        row("1", "pump_arm_1", visit_date="2026-12-09", alt="30", visit_complete="1", infusion_complete="1"),
        row("1", "call_arm_1", **UNOPENED),
        row("2", "base_arm_2", fz="2", diabetes="1", **SAME),
        row("2", "week_4_arm_2", booked="2027-01-05", visit_complete="0", **UNOPENED),
        row("2", "call_arm_2", **UNOPENED | {"symptoms___1": "1"}),
        row("3", "base_arm_2", fz="2", diabetes="maybe", rand_date="last week", entry_complete="2"),
    ]
    async with FakeRedcap(METADATA, rows, FORM_EVENTS, missing_codes="UNK, Unknown") as server:
        yield server


def served(server, settings=SETTINGS, more="batch_size = 2"):
    return study(settings, f'kind = "redcap", url = "{server.api}", {more}')


async def test_a_project_is_read_in_batches(redcap):
    first, second, third = (await read_study(served(redcap))).participants
    assert (first.site, third.site) == ("a", "b")
    assert first.visits["week_4"] == Visit(actual=day("2027-01-02"))
    assert second.visits["week_4"] == Visit(booked=day("2027-01-05"))
    assert first.open_forms == [OpenForm("diary", "week_4", day("2027-01-02"))]
    assert [(lab.value, lab.on) for lab in first.labs] == [("600", day("2027-01-02"))]
    assert [(event.serious, event.criteria) for event in first.adverse_events] == [(False, ["hospitalisation"])]
    assert first.adverse_events[0].term == "[已隐去]服[已隐去]后跌倒"
    assert third.unread_dates == ["enrolled"]
    assert sum("records[0]" in request for request in redcap.requests) == 2


async def test_nothing_of_allocation_or_identity_is_kept(redcap):
    snapshot = await read_study(served(redcap))
    for leak in ("arm_", "胶囊", "张建国", "infusion", "pump", "date(2026, 12, 9)", "体积", "浓度"):
        assert leak not in str((snapshot.participants, snapshot.findings, snapshot.unread))
    assert {finding.field for finding in snapshot.findings}.isdisjoint({"level", "volume", "fz"})
    opened = await read_study(served(redcap, f"blinding.blinded = false\n{SETTINGS}"))
    assert opened.participants[0].arm == "杏林胶囊"
    assert "level" in {finding.field for finding in opened.findings}


async def test_a_visit_of_one_arm_is_refused_when_blinded(redcap):
    """Slice 292."""
    with pytest.raises(ReadFailed, match=r"pump.*泄露分组"):
        await read_study(served(redcap, SETTINGS.replace('id = "call"', 'id = "pump"')))


async def test_zeros_are_no_proof_of_a_visit(redcap):
    """REDCapR 420."""
    snapshot = await read_study(served(redcap))
    assert [person.visits.get("call") for person in snapshot.participants] == [None, Visit(mark="held"), None]
    assert not [finding for finding in snapshot.findings if finding.subject == "2" and finding.event != "base"]


async def test_a_visit_recorded_as_not_done(redcap):
    redcap.rows[2]["came"] = "0"
    assert (await read_study(served(redcap))).participants[0].visits["week_4"] == Visit(mark="not_done")


async def test_blank_unknown_and_invalid_are_kept_apart(redcap):
    """REDCapTidieR 181."""
    snapshot = await read_study(served(redcap))
    assert [person.values["糖尿病"] for person in snapshot.participants] == ["UNK", "Yes", "maybe"]
    assert [(f.subject, f.kind) for f in snapshot.findings if f.field == "diabetes"] == [("3", "invalid_choice")]


async def test_a_sync_is_repeatable_and_ignores_the_servers_clock(redcap):
    """REDCapR 444."""
    assert await read_study(served(redcap)) == await read_study(served(redcap))
    assert not any(name.startswith("dateRange") for request in redcap.requests for name in request)


@pytest.mark.parametrize("fault", [*FAULTS, "row_missing", "no_id", "de_identified", "redirect"])
async def test_a_failure_under_http_200_is_a_failure(redcap, fault):
    """redcapAPI 280, REDCapR 400 and 317, PyCap 246."""
    redcap.fault = fault
    with pytest.raises(ReadFailed, match="REDCap") as raised:
        await read_study(served(redcap))
    assert not any(secret in str(raised.value) for secret in (TOKEN, "redcap_user"))


async def test_a_short_list_of_records_is_told_from_a_deletion(redcap):
    known = ["1", "2", "3"]
    redcap.fault = "list_short"
    with pytest.raises(ReadFailed, match="不完整"):
        await read_study(served(redcap), known)
    redcap.fault, redcap.rows = None, redcap.rows[:-1]
    assert list(by_id(await read_study(served(redcap), known))) == ["1", "2"]


async def test_faults_of_set_up_are_named(redcap, monkeypatch):
    with pytest.raises(ReadFailed, match="项目 17"):
        await read_study(served(redcap, more="project_id = 18"))
    with pytest.raises(ReadFailed, match="没有字段 rand_dt"):
        await read_study(served(redcap, SETTINGS.replace("rand_date", "rand_dt")))
    monkeypatch.setenv("REDCAP_TOKEN", "wrong")
    with pytest.raises(ReadFailed, match="403"):
        await read_study(served(redcap))
    monkeypatch.delenv("REDCAP_TOKEN")
    with pytest.raises(ReadFailed, match="REDCAP_TOKEN"):
        await read_study(served(redcap))


async def test_a_project_without_records_yet(redcap):
    redcap.rows = []
    assert (await read_study(served(redcap))).participants == []
    with pytest.raises(ReadFailed, match="一个人也没有"):
        await read_study(served(redcap), known=["1"])


async def test_a_study_is_drafted_from_the_api(redcap, xinglin, tmp_path):
    done = await asyncio.to_thread(xinglin, "study", "init", redcap.api, "--out", tmp_path / "s.toml")
    drafted = parse_study((tmp_path / "s.toml").read_text(), "s.toml", tmp_path)
    assert drafted.blinded
    assert {plan.id: plan.week for plan in drafted.visits} == {"base": None, "week_4": 4, "call": None}
    assert (drafted.fields.dates, drafted.fields.adverse_events.term) == ({"enrolled": "rand_date"}, "ae_term")
    assert TOKEN not in done.stdout


async def from_files(folder, open_label=False):
    draft = await asyncio.to_thread(draft_study, str(folder), "", open_label)
    described = parse_study(draft.to_toml("s", blinded=not open_label), "s.toml", folder)
    return described, await read_study(described)


async def test_every_public_project_reads_the_same_from_files_and_the_api(shared, monkeypatch):
    monkeypatch.setenv("REDCAP_TOKEN", TOKEN)
    data = shared / "trial/data"
    folders = [path.parent for path in data.glob("redcapr/*/data.csv")] + [
        data / "redcapapi",
        data / "redcapdm-example1",
    ]
    people = {}
    for folder in folders:
        described, expected = await from_files(folder)
        files = described.source
        async with FakeRedcap.from_files(files.dictionary, files.records, files.form_events, files.events) as server:
            snapshot = await read_study(
                described.model_copy(update={"source": served(server, "", "batch_size = 50").source})
            )
        assert (snapshot.participants, snapshot.findings) == (expected.participants, expected.findings), folder.name
        people[folder.name] = len(snapshot.participants)
    assert len(people) == 17
    assert people.items() >= {"clinical-trial-1": 500, "redcapapi": 20, "redcapdm-example1": 10}.items()


async def test_the_longitudinal_projects_schedule(shared):
    described, snapshot = await from_files(shared / "trial/data/redcapr/longitudinal", open_label=True)
    assert {p.id: (p.arm, p.dates["enrolled"]) for p in snapshot.participants} == {
        subject: (arm, day("2015-04-02")) for subject, arm in (("100", "1"), ("220", "1"), ("304", "2"))
    }
    windows = [w for w in schedule(described, by_id(snapshot)["304"], day("2015-04-03")) if w.end]
    assert [(w.start.day, w.target.day, w.end.day) for w in windows] == [(10, 12, 14), (20, 22, 24)]


async def test_rows_are_not_people(shared):
    folder = shared / "trial/data/redcapr/repeating-instruments-sparse"
    source = 'kind = "redcap_export", dictionary = "dictionary.csv", records = "data.csv"'
    snapshot = await read_study(study('fields.labs.SBP = { field = "bp_systolic", date = "date_bp" }', source, folder))
    assert [len(person.labs) for person in snapshot.participants] == [3, 1, 0, 0, 0]


async def test_data_access_groups_are_sites(shared):
    _, snapshot = await from_files(shared / "trial/data/redcapr/dag")
    assert Counter(person.site for person in snapshot.participants) == {"daga": 2, "dagb": 1}
    assert by_id(snapshot)["332-3"].site == "dagb"
