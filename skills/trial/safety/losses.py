"""What reads have lost. The team is told daily until it is back or someone confirms. Owns the table `trial_loss`."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from engine.db import audit
from engine.db.pool import Connection, Executor, transaction
from engine.files.tables import write_workbook
from engine.people.staff import Scope, all_staff
from engine.queues import jobs
from engine.queues.outbox import File, Outgoing, queue
from engine.turn.engine import Engine
from skills.trial.safety import wording
from skills.trial.safety.comparing import Loss
from skills.trial.store.studies import Studies
from skills.trial.store.view import View
from skills.trial.study.config import Study
from skills.trial.study.records import Participant
from skills.trial.wording import LIST_LINES, section

JOB, KIND = "trial.losses", "data-loss"
REMINDER_HOUR = 9


class Notice(NamedTuple):
    text: str
    button: str
    file: File | None  # the whole list, if the text has no room for it


async def _select(db: Executor, condition: str, *arguments: object) -> list[Loss]:
    sql = f"""SELECT kind, label, remnant, id, confirmed_at IS NOT NULL FROM trial_loss
              WHERE study = $1 AND {condition} ORDER BY id"""
    rows = await db.fetch(sql, *arguments)
    return await asyncio.to_thread(
        lambda: [Loss(row[0], row[1], Participant.from_json(row[2]), *row[3:]) for row in rows]
    )


async def unconfirmed(db: Executor, study: Study) -> list[Loss]:
    return await _select(db, "confirmed_at IS NULL", study.id)


async def still_lost(db: Executor, study: Study, subjects: Collection[str]) -> dict[str, list[Loss]]:
    """By participant, whether confirmed or not."""
    found = defaultdict(list)
    for loss in await _select(db, "subject = ANY($2)", study.id, list(subjects)):
        found[loss.subject].append(loss)
    return found


async def store(db: Connection, study: Study, new: Sequence[Loss], back: Sequence[Loss], now: datetime) -> None:
    await db.execute("DELETE FROM trial_loss WHERE id = ANY($1)", [loss.id for loss in back])
    if new:
        rows = [(study.id, e.subject, e.site, e.kind, e.label, e.remnant.to_json().decode(), now) for e in new]
        await db.insert_rows("trial_loss", ["study", "subject", "site", "kind", "label", "remnant", "lost_at"], rows)
        payload = {"study": study.id, "sites": sorted({loss.site for loss in new})}
        await jobs.schedule(db, JOB, f"{study.id}:{now.timestamp()}", now, payload, immediate=True)


async def confirm(db: Connection, view: View, newest: int) -> int:
    """Confirms the list that ended with this loss, at the sites where the person records. Returns how many."""
    waiting = [loss for loss in await unconfirmed(db, view.study) if loss.id <= newest]
    own = [loss for loss in waiting if view.caller.may_record(Scope(view.study.id, loss.site))]
    if not own or own[-1].id != newest:
        return 0
    sql = "UPDATE trial_loss SET confirmed_by = $2, confirmed_at = $3 WHERE id = ANY($1)"
    await db.execute(sql, [loss.id for loss in own], view.caller.id, view.now)
    await audit.record(db, view.caller.id, "loss.confirm", study=view.study.id, subjects={e.subject for e in own})
    return len(own)


def by_participant(found: Sequence[Loss]) -> list[tuple[str, str]]:
    """Each participant with all that they lost; those who lost more than visits come first."""
    grouped = defaultdict(list)
    for loss in sorted(found, key=lambda loss: loss.kind == "visit"):
        grouped[loss.subject].append(str(loss))
    return [(subject, "；".join(lost)) for subject, lost in grouped.items()]


async def notice(study: Study, found: Sequence[Loss]) -> Notice:
    rows, button = by_participant(found), wording.CONFIRM_LOSS.format(number=found[-1].id)
    lines = [f"【{study.name}】{wording.LOST}", *section("缺失", rows, " ".join)]
    text = "\n".join([*lines, wording.HOW_TO_CONFIRM.format(button=button)])
    if len(rows) <= LIST_LINES:
        return Notice(text, button, None)
    book = await asyncio.to_thread(write_workbook, {"缺失": [("受试者", "缺失"), *rows]})
    return Notice(text, button, File(f"{study.id}-数据缺失.xlsx", book))


async def remind(engine: Engine, job: jobs.Job) -> None:
    """Tells the sites that a read has just struck, or on later days all that still have something to confirm."""
    study = engine.service(Studies).studies.get(job.payload["study"])
    if not (study and (waiting := await unconfirmed(engine.db, study))):
        return
    struck = job.payload.get("sites") or {loss.site for loss in waiting}
    async with transaction(engine.db) as db:
        for person in await all_staff(db):
            sites = {site for site in {loss.site for loss in waiting} if person.may_record(Scope(study.id, site))}
            if not sites.isdisjoint(struck):
                text, button, file = await notice(study, [loss for loss in waiting if loss.site in sites])
                key, scopes = f"loss:{job.key}:{person.id}", [Scope(study.id, site) for site in sites]
                message = Outgoing(person.id, text, KIND, key, scopes)
                files = [replace(message, text=file.name, key=f"{key}:file", file=file)] if file else []
                await queue(db, replace(message, choices=[button]), *files)
        due = (engine.clock.now() + timedelta(days=1)).replace(hour=REMINDER_HOUR, minute=0, second=0)
        await jobs.schedule(db, JOB, f"{study.id}:{due:%F}", due, {"study": study.id}, immediate=True)
