"""Changing an SAE record, from chat, the console or a sync. Each change is kept as an entry and told to the team."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from engine.db import audit
from engine.db.pool import Connection, transaction
from engine.errors import UserError
from engine.people.staff import Caller
from engine.queues.outbox import Outgoing, queue
from skills.trial.safety import clocks, escalation, wording
from skills.trial.safety.clocks import Awareness, SaeClock
from skills.trial.safety.entries import Entry, Kind, add_entry, entries_of
from skills.trial.store.view import View
from skills.trial.study.config import Study


class NotSeen(UserError):
    """The record holds something that the PI has not been shown."""


@dataclass
class SaeRecord:
    """One record, inside a transaction that holds its participant's lock. `by` is None for a sync."""

    db: Connection
    study: Study
    clock: SaeClock
    now: datetime
    by: Caller | None = None

    @property
    def by_pi(self) -> bool:
        return bool(self.by and escalation.investigators([self.by], self.study))

    async def keep(self, kind: Kind, text: str, turn_id: int | None = None) -> Entry:
        staff_id, name = (self.by.id, self.by.name) if self.by else (None, "")
        entry = Entry(self.clock.id, kind, text, staff_id, name, self.now, turn_id)
        await add_entry(self.db, self.study.id, entry)
        return entry

    async def announce(self) -> None:
        """Sends the first notice with the words that opened the record, so that nothing later can overtake it."""
        text = await escalation.notice(self.db, self.study, self.clock, self.now, wording.FIRST_NOTICE)
        await clocks.mark_told(self.db, self.clock, *await self._send(text, urgent=True))

    async def pass_on(self, entry: Entry, *, urgent: bool = True) -> None:
        lines = [
            f"【{self.study.name}】{wording.NEWS}",
            entry.line(self.now),
            self.clock.describe(self.study, self.now),
        ]
        await self._send("\n".join(lines), urgent=urgent)

    async def set_awareness(self, aware: Awareness) -> str:
        if self.by and self.by.id != self.clock.opened_by:
            self._must_record()
        at = min(aware.at, self.clock.opened_at).astimezone(self.now.tzinfo)
        if at > self.clock.aware_at and self.clock.basis == "stated" and not self.by_pi:
            raise UserError(wording.ONLY_PI_POSTPONES)
        await self.change(aware_at=at, basis=aware.basis)
        return await self._step("awareness", wording.LEARNED.format(at=at), urgent=True)

    async def mark(self, report: str, *, sent: bool) -> str:
        """Notes that one of the three reports has gone, or takes that back."""
        self._must_record()
        if not sent and report in clocks.FIRST_REPORTS and self.clock.verdict == "reported":
            await self.reopen()
        await self.change(reports=sorted({*self.clock.reports} - {report} | ({report} if sent else set())))
        if self.clock.awaits_follow_up:
            await escalation.schedule_follow_up(self.db, self.clock, self.now)
        state = (wording.SENT if sent else wording.NOT_SENT).format(report=wording.REPORTS[report])
        return await self._step("report", wording.MARKED.format(state=state))

    async def close(self, verdict: str, seen: int) -> str:
        """`seen` is the number of entries that the PI was shown."""
        name = await self._must_decide(seen)
        await self._end(verdict, wording.VERDICTS[verdict])
        if self.clock.awaits_follow_up:
            await escalation.schedule_follow_up(self.db, self.clock, self.now)
        return await self._step("close", wording.CLOSED.format(name=name, verdict=wording.VERDICTS[verdict]))

    async def merge_into(self, number: int, seen: int) -> str:
        """Joins another record of the same event. If that would leave it unreported with no clock, a PI decides."""
        self._must_record()
        known = await clocks.clocks_of(self.db, self.study, self.clock.subject)
        other = next((each for each in known if each.id == number != self.clock.id and not each.same_as), None)
        if other is None or self.clock.closed_at:
            raise UserError(wording.CANNOT_MERGE)
        label, is_worse = wording.SAME_AS.format(number=number), not {*self.clock.criteria} <= {*other.criteria}
        if other.closed_at and (other.verdict != "reported" or is_worse):
            if not self.by_pi:
                return await self.suggest(label)
            await self._must_decide(seen)
        await self._end("same", label, same_as=number)
        merged, self.clock = self.clock, other
        first = min(other, merged, key=lambda clock: clock.aware_at)
        reports = [report for report in other.reports if report != "follow_up"]  # there is more to follow up
        criteria = sorted({*other.criteria, *merged.criteria})
        await self.change(aware_at=first.aware_at, basis=first.basis, criteria=criteria, reports=reports)
        if self.clock.awaits_follow_up:
            await escalation.schedule_follow_up(self.db, self.clock, self.now)
        return await self._step("merge", wording.MERGED.format(number=merged.id, other=number))

    async def suggest(self, claim: str) -> str:
        """Passes on a reason to close from someone who may not."""
        return await self._step("remark", wording.SAID_TO_BE.format(claim=claim), urgent=True)

    async def reopen(self) -> str:
        """Undoes a closing or a merge. The clock still counts from awareness."""
        self._must_record()
        if not self.clock.closed_at:
            return wording.STILL_RUNNING
        cleared = dict.fromkeys(["closed_at", "closed_by", "outcome", "verdict", "same_as"])
        await self.change(**cleared, reopened=self.clock.reopened + 1)
        due = escalation.next_time(0, self.clock.deadline(self.study), self.now)
        await clocks.schedule_escalation(self.db, self.clock, 1, due)
        return await self._step("reopen", wording.REOPENED, urgent=True)

    async def change(self, **columns: object) -> None:
        self.clock = await clocks.update_clock(self.db, self.clock, **columns)

    def _must_record(self) -> None:
        if not (self.by and self.by.may_record(self.clock.scope)):
            raise UserError(wording.READ_ONLY)

    async def _must_decide(self, seen: int) -> str:
        """Refuses all but a PI who has seen the whole of an open record. Returns their name."""
        if not (self.by and self.by_pi):
            raise UserError(wording.ONLY_PI_CLOSES)
        if self.clock.closed_at:
            raise UserError(wording.ALREADY_CLOSED)
        if seen != len(await entries_of(self.db, self.clock)):
            raise NotSeen(wording.NOT_SEEN)
        return self.by.name

    async def _end(self, verdict: str, outcome: str, same_as: int | None = None) -> None:
        by = self.by and self.by.id
        await self.change(closed_at=self.now, closed_by=by, verdict=verdict, outcome=outcome, same_as=same_as)

    async def _step(self, action: str, text: str, *, urgent: bool = False) -> str:
        await self.pass_on(await self.keep("step", text), urgent=urgent)
        actor, detail = self.by.id if self.by else "(sync)", f"clock {self.clock.id}"
        await audit.record(
            self.db, actor, f"sae.{action}", study=self.study.id, subjects=[self.clock.subject], detail=detail
        )
        return text

    async def _send(self, text: str, *, urgent: bool) -> list[str]:
        team = [person.id for person in await escalation.responsible(self.db, self.clock.scope) if person != self.by]
        scopes = [self.clock.scope]
        await queue(self.db, *(Outgoing(each, text, escalation.KIND, scopes=scopes, urgent=urgent) for each in team))
        return team


async def visible_clock(view: View, number: int) -> SaeClock | None:
    clock = await clocks.find_clock(view.engine.db, number)
    return clock if clock and clock.study == view.study.id and view.shows(clock.site) else None


@asynccontextmanager
async def editing(view: View, clock: SaeClock) -> AsyncIterator[SaeRecord]:
    """The record as it stands now. Its changes are committed on leaving, and never wait for a reply or a model."""
    async with transaction(view.engine.db) as db:
        await clocks.lock_subject(db, view.study, clock.subject)
        yield SaeRecord(db, view.study, await clocks.find_clock(db, clock.id) or clock, view.now, view.caller)
    view.engine.wake()
