"""What is known of a case. The field names of `Report` are the API's."""

from datetime import datetime
from typing import Any, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict

from engine.errors import UserError
from skills.case.coding.model import Code, Grouping, Sex
from skills.medication.interface import Action, Finding

MAX_QUESTIONS = 2
MAX_CASE_CHARS = 20_000

StageName = Literal["intake", "diagnosis", "treatment", "coding", "audit"]
Status = Literal["running", "needs_more_info", "completed", "incomplete", "cancelled"]


class Record(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, frozen=True)


class DrugCheck(Record):
    """What the conflict graph found. PASS means no listed conflict, not that the drugs are safe."""

    action_type: Action
    findings: list[Finding]
    questions: list[str]
    message: str
    """As chat words it."""


class Measurement(Record):
    name: str
    value: str
    unit: str = ""


class PatientInfo(Record):
    name: str | None = None
    age: int | None = None
    age_days: int | None = None
    gender: Sex | None = None
    chief_complaint: str = ""
    symptoms: list[str] = []
    conditions: list[str] = []
    """What the text says the patient has now."""
    medical_history: list[str] = []
    family_history: list[str] = []
    allergies: list[str] = []
    current_medications: list[str] = []
    vital_signs: list[Measurement] = []
    lab_results: list[Measurement] = []
    drug_check: DrugCheck | None = None
    """Of the drugs in the doctor's own text."""


class Term(Record):
    name: str
    english: str = ""


class Hypothesis(Record):
    disease_name: str
    english: str = ""
    confidence: float
    """The model's own estimate. It is not calibrated."""
    evidence: list[str] = []
    reasoning: str = ""


class Screened(Record):
    drug_check: DrugCheck | None = None
    """Of the drugs that the model recommends or names."""
    blocked: DrugCheck | None = None
    """Of the recommended drugs that were taken out."""
    notes: list[str] = []
    """What code has to say of the model's figures."""
    withheld: int = 0
    """How many of the model's sentences were left out. The audit says why."""


class Diagnosis(Screened):
    """The model's proposal."""

    primary_diagnosis: Hypothesis
    differential_list: list[Hypothesis]
    comorbidities: list[Term]
    procedures: list[Term]
    red_flags: list[str]
    recommended_tests: list[str]
    clinical_notes: str
    outpatient: bool
    knowledge_sources: list[str] = []
    """Always empty: no source is consulted, and the model's citations are dropped."""


class Medication(Record):
    drug_name: str
    """From the rule base."""
    product: str
    """As the model wrote it, with its dosage form."""
    dosage: str
    only_if: str = ""
    """The condition under which it was checked, such as 血钾<5.2."""
    reason: str
    action_type: Action


class Interaction(Record):
    drug_a: str
    drug_b: str
    severity: str
    description: str
    recommendation: str


class TreatmentPlan(Screened):
    """The model's proposal, less what the conflict graph stopped."""

    diagnosis_addressed: str
    medications: list[Medication]
    blocked_medications: list[str]
    unconfirmed_medications: list[str]
    """Not recognised, or waiting on a fact about the patient. They are not recommended."""
    drug_interactions: list[Interaction]
    non_drug_treatments: list[str]
    lifestyle_recommendations: list[str]
    follow_up_plan: str
    warnings: list[str]
    evidence_references: list[str]
    """The sources of the rules that applied. The model's citations are dropped."""


class Coded(Record):
    code: str
    description: str
    confidence: float | None
    category: str
    """The table that the code is from."""


class Uncoded(Record):
    name: str
    candidates: list[Code]


class Drg(Record):
    drg_code: str
    description: str
    system: str
    status: str
    forecast: bool
    notes: list[str]

    @classmethod
    def of(cls, grouping: Grouping) -> Self:
        same = {name: getattr(grouping, name) for name in ("system", "status", "forecast", "notes")}
        return cls(drg_code=grouping.drg, description=grouping.name, **same)


class CodingResult(Record):
    system: str
    primary_icd10: Coded | None
    secondary_icd10_codes: list[Coded]
    procedure_codes: list[Coded]
    uncoded: list[Uncoded]
    drg_group: Drg | None
    coding_notes: list[str]
    coding_confidence: float | None


class Check(Record):
    check_name: str
    passed: bool
    detail: str


class Step(Record):
    stage: StageName
    at: datetime
    succeeded: bool


class AuditResult(Record):
    hipaa_compliant: None = None
    """Always null. Software cannot establish compliance, and a masked case is still personal information."""
    compliance_checks: list[Check]
    phi_fields_found: list[str]
    """HIPAA Safe Harbor categories."""
    phi_fields_masked: list[str]
    """Those of which nothing is in the text that went to the model."""
    phi_counts: dict[str, int]
    """Distinct values, by their Chinese form."""
    audit_trail: list[Step]
    recommendations: list[str]
    overall_risk_level: Literal["low", "medium", "high"]
    """Low when nothing went to a model, high when a privacy check failed, and otherwise medium."""


class Report(Record):
    status: Status = "running"
    question: str | None = None
    patient_info: PatientInfo | None = None
    fhir_bundle: dict[str, Any] | None = None
    diagnosis: Diagnosis | None = None
    treatment_plan: TreatmentPlan | None = None
    coding_result: CodingResult | None = None
    audit_result: AuditResult | None = None
    errors: list[str] = []


class Addition(Record):
    """What the doctor said later. `question` is empty when nobody had asked."""

    question: str
    text: str


class Risk(Record):
    """Something in the rule base that the model says the patient has."""

    name: str
    kind: Literal["drug", "condition"]
    status: Literal["present", "past", "allergy"]
    diagnosed: bool = False
    """It is the primary diagnosis."""


class Update(TypedDict, total=False):
    removed: list[str]
    question: str | None
    patient_info: PatientInfo
    fhir_bundle: dict[str, Any]
    diagnosis: Diagnosis
    treatment_plan: TreatmentPlan
    coding_result: CodingResult
    audit_result: AuditResult
    risks: list[Risk]
    errors: list[str]


class Case(Report):
    narrative: str
    additions: list[Addition] = []
    risks: list[Risk] = []
    questions_left: int = MAX_QUESTIONS
    done: list[StageName] = []
    trail: list[Step] = []
    placeholders: dict[str, str] = {}
    removed: list[str] = []
    """What each stage left out of the model's words, and why."""
    sent: list[str] = []  # every text about the patient that went to the model, for the audit

    @property
    def own_words(self) -> str:
        """All that the doctor wrote."""
        return "\n".join([self.narrative, *(addition.text for addition in self.additions)])

    @property
    def transcript(self) -> str:
        later = (f"问：{a.question}\n答：{a.text}" if a.question else f"补充：{a.text}" for a in self.additions)
        return "\n".join([self.narrative, *later])

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def told(self, text: str) -> "Case":
        """With more from the doctor. Every stage runs again, since any of them may rest on it."""
        if len(self.own_words) + len(text) > MAX_CASE_CHARS:
            raise UserError(f"一个病例最多 {MAX_CASE_CHARS} 字，这条补充没有加入。")
        kept = {name: getattr(self, name) for name in ("risks", "questions_left", "trail", "placeholders", "sent")}
        addition = Addition(question=self.question or "", text=text)
        return Case(narrative=self.narrative, additions=[*self.additions, addition], **kept)

    def gone_on(self) -> Self:
        """Without an answer, and with no further question."""
        return self.but(status="running", question=None, questions_left=0)
