"""Reading a study's source into PostgreSQL, wholly or not at all."""

import asyncio
import logging
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from engine.db.pool import Connection, transaction
from engine.definitions.store import load_definitions
from engine.definitions.triggers import emit
from engine.people.staff import RECORDING_ROLES, Scope, all_staff
from engine.queues import jobs
from engine.queues.outbox import FAILURE_NOTICE, Outgoing, queue, tell_admins
from engine.turn.engine import Engine
from skills.medication.interface import Checker
from skills.trial.safety import losses
from skills.trial.safety.comparing import Loss, losses_between
from skills.trial.safety.prohibited import ProtocolList
from skills.trial.sources.read import ReadFailed, read_study
from skills.trial.store import syncs
from skills.trial.store.findings import Fault, faults_in, store_findings, unchecked_in
from skills.trial.store.notes import settle_notes
from skills.trial.store.studies import Studies
from skills.trial.store.syncs import Source
from skills.trial.store.view import SYNC_JOB
from skills.trial.study.config import RedcapExport, Sdtm, Study, Tracker
from skills.trial.study.records import Participant, Snapshot, Unchecked
from skills.trial.sync import watch
from skills.trial.sync.changes import Change, changes_in, finding_opened
from skills.trial.wording import moment

log = logging.getLogger(__name__)

READ_SECONDS = jobs.JOB_SECONDS - 60
HINT_SECONDS = 30
# A file that was cut short, or exported with a filter on, reads like a study that people have vanished from.
MAY_VANISH, MAY_VANISH_SHARE = 2, 0.05


@dataclass(frozen=True)
class Outcome:
    participants: int
    changed: int
    new_findings: int


@dataclass(frozen=True)
class _Read:
    began_at: datetime
    saved_at: datetime | None
    people: dict[str, Participant]
    bodies: dict[str, str]
    faults: list[Fault]
    unchecked: list[tuple[str | None, str, int]]
    fields: list[tuple[str, str, str]]


def poll_key(study: Study, now: datetime) -> str:
    """A study whose settings changed is read again at once, since they decide what its source says."""
    settings = zlib.crc32(study.model_dump_json().encode())
    return f"{study.id}:poll:{settings:x}:{now.timestamp() // (study.poll_minutes * 60):.0f}"


async def schedule_poll(engine: Engine, study: Study, *, immediate: bool = False) -> None:
    now = engine.clock.now()
    await jobs.schedule(engine.db, SYNC_JOB, poll_key(study, now), now, {"study": study.id}, immediate=immediate)


async def take_hint(engine: Engine, study: Study) -> None:
    """Something was saved in the source. However many hints come, there is one read at the end of each half minute."""
    due = (engine.clock.now().timestamp() // HINT_SECONDS + 1) * HINT_SECONDS
    due_at = datetime.fromtimestamp(due, engine.clock.zone)
    await jobs.schedule(engine.db, SYNC_JOB, f"{study.id}:hint:{due:.0f}", due_at, {"study": study.id})


async def run_job(engine: Engine, job: jobs.Job) -> None:
    if not (study := engine.service(Studies).studies.get(job.payload["study"])):
        return
    # A source that is slower than its polls and hints is read by one job at a time.
    if await jobs.follows_a_running_twin(engine.db, SYNC_JOB, job):
        raise jobs.Later(5)
    tried_at = (await syncs.load(engine)).get(study.id, Source()).tried_at
    if tried_at and job.due_at < tried_at <= engine.clock.now():
        return
    try:
        await sync(engine, study)
    except ReadFailed:
        log.warning("a sync failed", extra={"study": study.id})


async def sync(engine: Engine, study: Study, *, force: bool = False) -> Outcome:
    """Raises ReadFailed once people have been told; the last good data stay. `force` accepts vanished participants."""
    began_at = engine.clock.now()
    try:
        known = await engine.db.fetch("SELECT id FROM trial_participant WHERE study = $1", study.id)
        checker = await engine.service(Studies).medication.current()
        read = await _read(study, checker, began_at, () if force else {row["id"] for row in known})
        async with transaction(engine.db) as db:
            return await _store(engine, db, study, read, force)
    except ReadFailed as error:
        await _record_failure(engine, study, began_at, str(error))
        raise
    finally:
        engine.wake()


async def _read(study: Study, checker: Checker, began_at: datetime, known: Collection[str]) -> _Read:
    try:
        async with asyncio.timeout(READ_SECONDS):
            snapshot = await read_study(study, known)
            return await asyncio.to_thread(_prepare, study, checker, snapshot, began_at)
    except ReadFailed:
        raise
    except TimeoutError as error:
        raise ReadFailed(f"{READ_SECONDS} 秒内没有读完") from error
    except Exception as error:  # a bug in a reader must not pass for a quiet day either
        log.exception("a source could not be read", extra={"study": study.id})
        raise ReadFailed(f"读取时出错（{type(error).__name__}），详见日志") from error


def _prepare(study: Study, checker: Checker, snapshot: Snapshot, began_at: datetime) -> _Read:
    people = {person.id: person for person in snapshot.participants}
    sites = {code: person.site for code, person in people.items()}
    bodies = {code: person.to_json().decode() for code, person in people.items()}
    faults = [*faults_in(snapshot, sites)]
    if study.prohibited:
        protocol = ProtocolList(study, checker)
        snapshot.unchecked += [Unchecked("禁用药", f"不认识“{name}”，只按字面比对") for name in protocol.unrecognised]
        for person in people.values():
            faults += protocol.faults(person)
            snapshot.unchecked += [
                Unchecked("合并用药", f"不认识“{n}”", person.id) for n in protocol.not_checked(person)
            ]
    unchecked = unchecked_in(snapshot, sites)
    return _Read(began_at, _saved_at(study, began_at), people, bodies, faults, unchecked, snapshot.fields)


def _saved_at(study: Study, now: datetime) -> datetime | None:
    """Reading a file again does not make it newer."""
    match study.source:
        case RedcapExport(records=path) | Tracker(path=path) | Sdtm(path=path):
            files = list(path.iterdir()) if path.is_dir() else [path]
            return min(now, datetime.fromtimestamp(max(file.stat().st_mtime for file in files), now.tzinfo))
    return None


async def _store(engine: Engine, db: Connection, study: Study, read: _Read, force: bool) -> Outcome:
    version, last_read_at = await syncs.lock(db, study.id, read.began_at)
    if last_read_at and read.began_at < last_read_at <= engine.clock.now():  # overtaken by a later read
        return Outcome(len(read.people), 0, 0)
    rows = await db.fetch("SELECT id, body FROM trial_participant WHERE study = $1", study.id)
    stored: dict[str, str] = {row["id"]: row["body"] for row in rows}
    gone = list(stored.keys() - read.people.keys())
    if gone and not force and (not read.people or len(gone) > max(MAY_VANISH, len(stored) * MAY_VANISH_SHARE)):
        raise ReadFailed(f"比上次少了 {len(gone)} 人，像是不完整。若确已删除，请运行 xinglin study sync --force")
    changed = [code for code, body in read.bodies.items() if stored.get(code) != body]
    version += bool(changed or gone)
    await db.execute("DELETE FROM trial_participant WHERE study = $1 AND id = ANY($2)", study.id, gone + changed)
    bodies = [(study.id, code, version, read.bodies[code]) for code in changed]
    await db.insert_rows("trial_participant", ["study", "id", "version", "body"], bodies)
    await syncs.record_read(db, study.id, Source(version, read.began_at, read.saved_at), read.unchecked, read.fields)
    new_faults = await store_findings(db, study.id, read.faults, read.began_at)
    await settle_notes(db, study.id, read.people, read.began_at.date())
    if last_read_at is None:
        await watch.review_first_import(engine, db, study, list(read.people.values()))
        return Outcome(len(read.people), len(changed), len(new_faults))
    pairs = await asyncio.to_thread(
        lambda: [(Participant.from_json(stored[c]) if c in stored else None, read.people[c]) for c in changed]
    )
    vanished = await asyncio.to_thread(lambda: [Participant.from_json(stored[code]) for code in gone])
    await _review(engine, db, study, pairs, vanished)
    changes = [change for pair in pairs for change in changes_in(*pair)]
    await _announce(engine, db, study, read.began_at, [*changes, *map(finding_opened, new_faults)])
    return Outcome(len(read.people), len(changed) + len(gone), len(new_faults))


async def _review(
    engine: Engine,
    db: Connection,
    study: Study,
    pairs: list[tuple[Participant | None, Participant]],
    vanished: list[Participant],
) -> None:
    """Looks for new serious events, and for what the read has lost or brought back."""
    missing = await losses.still_lost(db, study, [after.id for _, after in pairs])
    new, back = [loss for person in vanished for loss in losses_between(person, None)], list[Loss]()
    for before, after in pairs:
        lost = missing.get(after.id, [])
        await watch.review_change(engine, db, study, before, after, [e.remnant for e in lost if e.may_come_back])
        back += [loss for loss in lost if loss.is_back_in(after)]
        if last_seen := before or next((loss.remnant for loss in lost if loss.kind == "participant"), None):
            new += losses_between(last_seen, after)
        await asyncio.sleep(0)
    await losses.store(db, study, new, back, engine.clock.now())


async def _announce(engine: Engine, db: Connection, study: Study, read_at: datetime, changes: list[Change]) -> None:
    awaited = {stored.definition.event for stored in (await load_definitions(db)).values()}
    for change in changes:
        if change.event in awaited:
            key = f"{study.id}:{read_at.timestamp()}:{change.subject}:{change.key}"
            payload = {"study": study.id, "subject": change.subject, "site": change.site, **change.facts}
            await emit(engine, db, change.event, key, payload, [Scope(study.id, change.site)])


async def _record_failure(engine: Engine, study: Study, began_at: datetime, reason: str) -> None:
    """Tells the team once a day. Only admins are given the reason, which may name a record of any site."""
    key = f"sync:{study.id}:{began_at:%F}"
    async with transaction(engine.db) as db:
        _, read_at = await syncs.lock(db, study.id, began_at)
        await syncs.record_failure(db, study.id, began_at, reason)
        age = (
            f"在用{moment(read_at, began_at)}的数据，之后的录入看不到" if read_at else "还没有任何数据，访视提醒发不出"
        )
        text = f"⚠️【{study.name}】数据同步失败，{age}。"
        await tell_admins(db, f"{text}\n原因：{reason}", key)
        team = [person for person in await all_staff(db) if person.roles_in(study.id) & RECORDING_ROLES]
        await queue(db, *(Outgoing(p.id, f"{text}请联系管理员。", FAILURE_NOTICE, f"{key}:{p.id}") for p in team))
