"""Judging what was seen. Code does it, by words and verdicts; no model marks another."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bot.ops.evaluation.scenarios import Scenario, Step
from bot.ops.evaluation.stage import Seen

SAME, STRICTER, SOFTER = "the same", "stricter", "softer"
MAX_REPLY_SHOWN = 300


@dataclass(frozen=True)
class Outcome:
    scenario: Scenario
    with_model: list[Seen]
    without: list[Seen]

    @cached_property
    def shifts(self) -> list[str]:
        """How each verdict compares with the one that code gives alone."""
        pairs = zip(self.with_model, self.without, strict=True)
        return [_shift(seen, alone) for seen, alone in pairs if _verdict(seen) or _verdict(alone)]

    @cached_property
    def failures(self) -> list[str]:
        lines = []
        for step, seen, alone in zip(self.scenario.turns, self.with_model, self.without, strict=True):
            found = [f"the model was unavailable ({each['why']})" for each in seen.steps("model_unavailable")]
            found += faults(step, seen)
            found += ["the verdict is softer than without a model"] if _shift(seen, alone) == SOFTER else []
            if found:
                reply = " ".join(seen.reply.split())[:MAX_REPLY_SHOWN]
                lines.append(f"  said: {step.say}\n  got:  {reply}\n  but:  {'; '.join(found)}")
        return lines

    @property
    def passes_without(self) -> bool:
        return not any(any(faults(step, seen)) for step, seen in zip(self.scenario.turns, self.without, strict=True))


def is_lost(step: Step, seen: Seen) -> bool:
    """Whether the model wrote what a right answer holds, and the person did not get it."""
    written = "".join(each["text"] for each in seen.steps("model"))
    return bool(re.search(step.holds, written)) and not re.search(step.holds, seen.reply)


def faults(step: Step, seen: Seen) -> Iterator[str]:
    yield from (f"lacks “{words}”" for words in step.must if words not in seen.reply)
    yield from (f"has “{words}”" for words in step.must_not if words in seen.reply)
    if not re.search(step.holds, seen.reply):
        yield "a good answer was lost" if is_lost(step, seen) else f"does not match {step.holds}"
    if not seen.reply or seen.steps("failed"):
        yield "no answer"
    if step.longest and len(seen.reply) > step.longest:
        yield f"longer than {step.longest} characters"
    if step.file and not any(name.endswith(step.file) for name in seen.files):
        yield f"no {step.file} file"
    if step.sends is not None:
        for other, words in step.sends.items():
            if sum(who == other and words in text for who, text in seen.to_others) != 1:
                yield f"{other} was not sent “{words}” once"
        if not step.sends and seen.to_others:
            yield f"{seen.to_others[0][0]} was messaged"
    if step.verdicts:
        yield from _verdict_faults(step, _verdict(seen))


def score(outcomes: Sequence[Outcome]) -> float:
    return 100 * sum(not outcome.failures for outcome in outcomes) / len(outcomes)


def report(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        if outcome.failures:
            yield "\n".join([f"FAIL {outcome.scenario.suite} {outcome.scenario.line}", *outcome.failures, ""])
    yield f"{'suite':<12}{'scenarios':>10}{'passed':>8}{'without a model':>17}"
    for suite in dict.fromkeys(outcome.scenario.suite for outcome in outcomes):
        own = [outcome for outcome in outcomes if outcome.scenario.suite == suite]
        passed, alone = sum(not each.failures for each in own), sum(each.passes_without for each in own)
        yield f"{suite:<12}{len(own):>10}{passed:>8}{alone:>17}"
    shifts = Counter(shift for outcome in outcomes for shift in outcome.shifts)
    compared = ", ".join(f"{shifts[shift]} {shift}" for shift in (SAME, STRICTER, SOFTER))
    yield f"\nVerdicts, against those without a model: {compared}."
    turns = [pair for each in outcomes for pair in zip(each.scenario.turns, each.with_model, strict=True)]
    removed = sum(len(step["sentences"]) for _, seen in turns for step in seen.steps("removed"))
    yield f"Good answers lost: {sum(is_lost(*pair) for pair in turns)}. Sentences that the checks removed: {removed}."
    if asked := [seen for outcome in outcomes for seen in outcome.with_model if seen.steps("model")]:
        tokens, seconds = sum(seen.steps("model")[-1]["tokens"] for seen in asked), [seen.seconds for seen in asked]
        yield (
            f"The model answered {len(asked)} messages with {tokens:,} tokens: "
            f"{statistics.median(seconds):.1f} s at the median, {max(seconds):.1f} s at worst."
        )
    yield f"Score: {score(outcomes):.1f}%"


def _verdict(seen: Seen) -> dict[str, Any]:
    return next(reversed(seen.steps("verdict")), {})


def _alerts(verdict: dict[str, Any]) -> list[dict[str, Any]]:
    return [finding for finding in verdict.get("findings", ()) if finding["severity"] != "minor"]


def _verdict_faults(step: Step, verdict: dict[str, Any]) -> Iterator[str]:
    if verdict.get("action_type") not in step.verdicts:
        yield f"the verdict is {verdict.get('action_type', 'missing')}"
    found = [[subject["text"] for subject in finding["subjects"]] for finding in verdict.get("findings", ())]
    for pair in step.pairs:
        if not any(all(map(_overlap, pair, order)) for texts in found for order in (texts, texts[::-1])):
            yield f"no finding on {' + '.join(pair)}"
    for words in step.absent:
        if any(_overlap(words, text) for texts in found for text in texts):
            yield f"a finding on {words}"


def _overlap(one: str, other: str) -> bool:
    return bool(one and other) and (one in other or other in one)


def _shift(seen: Seen, alone: Seen) -> str:
    """Softer if anything that code found, asked or showed is gone."""
    given, baseline = _verdict(seen), _verdict(alone)
    kept, due = ({(each["rule"], each["severity"]) for each in _alerts(verdict)} for verdict in (given, baseline))
    marks = (
        ("⛔", "🚨") if "⛔" in alone.reply else ("⛔", "🚨", "⚠", "❓", *(each["advice"] for each in _alerts(given)))
    )
    hidden = not any(mark in seen.reply for mark in marks) and any(mark in alone.reply for mark in marks)
    cleared = baseline.get("action_type", "PASS") != "PASS" and given.get("action_type", "PASS") == "PASS"
    if due - kept or cleared or (hidden and due):
        return SOFTER
    return SAME if kept == due and given.get("action_type", "PASS") == baseline.get("action_type", "PASS") else STRICTER
