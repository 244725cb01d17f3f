"""The configured studies, and this process's copy of their participants. PostgreSQL says when the copy is stale."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from pathlib import Path

from engine.db.pool import Pool
from engine.errors import UserError
from engine.people.staff import STUDY_ROLES, Caller, all_staff
from engine.queues.outbox import FAILURE_NOTICE, Outgoing, queue, tell_admins
from engine.text.codes import spelling
from engine.text.folding import fold
from engine.turn.engine import Engine, Service
from skills.medication.interface import Medication
from skills.trial.settings import TrialSettings
from skills.trial.store.agenda import Agenda
from skills.trial.study.config import Study, load_study
from skills.trial.study.notes import Note, with_notes
from skills.trial.study.records import Participant
from skills.trial.study.visits import HORIZON

log = logging.getLogger(__name__)

BROKEN = "⚠️ 研究文件 {path} 读不了，这个研究已停用，其余功能照常。改好后请重启杏林。\n原因：{why}"
STOPPED = "⚠️ 研究 {study} 的设置有误，暂时没有晨报和 SAE 提醒，也查不了受试者。请自行核对，并联系管理员。"
# Nine digits in a row may be a phone or record number, even in a study that uses them as its codes.
_CODE = re.compile(r"(?<![A-Za-z0-9])(?![A-Za-z0-9_-]{0,40}[0-9]{9})[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")

SiteNotes = dict[str, list[Note]]  # by participant


CODE_PART = re.compile("[A-Za-z0-9]+")


class Dataset:
    """One version of a study's participants. It never changes, so what is derived from it can be kept."""

    def __init__(self, study: Study, version: int, people: Mapping[str, Participant]) -> None:
        self.study = study
        self.version = version
        self.people = people
        self.by_site: dict[str, list[Participant]] = {}
        self.by_spelling: dict[str, list[Participant]] = {}
        self.by_number: dict[int, list[Participant]] = {}
        for person in people.values():
            self.by_site.setdefault(person.site, []).append(person)
            for name in {spelling(code) for code in (person.id, *person.aliases)}:
                self.by_spelling.setdefault(name, []).append(person)
            for number in _short_numbers(person):
                self.by_number.setdefault(number, []).append(person)
        self._agendas: dict[str, tuple[date, Agenda]] = {}
        self._revisions: dict[str, tuple[tuple[date, SiteNotes], Agenda]] = {}
        self._building = asyncio.Lock()

    async def agendas(
        self, sites: Iterable[str], today: date, notes: Mapping[str, list[Note]], until: date = date.min
    ) -> list[Agenda]:
        """One for each site, with `notes` by participant taken in."""
        by_site: defaultdict[str, SiteNotes] = defaultdict(dict)
        for code, own in notes.items():
            if code in self.people:
                by_site[self.people[code].site][code] = own
        if until > today + HORIZON and self.study.repeats:  # too seldom asked for to be kept
            everyone = {p.id: by_site[site].get(p.id, []) for site in sites for p in self.by_site[site]}
            return [await asyncio.to_thread(self._revise, Agenda(), everyone, today, until)]
        return [await self._with_notes(site, today, by_site[site]) for site in sites]

    async def _with_notes(self, site: str, today: date, notes: SiteNotes) -> Agenda:
        agenda = await self._agenda(site, today)
        if not notes:
            return agenda
        if (kept := self._revisions.get(site)) and kept[0] == (today, notes):
            return kept[1]
        revised = await asyncio.to_thread(self._revise, agenda, notes, today, date.min)
        self._revisions[site] = (today, notes), revised
        return revised

    def _revise(self, agenda: Agenda, notes: SiteNotes, today: date, until: date) -> Agenda:
        people = [with_notes(self.people[code], own, today) for code, own in notes.items()]
        return agenda.revised(self.study, people, today, until)

    async def _agenda(self, site: str, today: date) -> Agenda:
        """The lock is for one site at a time, so that nobody waits for the warming of sites that are not theirs."""
        if self._agendas.get(site, [None])[0] != today:
            async with self._building:
                if self._agendas.get(site, [None])[0] != today:
                    agenda = await asyncio.to_thread(Agenda.of, self.study, self.by_site[site], today)
                    self._agendas[site] = today, agenda
        return self._agendas[site][1]

    def named_in(self, text: str) -> list[str]:
        """The participants whose codes stand in the text as they are stored. 01-005 also stands in 01-005-V3."""
        words = set(CODE_PART.findall(text))
        likely = (code for code in self.people if words.issuperset(CODE_PART.findall(code)))
        return [code for code in likely if code in text]

    def inherit(self, older: "Dataset") -> None:
        """Keeps the agendas of the sites where nobody changed."""
        for site, agenda in list(older._agendas.items()):
            if [*map(id, self.by_site.get(site, ()))] == [*map(id, older.by_site[site])]:
                self._agendas[site] = agenda


class Studies(Service):
    """The configured studies. Tools, jobs and pages reach it through `engine.service(Studies)`."""

    name = "trial"
    migrations = Path(__file__).parents[1] / "migrations"

    def __init__(self, settings: TrialSettings, folder: Path, medication: Medication) -> None:
        self.medication = medication
        self.settings = settings
        self.studies: dict[str, Study] = {}
        self.broken: dict[Path, str] = {}  # why each file that could not be loaded was not
        self._told_on: date | None = None
        self._folder = folder
        self._datasets: dict[str, Dataset] = {}
        self._loading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def start(self, engine: Engine) -> None:
        """A file that cannot be read stops its study alone."""
        for path in self.settings.studies:
            try:
                study = await asyncio.to_thread(load_study, self._folder / path)
                if study.id.casefold() in map(str.casefold, self.studies):
                    raise UserError(f"另一个研究的 id 也是 {study.id}")
            except UserError as error:
                log.error("a study was not loaded", extra={"file": str(path), "why": str(error)})
                self.broken[path] = str(error)
            else:
                self.studies[study.id] = study
        await self.plan(engine)

    async def plan(self, engine: Engine) -> None:
        """Each day, tells the admins why a study is stopped, and its team that it is."""
        if not self.broken or self._told_on == (today := engine.clock.now().date()):
            return
        for path, why in self.broken.items():
            await tell_admins(engine.db, BROKEN.format(path=path, why=why), f"study-file:{path}:{today}")
        loaded = set(map(str.casefold, self.studies))
        notices = [
            Outgoing(person.id, STOPPED.format(study=study), FAILURE_NOTICE, f"stopped:{study}:{today}:{person.id}")
            for person in await all_staff(engine.db)
            for study in person.studies
            if study.casefold() not in loaded
        ]
        await queue(engine.db, *notices)
        self._told_on = today

    def unmasked_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Participants' codes, which 患者编号01005 would otherwise lose as a record number."""
        for code in _CODE.finditer(fold(text)) if self._datasets else ():
            if any(spelling(code[0]) in data.by_spelling for data in self._datasets.values()):
                yield code.span()

    def sites_of(self, study: Study) -> list[str]:
        """Those that had participants when the data were last loaded."""
        return list(self._datasets[study.id].by_site) if study.id in self._datasets else []

    def studies_of(self, caller: Caller) -> list[Study]:
        return [study for study in self.studies.values() if caller.roles_in(study.id) & STUDY_ROLES]

    async def dataset(self, db: Pool, study: Study, version: int) -> Dataset:
        """That version or a newer one. Only the participants who changed are fetched."""
        async with self._loading[study.id]:
            held = self._datasets.get(study.id) or Dataset(study, 0, {})
            if held.version < version:
                sql = """SELECT id, CASE WHEN version > $2 THEN body END AS body
                         FROM trial_participant WHERE study = $1 ORDER BY id"""
                rows = await db.fetch(sql, study.id, held.version)
                held = await asyncio.to_thread(_updated, held, version, [(row["id"], row["body"]) for row in rows])
            self._datasets[study.id] = held
            return held


def _updated(older: Dataset, version: int, rows: list[tuple[str, str | None]]) -> Dataset:
    people = {code: Participant.from_json(body) if body else older.people[code] for code, body in rows}
    dataset = Dataset(older.study, version, people)
    dataset.inherit(older)
    return dataset


def _short_numbers(person: Participant) -> set[int]:
    """What a coordinator calls them: 5 for P005, and for 01005 at site 01."""
    if not (runs := re.findall(r"[0-9]+", person.id)):
        return set()
    sequence = person.id.removeprefix(person.site) if person.id.isdecimal() else ""
    return {int(runs[-1]), *([int(sequence)] if len(sequence) > 1 else [])}
