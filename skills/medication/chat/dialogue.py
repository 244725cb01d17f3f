"""One message about drugs or a patient: what it does to the chart, and what code answers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from engine.errors import UserError
from engine.turn import answer
from engine.turn.answer import Alert, Concern, Receipt, Standing
from engine.turn.questions import Question
from engine.turn.skill import Skills
from engine.turn.turn import Turn
from skills.medication.card import card
from skills.medication.chat import intent, wording
from skills.medication.chat.chart import Chart, Whose, bed_in, begun, extended, whose
from skills.medication.chat.consulting import consults_about
from skills.medication.chat.replies import short_answer
from skills.medication.chat.wording import Framing
from skills.medication.check import urgency
from skills.medication.check import verdict as verdicts
from skills.medication.check.verdict import Verdict
from skills.medication.checker import Checker
from skills.medication.facts import Entity, Facts
from skills.medication.reading.reader import Message
from skills.medication.review.candidates import Assessor, purposes_for

KEY = "medication"  # of the verdict's part, and the topic of its questions
BOTH_WAYS = "medication.if_the_same"
PREGNANCY_CHOICES = ("没怀孕", "已怀孕")


class Dialogue:
    def __init__(self, turn: Turn, checker: Checker) -> None:
        self.turn, self.checker = turn, checker
        self.chart = turn.conversation.recall(Chart)
        self._has_model = turn.engine.model is not None
        self._verdicts: dict[object, Verdict] = {}

    def take(self, message: Message) -> bool:
        """Returns whether the message is answered in full."""
        may_be_an_answer = not _tells_something(message) or (self.chart.open_questions and not message.facts.drugs)
        if may_be_an_answer and (said := short_answer(self.checker, self.chart, self.turn.request.folded)):
            self.show(self._enter(Message(said, "那"), Whose.SAME))
            return True
        urgent = self._warn_of_urgency(message)
        if urgency.is_overdose(message):  # an amount at a guessed strength would understate it
            for drug in message.facts.drugs:
                drug.regimen = None
        if not _tells_something(message):
            return self._without_facts(message.skeleton) or (urgent and not self._has_model)
        bed = bed_in(self.turn.request.folded)
        relation = whose(self.checker, self.chart, message, bed) if self.chart.facts else Whose.ANOTHER
        wants_check = self._asks_for_a_check(message, relation) and not urgency.is_overdose(message)
        clash = len(message.facts.drugs) > 1 and self._judge(message.facts).alerts
        consults = self._has_model and consults_about(message, self.turn.conversation, urgent=urgent)
        if not (wants_check or urgent or clash or _is_about_a_patient(message)):
            self.restate()
            return not consults and self._show_card(message) and intent.fully_read(message.skeleton)
        framing = self._enter(message, relation, bed)
        if urgent:
            framing = replace(framing, instead_of_pass=wording.IN_AN_EMERGENCY)
        wants_check = (wants_check and not consults) or not (self._has_model or urgent)
        return self._answer(message, framing, wants_check=wants_check, consults=consults)

    def show(self, framing: Framing, extra: Facts | None = None, *, ask: str = "") -> Verdict:
        """Puts the chart's verdict into the answer. `extra` is checked with it, and not kept."""
        chart, turn = self.chart, self.turn
        verdict = self._judge(chart.facts, chart.suggested + (extra or Facts()))
        if first := list(filter(None, [ask, *turn.request.doubts])):
            verdict = replace(verdict, questions=[*map(verdicts.Question, first), *verdict.questions])
        if any(isinstance(part, Concern) for part in turn.answer.parts):
            framing = replace(framing, instead_of_pass=wording.DOUBTED)
        asked = [drug.text for drug in verdict.facts.drugs if drug.text in chart.asked or drug.risk_only]
        shown = () if framing.whole else chart.shown
        brief = bool(turn.conversation.profile.prose_limit) and not framing.whole
        text = wording.render(verdict, replace(framing, asked=asked if chart.asked else (), shown=shown, brief=brief))
        part = verdict_part(verdict, text)
        if framing.exposed and verdict.alerts:  # what is done cannot be forbidden, and its real risk may be told
            part = replace(part, line=wording.STILL_EXPOSED, grounds=_grounds(verdict, exposed=True))
        # A PASS that nobody asked for would read as the answer to whatever was asked.
        asked_for = intent.asks_about_safety(turn.request.folded) and not verdict.facts.unread
        turn.answer.add(replace(part, waits=not (part.warns or asked_for)))
        turn.note("verdict", **verdict.to_json())
        chart.shown = [finding.key for finding in verdict.findings]
        chart.open_questions = [question.about for question in verdict.questions]
        self._ask(PREGNANCY_CHOICES if chart.open_questions == ["妊娠"] else (), waits=bool(verdict.questions))
        self._answer_both_ways(verdict)
        self.keep()
        return verdict

    def restate(self) -> Verdict | None:
        """Restates a warning that still holds, and asks its question again. Returns that verdict."""
        chart = self.chart
        if (chart.facts + chart.suggested).names_drugs:
            verdict = self._judge(chart.facts, chart.suggested)
        elif chart.maybe_same and chart.earlier.drugs:
            verdict = self.checker.judge(chart.earlier)
        else:
            return None
        if not (verdict.alerts or (verdict.questions and chart.open_questions)):
            return None
        self.turn.answer.add(Standing(wording.standing(verdict), key=KEY, grounds=_grounds(verdict)))
        self.turn.note("verdict", **verdict.to_json())
        if verdict.questions and chart.open_questions:
            self._ask(PREGNANCY_CHOICES if chart.open_questions == ["妊娠"] else (), waits=True)
        return verdict

    def keep(self) -> None:
        self.chart.turn = self.turn.id
        self.turn.conversation.keep(self.chart)

    def start_anew(self, facts: Facts) -> None:
        self.chart = begun(self.checker, self.chart, facts, maybe_same=False)
        self.chart.at = self.turn.now
        self.turn.close(KEY)
        self.keep()

    def _judge(self, facts: Facts, untrusted: Facts | None = None) -> Verdict:
        """Several steps ask for the verdict on the same facts, which is worked out once."""
        key = tuple((*each.entities, *each.unknown, *each.unread) for each in (facts, untrusted or Facts()))
        if key not in self._verdicts:
            self._verdicts[key] = self.checker.judge(facts, untrusted)
        return self._verdicts[key]

    def _enter(self, message: Message, relation: Whose, bed: int | None = None) -> Framing:
        """Puts the message into the chart, and says what that changed."""
        old, new, changes = self.chart, message.facts, []
        if relation is Whose.SAME:
            self.chart, replaced = extended(self.checker, old, message, self.turn.now)
            changes += [f"（不再考虑{'、'.join(drug.text for drug in replaced)}）"] if replaced else []
            changes += _corrections(old.facts, self.chart.facts, replaced)
        else:
            self.chart = begun(self.checker, old, new, maybe_same=relation is Whose.EITHER)
            changes += [wording.ANOTHER] if relation is Whose.ANOTHER and old.facts else []
        proposed = [drug for drug in new.drugs if drug.asked_about]
        if new.names_drugs:
            self.chart.asked = [drug.text for drug in proposed or (new.drugs if relation is Whose.SAME else ())]
        self.chart.at, self.chart.bed = self.turn.now, self.chart.bed if bed is None else bed
        self.keep()
        exposed = intent.tells_of_an_exposure(message.skeleton) and len(new.drugs) == 1 and not proposed
        fresh = [entity.phrase or entity.text for entity in new.entities if relation is Whose.SAME and not new.drugs]
        return Framing(fresh=fresh, changes=changes, exposed=exposed or urgency.is_overdose(message))

    def _answer(self, message: Message, framing: Framing, *, wants_check: bool, consults: bool) -> bool:
        """Shows the verdict if one was asked for or a new finding holds."""
        chart, skeleton = self.chart, message.skeleton
        understood = intent.fully_read(skeleton) and not (message.facts.unknown or consults)
        has_drugs = (chart.facts + chart.suggested).names_drugs
        instead = intent.asks_what_instead(skeleton)
        verdict = self._judge(chart.facts, chart.suggested) if has_drugs else Verdict(chart.facts)
        is_new = any(finding.key not in chart.shown for finding in verdict.alerts) or any(
            question.about in self.checker.knowledge.concepts and question.about not in chart.open_questions
            for question in verdict.questions
        )
        lost = intent.refers_back(skeleton) and not chart.earlier and not any(e.carried for e in chart.facts.entities)
        if has_drugs and (is_new or lost or (wants_check and not instead)):
            self.show(framing, ask=wording.NO_CHART if lost else "")
        else:
            self.restate()
            self._answer_both_ways(verdict)
            spoken_for = self._wants_another() or any(isinstance(part, Alert) for part in self.turn.answer.parts)
            if not (has_drugs or instead or spoken_for) and (understood or not self._has_model):
                self.turn.answer.add(Receipt("\n".join([*framing.changes, wording.noted(message.facts)])))
        if instead and not self._has_model:
            self._offer_candidates()
        elif not understood and not intent.asks_about_safety(skeleton):
            self._show_card(message)
        return understood and not self._wants_another()

    def _without_facts(self, skeleton: str) -> bool:
        if intent.starts_anew(skeleton):
            self.start_anew(Facts())
            if understood := intent.fully_read(skeleton) or not self._has_model:
                self.turn.answer.add(Receipt(wording.CLEARED))
            return understood
        warning = self.restate()
        if self._has_model or self._wants_another():
            return False
        if intent.asks_what_instead(skeleton) and self._offer_candidates():
            return True
        if warning and not warning.questions and intent.asks_again(skeleton):
            self.show(Framing(whole=True))
        return bool(warning and (warning.questions or intent.asks_again(skeleton)))

    def _asks_for_a_check(self, message: Message, relation: Whose) -> bool:
        facts, skeleton = message.facts, message.skeleton
        follows = relation is Whose.SAME
        if self.turn.request.attached and facts.names_drugs:  # whatever else is printed on the paper
            return True
        if any(drug.regimen and drug.regimen.has_amount for drug in facts.drugs):
            return not self._wants_another() or intent.asks_about_safety(skeleton)
        if any(drug.asked_about for drug in facts.drugs):
            return True
        lone_drug = len(facts.entities) == 1 and not follows and not any(drug.route_text for drug in facts.drugs)
        if lone_drug and facts.drugs and not facts.unknown:
            return intent.goes_on(skeleton) and intent.fully_read(skeleton)
        return intent.asks_about_safety(skeleton) or intent.fully_read(skeleton)

    def _warn_of_urgency(self, message: Message) -> bool:
        if urgent := urgency.is_urgent(self.checker.graph, message):
            line = wording.OVERDOSE if urgency.is_overdose(message) else wording.URGENT
            self.turn.answer.add(Alert(line, line=wording.STILL_URGENT))
        return urgent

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
            self.turn.answer.add(answer.Verdict(text, key=BOTH_WAYS, line=text.partition("\n")[0]))
            self._ask((wording.SAME_ONE, wording.ANOTHER_ONE), waits=True)

    def _offer_candidates(self) -> bool:
        """Lists drugs for the same purpose, each checked alone against the chart. Returns whether there were any."""
        chart = self.chart
        in_question = [e for e in chart.facts.entities if e.kind == "drug" and e.text in chart.asked]
        in_question = in_question or [e for e in chart.facts.entities if e.kind == "drug" and e.status != "present"]
        names = [entity.name for entity in in_question or chart.facts.drugs[-1:]]
        said = self.turn.request.folded + "".join(e.text for e in chart.facts.entities if e.name == "痛风")
        if not (purpose := next(purposes_for(self.checker, said, names), None)):
            return False
        replaced = [name for name in names if in_question or name in purpose.drugs]
        assessor = Assessor(self.checker, chart.facts, chart.suggested, replaced)
        found = [assessor.assess(drug) for drug in purpose.drugs if drug not in replaced]
        found.sort(key=lambda each: list(wording.CANDIDATES).index(each.standing))
        lines = [
            f"可用于{purpose.name}的药，已逐个对照这位病人核对（适应证和剂量请自行判断）：",
            *map(wording.candidate, found),
        ]
        self.turn.answer.add(Receipt("\n".join([*lines, wording.UNREVIEWED])))
        return True

    def _show_card(self, message: Message) -> bool:
        """Answers a bare name with the drug's card; with no model, any other question about one drug too."""
        drugs = [drug for drug in message.facts.drugs if not (drug.regimen and drug.regimen.has_amount)]
        wanted = intent.is_a_bare_name(message.skeleton) or not (self._has_model or self._wants_another())
        if wanted and len(drugs) == len(message.facts.drugs) == 1:
            with suppress(UserError):
                self.turn.answer.add(Receipt(card(self.checker, drugs[0].text).short()))
                return True
        return False

    def _ask(self, choices: tuple[str, ...], *, waits: bool) -> None:
        self.turn.close(KEY)
        if waits:
            self.turn.ask(Question(KEY, choices=choices))

    def _wants_another(self) -> bool:
        return self.turn.engine.service(Skills).wants_another(KEY, self.turn.request.folded)


def verdict_part(verdict: Verdict, text: str) -> answer.Verdict:
    if verdict.action == "PASS":
        return answer.Verdict(text, key=KEY, warns=False)
    return answer.Verdict(text, key=KEY, line=wording.standing(verdict), grounds=_grounds(verdict))


def _grounds(verdict: Verdict, *, exposed: bool = False) -> Callable[[], str]:
    return partial(wording.render, verdict, Framing(whole=True, brief=True, exposed=exposed))


def _tells_something(message: Message) -> bool:
    """With no known word beside it, an unknown name counts only in a question of safety: 幻灯片 is no tablet."""
    facts = message.facts
    if any(entity.status != "unlisted" and entity.text != "她" for entity in facts.entities):
        return True
    return bool(facts.unknown and (intent.asks_about_safety(message.skeleton) or any(n.options for n in facts.unknown)))


def _is_about_a_patient(message: Message) -> bool:
    """Whether it belongs in a chart. A drug that is only named, as in a question of knowledge, does not."""
    stated = [e for e in message.facts.entities if e.status in ("present", "past", "allergy", "denied", "stopped")]
    return any(e.kind != "drug" or e.status != "present" or e.role == "taken" for e in stated)


def _corrections(old: Facts, new: Facts, replaced: list[Entity]) -> list[str]:
    """A line that names what was in the chart and no longer counts."""
    kept = {(entity.name, entity.status, entity.value) for entity in new.entities}
    gone = [e for e in old.entities if (e.name, e.status, e.value) not in kept and e not in replaced]
    names = [wording.in_chart(entity) for entity in gone if entity.status in ("present", "past", "allergy")]
    return [f"（已更新，不再按{'、'.join(dict.fromkeys(names))}核对）"] if names else []
