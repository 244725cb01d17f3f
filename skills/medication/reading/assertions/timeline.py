"""Tells the treatments and complaints of a history's earlier episodes from those that hold now."""

from dataclasses import dataclass, field

from skills.medication import words
from skills.medication.facts import LONG_AGO_DAYS
from skills.medication.reading.assertions.drugs import RECENT_DAYS, same_use
from skills.medication.reading.numbers import days, days_since
from skills.medication.reading.tokens import Token
from skills.medication.rules.graph import ConflictGraph

_IN_COURSES = frozenset(words.listed("given_in_courses"))
_NOT_IN_COURSES = frozenset(words.listed("given_for_months"))
_PASSING = frozenset(words.listed("passing"))
_COMPARED = 20  # later drugs


@dataclass
class _Episode:
    """`days_ago` is None for one that is past and undated."""

    past: bool
    days_ago: float | None = None
    tokens: list[Token] = field(default_factory=list)


def mark(graph: ConflictGraph, tokens: list[Token]) -> None:
    episodes = _episodes(tokens)
    later: list[Token] = []
    for episode in reversed(episodes):
        drugs = [token for token in episode.tokens if "drug" in token.tags and token.present]
        if episode.past:
            a_course = any("course" in token.tags for token in episode.tokens)
            for drug in drugs:
                if _has_ended(graph, drug, later[:_COMPARED], episode, a_course):
                    drug.mark("stopped", episode.days_ago)
        if len(episodes) > 1:
            _let_pass(graph, episode, moved_on=episode is not episodes[-1])
        later = [drug for drug in drugs if drug.present] + later[:_COMPARED]


def _episodes(tokens: list[Token]) -> list[_Episode]:
    episodes = [_Episode(past=False)]
    for token in tokens:
        if token("date time past now then heading") and (opened := _opened_by(token, episodes[-1])):
            episodes.append(opened)
        episodes[-1].tokens.append(token)
    return episodes


def _opened_by(token: Token, last: _Episode) -> _Episode | None:
    if token("now heading") or token.text in ("今天", "昨天"):
        return _Episode(past=False)
    dated = token("date") or (token("time") and (token.next("ago") or token.previous.text == "前" or token.text.endswith(("去年", "前年"))))
    if dated:
        ago = days_since(token.text) if token("date") else days(token.text)
        return _Episode((ago or 0) > RECENT_DAYS, ago)
    if token("past") and not token.previous("time"):
        return _Episode(True, last.days_ago if last.past else None)
    if token("then") and token.previous("end pause"):
        return _Episode(last.past, last.days_ago)
    return None


def _has_ended(graph: ConflictGraph, drug: Token, later: list[Token], episode: _Episode, a_course: bool) -> bool:
    """A drug that was started long ago may be taken still. It is over if it was a course, or another took its place."""
    if drug.first.earlier("ongoing").text not in ("", "在") or drug.last.later("ongoing still", until="end drug").text in ("至今", "到现在", "维持"):
        return False
    if drug("vague") and not drug.entities[0].name:
        return (episode.days_ago or 0) > RECENT_DAYS
    if not later or drug("unknown"):
        return False
    kinds = graph.tags(drug.entities[0].name)
    if a_course and not _IN_COURSES.isdisjoint(kinds) and _NOT_IN_COURSES.isdisjoint(kinds):
        return True
    return any(same_use(graph, drug, new) and not new.first.earlier("add together wish can") for new in later)


def _let_pass(graph: ConflictGraph, episode: _Episode, moved_on: bool) -> None:
    """A complaint that passes is over when it got better, or was long ago and the story has moved on."""
    for name in episode.tokens:
        if "illness" not in name.tags or not name.present or _PASSING.isdisjoint(graph.tags(name.entities[0].name)):
            continue
        better = name.later("better healed", until="end")
        if episode.past and better.text[1:] and not better.earlier("not", until="end pause then"):
            name.mark("past", episode.days_ago or LONG_AGO_DAYS)
        elif episode.past and moved_on and episode.days_ago and not name.later("ongoing", until="end"):
            name.mark("past", episode.days_ago)
