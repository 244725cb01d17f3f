"""Weighs the rules that apply into a verdict: which layer speaks, what is silenced, and what must be asked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from engine.errors import UserError
from skills.medication import words
from skills.medication.check import dosing, matching
from skills.medication.check.body import Body
from skills.medication.check.matching import Doubt, Hit
from skills.medication.check.patient import WIDE_CLASS, Exposure, Patient
from skills.medication.check.verdict import BUILTIN, DDINTER, HOSPITAL, Finding, Question, Subject, Verdict
from skills.medication.concepts import MEASURES, SEVERITIES, Rule, Side
from skills.medication.facts import Entity, Facts, Unknown
from skills.medication.rules.graph import ConflictGraph

MAX_DRUGS = 200

_ASKED_OF_WOMEN = frozenset(words.listed("asked_of_women"))
_BY_CLEARANCE = frozenset(words.listed("ruled_by_clearance"))
_RANK = {severity: rank for rank, severity in enumerate(SEVERITIES)}
# What a finding would do to the verdict: block, warn or neither.
_EFFECT = {"contraindicated": 2, "major": 1, "moderate": 1, "minor": 0}


def judge(graph: ConflictGraph, facts: Facts) -> Verdict:
    facts = replace(facts, entities=list({_sameness(entity): entity for entity in facts.entities}.values()))
    if len(facts.drugs) > MAX_DRUGS:
        raise UserError(f"一次最多核对 {MAX_DRUGS} 种药，请分开发送")
    if not (patients := {entity.patient for entity in facts.entities} - {0}):
        return _judge_one(graph, facts)
    verdict = Verdict(facts)
    for number in sorted(patients):
        own = [entity for entity in facts.entities if entity.patient in (0, number)]
        verdict = verdict.keeping(_judge_one(graph, Facts(own, facts.unknown)))
    return verdict


def _judge_one(graph: ConflictGraph, facts: Facts) -> Verdict:
    body = Body(graph, facts)
    entities = body.with_worked_out(facts.entities)
    patient = Patient(graph, Facts(entities))
    by_pair: dict[frozenset[Exposure], list[Hit]] = defaultdict(list)
    for hit in matching.find(graph, patient):
        if _by_the_right_formula(body, hit):
            by_pair[frozenset((hit.a, hit.b))].append(hit)
    kept = _kept(graph, by_pair.values())
    position = {entity: at for at, entity in enumerate(entities)}
    kept.sort(key=lambda hit: (position[hit.a.entity], position[hit.b.route_of or hit.b.entity], hit.rule.id))
    review = dosing.review(graph, body, facts.drugs)
    by_rules = [_finding(graph, hit, by_pair[frozenset((hit.a, hit.b))]) for hit in kept]
    findings = review.beside(_after_a_shock(by_rules))

    facts = replace(facts, unknown=[name for name in facts.unknown if _matters(graph, name, findings)])
    questions = [_ask_name(name) for name in facts.unknown] + review.questions
    questions += [hit.doubt.question for hit in kept if hit.doubt and hit.doubt.question]
    decisive = list(_decisive_rules(graph, patient))
    questions += _ask_women(graph, patient)
    questions += [_ask_fact(graph, drug, rule) for drug, rule in decisive if patient.leaves_open(rule)]
    # 没怀孕 settles today's verdict, not the need for contraception.
    precautions = [
        f"{drug.text}{rule.mechanism}，用药期间和停药后都要按说明书严格避孕"
        for drug, rule in decisive
        if "妊娠" in rule.b.names and patient.denies("妊娠")
    ]
    if not (facts.drugs or questions or any(finding.severity != "minor" for finding in findings)):
        questions.append(Question("没有认出正在用或准备用的药。要核对的是什么药？"))
    ruled = {exposure.entity for exposure in patient.exposures if graph.has_rules(exposure.tags)}
    without_rules = [drug.text for drug in facts.drugs if drug not in ruled]
    questions = list({question.about or question.text: question for question in questions}.values())
    return Verdict(
        facts, findings, questions, without_rules, list(dict.fromkeys(precautions)), review.orders, body.derived
    )


def _after_a_shock(findings: list[Finding]) -> list[Finding]:
    """A cross-allergy whose advice rules the drug out after anaphylaxis is a contraindication once that is stated."""
    return [
        replace(each, severity="contraindicated", advice="有过敏性休克史，不要使用，改用结构不同的药物")
        if each.kind == "allergy" and "休克" in each.advice and "休克" in each.subjects[1].text
        else each
        for each in findings
    ]


def _by_the_right_formula(body: Body, hit: Hit) -> bool:
    """A creatinine may give both a clearance and an eGFR. Each drug's rules heed one of them."""
    if not body.clearance or hit.b.entity not in (body.clearance, body.filtration):
        return True
    return (hit.b.entity is body.filtration) == _BY_CLEARANCE.isdisjoint(hit.a.tags)


def sources(graph: ConflictGraph, rule: Rule) -> tuple[str, ...]:
    """Where a rule comes from, then the references that agree with it."""
    if rule.layer == "pack":
        return (DDINTER,)
    if rule.layer == "hospital" or rule.edited:
        return (HOSPITAL,)
    return (BUILTIN, *graph.knowledge.support.get(rule.id, ()))


def _sameness(entity: Entity) -> object:
    what = entity.text, entity.name, entity.status, entity.days_ago, entity.uncertain
    return what, entity.route, entity.route_text, entity.order, entity.line, entity.patient, entity.risk_only


def _kept(graph: ConflictGraph, hits_by_pair: Iterable[list[Hit]]) -> list[Hit]:
    by_entities: dict[frozenset[Entity], list[Hit]] = defaultdict(list)
    for hits in hits_by_pair:
        by_entities[frozenset((hits[0].a.entity, hits[0].b.entity))] += _outranking(hits)
    kept: list[Hit] = []
    for hits in by_entities.values():
        plain = len(hits) == 1 and not (hits[0].doubt or hits[0].a.one_of or hits[0].b.one_of)
        kept += hits if plain or not hits else _worth_saying(graph, list(_across_members(graph, hits)))
    if not any(hit.b.narrowed for hit in kept):
        return kept
    settled = {(hit.rule, hit.a.entity) for hit in kept if not hit.doubt}
    return [hit for hit in kept if not (hit.b.narrowed and (hit.rule, hit.a.entity) in settled)]


def _outranking(hits: list[Hit]) -> list[Hit]:
    """Of the rules about one pair, the hospital's outrank the built-in ones, and those a pack's."""
    if len(hits) == 1:
        return [] if hits[0].rule.severity == "ok" else hits
    sure = {hit.rule.layer for hit in hits if not hit.doubt}
    layers = ["hospital"] if "hospital" in sure else ["hospital", "builtin"] if "builtin" in sure else None
    hits = [hit for hit in hits if layers is None or hit.rule.layer in layers]
    if any(hit.rule.severity == "ok" and not (hit.doubt or hit.rule.closed) for hit in hits):
        hits = [hit for hit in hits if hit.rule.severity in ("contraindicated", "major")]
    return [hit for hit in hits if hit.rule.severity != "ok"]


def _across_members(graph: ConflictGraph, hits: list[Hit]) -> Iterator[Hit]:
    """A rule holds for a named class when it holds for every member. If only for some, it depends on which is meant."""
    by_rule: dict[tuple[Rule, Entity], list[Hit]] = defaultdict(list)
    for hit in hits:
        if hit.a.one_of or hit.b.one_of:
            by_rule[hit.rule, hit.a.entity].append(hit)
        else:
            yield hit
    for (rule, _), same in by_rule.items():
        hit = min(same, key=lambda each: (bool(each.doubt), each.b_name))
        for own, side in ((rule.a, {each.a for each in same}), (rule.b, {each.b for each in same})):
            entity, count = next((exposure.entity, exposure.one_of) for exposure in side)
            if not entity.asked_about and _is_remote(rule, len(side), count):
                break
            if len(side) < count and entity.status != "allergy":
                hit = hit._replace(doubt=matching.combined([_which(graph, rule, own, side), hit.doubt]))
        else:
            yield hit


def _is_remote(rule: Rule, members_hit: int, members: int) -> bool:
    """A caution for a few members of a wide class in use is not worth a question: 降压药 with 高血脂."""
    one_in = {"minor": 3, "moderate": 3, "major": 50}.get(rule.severity)
    about_the_patient = rule.kind in ("drug_condition", "population") and members >= WIDE_CLASS
    return about_the_patient and one_in is not None and members_hit * one_in < members


def _which(graph: ConflictGraph, rule: Rule, side: Side, members: set[Exposure]) -> Doubt:
    """A caution for a whole class but its exceptions names those. Otherwise the member is asked for."""
    entity = next(iter(members)).entity
    already_known = graph.tags(entity.name)
    if rule.severity == "moderate" and side.excluded and not already_known.isdisjoint(side.names):
        return Doubt(f"若不是{'、'.join(sorted(side.excluded))}")
    # The rule's own word for the members that it is about, such as a narrower class, or else the members.
    names = [name for name in side.names if name not in already_known and any(name in e.tags for e in members)]
    names = names or sorted(member.name for member in members)
    provided = f"若为{'、'.join(names[:3])}{'等' if names[3:] else ''}"
    return Doubt(provided, Question(f"“{entity.text}”具体是哪一种？", entity.name))


def _worth_saying(graph: ConflictGraph, hits: list[Hit]) -> list[Hit]:
    """For two things as typed: the worst rule about each pair of ingredients, and a doubt only if it is decisive."""
    hits.sort(
        key=lambda h: (
            _RANK[h.rule.severity],
            "history" in h.rule.when,
            graph.breadth(h.rule),
            h.rule.id,
            h.a.name,
            h.b.name,
            h.b_name,
        )
    )
    sure: list[Hit] = []
    for hit in hits:
        repeats = any(hit.rule is other.rule or _ingredients(hit) == _ingredients(other) for other in sure)
        if not hit.doubt and not repeats and not (sure and hit.rule.severity == "minor"):
            sure.append(hit)
    effect = _EFFECT[sure[0].rule.severity] if sure else 0
    # 溃疡史 has a rule of its own, so there is no need to ask whether the ulcer is active.
    doubtful = (h for h in hits if h.doubt and not (effect and h.b.entity.status == "past"))
    decisive = next((hit for hit in doubtful if _EFFECT[hit.rule.severity] > effect), None)
    return [*sure, decisive] if decisive else sure


def _ingredients(hit: Hit) -> set[str]:
    return {_drug_name(exposure) for exposure in (hit.a, hit.b)}


def _drug_name(exposure: Exposure) -> str:
    return exposure.entity.name if exposure.one_of else exposure.name


def _finding(graph: ConflictGraph, hit: Hit, about_the_pair: list[Hit]) -> Finding:
    rule, a, b = hit.rule, hit.a, hit.b
    b_name = _drug_name(b) if b.entity.kind == "drug" else MEASURES.get(hit.b_name, hit.b_name)
    # A rule about a compound as a whole is not about whichever ingredient came first.
    whole = not graph.tags(a.entity.name).isdisjoint(rule.a.names)
    a_name = a.entity.name if whole else _drug_name(a)
    subjects = Subject(a.entity.text, a_name), Subject(b.entity.phrase or b.entity.text, b_name)
    origins = sources(graph, rule)
    if DDINTER not in origins and any(h.rule.layer == "pack" and h.rule.severity == "major" for h in about_the_pair):
        origins += (DDINTER,)
    advice = rule.advice
    if a.lingers or b.lingers:
        advice = f"停药后作用还会持续数周。{advice}"
    elif a.entity.status == "stopped":
        advice = f"停药{rule.washout_days}天内仍有此风险。{advice}"
    provided = hit.doubt.provided if hit.doubt else ""
    return Finding(
        rule.kind, rule.severity, subjects, rule.mechanism, advice, origins, rule.id, provided, rule.reviewer
    )


def _matters(graph: ConflictGraph, name: Unknown, findings: list[Finding]) -> bool:
    """甲肝疫苗 may be live or not. Which it is matters only where a rule applies."""
    a_vaccine = len(graph.knowledge.names.get(name.text, ())) > 1 and name.text.endswith("疫苗")
    return not a_vaccine or any(finding.names([name.text]) for finding in findings)


def _ask_name(name: Unknown) -> Question:
    if name.options:
        return Question(f"“{name.text}”是指{'，还是'.join(name.options)}？", name.text)
    return Question(f"“{name.text}”没有认出是哪种药，未核对。它的通用名或成分是什么？", name.text)


def _decisive_rules(graph: ConflictGraph, patient: Patient) -> Iterator[tuple[Entity, Rule]]:
    """Each drug with the rules for which a fact about the patient must be known."""
    for drug in patient.exposures:
        if drug.entity.kind != "drug" or drug.entity.status != "present":
            continue
        tags = graph.tags(drug.entity.name) if drug.one_of else drug.tags
        for rule in sorted(graph.asking(tags), key=lambda rule: rule.id):
            applies = rule.a.excluded.isdisjoint(drug.tags) and matching.route_fits(rule, rule.a, drug.route)
            if applies:
                yield drug.entity, rule


def _ask_women(graph: ConflictGraph, patient: Patient) -> Iterator[Question]:
    """A woman who may conceive is asked about pregnancy before she starts a drug that deforms."""
    for drug in patient.exposures if patient.is_female else ():
        starts = drug.entity.status == "present" and drug.entity.role != "taken" and not drug.one_of
        if starts and drug.name in _ASKED_OF_WOMEN:
            rules = (rule for rule in graph.rules_about(drug.name) if "妊娠" in rule.b.names)
            yield from (_ask_fact(graph, drug.entity, rule) for rule in islice(rules, 1) if patient.leaves_open(rule))


def _ask_fact(graph: ConflictGraph, drug: Entity, rule: Rule) -> Question:
    fact = rule.b.names[0] if rule.b.names else rule.b.ranges[0].measure
    question = matching.ask_about("妊娠" if fact == "备孕" or "妊娠" in graph.tags(fact) else fact)
    return Question(f"{question.text}（{drug.text}：{rule.mechanism}）", question.about)
