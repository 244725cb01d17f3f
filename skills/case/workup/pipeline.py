"""The five stages, and the one conditional edge.

    intake, diagnosis -> a question? wait for the doctor, then start again
                      -> treatment, coding -> audit

The stages of one wave consult the model at the same time. They settle in order, each seeing the results before it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from engine.errors import UserError
from engine.llm.model import ModelUnavailable
from skills.case.workup.stages import audit, coding, diagnosis, intake, treatment
from skills.case.workup.state import Case, StageName, Step, Update
from skills.case.workup.work import Work

log = logging.getLogger(__name__)

Checkpoint = Callable[[Case, StageName], Awaitable[None]]


@dataclass(frozen=True)
class Stage:
    """`settle` gets what `consult` returned, or None if that failed."""

    name: StageName
    title: str
    consult: Callable[[Case, Work], Awaitable[Any]]
    settle: Callable[[Case, Work, Any], Awaitable[Update]]


def _in_a_thread(settle: Callable[[Case, Work, Any], Update]) -> Callable[[Case, Work, Any], Awaitable[Update]]:
    return lambda case, work, draft: asyncio.to_thread(settle, case, work, draft)


WAVES = [
    [
        Stage("intake", "整理", intake.consult, intake.settle),
        Stage("diagnosis", "诊断", diagnosis.consult, diagnosis.settle),
    ],
    [
        Stage("treatment", "治疗", treatment.consult, treatment.settle),
        Stage("coding", "编码", coding.consult, _in_a_thread(coding.settle)),
    ],
    [Stage("audit", "审计", audit.consult, _in_a_thread(audit.settle))],
]


async def run(case: Case, work: Work, checkpoint: Checkpoint) -> Case:
    """Goes on from wherever the case stands, until it is finished or waits for an answer."""
    for wave in WAVES:
        if case.status != "running":
            break
        stages = [stage for stage in wave if stage.name not in case.done]
        drafts = [asyncio.create_task(_attempt(stage, stage.consult(case, work))) for stage in stages]
        try:
            for stage, draft in zip(stages, drafts, strict=True):
                case = await _settled(stage, case, work, *await draft)
                await checkpoint(case, stage.name)
        finally:
            # Not a TaskGroup, which would wrap a checkpoint's error and hide an outage from the job runner.
            for draft in drafts:
                draft.cancel()
    return case


async def _settled(stage: Stage, case: Case, work: Work, draft: object, errors: list[str]) -> Case:
    earlier = len(case.errors)
    case = case.but(errors=[*case.errors, *errors], placeholders=work.placeholders, sent=list(work.sent))
    update, errors = await _attempt(stage, stage.settle(case, work, draft))
    case = case.but(**update or {}, sent=list(work.sent))
    case = case.but(errors=[*case.errors, *errors], done=[*case.done, stage.name])
    step = Step(stage=stage.name, at=work.clock.now(), succeeded=bool(update) and len(case.errors) == earlier)
    case = case.but(trail=[*case.trail, step])
    if case.question:
        return case.but(status="needs_more_info", questions_left=case.questions_left - 1)
    if stage is WAVES[-1][-1]:
        return case.but(status="incomplete" if case.errors else "completed")
    return case


async def _attempt(stage: Stage, step: Awaitable[Any]) -> tuple[Any, list[str]]:
    try:
        return await step, []
    except UserError as error:
        why = str(error)
    except ModelUnavailable as error:
        log.warning("the model is unavailable", extra={"stage": stage.name, "why": str(error)})
        why = "模型没有给出可用的结果"
    except Exception:  # a bug of ours in one stage must not cost the results of the others
        log.exception("a stage failed", extra={"stage": stage.name})
        why = "程序出错"
    return None, [f"{stage.title}：{why}"]
