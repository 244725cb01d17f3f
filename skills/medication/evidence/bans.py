"""What an insert forbids, as things that a chart can hold. The message reader reads each item."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication.concepts import Range, Severity
from skills.medication.evidence import clauses
from skills.medication.evidence.insert import BANS, POPULATIONS, Insert
from skills.medication.facts import Entity, Facts
from skills.medication.rules import loader
from skills.medication.rules.graph import ConflictGraph

# Words that say who or how, and nothing of what the patient has.
_FILLER = re.compile(
    "患者|病人|病患|患有|妇女|女性|人群|本品|本药|该药|本制剂|已知|曾经|既往|目前|正在|同时|处于|其[他它]|任何|一种|各种|所有|出现|存在|确诊|怀疑"
    "|[使服应合联]用|接受|治疗(?!的)|药物|药品|制剂|抗生素|情况|症状|反应|期间|一般|绝对|应当|应该|对于|可能|或|疑有|病?史|[者的有患凡对应均亦也则等时在于属为是类药期症证病性处人曾之列被需须请\\s\\W]"
)
_ITSELF = re.compile("本[品药制]|该[药品]|成[份分]|辅料")
_GENERAL = re.compile("(?:过敏|下列|以下|下述|如下|疾|尚不明确|未见|无|内服|口服|注射|长|大量|过量|儿|功能|严重|急|慢|活动|.)?")
_UNDER = re.compile("小于|不足|未满|不满|低于|以下|以?内|[前头初]|<")
_EARLY_PREGNANCY = re.compile("(?:妊娠|怀?孕)(?:初?期|妇)?的?(?:(?:最初|[前头初首])[3三]个?月|[3三]个?月以?内)")


class Term(NamedTuple):
    """An item as it was read. All of `needs` must hold, and `rest` is what the reader left over: 严重, or all of it."""

    words: str
    needs: tuple[Entity, ...]
    rest: str
    spelling: str = ""  # its words without filler, to look for in a message


class Ban(NamedTuple):
    term: Term
    severity: Severity
    excepted: bool
    section: str
    clause: str


class BanReader:
    def __init__(self, graph: ConflictGraph, read: Callable[[str], Facts]) -> None:
        self._graph = graph
        self._read = read
        self._terms = lru_cache(4096)(self._read_terms)

    def bans(self, insert: Insert, drug: str) -> Iterator[Ban]:
        """Each item under 禁忌, and the populations that their own sections forbid outright."""
        for section in (BANS, *POPULATIONS):
            text = insert.sections.get(section, "")
            if section != BANS and not re.search("[禁忌]", text):
                continue
            for clause in clauses.parse(text, "contraindicated" if section == BANS else None):
                for item in clause.items:
                    for term in self._terms_of(item.words, drug):
                        if section == BANS or (item.severity == "contraindicated" and self._is_population(term)):
                            yield Ban(term, item.severity, item.excepted, section, clause.text)

    def _terms_of(self, words: str, drug: str) -> list[Term]:
        if "过敏" in words and _ITSELF.search(words):
            return [Term(words, (Entity(words, drug, "drug", "allergy"),), "")]
        return self._terms(words)

    def _is_population(self, term: Term) -> bool:
        concepts = self._graph.knowledge.concepts
        people = (e.name in ("age", "gestation") or (not e.value and concepts[e.name].kind == "population") for e in term.needs)
        return bool(term.needs) and not term.rest and all(people)

    def _read_terms(self, words: str) -> list[Term]:
        needs = self._needs(words)
        rest, spelling = words, _FILLER.sub("", words)
        for entity in needs:
            rest = rest.replace(fold(entity.text), " ")
        rest = _FILLER.sub("", rest)
        if not needs:
            return [] if _GENERAL.fullmatch(rest) else [Term(words, (), rest, spelling)]
        if any(entity.value for entity in needs):
            # 2岁以下儿童 is about the age. What is left beside a threshold is mostly its unit.
            needs = [e for e in needs if e.value or not self._graph.knowledge.concepts[e.name].implies]
            rest = re.sub(f"{_UNDER.pattern}|年龄|毫[升米]|汞柱|分钟|[a-z\\d]", "", rest)
        if len({entity.text for entity in needs}) < len(needs):  # one phrase with several meanings
            return [Term(words, (entity,), rest, spelling) for entity in needs]
        return [Term(words, tuple(needs), rest, spelling)]

    def _needs(self, words: str) -> list[Entity]:
        if _EARLY_PREGNANCY.search(words):
            return [Entity(words, "gestation", "value", value=Range("gestation", 0, 13.99))]
        needs = []
        for entity in self._read(words).entities:
            known = entity.value or entity.name in self._graph.knowledge.concepts
            guessed = entity.uncertain and (entity.kind == "drug" or entity.aside)
            if known and not guessed and entity.kind != "sex" and entity.status not in ("denied", "relative"):
                if entity.value and entity.value.low == entity.value.high and _UNDER.search(words):
                    entity.value = entity.value._replace(low=0, high=entity.value.high - 1e-6)
                needs.append(entity)
        return needs


def set_aside_for(kinds: frozenset[str], about: str) -> str:
    """Why the rule base does not follow such a clause, for a drug that is or holds these; "" if it does."""
    return next((why for drugs, words, why in _set_aside() if drugs & kinds and any(w in about for w in words)), "")


@cache
def _set_aside() -> list[tuple[frozenset[str], list[str], str]]:
    texts = (path.read_text(encoding="utf-8-sig") for path in loader.BUILTIN.glob("*/set_aside.csv"))
    rows = (row for text in texts for row in csv.DictReader(text.splitlines()))
    return [(frozenset(loader.items(row["drug"])), loader.items(fold(row["about"])), row["reason"]) for row in rows]
