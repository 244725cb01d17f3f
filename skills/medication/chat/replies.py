"""What a message with no facts of its own says about the chart: 没有, 22, 停了一个月, 那静滴呢."""

import re
from dataclasses import replace

from engine.text.replies import yes_or_no
from skills.medication.chat import intent
from skills.medication.chat.chart import Chart
from skills.medication.checker import Checker
from skills.medication.concepts import MEASURES
from skills.medication.facts import Entity, Facts
from skills.medication.reading.numbers import DECIMAL, TIME, days

LONGEST = 30  # characters

_BARE_VALUE = re.compile(rf"(?:大概|大约|是)?({DECIMAL}|[abc]级?)(?:左右|多|周|ml/min|kg|公斤)?\W*")
_BARE_TIME = re.compile(f"(?:已经?)?停?药?了?{TIME}(?:以?前)?[停的了]*\\W*")
_AROUND_AN_ORDER = re.compile(r"^那?(?:如果|要是)?(?:是|[换改减加][成为到]?)?|(?:给药)?的?(?:呢|行吗|可以吗)?\W*$")
# How people speak of a pregnancy once asked about it. The time since, and the name of the test, add nothing.
_PREGNANT = re.compile(f"(?<![没未])怀上?了|(?<![没未])有了|[,。 ]?{TIME}了?$")
_PREGNANCY_TEST = re.compile("[查做验测]?了?[尿血]?(?:妊娠试验|hcg|验孕棒?)|(?<=[没未])有?怀上?")


def short_answer(checker: Checker, chart: Chart, folded: str) -> Facts:
    """The facts that the reply amounts to; none if it is not understood or not sure."""
    reply = folded.strip()
    if len(reply) > LONGEST:
        return Facts()
    answered = (_answer_to(checker, chart, about, reply) for about in chart.open_questions[:1])
    return next(answered, Facts()) or _changed_order(checker, chart, reply)


def _answer_to(checker: Checker, chart: Chart, about: str, reply: str) -> Facts:
    if about in MEASURES:
        value = _BARE_VALUE.fullmatch(reply)
        return checker.read(f"{MEASURES[about]}{value[1].upper()}") if value else Facts()
    if about == "妊娠":
        reply = _PREGNANT.sub(lambda said: "有" if "了" in said[0][:3] else "", _PREGNANCY_TEST.sub("", reply))
    answer = yes_or_no(reply) if len(chart.open_questions) == 1 else None
    if unknown := next((name for name in chart.facts.unknown if name.text == about), None):
        return checker.read(unknown.options[0]) if len(unknown.options) == 1 and answer == "yes" else Facts()
    concept = checker.knowledge.concepts.get(about)
    if concept and concept.is_drug:
        return Facts([*filter(None, (_told(e, reply, answer) for e in chart.facts.entities if e.name == about))])
    if concept and answer in ("yes", "no"):
        return Facts([Entity(about, about, "condition", "present" if answer == "yes" else "denied")])
    return Facts()


def _told(drug: Entity, reply: str, answer: str | None) -> Entity | None:
    """The drug, once we are told when it was stopped, or whether it caused an allergy."""
    if drug.status == "stopped" and _BARE_TIME.fullmatch(reply):
        return replace(drug, days_ago=days(reply))
    if drug.status == "allergy" and drug.uncertain and answer in ("yes", "no"):
        return replace(drug, uncertain=False, status="allergy" if answer == "yes" else "denied")
    return None


def _changed_order(checker: Checker, chart: Chart, reply: str) -> Facts:
    """Another route or regimen for the one drug in question."""
    drugs = chart.facts.drugs
    meant = [e for e in drugs if e.name in chart.open_questions] or [e for e in drugs if e.text in chart.asked] or drugs
    if len(meant) != 1 or not _AROUND_AN_ORDER.sub("", reply):
        return Facts()
    message = checker.reader.read(f"{meant[0].text} {_AROUND_AN_ORDER.sub('', reply)}")
    says_how = any(drug.route_text or (drug.regimen and drug.regimen.understood) for drug in message.facts.drugs)
    return message.facts if says_how and intent.fully_read(message.skeleton) else Facts()
