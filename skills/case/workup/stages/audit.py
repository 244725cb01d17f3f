"""Audit: what was found and masked, and checks of what was really sent and shown. No model takes part."""

import re
from collections import Counter
from collections.abc import Iterator

from engine.masking.masker import KINDS, Masker
from skills.case.coding.model import Axis
from skills.case.workup.screen import Screen, about, proposal
from skills.case.workup.state import AuditResult, Case, Check, Update
from skills.case.workup.work import Work
from skills.medication.interface import Facts

STILL_PERSONAL = "自动脱敏会有遗漏，脱敏后的病例仍是个人信息。"
LEAKED = "发给模型的文字里可能还有身份信息，请告知管理员。"


async def consult(case: Case, work: Work) -> None:
    return None


def settle(case: Case, work: Work, _: None) -> Update:
    # What masking took for a name in the model's own words is not the patient's.
    own_words, sent = case.own_words, "\n".join(case.sent)
    found = {
        value: KINDS[name.strip("[]0123456789")] for name, value in case.placeholders.items() if value in own_words
    }
    leaked = [kind for value, kind in found.items() if _stands_in(value, sent)]
    privacy = list(_privacy_checks(case, work, len(found), len(leaked)))
    private = all(check.passed for check in privacy)
    categories = {kind.category for kind in found.values()}
    result = AuditResult(
        compliance_checks=[*privacy, *_result_checks(case, work)],
        phi_fields_found=sorted(categories),
        phi_fields_masked=sorted(categories - {kind.category for kind in leaked}) if sent else [],
        phi_counts=Counter(kind.label for kind in found.values()),
        audit_trail=case.trail,
        recommendations=[*([] if private else [LEAKED]), *([STILL_PERSONAL] if sent else [])],
        overall_risk_level="low" if not sent else "medium" if private else "high",
    )
    return {"audit_result": result}


def _stands_in(value: str, text: str) -> bool:
    """Other than as part of a longer number or English word, or as a placeholder's number."""
    before = r"(?<!\d)" if value[0].isdigit() else "(?<![A-Za-z])" if value[0].isascii() else ""
    after = r"(?![\d\]])" if value[-1].isdigit() else "(?![A-Za-z])" if value[-1].isascii() else ""
    return value in text and bool(re.search(before + re.escape(value) + after, text))


def _privacy_checks(case: Case, work: Work, found: int, leaked: int) -> Iterator[Check]:
    if not case.sent:
        return
    yield Check(
        check_name="identifiers_withheld",
        passed=not leaked,
        detail=f"识别出的 {found} 项身份信息，有 {leaked} 项出现在发给模型的文字里",
    )
    scanner = Masker(work.spared)
    scanner.mask("\n".join(dict.fromkeys(line for text in case.sent for line in text.splitlines())))
    yield Check(
        check_name="second_scan",
        passed=not scanner.placeholders,
        detail=f"再扫描发给模型的文字，发现 {len(scanner.placeholders)} 项疑似身份信息",
    )


def _result_checks(case: Case, work: Work) -> Iterator[Check]:
    if plan := case.treatment_plan:
        drugs = [
            proposal(d) for d in work.checker.read_names(m.drug_name for m in plan.medications if not m.only_if).drugs
        ]
        alerts = about(Screen(case, work, case.risks).judge(Facts(drugs)).alerts, drugs)
        forbidden = sum(finding.severity == "contraindicated" for finding in alerts)
        yield Check(
            check_name="no_listed_contraindication",
            passed=not forbidden,
            detail=f"复核建议的 {len(plan.medications)} 种药，有 {forbidden} 条已收录的禁忌",
        )
    if coding := case.coding_result:
        codes = [(c.code, Axis.DIAGNOSIS) for c in (coding.primary_icd10, *coding.secondary_icd10_codes) if c]
        codes += [(coded.code, Axis.PROCEDURE) for coded in coding.procedure_codes]
        unfit = sum(bool(work.system.check(code, axis)) for code, axis in codes)
        yield Check(
            check_name="codes_in_table", passed=not unfit, detail=f"复核 {len(codes)} 个编码，有 {unfit} 个不可用"
        )
    yield Check(
        check_name="nothing_removed",
        passed=not case.removed,
        detail="；".join(case.removed) or "模型的话没有删去任何内容",
    )
    yield Check(check_name="stages_succeeded", passed=not case.errors, detail=f"各步骤共 {len(case.errors)} 处出错")
