"""Running a stored case. Each stage is committed with its message, so a crash repeats neither."""

import asyncio
import contextlib
from collections.abc import Iterator
from weakref import WeakValueDictionary

from engine.db.pool import transaction
from engine.files.packs import Live
from engine.queues import outbox
from engine.queues.jobs import JOB_SECONDS, Job
from engine.queues.outbox import Outgoing
from engine.turn.budget import load_budget, spend
from engine.turn.engine import Engine
from skills.case.coding.systems import Systems
from skills.case.workup import pipeline, render, store
from skills.case.workup.patient import own_check
from skills.case.workup.state import Case, StageName
from skills.case.workup.work import Work
from skills.medication.interface import Medication

GO_ON = "继续"
# A case that has taken its run down this often gets an apology instead of another try.
MAX_ATTEMPTS = 4
# How soon a waiting request notices that another server has finished its case.
POLL_SECONDS = 0.5


class Background:
    def __init__(self, systems: Live[Systems], medication: Medication) -> None:
        self._medication = medication
        self._systems = systems
        self._stopped: WeakValueDictionary[int, asyncio.Event] = WeakValueDictionary()

    async def run(self, engine: Engine, job: Job) -> None:
        stored = await store.claim(engine.db, job)
        if stored is None:
            return
        with contextlib.suppress(store.Overtaken):
            await self._run(engine, stored)
        if event := self._stopped.get(stored.id):
            event.set()

    async def outcome(self, engine: Engine, staff_id: str, number: int) -> Case | None:
        """The case once it has finished or asks a question; as it stands, if that takes too long."""
        stopped, case = self._stopped.setdefault(number, asyncio.Event()), None
        for _ in range(int(JOB_SECONDS / POLL_SECONDS)):
            stopped.clear()
            stored = await store.load(engine.db, staff_id, number)
            if (case := stored.case if stored else None) is None or case.status != "running":
                break
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), POLL_SECONDS)
        return case

    async def _run(self, engine: Engine, stored: store.Stored) -> None:
        if stored.attempts > MAX_ATTEMPTS:
            failed = stored.case.but(status="incomplete", errors=[*stored.case.errors, "分析多次中断，已停止"])
            return await _commit(engine, stored, stored.version, failed, "audit", [render.stage(failed, "audit")])
        checker, systems = await self._medication.current(), await self._systems.current()
        budget = await load_budget(engine, stored.staff_id)
        work = await asyncio.to_thread(
            Work, stored.case, engine.model, checker, systems, engine.unmasked_spans, engine.clock, budget.allowance
        )
        version, charged = stored.version, 0

        async def checkpoint(case: Case, stage: StageName) -> None:
            nonlocal version, charged
            # Before the case is saved: tokens are spent even by a run that has been overtaken.
            spent, charged = work.tokens - charged, work.tokens
            await spend(engine.db, stored.staff_id, engine.clock.now().date(), spent)
            texts = [] if stored.thread else await asyncio.to_thread(list, _texts(case, stage, work))
            await _commit(engine, stored, version, case, stage, texts)
            version += 1

        await pipeline.run(stored.case, work, checkpoint)


def _texts(case: Case, stage: StageName, work: Work) -> Iterator[str]:
    yield render.stage(case, stage)
    if stage == "intake":
        # The acknowledgement held what code found alone. The model may have added a risk since.
        said = own_check(work.checker, work.facts)
        check = case.patient_info.drug_check if case.patient_info else None
        if check and not (said and (check.findings, check.questions) == (said.findings, said.questions)):
            yield f"{render.conflicts(check)}\n以上包含模型读出的信息。"
    if case.question:
        yield f"❓ 模型想问：{case.question}\n请直接回复；或回复“{GO_ON}”，按现有信息往下做。"


async def _commit(
    engine: Engine, stored: store.Stored, version: int, case: Case, stage: StageName, texts: list[str]
) -> None:
    text = "\n\n".join(filter(None, texts))
    async with transaction(engine.db) as db:
        await store.save(db, stored.id, version, case, engine.clock.now())
        if text and not stored.thread:
            message = Outgoing(
                stored.staff_id,
                f"【病例 #{stored.id}】{text}",
                store.JOB,
                key=f"case:{stored.id}:{stored.round}:{stage}",
                urgent=True,
                choices=[GO_ON] if case.question else (),
                destination=stored.destination,
            )
            await outbox.queue(db, message)
    if not stored.thread:
        engine.wake(jobs=False)
