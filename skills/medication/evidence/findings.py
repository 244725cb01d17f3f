"""Holds a chart against its drugs' inserts: quotes them for the rules' findings, and adds what no rule found."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication.check import matching
from skills.medication.check.body import Body
from skills.medication.check.patient import Exposure, Patient
from skills.medication.check.verdict import Finding, Question, Quote, Subject, Verdict
from skills.medication.concepts import LOCAL_ROUTES, SEVERITIES, Severity
from skills.medication.evidence.bans import DEGREE, Ban, Term, set_aside_for
from skills.medication.evidence.insert import BANS, BOXED, CAUTIONS, INTERACTIONS, POPULATIONS
from skills.medication.evidence.library import Library
from skills.medication.evidence.recognition import find_words, may_hold
from skills.medication.facts import Entity, Facts

INSERT = "说明书"
MAX_QUOTES = 2
MAX_QUALIFIER = 6  # characters; an item with more that the chart does not say is about something else

_QUOTED_SECTIONS = (BANS, BOXED, INTERACTIONS, *POPULATIONS, CAUTIONS)
_GRAVE = re.compile("严重|重度|重症|中重度|明显|显著|高度|较重|晚期|衰竭")
_MILD = re.compile("轻度|轻微|轻症|稳定|控制良好|缓解期|非活动|陈旧")
_JOINED = re.compile("伴|合并|并发|引起|所致|导致|诱发|发生|因")
_ADVICE: dict[Severity, str] = {
    "contraindicated": "不要使用，请换药或咨询药师",
    "major": "尽量换药",
    "minor": "说明书要求慎用",
}


class Match(NamedTuple):
    """`sure` is false where the chart does not show that the patient meets all of the clause."""

    drug: Entity
    other: Entity
    ban: Ban
    quote: Quote
    sure: bool
    rare: bool = False  # no product was named, and most of the drug's inserts lack the clause


def add(library: Library, verdict: Verdict) -> Verdict:
    findings, questions, speaking = list(verdict.findings), list(verdict.questions), set()
    chart = _Chart(library, verdict.facts)
    quotes: dict[frozenset[str], list[Quote]] = {}
    for drug in verdict.facts.drugs:
        shelf = library.shelf(drug)
        if banning := [entry for entry in shelf.chinese if entry.bans]:
            speaking.add(drug.text)
        by_other: dict[Entity, list[Match]] = {}
        for match in chart.matches(drug):
            by_other.setdefault(match.other, []).append(match)
        for other, matches in by_other.items():
            if not shelf.own and 2 * len({match.quote.title for match in matches}) < len({e.name for e in banning}):
                matches = [match._replace(rare=True) for match in matches]
            graded = sorted(((chart.grade(match), match) for match in matches), key=_gravest)
            pair = frozenset((drug.text, other.phrase or other.text))
            quotes.setdefault(pair, []).append(graded[0][1].quote)
            (severity, advice), match = graded[0]
            finding = _finding(library, match, severity, advice)
            if not any(_covers(each, finding) for each in findings):
                findings.append(finding)
                questions += [_ask(match)] if finding.provided and severity != "minor" else []
    drugs = {drug.text: drug for drug in verdict.facts.drugs}
    quoted = [_quoted(library, finding, quotes.get(_pair(finding)), drugs) for finding in findings]
    return replace(
        verdict,
        findings=sorted(quoted, key=Finding.order),
        questions=list({question.about or question.text: question for question in questions}.values()),
        without_rules=[text for text in verdict.without_rules if text not in speaking],
    )


def _gravest(graded: tuple[tuple[Severity, str], Match]) -> tuple[bool, bool, int]:
    (severity, _), match = graded
    return severity == "minor", not match.sure, SEVERITIES.index(severity)


def _pair(finding: Finding) -> frozenset[str]:
    return frozenset(subject.text for subject in finding.subjects)


def _covers(found: Finding, new: Finding) -> bool:
    """Whether a finding already says as much. A warning that holds makes a doubt of the insert's needless."""
    if _pair(found) != _pair(new):
        return False
    if new.severity == "minor" or (new.provided and found.severity != "minor"):
        return True
    return not found.provided and SEVERITIES.index(found.severity) <= SEVERITIES.index(new.severity)


def _finding(library: Library, match: Match, severity: Severity, advice: str) -> Finding:
    drug, other = match.drug, match.other
    concept = library.graph.knowledge.concepts.get(other.name)
    kind = "drug_drug" if other.kind == "drug" else "drug_condition"
    if other.status == "allergy" or "过敏" in other.text:
        kind = "allergy"
    elif other.name in ("age", "gestation") or (concept and concept.kind == "population"):
        kind = "population"
    subjects = Subject(drug.text, drug.name), Subject(other.phrase or other.text, other.name if concept else other.text)
    mechanism = f"说明书的【{match.ban.section}】包括{match.ban.term.words}"
    doubts = [f"用的是{match.quote.title}"] * match.rare + [f"属于{match.ban.term.words}"] * (not match.sure)
    provided = f"若{'，且'.join(doubts)}" if doubts else ""
    return Finding(kind, severity, subjects, mechanism, advice, (INSERT,), "insert", provided, quotes=(match.quote,))


def _ask(match: Match) -> Question:
    if match.sure:
        return Question(f"{match.drug.text}用的是哪种剂型？各产品说明书的禁忌不同。")
    if measures := [need.name for need in match.ban.term.needs if need.value]:
        return matching.ask_about(measures[0])
    return Question(f"患者是否属于{match.drug.text}说明书所说的{match.ban.term.words}？请写明具体情况。")


def _quoted(library: Library, finding: Finding, matched: list[Quote] | None, drugs: dict[str, Entity]) -> Finding:
    """With the clause that matched or, failing that, a sentence of either insert that names the other subject."""
    if finding.quotes or finding.kind == "duplicate":
        return finding
    quotes = matched or list(_naming(library, finding, drugs))
    return replace(finding, quotes=tuple(dict.fromkeys(quotes))[:MAX_QUOTES])


def _naming(library: Library, finding: Finding, drugs: dict[str, Entity]) -> Iterator[Quote]:
    for own, other in (finding.subjects, finding.subjects[::-1]):
        concept = library.graph.knowledge.concepts.get(other.name)
        if own.text in drugs and concept and finding.kind != "allergy":
            shelf = library.shelf(drugs[own.text])
            words = (concept.name.lower(), *(name.lower() for name in concept.english if len(name) > 4))
            found = (library.sentence(entry, _QUOTED_SECTIONS, words) for entry in (*shelf.chinese, *shelf.us))
            if quote := next(filter(None, found), None):
                yield quote


class _Chart:
    def __init__(self, library: Library, facts: Facts) -> None:
        self._library = library
        self._patient = Patient(library.graph, Facts(Body(library.graph, facts).with_worked_out(facts.entities)))
        self._said = [
            entity
            for entity in facts.entities
            if entity.kind == "condition" and entity.status in ("present", "past", "unlisted")
        ]
        self._letters = set("".join(fold(entity.phrase or entity.text) + entity.name for entity in self._said))
        self._ruled: set[frozenset[Entity]] | None = None
        self._holders: dict[str, list[Exposure]] = {}
        for exposure in self._patient.exposures:
            for tag in exposure.tags:
                self._holders.setdefault(tag, []).append(exposure)

    def matches(self, drug: Entity) -> Iterator[Match]:
        watched = self._library.watched(drug)
        named = (bans for name, bans in watched.by_name.items() if name in self._holders)
        worded = (bans for words, bans in watched.by_words.items() if may_hold(self._letters, words))
        for entry, ban in dict.fromkeys(chain(*named, *worded)):
            for other, sure in self._meeting(ban.term, drug):
                sure &= not (ban.excepted or drug.uncertain or other.uncertain)
                yield Match(drug, other, ban, Quote(entry.name, ban.section, ban.clause), sure)

    def grade(self, match: Match) -> tuple[Severity, str]:
        """The clause's own grade, or only a note where someone has judged it already."""
        about = " ".join(
            [match.ban.term.words, *(e.name + "过敏" * (e.status == "allergy") for e in match.ban.term.needs)]
        )
        if reason := set_aside_for(self._kinds(match.drug), fold(about)):
            return "minor", f"说明书有此条，内置规则未采纳：{reason}"
        if self._hospital_has_ruled(match):
            return "minor", "说明书有此条，以本院规则为准"
        return match.ban.severity, _ADVICE[match.ban.severity]

    def _kinds(self, drug: Entity) -> frozenset[str]:
        return frozenset().union(*(each.tags for each in self._patient.exposures if each.entity is drug))

    def _hospital_has_ruled(self, match: Match) -> bool:
        if self._ruled is None:
            hits = matching.find(self._library.graph, self._patient) if self._library.has_hospital_rules else []
            own = (hit for hit in hits if not hit.doubt and (hit.rule.layer == "hospital" or hit.rule.edited))
            self._ruled = {frozenset((hit.a.entity, hit.b.entity)) for hit in own}
        return frozenset((match.drug, match.other)) in self._ruled

    def _meeting(self, term: Term, drug: Entity) -> list[tuple[Entity, bool]]:
        """The things on the chart that the term is about, and whether each surely meets it."""
        if term.is_sought:
            worded = [(e, e.status != "past" or "史" in term.words) for e in self._said if _says(e, term)]
            if worded := [(entity, sure) for entity, sure in worded if _same_patient(entity, drug)]:
                return worded
        met = [list(self._holding(need, term, drug)) for need in term.needs]
        if not met or not all(met):
            return []
        others_sure = all(any(sure for _, sure in each) for each in met)
        qualified = ((entity, sure, _qualifies(term, entity)) for each in met for entity, sure in each)
        return [(entity, sure and others_sure and fits) for entity, sure, fits in qualified if fits is not None]

    def _holding(self, need: Entity, term: Term, drug: Entity) -> Iterator[tuple[Entity, bool]]:
        spans = [need.value] if need.value else self._library.graph.knowledge.concepts[need.name].implies
        holders = [each for each in self._holders.get(need.name, ()) if not need.value]
        for each in holders:
            entity = each.entity
            itself = entity.text == drug.text and entity.status != "allergy"
            if not itself and _same_patient(entity, drug) and _stands_as(need, each):
                past = entity.status == "past" and "史" not in term.words
                yield entity, not (each.narrowed or each.one_of or past) or entity.status == "allergy"
        for span in spans if len(spans) == 1 and not holders else ():
            for each in self._holders.get(span.measure, ()):
                if each.narrowed or not _same_patient(each.entity, drug):
                    continue
                known = self._patient.narrowest(next(r for r in each.ranges if r.measure == span.measure))
                if span.contains(known):
                    yield each.entity, True
                elif (
                    need.value and span.overlaps(known) and not (span.measure == "age" and known.low < 35 < known.high)
                ):
                    yield each.entity, False


def _same_patient(entity: Entity, drug: Entity) -> bool:
    return not (entity.patient and drug.patient) or entity.patient == drug.patient


def _says(entity: Entity, term: Term) -> bool:
    return entity.name == term.spelling or any(find_words(term.spelling, fold(entity.phrase or entity.text)))


def _stands_as(need: Entity, held: Exposure) -> bool:
    """An allergy is met by an allergy, and a drug by one that is being taken."""
    if need.status == "allergy" or held.entity.status == "allergy":
        return need.status == held.entity.status
    return held.entity.kind != "drug" or (held.entity.status == "present" and held.route not in LOCAL_ROUTES)


def _qualifies(term: Term, entity: Entity) -> bool | None:
    """Whether the chart shows what the term asks beyond its names. False: not known. None: it is not this patient."""
    said = fold(entity.phrase or entity.text)
    if not term.rest or term.rest in said or (_GRAVE.fullmatch(term.rest) and _GRAVE.search(said + entity.name)):
        return True
    if entity.status == "allergy":
        return True
    if _MILD.search(said) or _JOINED.search(term.rest) or len(term.rest) > MAX_QUALIFIER:
        return None
    # 癌痛 is a kind of pain, and another kind than 急腹痛.
    named = any(need.name == entity.name for need in term.needs)
    return False if named or DEGREE.search(term.words) else None
