"""Intake: the narrative as structured data. Code reads what safety rests on; the model fills in the rest."""

from collections.abc import Iterable

from pydantic import Field

from engine.text.folding import fold
from skills.case import prompts
from skills.case.coding.model import Sex
from skills.case.workup import fhir
from skills.case.workup.patient import as_facts, own_check, with_risks
from skills.case.workup.screen import Screen, removals
from skills.case.workup.state import Case, Measurement, PatientInfo, Update
from skills.case.workup.work import Draft, Items, Text, Work
from skills.medication.interface import MALE, Entity

DAYS_A_YEAR = 365.25


class Reading(Draft):
    name: Text
    value: Text
    unit: Text = ""


class IntakeDraft(Draft):
    chief_complaint: Text
    name: Text = ""
    age: int | None = Field(None, ge=0, le=150, description="周岁")
    gender: Text = Field("", description="male 或 female")
    symptoms: Items[Text] = Field([])
    medical_history: Items[Text] = Field([])
    family_history: Items[Text] = Field([])
    allergies: Items[Text] = Field([], description="过敏原")
    current_medications: Items[Text] = Field([])
    vital_signs: Items[Reading] = Field([])
    lab_results: Items[Reading] = Field([])


async def consult(case: Case, work: Work) -> IntakeDraft:
    return await work.ask(IntakeDraft, prompts.INTAKE)


async def settle(case: Case, work: Work, draft: IntakeDraft | None) -> Update:
    draft = draft or IntakeDraft(chief_complaint="")
    entities, own_words = work.facts.entities, _squeezed(case.own_words)
    risky = [*draft.medical_history, *(f"{name}过敏" for name in draft.allergies), *draft.current_medications]
    risks = with_risks(work.checker, case.risks, risky, drugs=True)
    described = draft.model_copy(update={"medical_history": [], "allergies": [], "current_medications": []})
    passed = await Screen(case, work, risks).passed(described)
    prose = passed.draft

    def typed(kind: str, status: str) -> list[str]:
        return [e.text for e in entities if (e.kind, e.status) == (kind, status) and e.role != "proposed"]

    def listed(by_code: list[str], by_model: Iterable[str]) -> list[str]:
        """The model may add the doctor's own words, but for those that code has already placed."""
        placed = [_squeezed(entity.text) for entity in entities]
        quoted = (text for text in by_model if text and _squeezed(text) in own_words)
        return list(dict.fromkeys([*by_code, *(t for t in quoted if not any(p in _squeezed(t) for p in placed))]))

    def measured(readings: Iterable[Reading]) -> list[Measurement]:
        grounded = (each for each in readings if each.name and each.value and _squeezed(each.value) in own_words)
        return [Measurement(**each.model_dump()) for each in grounded]

    years = next((e.value.low for e in entities if e.name == "age" and e.value and _is_an_age(e)), None)
    info = PatientInfo(
        name=prose.name if prose.name and _squeezed(prose.name) in own_words else None,
        age=draft.age if years is None else int(years),
        age_days=round(years * DAYS_A_YEAR) if years is not None and years < 1 else None,
        gender=_sex(entities, draft.gender),
        chief_complaint=prose.chief_complaint,
        symptoms=prose.symptoms,
        conditions=listed(typed("condition", "present") + typed("condition", "unlisted"), ()),
        medical_history=listed(typed("condition", "past"), draft.medical_history),
        family_history=prose.family_history or typed("condition", "relative"),
        allergies=listed([entity.text for entity in entities if entity.status == "allergy"], draft.allergies),
        current_medications=listed(typed("drug", "present"), draft.current_medications),
        vital_signs=measured(prose.vital_signs),
        lab_results=measured(prose.lab_results),
        drug_check=own_check(work.checker, work.facts, as_facts(risks)),
    )
    return {
        "patient_info": info,
        "fhir_bundle": fhir.bundle(info, work.clock.now()),
        "risks": risks,
        "removed": removals(case, "摘要", passed.removed),
    }


def _is_an_age(entity: Entity) -> bool:
    """Not a relative's, and not an open range such as 60岁以上."""
    return entity.status == "present" and entity.value is not None and entity.value.high - entity.value.low < 10


def _sex(entities: Iterable[Entity], drafted: str) -> Sex | None:
    if read := next((entity.name for entity in entities if entity.kind == "sex"), None):
        return "male" if read == MALE else "female"
    return "male" if drafted == "male" else "female" if drafted == "female" else None


def _squeezed(text: str) -> str:
    return "".join(fold(text).split())
