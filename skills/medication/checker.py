"""The medication check as other code uses it.

checker = CHECKER.get()              # on the event loop: await CHECKER.current()
checker.check("胃溃疡能用布洛芬吗").action
checker.judge(checker.read(history) + checker.read_names(["WARFARIN", "阿司匹林肠溶片"]))
"""

import re
import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Literal

from engine.files.packs import Live
from engine.text.folding import fold
from skills.medication import limits_wording, packs
from skills.medication.check import dosing, urgency
from skills.medication.check.body import Body
from skills.medication.check.judging import judge
from skills.medication.check.substitutes import Substitutes
from skills.medication.check.verdict import Verdict
from skills.medication.concepts import Knowledge, Pair
from skills.medication.evidence import findings, recognition
from skills.medication.evidence.library import Library
from skills.medication.facts import Entity, Facts, Unknown
from skills.medication.reading.lexicon import Span
from skills.medication.reading.reader import Message, Reader
from skills.medication.rules import ddinter, hospital, loader
from skills.medication.rules.dose_table import Line
from skills.medication.rules.graph import ConflictGraph

TRADITIONAL = frozenset({"中药材", "中成药制剂"})


@cache
def _person() -> re.Pattern[str]:
    """Two or three characters that begin with a surname, after a name's label or before a sex."""
    from engine.masking.names import SURNAME  # its patterns take 50 ms to compile, and a check needs none

    name = f"(?={SURNAME})[一-鿿]{{2,3}}"
    return re.compile(rf"(?<=姓名)[\s:]{{0,3}}({name})(?![一-鿿])|({name})(?=[\s,、(/|]{{1,3}}(?:性别:?)?[男女])")


class Checker:
    """May be shared between threads. Once built, its only I/O is short indexed reads of the inserts pack."""

    def __init__(
        self,
        knowledge: Knowledge,
        pairs: Iterable[Pair] = (),
        dose_lines: Iterable[Line] = (),
        inserts: sqlite3.Connection | None = None,
    ) -> None:
        self.knowledge = knowledge
        self.graph = ConflictGraph(knowledge, pairs, dose_lines)
        self.reader = Reader(self.graph)
        self._substitutes = Substitutes(self.graph, self._read)
        self.inserts = Library(inserts, self.graph, self._read) if inserts else None

    def check(self, text: str) -> Verdict:
        message = self.message(text)
        return urgency.heed(self.graph, message, self.judge(message.facts))

    def heeding(self, verdict: Verdict, texts: Iterable[str]) -> Verdict:
        """The verdict on facts that came in fields, with what `check` adds if one of them tells of an emergency."""
        told = (Message(verdict.facts, self.message(text).skeleton) for text in texts)
        message = next((each for each in told if urgency.is_urgent(self.graph, each)), None)
        return urgency.heed(self.graph, message, verdict) if message else verdict

    def read(self, text: str) -> Facts:
        return self.message(text).facts

    def message(self, text: str, earlier: Iterable[Entity] = ()) -> Message:
        """The reader's message, with the products and words that only inserts know: its drugs', and `earlier` ones'."""
        message = self.reader.read(text)
        if not self.inserts:
            return message
        return replace(message, facts=recognition.complete(self.inserts, message.facts, text, earlier))

    def _read(self, text: str) -> Facts:
        return self.reader.read(text).facts

    def _judge(self, facts: Facts) -> Verdict:
        if not self.inserts:
            return self._substitutes.checked(judge(self.graph, facts))
        for entity in facts.entities:
            if entity.kind == "drug" and entity.name not in self.knowledge.concepts:
                self.inserts.product(entity.name)  # another server read it
        return findings.add(self.inserts, self._substitutes.checked(judge(self.graph, facts)))

    def read_names(self, names: Iterable[str], kind: Literal["drug", "condition"] = "drug") -> Facts:
        """Reads a list such as a medication or history log. A drug that is not recognised is reported as unknown."""
        facts = Facts()
        for name in filter(str.strip, names):
            found = self.read(name)
            if kind == "condition":
                found = Facts([e for e in found.entities if e.kind != "drug" or e.status == "allergy"])
            elif not found.unknown and not any(entity.kind == "drug" for entity in found.entities):
                found = Facts(unknown=[Unknown(name.strip())])
            facts += found
        return facts

    def judge(self, facts: Facts, untrusted: Facts | None = None) -> Verdict:
        """`untrusted` facts, such as a model's, can add findings and questions, and take none away."""
        known = {entity.name for entity in facts.entities if entity.status in ("present", "past")}
        added = untrusted.risks_only(values=True) if untrusted else Facts()
        added.entities = [e for e in added.entities if e.name not in known or e.status == "allergy" or e.route_text]
        if not added:
            return self._judge(facts)
        # A model's 绝经 is a condition like any other, and must not answer the question about pregnancy.
        with_its_drugs = self._judge(facts + Facts(added.drugs, added.unknown))
        return self._judge(facts + added).keeping(with_its_drugs)

    def judge_order(self, drug: Entity, chart: Facts) -> dosing.Review:
        """One drug's regimen alone against a patient, such as a dose that a model wrote. No rule is applied."""
        return dosing.review(self.graph, Body(self.graph, chart), [drug])

    def limits(self, name: str) -> list[str]:
        """A resolved drug's dose limits, a line for each regimen."""
        return limits_wording.card_lines(self.graph.doses.of(name))

    def resolve(self, name: str) -> list[str]:
        """The ingredients, products or classes that a name surely stands for; none when any of it is in doubt."""
        facts = self.read(name)
        return [] if facts.unknown else list(dict.fromkeys(drug.name for drug in facts.drugs))

    def ingredients(self, name: str) -> list[str]:
        """What a resolved name contains: a compound's ingredients, a class's members, or the drug itself."""
        concept = self.knowledge.concepts[name]
        return self.graph.members(name) if concept.kind == "class" else concept.ingredients or [name]

    def in_english(self, name: str) -> str:
        """A resolved name in English, where the rule base has it."""
        concept = self.knowledge.concepts.get(name)
        return concept.english[0] if concept and concept.english else name

    def kinds(self, name: str) -> frozenset[str]:
        """All that a resolved name is or contains, so `"他汀类" in checker.kinds("氨氯地平阿托伐他汀")`."""
        return frozenset().union(*map(self.graph.tags, (name, *self.knowledge.concepts[name].ingredients)))

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the names of drugs and conditions stand. A patient who bears a herb's name (姓名：白薇) is not one."""
        folded = fold(text)
        people = {person.span(person.lastindex or 0) for person in _person().finditer(folded)}
        return [
            (span.start, span.end)
            for span in self.reader.lexicon.scan(folded, text)
            if span.meanings and not span.misspelt and not ((span.start, span.end) in people and self._is_herbal(span))
        ]

    def _is_herbal(self, span: Span) -> bool:
        return all(TRADITIONAL & self.kinds(meaning.concept) for meaning in span.meanings)


def build() -> Checker:
    """The built-in rule base with whichever packs are installed."""
    knowledge = loader.load()
    dose_lines = hospital.apply(knowledge, packs.RULES.read())
    pairs = packs.DDINTER.read()
    return Checker(knowledge, ddinter.apply(knowledge, pairs) if pairs else (), dose_lines, packs.INSERTS.open())


CHECKER = Live(build, *packs.KINDS)
