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
    "患者|疾[病患]|病人|病患|患有|妇女|女性|人群|本品|本药|该药|本制剂|已知|曾经|既往|目前|正在|同时|处于|其[他它]|任何|一种|各种|所有|出现|存在|确诊|怀疑"
    "|[使服应合联]用|接受|治疗(?!的)|药物|药品|制剂|抗生素|情况|症状|反应|期间|一般|绝对|应当|应该|对于|可能|或|疑有|病?史|[者的有患凡对应均亦也则等时在于属为是类药期症证病性处人曾之列被需须请\\s\\W]"
)
_EDGE = "患者|病人|患有|妇女|人群|已知|既往|曾经?|应当?|一般|病?史|[者的有患凡对均亦也则等时于属症证处 ]"
_EDGES = re.compile(f"^(?:{_EDGE})+|(?:{_EDGE})+$")
DEGREE = re.compile("严重|重度|重症|明显|显著|高度|较重|晚期|活动|急性|未?控制|失代偿|持续|新近|近期")
_SUBJECTS = dict(zip((BANS, *POPULATIONS), ("", "孕妇、哺乳期", "儿童", "老年人"), strict=True))
_ITSELF = re.compile("本[品药制]|该[药品]|成[份分]|辅料")
_GENERAL = re.compile(
    "(?:过敏|下列|以下|下述|如下|疾|尚不明确|未见|无|内服|口服|注射|长|大量|过量|儿|功能|严重|急|慢|活动|.)?"
)
_UNDER = re.compile("小于|不足|未满|不满|低于|以下|以?内|[前头初]|<")
_EARLY_PREGNANCY = re.compile("(?:妊娠|怀?孕)(?:初?期|妇)?的?(?:(?:[最起]初|[前头初首])[3三]个?月|[3三]个?月以?内)")


class Term(NamedTuple):
    """An item as it was read. All of `needs` must hold, and `rest` is what the reader left over: 严重, or all of it."""

    words: str
    needs: tuple[Entity, ...]
    rest: str
    spelling: str = ""  # its words without filler, to look for in a message

    @property
    def is_sought(self) -> bool:
        """Whether its own words are looked for: the reader lacks some, or may know them in only one wording."""
        return bool(self.rest) or (len(self.spelling) > 3 and all(need.kind == "condition" for need in self.needs))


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
        _set_aside()  # now, so that no check reads files

    def bans(self, insert: Insert, drug: str) -> Iterator[Ban]:
        """Each item under 禁忌, and the populations that their own sections forbid outright."""
        for section, subject in _SUBJECTS.items():
            text = insert.sections.get(section, "")
            if section != BANS and not re.search("[禁忌]", text):
                continue
            for clause in clauses.parse(text, "contraindicated" if section == BANS else None, subject):
                for item, term in self._read_clause(clause, drug):
                    if section == BANS or (item.severity == "contraindicated" and self._is_population(term)):
                        yield Ban(term, item.severity, item.excepted, section, clause.text)

    def _read_clause(self, clause: clauses.Clause, drug: str) -> Iterator[tuple[clauses.Item, Term]]:
        """From the end, since the 过敏 of 人参、三七过敏 reaches back over the drugs before it."""
        allergic = False
        for item in reversed(clause.items):
            terms = self._terms_of(item.words, drug)
            if (
                allergic
                and terms
                and all(t.needs and t.needs[-1].kind == "drug" and t.words[-1] != "者" for t in terms)
            ):
                terms = self._terms_of(item.words.removesuffix("过敏") + "过敏", drug)
            allergic = any("过敏" in term.words for term in terms)
            yield from ((item, term) for term in terms)

    def _terms_of(self, words: str, drug: str) -> list[Term]:
        if "过敏" in words and _ITSELF.search(words):
            return [Term(words, (Entity(words, drug, "drug", "allergy"),), "")]
        return self._terms(words)

    def _is_population(self, term: Term) -> bool:
        concepts = self._graph.knowledge.concepts
        people = (
            e.name in ("age", "gestation") or (not e.value and concepts[e.name].kind == "population")
            for e in term.needs
        )
        return bool(term.needs) and not term.rest and all(people)

    def _read_terms(self, words: str) -> list[Term]:
        needs = self._needs(words)
        rest, spelling = words, _EDGES.sub("", words)
        for entity in needs:
            # The reader may know 严重心脏病 as plain 心脏病.
            lost = DEGREE.match(entity.text) if not DEGREE.search(entity.name) and "衰竭" not in entity.name else None
            rest = rest.replace(fold(entity.text), lost[0] if lost else " ")
            rest = rest.replace("过敏", "") if entity.status == "allergy" else rest
        rest = _FILLER.sub("", rest)
        if not needs:
            return [] if _GENERAL.fullmatch(rest) else [Term(words, (), rest, spelling)]
        rest = rest.strip("间中已")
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
                if entity.kind == "drug":
                    entity.status = "allergy" if re.search("过敏|皮试|皮肤试验", words) else "present"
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
