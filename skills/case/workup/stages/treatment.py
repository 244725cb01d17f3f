"""Treatment: the model proposes, the conflict graph disposes, and a blocked drug is sent back once."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from engine.errors import UserError
from engine.llm.model import ModelUnavailable
from skills.case import prompts
from skills.case.workup.screen import Screen, about, proposal, refusal, removals
from skills.case.workup.state import Case, DrugCheck, Interaction, Medication, TreatmentPlan, Update
from skills.case.workup.work import Draft, Items, Text, Work
from skills.medication.interface import Action, Facts, Finding, Unknown

MAX_NAME_CHARS = 40


class Order(Draft):
    drug_name: Text = Field(min_length=1, description="中文通用名，带剂型")
    dosage: Text = Field("", description="剂量、途径、频次和疗程")
    only_if: Text = Field("", description="要等某个数值达标才用时写，如 血钾<5.2")
    reason: Text = ""


class TreatmentDraft(Draft):
    medications: Items[Order]
    non_drug_treatments: Items[Text] = Field([])
    lifestyle_recommendations: Items[Text] = Field([])
    follow_up_plan: Text = ""
    warnings: Items[Text] = Field([])


@dataclass(frozen=True)
class Ruling:
    """What the graph makes of one order."""

    order: Order
    drugs: Facts
    product: str
    action: Action
    findings: list[Finding]
    provided: Sequence[str] = ()  # the condition under which it was checked

    @property
    def name(self) -> str:
        known, unknown = [drug.name for drug in self.drugs.drugs], [name.text for name in self.drugs.unknown]
        return "、".join(unknown if self.action != "BLOCK" and unknown else known)


@dataclass(frozen=True)
class Proposal:
    draft: TreatmentDraft
    rulings: list[Ruling]
    sent_back: Sequence[Ruling] = ()
    replaced: bool = True  # false when the model did not answer the second time


async def consult(case: Case, work: Work) -> Proposal | None:
    if case.diagnosis is None:
        return None
    screen = Screen(case, work, case.risks)
    brief = f"【诊断】{case.diagnosis.primary_diagnosis.disease_name}"

    async def propose(material: str) -> tuple[TreatmentDraft, list[Ruling]]:
        draft = await work.ask(TreatmentDraft, prompts.TREATMENT, material)
        return draft, await asyncio.to_thread(_rule, work, screen, draft.medications)

    draft, rulings = await propose(brief)
    blocked = [ruling for ruling in rulings if ruling.action == "BLOCK"]
    if not blocked:
        return Proposal(draft, rulings)
    reasons = "\n".join(
        f"{' + '.join(subject.name for subject in finding.subjects)}：{finding.mechanism}"
        for ruling in blocked
        for finding in ruling.findings
    )
    earlier = "；".join(ruling.name for ruling in rulings)
    again = f"{brief}\n【上一版用药】{earlier}\n【其中的禁忌】\n{reasons}\n请换掉有禁忌的药，重写整个方案。"
    try:
        return Proposal(*await propose(again), sent_back=blocked)
    except (ModelUnavailable, UserError):
        return Proposal(draft, rulings, replaced=False)


async def settle(case: Case, work: Work, proposed: Proposal | None) -> Update:
    if proposed is None or case.diagnosis is None:
        return {}
    screen = Screen(case, work, case.risks)
    accepted = [ruling for ruling in proposed.rulings if ruling.action in ("PASS", "WARN")]
    unconfirmed = [ruling for ruling in proposed.rulings if ruling.action == "CLARIFY"]
    # Of two drugs that only clashed with each other, one may come back alone.
    kept = {ruling.name for ruling in accepted}
    blocked = [r for r in (*proposed.sent_back, *proposed.rulings) if r.action == "BLOCK" and r.name not in kept]
    recommended = sum((ruling.drugs for ruling in accepted if not ruling.provided), Facts())
    # A dosage has been judged with its order, and is checked here as words.
    orders = [ruling.order.model_copy(update={"drug_name": ""}) for ruling in accepted]
    about_drug = {text: r.name for r in accepted for text in (r.order.dosage, r.order.reason, r.order.only_if) if text}
    passed = await screen.passed(proposed.draft.model_copy(update={"medications": orders}), recommended, about_drug)
    check = await asyncio.to_thread(screen.check, recommended + sum((r.drugs for r in unconfirmed), Facts()))
    conditional = refusal(finding for ruling in accepted if ruling.provided for finding in ruling.findings)
    check = _together(check, conditional, passed.mentioned)
    stopped = refusal(finding for ruling in blocked for finding in ruling.findings)
    findings = [finding for each in (stopped, check) if each for finding in each.findings]
    plan = TreatmentPlan(
        diagnosis_addressed=case.diagnosis.primary_diagnosis.disease_name,
        medications=[
            Medication(
                drug_name=r.name,
                product=r.product,
                dosage=o.dosage,
                only_if="、".join(r.provided) or o.only_if,
                reason=o.reason,
                action_type=r.action,
            )
            for r, o in zip(accepted, passed.draft.medications, strict=True)
        ],
        blocked_medications=list(dict.fromkeys(ruling.name for ruling in blocked)),
        unconfirmed_medications=list(dict.fromkeys(ruling.name for ruling in unconfirmed)),
        drug_interactions=[_interaction(finding) for finding in (check.findings if check else ())],
        **passed.draft.model_dump(exclude={"medications"}),
        evidence_references=list(dict.fromkeys(source for finding in findings for source in finding.sources)),
        drug_check=check,
        blocked=stopped,
        notes=passed.notes,
        withheld=len(passed.removed),
    )
    unreplaced = [] if proposed.replaced else ["治疗：有禁忌的药已去掉，但模型没有给出替代"]
    removed = removals(case, "治疗", passed.removed)
    removed += [f"治疗拦下：{'、'.join(plan.blocked_medications)}"] if blocked else []
    return {"treatment_plan": plan, "errors": [*case.errors, *unreplaced], "removed": removed}


def _together(*checks: DrugCheck | None) -> DrugCheck | None:
    """One check that holds them all, under the first one's verdict."""
    if not (made := [check for check in checks if check]):
        return None
    findings, message = [each for check in made for each in check.findings], "\n\n".join(c.message for c in made)
    return made[0].model_copy(update={"findings": findings, "message": message})


def _rule(work: Work, screen: Screen, orders: Sequence[Order]) -> list[Ruling]:
    """Each order against the patient; then those that are left against each other."""
    alone = [_rule_alone(work, screen, order) for order in orders]
    left = sum((ruling.drugs for ruling in alone if ruling.action != "BLOCK"), Facts())

    def among_the_rest(ruling: Ruling) -> Ruling:
        alerts = about(screen.assuming("，".join(ruling.provided))[0].judge(left).alerts, ruling.drugs.drugs)
        ruled = _ruling(ruling.order, ruling.drugs, ruling.product, alerts, ruling.action == "CLARIFY")
        action = "WARN" if ruling.provided and ruled.action == "PASS" else ruled.action
        return replace(ruled, action=action, provided=ruling.provided)

    return [ruling if ruling.action == "BLOCK" else among_the_rest(ruling) for ruling in alone]


def _rule_alone(work: Work, screen: Screen, order: Order) -> Ruling:
    drugs, product = _read(work, screen, order)
    screen, provided = _once_its_condition_holds(screen, order, drugs)
    verdict = screen.judge(drugs)
    in_doubt = drugs.unknown or not set(screen.judge(Facts()).questions).issuperset(verdict.questions)
    ruling = _ruling(order, drugs, product, about(verdict.alerts, drugs.drugs), bool(in_doubt))
    return replace(ruling, provided=provided)


def _once_its_condition_holds(screen: Screen, order: Order, drugs: Facts) -> tuple[Screen, list[str]]:
    """A value in the dosage may say when to stop: 至中性粒≥0.5. It is a condition only if it lifts an alert."""
    then, provided = screen.assuming(order.only_if or order.dosage)
    if not provided or order.only_if:
        return then, provided
    before, after = ({alert.rule for alert in about(each.judge(drugs).alerts, drugs.drugs)} for each in (screen, then))
    return (then, provided) if before - after else (screen, [])


def _ruling(order: Order, drugs: Facts, product: str, alerts: list[Finding], in_doubt: bool) -> Ruling:
    forbidding = [finding for finding in alerts if finding.severity == "contraindicated"]
    if sure := [finding for finding in forbidding if not finding.provided]:
        return Ruling(order, drugs, product, "BLOCK", sure)
    return Ruling(order, drugs, product, "CLARIFY" if in_doubt or forbidding else "WARN" if alerts else "PASS", alerts)


def _read(work: Work, screen: Screen, order: Order) -> tuple[Facts, str]:
    """The drugs that an order names, with the route that its dosage gives, and their names as written."""
    name = "".join(screen.tidy(order.drug_name).split()) if not order.drug_name.isascii() else order.drug_name
    found = work.checker.read(name)
    named = [entity for entity in found.entities if entity.kind == "drug"]
    dosed = {drug.name: drug for drug in reversed(work.checker.read(f"{name} {order.dosage}").drugs)}
    # The model's dosage is judged, but its words do not enter a finding.
    drugs = [
        replace(proposal(drug, given.route), order=drug.text, regimen=given.regimen)
        for drug in named
        for given in [dosed.get(drug.name, drug)]
    ]
    unknown = found.unknown or ([] if named else [Unknown(name[:MAX_NAME_CHARS] or "未写明的药")])
    return Facts(drugs, unknown), "、".join(dict.fromkeys(drug.text for drug in named))


def _interaction(finding: Finding) -> Interaction:
    a, b = finding.subjects
    description = f"{finding.provided}：{finding.mechanism}" if finding.provided else finding.mechanism
    return Interaction(
        drug_a=a.name, drug_b=b.name, severity=finding.severity, description=description, recommendation=finding.advice
    )
