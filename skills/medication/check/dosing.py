"""Reviews each order of one patient against the dose table, and the totals of what several orders share."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from engine.text.folding import fold
from skills.medication import words
from skills.medication.check import administration, ceilings, gross
from skills.medication.check.body import Body
from skills.medication.check.quantities import absolute, ingredients
from skills.medication.check.regimens import FROM_ADULTS, Choice, Step
from skills.medication.check.verdict import BUILTIN, HOSPITAL, Finding, Order, Question, Subject
from skills.medication.concepts import LOCAL_ROUTES, REGIMEN_KINDS, Severity
from skills.medication.facts import Entity
from skills.medication.limits import LOADING, Dosing, Excess
from skills.medication.orders import MASS, PIECE, UNSAID, Amount, Regimen
from skills.medication.rules.graph import ConflictGraph

NO_DOSE = "未写剂量"
NO_SAFE_DOSE = "此药另有禁忌，只改用法不能解决"
ASK_WEIGHT = Question("患儿体重多少公斤？剂量要按体重核对。", "weight")

_FLUIDS = frozenset(words.listed("fluids_as_drugs"))
_HERBS = "中药材"
_COMMON_FOR_A_HERB = 3  # times the Pharmacopoeia's range, which practice often exceeds
_ONLY_REDUCE = re.compile("减量|调整|限制日?剂量|延长间隔|小剂量")
_ASKS = ("吗", "么", "吧", "不", "行不行", "问题")
_ORGANS = {"egfr": ("eGFR", "肾", "肌酐"), "child_pugh": ("Child", "肝")}


@dataclass
class Review:
    orders: list[Order] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    passed: list[tuple[Step, ceilings.Outcome]] = field(default_factory=list)  # the last step of each right order

    def beside(self, by_rules: list[Finding]) -> list[Finding]:
        """These findings with those of the rules, worst first. A rule about a route says more than the table does."""
        once: dict[object, Finding] = {}
        for each in by_rules:
            once.setdefault((each.rule, each.provided, each.subjects[0].text, each.subjects[1].text), each)
        ruled = {each.subjects[0].text for each in by_rules if each.kind == "route"}
        own = [each for each in self.findings if each.kind != "route" or each.subjects[0].text not in ruled]
        banned = {each.subjects[0].text for each in by_rules if _bans_the_drug(each)}
        own = [replace(each, advice=NO_SAFE_DOSE) if each.subjects[0].text in banned else each for each in own]
        return sorted([*own, *map(self._softened, once.values())], key=Finding.order)

    def _softened(self, finding: Finding) -> Finding:
        """A rule that asks only for a smaller dose becomes a note once the dose is known to be small enough."""
        drug, fact = finding.subjects
        if finding.severity not in ("major", "moderate") or finding.kind not in ("drug_condition", "population"):
            return finding
        organs = (m for m, names in _ORGANS.items() if any(name in fact.name for name in names))
        orders = [(step, outcome) for step, outcome in self.passed if step.drug.text == drug.text]
        only_reduce = orders and _ONLY_REDUCE.search(finding.advice)
        if only_reduce and any(_reduced(*order, measure) for measure in organs for order in orders):
            return replace(finding, severity="minor", advice=f"已是减量后的剂量。{finding.advice}")
        return finding


def _bans_the_drug(finding: Finding) -> bool:
    """For this patient at any dose, so that advice on its dose would read as a way round the ban."""
    about_the_patient = finding.kind in ("drug_condition", "population", "allergy")
    return about_the_patient and finding.severity == "contraindicated" and not finding.provided


def review(graph: ConflictGraph, body: Body, drugs: list[Entity]) -> Review:
    result, shares = Review(), defaultdict(list)
    dosed = {drug.name for drug in drugs if drug.regimen and drug.regimen.has_amount}
    for drug in drugs:
        mere_mention = drug.name in dosed and not (drug.regimen and drug.regimen.understood)
        if mere_mention or (not drug.regimen and (drug.risk_only or (drug.name in _FLUIDS and drugs[1:]))):
            continue
        if drug.regimen in (None, UNSAID) and not gross.areas(drug):
            result.orders.append(Order(drug.order or drug.text, drug.name, None, None, False, NO_DOSE, drug.text))
            continue
        steps = steps_of(graph, body, drug)
        _review_order(graph, steps, result)
        for name, amount in _daily_amounts(steps[-1]).items():
            shares[name].append((steps[-1], amount))
    for name, parts in shares.items():
        result.findings += _total(graph, name, parts)
    result.findings = list(dict.fromkeys(result.findings))
    return result


def steps_of(graph: ConflictGraph, body: Body, drug: Entity) -> list[Step]:
    return [_step(graph, body, drug, regimen) for regimen in (drug.regimen or UNSAID).steps]


def _step(graph: ConflictGraph, body: Body, drug: Entity, regimen: Regimen) -> Step:
    concept = graph.knowledge.concepts.get(drug.name)
    tags = graph.tags(drug.name)
    if concept and concept.ingredients:
        tags |= {tag for name in concept.ingredients for tag in graph.tags(name)} - {_HERBS}
    return Step(drug, regimen, Dosing() if regimen == UNSAID else graph.doses.of(drug.name), body, tags)


def _review_order(graph: ConflictGraph, steps: list[Step], result: Review) -> None:
    drug, body = steps[0].drug, steps[0].body
    outcomes = [ceilings.judge(step) for step in steps]
    gaps = []
    for step, outcome in zip(steps, outcomes, strict=True):
        excesses = [*outcome.excesses, *administration.wrong_route(step), *administration.broken_open(step)]
        excesses += [*gross.overdose(step, outcome), *gross.by_area(step)]
        if row := administration.infusion_of(step):
            excesses += [*administration.wrong_bag(graph, step, row), *administration.too_fast(step, row)]
        result.findings += [_finding(step, excess, outcome) for excess in excesses]
        gaps.append("" if row and any(administration.compared_rates(step, row)) else _gap(step, outcome))
        if body.is_child and outcome.needs_weight and ASK_WEIGHT not in result.questions:
            result.questions.append(ASK_WEIGHT)
            gaps[-1] = "需要体重"
    gap = next(filter(None, gaps), "")
    if not gap and not any(outcome.excesses for outcome in outcomes):
        result.passed.append((steps[-1], outcomes[-1]))
    first = outcomes[0]
    dose = _dose(steps[0])
    note = gap or _fit(steps[0], first)
    result.orders.append(
        Order(drug.order or drug.text, drug.name, dose, steps[0].regimen.per_day, not gap, note, drug.text)
    )


def _reduced(step: Step, outcome: ceilings.Outcome, measure: str) -> bool:
    """Whether the dose is within the usual one of the patient's band or, with no band, at the bottom of the range."""
    known, regimen = step.body.known(measure, step.tags), step.regimen
    if not (known and outcome.choice and outcome.dose and (regimen.per_day or regimen.once)):
        return False
    spans = [span for row in step.dosing.limits for span in row.who if span.measure == measure]
    if any(span.overlaps(known) and not span.contains(known) for span in spans):
        return False
    rows = [row for row in outcome.choice.limits if row.usual]
    tops = [row.usual[1] for row in rows if measure in row.measures]
    bottoms = [row.usual[0].times(1 if spans else 0.75) for row in rows if not row.who]
    dose = outcome.dose.times(min(regimen.per_day or 1, 1))
    found = [each for amount in tops or bottoms if (each := ceilings.compare(dose, amount, step.body.sizes))]
    return bool(found) and not any(each.over for each in found)


def _dose(step: Step) -> Amount | None:
    """The amount at one time, where it needs no guess at a strength or a weight."""
    if not step.doses:
        return None
    amount, size = step.doses[0].amounts[0], step.body.sizes[0]
    if len({each.amounts[0].base for each in step.doses}) > 1:
        return step.regimen.dose
    assumed = size.kg_assumed if amount.per == "kg" else size.m2_assumed
    return amount if assumed else absolute(amount, size)


def _gap(step: Step, outcome: ceilings.Outcome) -> str:
    """Why the dose was not checked, or nothing if it was."""
    regimen = step.regimen
    if not (step.doses or regimen.daily or regimen.rate):
        return "" if gross.areas(step.drug) and not step.drug.uses else NO_DOSE
    if outcome.choice and ceilings.unlimited(outcome.choice) and not regimen.rate:
        return "该用途不设上限"
    if not outcome.compared:
        limited = outcome.choice and any(row.max_single or row.max_daily for row in outcome.choice.limits)
        return "速度未收录" if regimen.rate else "单位或规格无法换算" if limited else "未收录上限"
    if outcome.excesses:
        return ""
    if all(row.note == FROM_ADULTS for row, _ in outcome.compared):
        return "未收录儿童上限，只知未超过成人上限"
    return "速度未收录" if regimen.rate and regimen.pump and not regimen.minutes else ""


def _fit(step: Step, outcome: ceilings.Outcome) -> str:
    """What a dose that passed was taken to be, where that is not plain from the order."""
    if outcome.excesses or not outcome.choice:
        return ""
    notes = [outcome.dose.working] if outcome.dose and outcome.dose.working else []
    uses = outcome.choice.uses
    if uses and not step.states(uses):
        notes.append("只适合作负荷量" if LOADING in uses else f"只适用于{'、'.join(uses[:3])}")
    row, nearest = max(reversed(outcome.compared), key=lambda pair: pair[1].times, default=(None, None))
    if row and nearest and (row.who or nearest.ceiling.per != nearest.given.per):
        period = "每次" if nearest.ceiling in row.max_single else "每日"
        notes.append(
            f"{row.patients and f'{row.patients}者'}{period}上限 {ceilings.sized(nearest.ceiling, nearest.size)}"
        )
    return "，".join(notes)


def _finding(step: Step, excess: Excess, outcome: ceilings.Outcome) -> Finding:
    drug, kind = step.drug, excess.kind
    subjects = Subject(drug.text, drug.name), Subject(_words(step), REGIMEN_KINDS[kind])
    provided = f"若“{drug.text}”是{drug.name}" if drug.uncertain else outcome.provided * (excess in outcome.excesses)
    severity, sources = _severity(step, excess), _sources(step, excess, outcome.choice)
    return Finding(kind, severity, subjects, excess.mechanism, excess.advice, sources, f"{kind}-{drug.name}", provided)


def _severity(step: Step, excess: Excess) -> Severity:
    mild_herb = _HERBS in step.tags and not step.dosing.dangerous
    if mild_herb and excess.kind == "dose" and 1 < excess.times <= _COMMON_FOR_A_HERB:
        return "minor"
    return "contraindicated" if excess.blocks else "major"


def _sources(step: Step, excess: Excess, choice: Choice | None) -> tuple[str, ...]:
    """References were compared only with the general adult daily ceiling."""
    if excess.layer == "hospital":
        return (HOSPITAL,)
    if not excess.daily or not choice or step.body.is_child:
        return (BUILTIN,)
    general = not any(row.uses or row.who or row.form for row in choice.limits)
    return BUILTIN, *(step.dosing.support.get(choice.route, []) if general else ())


def _words(step: Step) -> str:
    """The order without its drug's name, or its amount where the words are not to be shown."""
    drug = step.drug
    before, _, after = drug.order.partition(drug.text)
    if drug.order.strip() == drug.text:
        return str(step.regimen.dose or step.regimen.daily or drug.text)
    if step.regimen.dose and str(step.regimen.dose) in before and not step.regimen.per_day:
        return str(step.regimen.dose)  # 30片艾司唑仑4小时了
    if drug.regimen and drug.regimen.understood and after.rstrip("?？").endswith(_ASKS):
        after = drug.order[len(before + drug.text) : drug.regimen.understood[-1][1]]
    return after.strip(" \t,，:：") or drug.order or drug.text


def _daily_amounts(step: Step) -> dict[str, Amount]:
    """The least of each ingredient that the order gives in a day."""
    regimen, drug = step.regimen, step.drug
    dose = step.doses[0].amounts[0] if regimen.unitless else regimen.dose
    written = regimen.daily or (dose and dose.times(max(regimen.per_day or 1, 1)))
    if not written or drug.aside or drug.uncertain or step.route in LOCAL_ROUTES or regimen.loading or regimen.pump:
        return {}
    if written.dimension == PIECE and (held := ingredients(written, step.forms)):
        return held
    amount = written if written.dimension == MASS else step.quantities(written)[0].amounts[0]
    return {drug.name: amount} if amount.dimension == MASS and not amount.per else {}


def _total(graph: ConflictGraph, name: str, parts: list[tuple[Step, Amount]]) -> Iterator[Finding]:
    """An ingredient's day, over several products, or in one compound that has no limits of its own."""
    parts = list({fold(step.drug.text): (step, amount) for step, amount in parts if amount.dimension == MASS}.values())
    if not parts or (len(parts) == 1 and (parts[0][0].drug.name == name or parts[0][0].dosing.limits)):
        return
    total = Amount(sum(amount.base for _, amount in parts), "mg")
    last = parts[-1][0]
    routes = {step.route or "oral" for step, _ in parts}
    ingredient = replace(last.drug, text=name, name=name, order="", route="")
    steps = [
        _step(graph, last.body, ingredient, Regimen(daily=total, route=route, drip=True)) for route in sorted(routes)
    ]
    outcome, step = min(((ceilings.judge(step), step) for step in steps), key=lambda pair: pair[0].badness())
    working = " + ".join(f"{each.drug.text} {amount}" for each, amount in parts)
    for excess in outcome.excesses:
        if excess.kind == "dose" and excess.times > 1:
            finding = _finding(step, excess._replace(mechanism=f"{name}合计：{working}；{excess.mechanism}"), outcome)
            first = parts[0][0].drug
            other = Subject(last.drug.text, name) if len(parts) > 1 else Subject(first.order, REGIMEN_KINDS["dose"])
            yield replace(finding, subjects=(Subject(first.text, name), other))
