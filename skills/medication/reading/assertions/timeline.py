"""Tells the treatments and complaints of a history's earlier episodes from those that hold now."""

from dataclasses import dataclass, field

from skills.medication import words
from skills.medication.facts import LONG_AGO_DAYS, RECENT_DAYS, RECOVERY_DAYS
from skills.medication.reading.assertions.kinship import same_use
from skills.medication.reading.numbers import days, days_since
from skills.medication.reading.tokens import Token
from skills.medication.rules.graph import ConflictGraph

_IN_COURSES = frozenset(words.listed("given_in_courses"))
_IN_CYCLES = frozenset(words.listed("given_in_cycles"))
_FOR_MONTHS = frozenset(words.listed("given_for_months"))
_FLEETING = frozenset(words.listed("fleeting"))
_PASSING = _FLEETING | frozenset(words.listed("passing"))
_COMPARED = 20  # later drugs


@dataclass
class _Episode:
    """`days_ago` is None for one that is undated. `switch` is whether it opens with a change of treatment."""

    past: bool = False
    days_ago: float | None = None
    switch: bool = False
    tokens: list[Token] = field(default_factory=list)

    def holds(self, tag: str) -> bool:
        return any(tag in token.tags for token in self.tokens)


def mark(graph: ConflictGraph, tokens: list[Token]) -> None:
    episodes = _episodes(tokens)
    later: list[Token] = []
    for episode, following in reversed(list(zip(episodes, [*episodes[1:], None], strict=True))):
        drugs = [token for token in episode.tokens if "drug" in token.tags and token.present]
        if episode.past or (following and (episode.holds("failed") or (following.switch and episode.holds("regimen")))):
            over = _kinds_that_are_over(episode)
            for drug in drugs:
                if _has_ended(graph, drug, later, episode, over):
                    drug.mark("stopped", episode.days_ago)
        _let_pass(episode, following)
        later = [*(drug for drug in drugs if drug.present), *later][:_COMPARED]


def _kinds_that_are_over(episode: _Episode) -> frozenset[str]:
    """An antibiotic of months ago needs no word to say that it was a course."""
    a_course = episode.past and (episode.holds("course") or (episode.days_ago or 0) > RECOVERY_DAYS)
    return (_IN_CYCLES if episode.holds("regimen") else frozenset()) | (_IN_COURSES if a_course else frozenset())


def _episodes(tokens: list[Token]) -> list[_Episode]:
    episodes = [_Episode()]
    for token in tokens:
        if token("date time past now then switch heading") and (opened := _opened_by(token, episodes[-1])):
            if opened.switch and len(episodes) > 1 and not episodes[-1].holds("drug"):
                episodes[-1].switch = True  # 后因进展改为
            episodes.append(opened)
        episodes[-1].tokens.append(token)
    return episodes


def _opened_by(token: Token, last: _Episode) -> _Episode | None:
    if (
        token("now heading")
        or token.text in ("今天", "昨天")
        or (token.previous.text == "近" and (days(token.text) or LONG_AGO_DAYS) <= RECENT_DAYS)
    ):
        return _Episode()
    if token("date") or (token("time") and token.is_ago):
        ago = days_since(token.text) if token("date") else days(token.text)
        return _Episode((ago or 0) > RECENT_DAYS, ago)
    if token("past") and not token.previous("time"):
        return _Episode(True, last.days_ago if last.past else None)
    if token("switch") or (token("then") and token.previous("end pause")):
        return _Episode(last.past, last.days_ago, token("switch"))
    return None


def _has_ended(graph: ConflictGraph, drug: Token, later: list[Token], episode: _Episode, over: frozenset[str]) -> bool:
    """A drug that was started long ago may be taken still. It is over if it was a course, or another took its place."""
    if drug.first.earlier("lasting") or drug.last.later("until_now", until="end drug"):
        return False
    name = drug.entities[0].name
    if drug("unknown"):
        return drug("vague") and (episode.days_ago or 0) > RECENT_DAYS and not drug.first.earlier("ongoing")
    kinds = graph.tags(name).union(*map(graph.tags, graph.knowledge.concepts[name].ingredients))
    unnamed = graph.knowledge.concepts[name].kind == "class"
    if (later or unnamed) and not over.isdisjoint(kinds) and _FOR_MONTHS.isdisjoint(kinds):
        return True
    if later and drug.first.before("formerly", over="take once") and not later[0].first.earlier("add together"):
        return True
    return any(same_use(graph, drug, new) and not new.first.earlier("add together wish can") for new in later)


def _let_pass(episode: _Episode, following: _Episode | None) -> None:
    """A complaint or a result is over when it got better, or when it was long ago and the story has moved on."""
    for name in episode.tokens:
        if not (name.present and name.entities[0].name in _PASSING):
            continue
        better = name.later("better", until="end")
        recovered = len(better.text) > 1 and not better.earlier("not undecided") and not better.next("not")
        # In a history the first complaint is why they came then: 因黑便就诊，2015年手术.
        led_to_it = not episode.past and following and following.past and name.earlier("because")
        ago = following.days_ago if following and led_to_it else episode.days_ago
        if recovered and (episode.past or name.earlier("regimen", until="end")):
            name.mark("past", LONG_AGO_DAYS if name.entities[0].name in _FLEETING else ago)
        elif following and _was_long_ago(name, episode, ago) and not name.later("until_now", until="end"):
            name.mark("past", ago)


def _was_long_ago(name: Token, episode: _Episode, ago: float | None) -> bool:
    """曾用华法林，因出血停用 gives no date, so whether it still bleeds is asked where it matters."""
    return ago > RECOVERY_DAYS if ago else episode.past and bool(name.earlier("because"))
