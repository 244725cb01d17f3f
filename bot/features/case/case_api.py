"""Case work-ups."""

from uuid import uuid4

from pydantic import Field

from bot.endpoint import Call, Refusal, Request, post
from engine.db.pool import Connection, transaction
from engine.errors import UserError
from engine.text.folding import fold
from skills.case.chat.dialogue import GO_ON_WORDS
from skills.case.skill import CaseSkill
from skills.case.workup import store
from skills.case.workup.state import MAX_CASE_CHARS, Case, Report

MIN_CHARS = 10


class Description(Request):
    patient_description: str = Field(
        pattern=r"\S", max_length=MAX_CASE_CHARS, examples=["45-year-old male with fever for 3 days"]
    )
    """A case, in 10 characters or more. On a thread that has asked a question: the answer, or 继续 to go on without."""
    thread_id: str | None = Field(None, min_length=1, max_length=200)
    """Yours alone. Left out, a new one is made."""


class Analysis(Report):
    thread_id: str


@post("/clinical/analyze")
async def analyze_case(call: Call, request: Description) -> Analysis:
    """Work up a case: intake, diagnosis, treatment, coding and audit.

    When `status` is `needs_more_info`, post the answer to `question` on the same thread. A finished thread starts a
    new case. While a thread is running, the same text waits for its result, and any other is answered with 409.
    """
    engine, thread = call.engine, request.thread_id or uuid4().hex
    async with transaction(engine.db) as db:
        number = await _submit(call, db, thread, request.patient_description.strip())
    engine.wake()
    case = await engine.service(CaseSkill).background.outcome(engine, call.caller.id, number)
    if case is None:
        raise Refusal(410, "the case has been erased")
    return Analysis(thread_id=thread, **{name: getattr(case, name) for name in Report.model_fields})


async def _submit(call: Call, db: Connection, thread: str, text: str) -> int:
    """The number of the case that this post starts, answers or repeats."""
    stored, now = await store.lock_thread(db, call.caller.id, thread), call.engine.clock.now()
    goes_on = fold(text).rstrip("。.!") in GO_ON_WORDS
    if stored and text == stored.case.narrative:
        return stored.id
    if stored and not stored.case.question:
        if goes_on or text in [addition.text for addition in stored.case.additions[-1:]]:
            return stored.id
        raise Refusal(409, "this thread is still running; wait for it, or use another thread_id", retry_after=5)
    if not stored and len(text) < MIN_CHARS:
        raise UserError(f"patient_description: a new case needs at least {MIN_CHARS} characters")
    if not call.engine.model_turns.allows(call.caller.id):
        raise Refusal(429, "too many cases in a minute", retry_after=60)
    if stored:
        await store.amend(db, stored.id, lambda case: case.gone_on() if goes_on else case.told(text), now)
        return stored.id
    number = await store.next_number(db)
    await store.create(db, number, call.caller.id, Case(narrative=text), now, thread=thread)
    return number
