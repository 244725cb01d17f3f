"""A case in Chinese, a stage at a time: the summary, then code's findings, then the model's proposal."""

from collections.abc import Iterable, Iterator

from engine.turn.answer import LABEL
from skills.case.coding.america import America
from skills.case.coding.systems import CHINESE
from skills.case.workup.state import (
    AuditResult,
    Case,
    Coded,
    CodingResult,
    Diagnosis,
    DrugCheck,
    Hypothesis,
    PatientInfo,
    Screened,
    StageName,
    TreatmentPlan,
)

SEXES = {"male": "男", "female": "女", None: ""}
DIFFERENTIALS_SHOWN = 5
NO_CODES = "4/5 编码：还没有安装医保版编码表，没有编码和 DRG。请管理员运行 xinglin data fetch icd。"


def stage(case: Case, name: StageName) -> str:
    """Empty for a stage that left nothing."""
    lines: Iterable[str] = ()
    if name == "intake" and case.patient_info:
        lines = _intake(case.patient_info)
    elif name == "diagnosis" and case.diagnosis:
        lines = _diagnosis(case.diagnosis)
    elif name == "treatment" and case.treatment_plan:
        lines = _treatment(case.treatment_plan)
    elif name == "coding" and case.coding_result:
        is_foreign = case.coding_result.system == America.name and CHINESE.search(case.narrative)
        lines = [NO_CODES] if is_foreign else _coding(case.coding_result)
    elif name == "audit":
        lines = [*_ending(case), *(_audit(case.audit_result) if case.audit_result else ())]
    return "\n".join(lines)


def conflicts(check: DrugCheck | None) -> str:
    """The check of the doctor's own text."""
    return f"【病例里的用药】\n{check.message}" if check else ""


def _intake(info: PatientInfo) -> Iterator[str]:
    age = "" if info.age is None else f"{info.age}岁" if info.age_days is None else f"{info.age_days}天"
    yield "1/5 摘要：" + (
        "，".join(filter(None, [SEXES[info.gender], age, info.chief_complaint])) or "没有读出基本信息"
    )
    yield from _line("病情", info.conditions)
    yield from _line("既往", info.medical_history)
    yield from _line("过敏", info.allergies or ["没有读到"])
    yield from _line("用药", info.current_medications or ["没有读到"])
    yield from _line("数值", [f"{m.name} {m.value}{m.unit}" for m in (*info.vital_signs, *info.lab_results)])


def _diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    primary = diagnosis.primary_diagnosis
    yield f"2/5 诊断：模型首先考虑{_ranked(primary)}"
    yield from _findings(diagnosis)
    yield f"\n{LABEL}"
    yield from _line("危险信号", diagnosis.red_flags, "；")
    yield from _line("依据", [*primary.evidence, primary.reasoning], "；")
    for other in diagnosis.differential_list[:DIFFERENTIALS_SHOWN]:
        yield "：".join(filter(None, [f"鉴别 {_ranked(other)}", "；".join(other.evidence) or other.reasoning]))
    yield from _line("合并", [term.name for term in diagnosis.comorbidities])
    yield from _line("建议检查", diagnosis.recommended_tests)
    yield from _line("备注", [diagnosis.clinical_notes])


def _ranked(hypothesis: Hypothesis) -> str:
    return f"{hypothesis.disease_name}（{hypothesis.confidence:.0%}）"


def _treatment(plan: TreatmentPlan) -> Iterator[str]:
    counts = [f"模型建议 {len(plan.medications)} 种药"]
    counts += _line("已拦下", plan.blocked_medications)
    counts += _line("未能核对，确认前不要用", plan.unconfirmed_medications)
    yield f"3/5 治疗：{'；'.join(counts)}"
    yield from _findings(plan)
    yield f"\n{LABEL}"
    for drug in plan.medications:
        name = drug.product if drug.drug_name in drug.product else f"{drug.drug_name}（{drug.product}）"
        mark = f"（仅当{drug.only_if}）" if drug.only_if else "（⚠️ 见上）" if drug.action_type == "WARN" else ""
        yield "，".join(filter(None, [f"· {name}{mark}", drug.dosage, drug.reason]))
    yield from _line("其他治疗", plan.non_drug_treatments, "；")
    yield from _line("生活", plan.lifestyle_recommendations, "；")
    yield from _line("随访", [plan.follow_up_plan])
    yield from _line("注意", plan.warnings, "；")


def _findings(result: Screened) -> Iterator[str]:
    if result.blocked:
        yield f"\n【已拦下】\n{result.blocked.message}"
    if result.drug_check:
        yield f"\n【用药核对】\n{result.drug_check.message}"
    yield from result.notes
    if result.withheld:
        yield f"（已删去模型的 {result.withheld} 句话，原因见审计）"


def _coding(result: CodingResult) -> Iterator[str]:
    primary = _coded(result.primary_icd10) if result.primary_icd10 else "主要诊断没有编码"
    yield f"4/5 编码（{result.system}）：{primary}"
    yield from _line("其他诊断", map(_coded, result.secondary_icd10_codes), "；")
    yield from _line("手术操作", map(_coded, result.procedure_codes), "；")
    for item in result.uncoded:
        offers = "；".join(f"{code.code} {code.name}" for code in item.candidates)
        yield f"未编码：{item.name}" + (f"，相近的有 {offers}" if offers else "")
    if drg := result.drg_group:
        yield f"{drg.system} 预分组（出院前的预测）：{drg.drg_code} {drg.description}"
        yield from drg.notes
    yield from result.coding_notes
    if result.system == America.name:
        yield "这是美国的编码，不能填医保清单。"
    yield "编码取自编码表，依据的是模型的诊断，请编码员核对。"


def _coded(coded: Coded) -> str:
    return f"{coded.code} {coded.description}"


def _ending(case: Case) -> Iterator[str]:
    if not case.errors:
        yield "5/5 审计：分析结束"
        return
    yield "5/5 审计：抱歉，这个病例没有做完" + ("" if case.diagnosis else "，没有诊断、治疗和编码")
    yield from (f"· {error}" for error in case.errors)


def _audit(audit: AuditResult) -> Iterator[str]:
    yield from _line("识别出的身份信息", [f"{label} {count}" for label, count in audit.phi_counts.items()] or ["无"])
    if audit.overall_risk_level == "low":
        yield "没有向模型发送内容。"
    yield from (f"{'✓' if check.passed else '✗'} {check.detail}" for check in audit.compliance_checks)
    yield from audit.recommendations


def _line(label: str, items: Iterable[str], between: str = "、") -> list[str]:
    text = between.join(filter(None, items))
    return [f"{label}：{text}"] if text else []
