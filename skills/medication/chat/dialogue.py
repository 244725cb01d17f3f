"""One message about drugs or a patient: what it does to the chart, and what code answers."""

from contextlib import suppress
from dataclasses import replace

from engine.errors import UserError
from engine.turn.answer import Alert, Footnote, Receipt
from engine.turn.skill import Skills
from skills.medication import words
from skills.medication.card import card
from skills.medication.chat import account, intent, naming, offers, wording
from skills.medication.chat.chart import Whose, bed_in, begun, extended, whose
from skills.medication.chat.consulting import consults_about
from skills.medication.chat.replies import short_answer
from skills.medication.chat.telling import KEY as KEY
from skills.medication.chat.telling import Teller
from skills.medication.chat.wording import Framing
from skills.medication.check import gross, urgency
from skills.medication.check.verdict import Verdict
from skills.medication.facts import Entity, Facts
from skills.medication.reading.reader import Message

_FLUIDS = frozenset(words.listed("diluents"))


class Dialogue(Teller):
    def take(self, message: Message) -> bool:
        """Returns whether the message is answered in full."""
        may_be_an_answer = not _tells_something(message) or (self.chart.open_questions and not message.facts.drugs)
        if may_be_an_answer and (said := short_answer(self.checker, self.chart, self.turn.request.folded)):
            self.show(self._enter(Message(said, "那"), Whose.SAME), is_the_answer=True)
            return True
        urgent = self._warn_of_urgency(message)
        poisoned = urgency.is_overdose(message)
        remedy = self._keep_only_the_remedy(message) if poisoned else None
        if intent.asks_for_more(message.skeleton):  # the next dose can be forbidden
            self.chart.exposed = []
        if not _tells_something(message):
            return self._without_facts(message.skeleton) or (urgent and not self._has_model)
        if self._has_model and intent.asks_why(message.skeleton):
            message = self._without_topics(message)
        bed = bed_in(self.turn.request.folded)
        relation = whose(self.checker, self.chart, message, bed) if self.chart.facts else Whose.ANOTHER
        wants_check = self._asks_for_a_check(message, relation) and (remedy is not None or not poisoned)
        clash = message.facts.drugs and self._judge(message.facts).alerts
        consults = self._has_model and consults_about(message, self.turn.conversation, urgent=urgent)
        if not (wants_check or urgent or clash or _is_about_a_patient(message)):
            self.restate()
            return not consults and self._show_card(message) and intent.fully_read(message.skeleton)
        framing = self._enter(message, relation, bed)
        self.chart.urgent = "overdose" if poisoned else self.chart.urgent or ("crisis" if urgent else "")
        if poisoned:
            self.chart.exposed = [drug.text for drug in message.facts.drugs if drug is not remedy]
        consults &= not (self.chart.checked and any(drug.asked_about for drug in message.facts.drugs))
        wants_check = (wants_check and not consults) or not (self._has_model or urgent)
        return self._answer(message, framing, wants_check=wants_check, consults=consults)

    def start_anew(self, facts: Facts) -> None:
        self.chart = begun(self.checker, self.chart, facts, maybe_same=False)
        self.chart.at = self.turn.now
        self.turn.close(KEY)
        self.keep()

    def _enter(self, message: Message, relation: Whose, bed: int | None = None) -> Framing:
        """Puts the message into the chart, and says what that changed."""
        old, new, changes = self.chart, message.facts, []
        same = relation in (Whose.SAME, Whose.LIKELY)
        if same:
            self.chart, replaced = extended(self.checker, old, message, self.turn.now, surely=relation is Whose.SAME)
            changes += [f"（不再考虑{'、'.join(drug.text for drug in replaced)}）"] if replaced else []
            changes += _corrections(old.facts, self.chart.facts, replaced)
        else:
            self.chart = begun(self.checker, old, new, maybe_same=relation is Whose.EITHER)
            changes += [wording.ANOTHER] if relation is Whose.ANOTHER and old.facts else []
        proposed = [d for d in new.drugs if d.asked_about and not (d.name in _FLUIDS and new.drugs[1:])]
        if new.names_drugs:
            self.chart.asked = [drug.text for drug in proposed or (new.drugs if same else ())]
            taken = intent.tells_of_an_exposure(message.skeleton) and len(new.drugs) == 1 and not proposed
            self.chart.exposed = [new.drugs[0].text] if taken else []
        self.chart.at, self.chart.bed = self.turn.now, self.chart.bed if bed is None else bed
        self.keep()
        fresh = [entity.phrase or entity.text for entity in new.entities if same and not new.drugs]
        return Framing(fresh=fresh, changes=changes)

    def _answer(self, message: Message, framing: Framing, *, wants_check: bool, consults: bool) -> bool:
        """Shows the verdict if one was asked for or a new finding holds."""
        chart, skeleton = self.chart, message.skeleton
        understood = intent.fully_read(skeleton) and not (message.facts.unknown or consults)
        has_drugs = self.has_drugs
        if self._has_model and not has_drugs and intent.is_a_question(skeleton):
            understood = False  # a question, to which noting its facts is no answer
        instead = intent.asks_what_instead(skeleton)
        verdict = self._judge(chart.facts, chart.suggested) if has_drugs else Verdict(chart.facts)
        is_new = any(finding.key not in chart.shown for finding in verdict.alerts) or any(
            question.about in self.checker.knowledge.concepts and question.about not in chart.open_questions
            for question in verdict.questions
        )
        lost = intent.refers_back(skeleton) and not chart.earlier and not any(e.carried for e in chart.facts.entities)
        is_the_answer = _is_only_a_check(message, attached=bool(self.turn.request.attached))
        if self._has_model and len(verdict.facts.entities) == 1 and not any(map(_is_dosed, verdict.facts.drugs)):
            is_the_answer = False  # a lone name has nothing to conflict with
        if self._has_model and not is_the_answer:  # any other question is the model's, and a PASS would only blur it
            wants_check &= understood or intent.asks_about_safety(skeleton) or len(message.facts.drugs) > 1
        if has_drugs and (is_new or lost or (wants_check and not instead)):
            self.show(framing, ask=wording.NO_CHART if lost else "", is_the_answer=is_the_answer)
        else:
            self.restate()
            self._answer_both_ways(verdict)
            spoken_for = self._wants_another() or any(isinstance(part, Alert) for part in self.turn.answer.parts)
            if not (has_drugs or instead or spoken_for) and (understood or not self._has_model):
                self.turn.answer.add(Receipt("\n".join([*framing.changes, account.noted(message.facts)])))
            elif framing.changes:
                self.turn.answer.add(Footnote("\n".join(framing.changes)))
        if self._has_model:
            return understood and not self._wants_another() and (not has_drugs or self._says_enough(verdict, skeleton))
        if instead:
            self._offer_candidates()
        elif not (understood or chart.urgent or chart.exposed or intent.asks_about_safety(skeleton)):
            self._show_card(message)
        return understood and not self._wants_another()

    def _says_enough(self, verdict: Verdict, skeleton: str) -> bool:
        """A serious finding, or a question to answer first. After anything else, a model can say how to go on."""
        asked = (each for each in verdict.alerts if not self.chart.asked or each.names(self.chart.asked))
        serious = any(finding.severity != "moderate" for finding in asked)
        settled = bool(serious or verdict.questions) and not offers.asks_which(self.checker, verdict)
        return settled and not (self.chart.urgent or intent.tells_of_an_exposure(skeleton))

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
            self.show(Framing(whole=True), is_the_answer=True)
        return bool(warning and (warning.questions or intent.asks_again(skeleton)))

    def _asks_for_a_check(self, message: Message, relation: Whose) -> bool:
        facts, skeleton = message.facts, message.skeleton
        follows = relation in (Whose.SAME, Whose.LIKELY)
        if self.turn.request.attached and facts.names_drugs:  # whatever else is printed on the paper
            return True
        if any(map(_is_dosed, facts.drugs)):
            return not self._wants_another() or intent.asks_about_safety(skeleton)
        if any(drug.asked_about for drug in facts.drugs):
            return True
        lone_drug = len(facts.entities) == 1 and not follows and not any(drug.route_text for drug in facts.drugs)
        if lone_drug and facts.drugs and not facts.unknown:
            for_someone = bool(self.chart.facts) and intent.asks_about_safety(skeleton)
            return for_someone or (intent.goes_on(skeleton) and intent.fully_read(skeleton))
        return intent.asks_about_safety(skeleton) or intent.fully_read(skeleton)

    def _without_topics(self, message: Message) -> Message:
        """In a question of why, a class is what is talked about, unless a rule holds for all of it."""
        concepts, facts = self.checker.knowledge.concepts, message.facts
        sure = [finding for finding in self._judge(facts).alerts if not finding.provided]
        classes = (drug for drug in facts.drugs if drug.name in concepts and concepts[drug.name].kind == "class")
        topics = [
            drug for drug in classes if drug.role != "taken" and not any(each.names([drug.text]) for each in sure)
        ]
        return replace(message, facts=replace(facts, entities=[each for each in facts.entities if each not in topics]))

    def _keep_only_the_remedy(self, message: Message) -> Entity | None:
        """Only an antidote's dose is judged. The poison's, at a guessed strength, would understate it."""
        remedy = urgency.remedy(message, self.checker.judge(message.facts))
        for drug in message.facts.drugs:
            drug.regimen = drug.regimen if drug is remedy else None
        return remedy

    def _warn_of_urgency(self, message: Message) -> bool:
        if urgent := urgency.is_urgent(self.checker.graph, message):
            line = wording.OVERDOSE if urgency.is_overdose(message) else wording.URGENT
            self._add(Alert(line, line=wording.STILL_URGENT))
        return urgent

    def _offer_candidates(self) -> bool:
        if offered := offers.alternatives(self.checker, self.chart, self.turn.request.folded):
            self.turn.answer.add(Receipt(offered))
        return bool(offered)

    def _show_card(self, message: Message) -> bool:
        """Answers a bare name with the drug's card; with no model, any other question about one drug too."""
        drugs = [drug for drug in message.facts.drugs if not _is_dosed(drug)]
        wanted = intent.is_a_bare_name(message.skeleton) or not (self._has_model or self._wants_another())
        if wanted and len(drugs) == len(message.facts.drugs) == 1:
            with suppress(UserError):
                self.turn.answer.add(Receipt(card(self.checker, drugs[0].text).short()))
                return True
        return False

    def _wants_another(self) -> bool:
        return self.turn.engine.service(Skills).wants_another(KEY, self.turn.request.folded)


def _tells_something(message: Message) -> bool:
    """With no known word beside it, an unknown name counts only in a question of safety: 幻灯片 is no tablet."""
    facts = message.facts
    if any(entity.status != "unlisted" and entity.text != "她" for entity in facts.entities):
        return True
    return bool(facts.unknown and (intent.asks_about_safety(message.skeleton) or any(n.options for n in facts.unknown)))


def _is_dosed(drug: Entity) -> bool:
    return bool((drug.regimen and drug.regimen.has_amount) or gross.areas(drug))


def _is_only_a_check(message: Message, *, attached: bool) -> bool:
    """Whether "no conflict" would answer it. Orders may have other words around them; a question may not."""
    dosed = sum(map(_is_dosed, message.facts.drugs))
    if message.facts.unread:
        return False
    reviewed = attached or (dosed > 1 and intent.asks_about_safety(message.skeleton))
    return reviewed or intent.fully_read(message.skeleton)


def _is_about_a_patient(message: Message) -> bool:
    """Whether it belongs in a chart. A drug that is only named, as in a question of knowledge, does not."""
    stated = [e for e in message.facts.entities if e.status in ("present", "past", "allergy", "denied", "stopped")]
    return any(e.kind != "drug" or e.status != "present" or e.role == "taken" for e in stated)


def _corrections(old: Facts, new: Facts, replaced: list[Entity]) -> list[str]:
    """A line that names what was in the chart and no longer counts."""
    kept = {(entity.name, entity.status, entity.value) for entity in new.entities}
    gone = [e for e in old.entities if (e.name, e.status, e.value) not in kept and e not in replaced]
    gone = [e for e in gone if e.kind != "sex" or any(each.kind == "sex" for each in new.entities)]
    names = [naming.in_chart(entity) for entity in gone if entity.status in ("present", "past", "allergy")]
    return [f"（已更新，不再按{'、'.join(dict.fromkeys(names))}核对）"] if names else []
