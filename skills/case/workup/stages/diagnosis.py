"""Diagnosis: a ranked differential, or a question for the doctor."""

from pydantic import Field

from engine.errors import UserError
from skills.case import prompts
from skills.case.workup.patient import with_risks
from skills.case.workup.screen import Screen, removals
from skills.case.workup.state import Case, Diagnosis, Hypothesis, Term, Update
from skills.case.workup.work import Confidence, Draft, Items, Text, Work


class Name(Draft):
    name: Text
    english: Text = ""


class Candidate(Draft):
    disease_name: Text = Field(min_length=1)
    english: Text = Field("", description="英文规范名称，用于查编码")
    confidence: Confidence
    evidence: Items[Text] = Field([])
    reasoning: Text = ""


class DiagnosisDraft(Draft):
    primary_diagnosis: Candidate
    differential_list: Items[Candidate] = Field([])
    comorbidities: Items[Name] = Field([], description="病例已确认的合并症和并发症")
    procedures: Items[Name] = Field([], description="本次已做或明确需要的手术，主要的在前")
    red_flags: Items[Text] = Field([])
    recommended_tests: Items[Text] = Field([])
    clinical_notes: Text = ""
    outpatient: bool = Field(False, description="门诊处理即可")
    needs_more_info: bool = False
    question: Text = ""


async def consult(case: Case, work: Work) -> DiagnosisDraft:
    return await work.ask(
        DiagnosisDraft, prompts.DIAGNOSIS + (prompts.MAY_ASK if case.questions_left else prompts.MAY_NOT_ASK)
    )


async def settle(case: Case, work: Work, draft: DiagnosisDraft | None) -> Update:
    if draft is None:
        return {}
    risks = with_risks(work.checker, case.risks, [draft.primary_diagnosis.disease_name], diagnosed=True)
    risks = with_risks(work.checker, risks, [each.name for each in draft.comorbidities])
    asks = draft.needs_more_info and case.questions_left
    passed = await Screen(case, work, risks).passed(draft if asks else draft.model_copy(update={"question": ""}))
    shown = passed.draft
    if not shown.primary_diagnosis.disease_name:
        raise UserError("模型给出的诊断没有通过核对")
    others = sorted((each for each in shown.differential_list if each.disease_name), key=lambda each: -each.confidence)
    diagnosis = Diagnosis(
        primary_diagnosis=Hypothesis(**shown.primary_diagnosis.model_dump()),
        differential_list=[Hypothesis(**each.model_dump()) for each in others],
        comorbidities=[Term(**each.model_dump()) for each in shown.comorbidities if each.name],
        procedures=[Term(**each.model_dump()) for each in shown.procedures if each.name],
        **shown.model_dump(include={"red_flags", "recommended_tests", "clinical_notes", "outpatient"}),
        drug_check=passed.mentioned,
        notes=passed.notes,
        withheld=len(passed.removed),
    )
    removed = removals(case, "诊断", passed.removed)
    return {"diagnosis": diagnosis, "risks": risks, "question": shown.question or None, "removed": removed}
