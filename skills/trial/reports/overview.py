"""What the console's pages ask of the store."""

import asyncio
from dataclasses import dataclass
from datetime import date, datetime
from weakref import WeakKeyDictionary

import asyncpg

from engine.people.staff import Caller, Grant, Role
from engine.turn.engine import Engine
from skills.trial.reports.figures import target_of
from skills.trial.store import syncs
from skills.trial.store.studies import Dataset, Studies
from skills.trial.store.syncs import Source
from skills.trial.store.view import View, open_views
from skills.trial.study.config import Study
from skills.trial.study.counts import Enrolment, enrolled_between
from skills.trial.study.records import ENROLLED


@dataclass(frozen=True)
class Intake:
    counts: Enrolment
    days: list[date]  # of each enrolment that has one, in order
    target: int | None


@dataclass(frozen=True)
class Freshness:
    study: Study
    source: Source
    is_stale: bool


_intakes: WeakKeyDictionary[Dataset, dict[tuple[str, ...], tuple[date, Intake]]] = WeakKeyDictionary()


def studies_for(engine: Engine, caller: Caller) -> list[Study]:
    """An admin knows of every study, though of none of its participants."""
    library = engine.service(Studies)
    own = library.studies_of(caller)
    return own + [study for study in library.studies.values() if caller.is_admin and study not in own]


async def sources_for(engine: Engine, caller: Caller) -> list[Freshness]:
    sources, now = await syncs.load(engine), engine.clock.now()
    return [_freshness(engine, caller, now, s, sources.get(s.id, Source())) for s in studies_for(engine, caller)]


def _freshness(engine: Engine, caller: Caller, now: datetime, study: Study, source: Source) -> Freshness:
    return Freshness(study, source, View(engine, caller, now, source, Dataset(study, 0, {})).is_stale)


def intake(view: View) -> Intake:
    """Counted once a day for each version of the data. It blocks."""
    kept, key = _intakes.setdefault(view.data, {}), tuple(view.scopes)
    if key not in kept or kept[key][0] != view.today:
        days = sorted(person.dates[ENROLLED] for person in enrolled_between(view.people, date.min, view.today))
        kept[key] = view.today, Intake(view.enrolment(), days, target_of(view))
    return kept[key][1]


async def prepare(engine: Engine) -> None:
    """Loads and counts what has changed, so that the next person to ask need not wait for it."""
    everywhere = tuple(Grant(Role.CRA, study) for study in engine.service(Studies).studies)
    for view in await open_views(engine, Caller("", "", everywhere)):
        await view.data.agendas(view.sites, view.today, {})
        await asyncio.to_thread(intake, view)


async def finding_counts(view: View) -> dict[str, int]:
    rows = await view.engine.db.fetch(
        "SELECT kind, count(*) FROM trial_finding WHERE study = $1 AND site = ANY($2) AND closed_at IS NULL GROUP BY 1",
        view.study.id,
        view.scopes,
    )
    return {row["kind"]: row["count"] for row in rows}


async def some_findings(view: View, kind: str, offset: int, limit: int) -> list[asyncpg.Record]:
    """A stretch of the open findings, of one kind or of all: prohibited medication first, then the oldest."""
    sql = """SELECT subject, kind, place, message, opened_at FROM trial_finding
             WHERE study = $1 AND site = ANY($2) AND closed_at IS NULL AND $3 IN ('', kind)
             ORDER BY kind <> 'prohibited', id OFFSET $4 LIMIT $5"""
    return await view.engine.db.fetch(sql, view.study.id, view.scopes, kind, offset, limit)
