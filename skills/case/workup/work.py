"""What the stages of one run share, and their only way to the model."""

import asyncio
import math
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.clock import Clock
from engine.errors import UserError
from engine.llm.model import Model, ModelUnavailable
from engine.masking.masker import Masker, Spared
from engine.turn.budget import NO_MODEL, NO_TOKENS
from engine.turn.drafts import Judgement
from skills.case import prompts
from skills.case.coding.systems import Systems
from skills.case.workup.patient import read_facts
from skills.case.workup.state import Case
from skills.medication.interface import Checker

Item = TypeVar("Item")
Text = Annotated[str, Field(max_length=1000)]
Items = Annotated[list[Item], Field(max_length=60)]
Confidence = Annotated[float, Field(ge=0, le=1)]


class Draft(BaseModel):
    """What the model wrote, before code has looked at it."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: object) -> object:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


AnyDraft = TypeVar("AnyDraft", bound=BaseModel)


def map_text(draft: AnyDraft, change: Callable[[str], str]) -> AnyDraft:
    """With every string changed, however deep. One that comes back empty leaves its list."""

    def walk(value: Any) -> Any:
        if isinstance(value, BaseModel):
            return value.model_copy(update={name: walk(field) for name, field in value})
        if isinstance(value, list):
            return [item for item in map(walk, value) if item != ""]
        return change(value) if isinstance(value, str) else value

    changed: AnyDraft = walk(draft)
    return changed


class Work:
    """Building one reads and masks the case, so on the event loop use `asyncio.to_thread`."""

    def __init__(
        self,
        case: Case,
        model: Model | None,
        checker: Checker,
        systems: Systems,
        spared: Spared,
        clock: Clock,
        allowance: float = math.inf,
    ) -> None:
        self.checker = checker
        self.spared = spared
        self.clock = clock
        self.system = systems.for_case(case.narrative)
        self.in_english = self.system is systems.america
        self.facts = read_facts(checker, case)
        self.tokens = 0
        self.sent = list(case.sent)
        self._model = model
        self._allowance = allowance
        self._masker = Masker(spared, case.placeholders)
        self._masking = asyncio.Lock()
        self._transcript = self._masker.mask(case.transcript)
        self.placeholders = dict(self._masker.placeholders)

    async def judge(self, shape: type[Judgement], instruction: str, material: str) -> Judgement:
        """The second call that holds a draft against a warning. It does not see the case."""
        if self._model is None:
            raise ModelUnavailable("there is no model to judge a draft")
        if self.tokens >= self._allowance:
            raise UserError(NO_TOKENS)
        async with self._masking:
            masked = await asyncio.to_thread(self._masker.mask, material)
        self.sent.append(masked)
        return await self._model.structured(shape, instruction, masked, self, attempts=1)

    async def ask(self, shape: type[AnyDraft], instruction: str, more: str = "") -> AnyDraft:
        """The model reads the case and `more`, both masked. `instruction` must hold nothing about the patient."""
        if self._model is None:
            raise UserError(NO_MODEL)
        if self.tokens >= self._allowance:
            raise UserError(NO_TOKENS)
        material = f"【病例】\n{self._transcript}"
        if more:
            async with self._masking:
                material += "\n\n" + await asyncio.to_thread(self._masker.mask, more)
                self.placeholders = dict(self._masker.placeholders)
        if material not in self.sent:
            self.sent.append(material)
        draft = await self._model.structured(shape, f"{prompts.RULES}\n{instruction}", material, self)
        return map_text(draft, self._masker.restore)
