"""Putting the verdict on a chart into an answer: which part it is, and what stands first."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from engine.text.language import is_english
from engine.turn import answer
from engine.turn.answer import Alert, Aside, Concern, Safety, Standing
from engine.turn.questions import Question
from engine.turn.turn import Turn
from skills.medication.chat import english, offers, wording
from skills.medication.chat.chart import Chart
from skills.medication.chat.wording import Framing
from skills.medication.check import verdict as verdicts
from skills.medication.check.verdict import Verdict
from skills.medication.checker import Checker
from skills.medication.facts import Facts

KEY = "medication"  # of the verdict's part, and the topic of its questions
BOTH_WAYS = "medication.if_the_same"
PREGNANCY_CHOICES = ("没怀孕", "已怀孕")


class Teller:
    def __init__(self, turn: Turn, checker: Checker) -> None:
        self.turn, self.checker = turn, checker
        self.chart = turn.conversation.recall(Chart)
        self._has_model = turn.engine.model is not None
        self._verdicts: dict[object, Verdict] = {}

    @property
    def has_drugs(self) -> bool:
        """Whether there is anything to give a verdict on. A stopped drug counts while a rule still holds for it."""
        facts, suggested = self.chart.facts, self.chart.suggested
        stopped = any(entity.status == "stopped" for entity in facts.entities)
        return (facts + suggested).names_drugs or (stopped and bool(self._judge(facts, suggested).alerts))

    def show(
        self, framing: Framing, extra: Facts | None = None, *, ask: str = "", is_the_answer: bool = False
    ) -> Verdict:
        """Puts the chart's verdict into the answer. `extra` is checked with it, and not kept.

        A PASS gets a heading only if it `is_the_answer`: a check was all that was asked, and code read all of it.
        """
        chart, turn = self.chart, self.turn
        verdict = self._judge(chart.facts, chart.suggested + (extra or Facts()))
        if first := list(filter(None, [ask, *turn.request.doubts])):
            verdict = replace(verdict, questions=[*map(verdicts.Question, first), *verdict.questions])
        is_the_answer |= type(earlier := turn.answer.find(KEY)) is answer.Verdict and not earlier.warns
        part = self._worded(verdict, framing, is_the_answer=is_the_answer)
        turn.note("verdict", **verdict.to_json())
        chart.checked = True
        chart.shown = [finding.key for finding in verdict.findings]
        chart.open_questions = [question.about for question in verdict.questions]
        self._ask(PREGNANCY_CHOICES if chart.open_questions == ["妊娠"] else (), waits=bool(verdict.questions))
        self._add(part)
        self._answer_both_ways(verdict)
        self.keep()
        return verdict

    def restate(self) -> Verdict | None:
        """Restates a warning that still holds, and asks its question again. Returns that verdict."""
        chart = self.chart
        if self.has_drugs:
            verdict = self._judge(chart.facts, chart.suggested)
        elif chart.maybe_same and chart.earlier.drugs:
            verdict = self.checker.judge(chart.earlier)
        else:
            return None
        if not (verdict.alerts or (verdict.questions and chart.open_questions)):
            return None
        part = self._part(verdict, "", offers.by_member(self.checker, chart, verdict))
        urgent = chart.urgent and not any(isinstance(each, Alert) for each in self.turn.answer.parts)
        line = f"{wording.STILL_URGENT}\n{part.line}" if urgent else part.line
        self._add(Standing(line, key=KEY, grounds=part.grounds))
        self.turn.note("verdict", **verdict.to_json())
        if verdict.questions and chart.open_questions:
            self._ask(PREGNANCY_CHOICES if chart.open_questions == ["妊娠"] else (), waits=True)
        return verdict

    def keep(self) -> None:
        self.chart.turn = self.turn.id
        self.turn.conversation.keep(self.chart)

    def _worded(self, verdict: Verdict, framing: Framing, *, is_the_answer: bool) -> answer.Verdict:
        chart, turn = self.chart, self.turn
        if members := offers.by_member(self.checker, chart, verdict):
            framing, verdict = replace(framing, members=members), replace(verdict, questions=[])
        aside = not is_the_answer and (self._has_model or framing.beside)
        if chart.urgent or any(isinstance(part, Alert) for part in turn.answer.parts):
            instead = wording.IN_AN_EMERGENCY
        elif any(isinstance(part, Concern) for part in turn.answer.parts):
            instead, aside = wording.DOUBTED, False
        else:
            instead = "" if is_the_answer else wording.BESIDE if aside else wording.PARTLY
        asked = [drug.text for drug in verdict.facts.drugs if drug.text in chart.asked or drug.risk_only]
        framing = replace(
            framing,
            asked=asked if chart.asked else (),
            shown=() if framing.whole else chart.shown,
            brief=bool(turn.conversation.profile.prose_limit) and not framing.whole,
            exposed=self._is_exposed(verdict),
            overdose=chart.urgent == "overdose" and self._is_exposed(verdict),
            instead_of_pass=instead,
        )
        part = self._part(verdict, wording.render(verdict, framing), members)
        if aside and not part.warns:
            return Aside(part.text, key=KEY, warns=False, waits=True)
        return replace(part, waits=not part.warns and bool(verdict.facts.unread))

    def _part(self, verdict: Verdict, text: str, members: list[str]) -> answer.Verdict:
        verdict = replace(verdict, questions=[]) if members else verdict
        part = verdict_part(verdict, text)
        if self._is_exposed(verdict):  # what is done cannot be forbidden, and its real risk may be told
            return replace(
                part,
                line=wording.still_exposed(verdict, urgent=bool(self.chart.urgent)),
                grounds=_grounds(verdict, exposed=True),
            )
        return replace(part, line="\n".join(members)) if members else part

    def _is_exposed(self, verdict: Verdict) -> bool:
        """Whether every warning is about what has been taken already."""
        others = [drug.text for drug in verdict.facts.drugs if drug.text not in self.chart.exposed]
        return bool(self.chart.exposed and verdict.alerts) and not any(f.names(others) for f in verdict.alerts)

    def _add(self, part: Safety) -> None:
        if is_english(self.turn.request.folded):
            part = replace(part, text=english.glossed(part.text), line=english.glossed(part.line))
        self.turn.answer.add(part)

    def _judge(self, facts: Facts, untrusted: Facts | None = None) -> Verdict:
        """Several steps ask for the verdict on the same facts, which is worked out once."""
        key = tuple((*each.entities, *each.unknown, *each.unread) for each in (facts, untrusted or Facts()))
        if key not in self._verdicts:
            self._verdicts[key] = self.checker.judge(facts, untrusted)
        return self._verdicts[key]

    def _answer_both_ways(self, alone: Verdict) -> None:
        """Where earlier talk may be about this patient and would add a finding, says so, with a button for each."""
        chart = self.chart
        together = chart.if_the_same(self.checker) if chart.maybe_same else Facts()
        if not together.drugs:
            return
        own = {text for entity in chart.facts.entities for text in (entity.text, entity.phrase)}
        known = {finding.key for finding in alone.alerts}
        verdict = self.checker.judge(together, untrusted=chart.suggested)
        if added := [f for f in verdict.alerts if f.key not in known and f.names(own)]:
            texts = {subject.text for finding in added for subject in finding.subjects} - own
            carried = [
                entity for entity in together.entities if entity.carried and {entity.text, entity.phrase} & texts
            ]
            text = wording.if_the_same(carried, added)
            self._add(answer.Verdict(text, key=BOTH_WAYS, line=text.partition("\n")[0]))
            milder = wording.GRAVITY.index(alone.action) < wording.GRAVITY.index(wording.worst(added))
            if milder and (part := self.turn.answer.find(KEY)) and isinstance(part, answer.Verdict):
                self.turn.answer.add(replace(part, text=wording.IF_ANOTHER + part.text))  # which puts it second
            self._ask((wording.SAME_ONE, wording.ANOTHER_ONE), waits=True)

    def _ask(self, choices: tuple[str, ...], *, waits: bool) -> None:
        self.turn.close(KEY)
        if waits:
            self.turn.ask(Question(KEY, choices=choices))


def verdict_part(verdict: Verdict, text: str) -> answer.Verdict:
    if verdict.action == "PASS":
        return answer.Verdict(text, key=KEY, warns=False)
    return answer.Verdict(text, key=KEY, line=wording.standing(verdict), grounds=_grounds(verdict))


def _grounds(verdict: Verdict, *, exposed: bool = False) -> Callable[[], str]:
    return partial(wording.render, verdict, Framing(whole=True, brief=True, exposed=exposed))
