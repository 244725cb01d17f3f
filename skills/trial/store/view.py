"""What one person may see of a study. Every answer, file and page is built from a View, so rights hold in all."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property

from engine.errors import UserError
from engine.people.staff import ALL_SITES, Caller, Role, Scope
from engine.queues.jobs import Later, first_due
from engine.turn.engine import Engine
from engine.turn.turn import SCHEDULED, Turn
from skills.trial.store import note_table, syncs
from skills.trial.store.agenda import Agenda
from skills.trial.store.studies import Dataset, Studies
from skills.trial.store.syncs import Source
from skills.trial.study.config import Study
from skills.trial.study.counts import Enrolment, enrolment
from skills.trial.study.notes import Note
from skills.trial.study.records import Participant
from skills.trial.study.visits import DUE, Window, by_deadline

SYNC_JOB = "trial.sync"
LONGEST_WAIT = timedelta(minutes=10)
STALE_AFTER_POLLS = 4
ONLY_STUDY = ContextVar("only_study", default="")  # the id that the running tool or command was given


@dataclass(frozen=True)
class View:
    engine: Engine
    caller: Caller
    now: datetime
    source: Source
    data: Dataset
    only_site: str | None = None
    _notes: list[dict[str, list[Note]]] = field(default_factory=list, compare=False)

    @property
    def study(self) -> Study:
        return self.data.study

    @property
    def today(self) -> date:
        return self.now.date()

    @property
    def is_pi(self) -> bool:
        return Role.PI in self.caller.roles_in(self.study.id)

    @property
    def is_stale(self) -> bool:
        limit = max(timedelta(minutes=self.study.poll_minutes * STALE_AFTER_POLLS), timedelta(hours=1))
        return self.source.read_at is None or self.now - self.source.read_at > limit

    def shows(self, site: str) -> bool:
        return self.only_site in (None, site) and self.caller.may_see(Scope(self.study.id, site))

    @cached_property
    def sites(self) -> list[str]:
        """Those in reach that have participants."""
        return sorted(filter(self.shows, self.data.by_site))

    @cached_property
    def scopes(self) -> list[str]:
        """The sites, and ALL_SITES if what belongs to no one site may be seen too."""
        return [*self.sites, *filter(self.shows, [ALL_SITES])]

    @cached_property
    def people(self) -> list[Participant]:
        return [person for site in self.sites for person in self.data.by_site[site]]

    def enrolment(self) -> Enrolment:
        return enrolment(self.people, before=self.today + timedelta(1))

    async def notes(self) -> dict[str, list[Note]]:
        """By participant. Read once, so that all parts of an answer agree."""
        if not self._notes:
            self._notes.append(await note_table.live(self.engine.db, self.study.id))
        return self._notes[0]

    async def agendas(self, until: date = date.min) -> list[Agenda]:
        return await self.data.agendas(self.sites, self.today, await self.notes(), until)

    async def due(self) -> list[Window]:
        """The visits that need attention, nearest deadline first."""
        windows = (window for agenda in await self.agendas() for window in agenda.pending if window.state in DUE)
        return sorted(windows, key=by_deadline)

    def read_by(self, turn: Turn, subjects: Iterable[str] = ()) -> None:
        turn.saw(self.study.id, self.sites, subjects)


async def open_views(engine: Engine, caller: Caller) -> list[View]:
    """One for each of the person's studies; empty of participants until the first sync."""
    library = engine.service(Studies)
    if not (studies := library.studies_of(caller)):
        return []
    sources = await syncs.load(engine)
    views = []
    for study in studies:
        source = sources.get(study.id, Source())
        data = await library.dataset(engine.db, study, source.version)
        views.append(View(engine, caller, engine.clock.now(), source, data))
    return views


async def datasets(engine: Engine) -> list[Dataset]:
    """Every study's, whoever asks. For names of sites and fields and for the audit log, never for an answer."""
    library, sources = engine.service(Studies), await syncs.load(engine)
    return [
        await library.dataset(engine.db, study, sources.get(study.id, Source()).version)
        for study in library.studies.values()
    ]


async def synced_views(turn: Turn) -> list[View]:
    """A scheduled run is put off, for a bounded time, while the first read since a start or downtime is under way."""
    views = [view for view in await open_views(turn.engine, turn.caller) if ONLY_STUDY.get() in ("", view.study.id)]
    if turn.request.chat == SCHEDULED and any([await _is_catching_up(view) for view in views]):
        raise Later(2)
    return views


async def views_of(turn: Turn) -> list[View]:
    """For a tool or a command."""
    if not (views := await synced_views(turn)):
        raise UserError("你不在任何已接入的研究中，看不到受试者数据。")
    return views


async def _is_catching_up(view: View) -> bool:
    tried_at = view.source.tried_at
    if tried_at and view.now - tried_at < timedelta(minutes=2 * view.study.poll_minutes):
        return False
    asked_at = await first_due(view.engine.db, SYNC_JOB, {"study": view.study.id})
    return asked_at is not None and view.now - asked_at < LONGEST_WAIT
