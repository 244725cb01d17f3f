"""What the model can ask of the chart, and add to the answer."""

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from engine.text.language import Phrase, is_english
from engine.turn import answer
from engine.turn.answer import Concern, Recommendation
from engine.turn.turn import Turn
from skills.medication import prompts
from skills.medication.chat import remarks, wording
from skills.medication.chat.dialogue import KEY, Dialogue
from skills.medication.chat.wording import Framing
from skills.medication.checker import CHECKER
from skills.medication.facts import Facts
from skills.medication.review.candidates import Assessor

Words = Annotated[str, Field(max_length=200)]


async def check_graph_conflict(
    turn: Turn, entities: Annotated[list[Words], Field(max_length=60, description=prompts.ENTITIES)]
) -> str:
    """核对用户提到的药和病史，结论直接给用户。"""
    checker = await CHECKER.current()
    dialogue, said = Dialogue(turn, checker), f"{turn.request.quote}\n{turn.request.text}"
    chart, typed, unsaid = dialogue.chart, checker.read(said), Facts()
    if chart.turn != turn.id and not turn.answer.find(KEY):
        # The message was not taken for this chart's, so the chart's reassurances may be another patient's.
        chart.earlier, chart.facts, chart.maybe_same = chart.earlier + chart.facts, Facts(), bool(chart.facts)
    for phrase in entities:
        quoted, _, meaning = phrase.rpartition("=")
        found = checker.read(meaning)
        own = [entity for entity in typed.entities if entity.name in {each.name for each in found.entities}]
        chart.facts += Facts([entity for entity in own if entity.name not in {e.name for e in chart.facts.entities}])
        # Only our own names and the person's words are shown, and only what adds a check is taken.
        named = [replace(entity, text=entity.name, order="") for entity in found.entities]
        risks = Facts(named, [name for name in found.unknown if name.text in said]).risks_only()
        pointed_at = bool(quoted.strip()) and quoted.strip() in said
        chart.suggested += Facts([e for e in risks.entities if pointed_at or e not in risks.drugs], risks.unknown)
        unsaid += Facts([] if pointed_at else risks.drugs)
    if not (chart.facts + chart.suggested + unsaid).names_drugs:
        dialogue.keep()
        return prompts.NO_DRUG
    earlier = turn.answer.find(KEY)
    if isinstance(earlier, answer.Verdict):
        verdict = checker.judge(chart.facts, untrusted=chart.suggested + unsaid)
        questions = [question.about for question in verdict.questions]
        if [finding.key for finding in verdict.findings] == chart.shown and questions == chart.open_questions:
            dialogue.keep()
            return prompts.UNCHANGED
        chart.shown = chart.shown if earlier in turn.answer.sent else []
    dialogue.show(Framing(), unsaid)
    return prompts.SHOWN + "".join(part.text for part in turn.answer.safety if part.key.startswith(KEY))


class Candidate(BaseModel):
    drug: Words = Field(description="中文通用名；外用、吸入的带上剂型")
    how: Words = Field("", description="用法和理由，一句话")
    only_if: Words = Field("", description="前提，如 血钾<5.2")


async def recommend_drugs(
    turn: Turn,
    candidates: Annotated[list[Candidate], Field(min_length=1, max_length=8)],
    replaces: Annotated[Words, Field(description="被换掉的药")] = "",
) -> str:
    """为这位病人推荐药或替代药。每个候选单独核对，结果直接给用户。"""
    checker = await CHECKER.current()
    chart = Dialogue(turn, checker).chart
    facts = chart.if_the_same(checker) if chart.maybe_same else chart.facts
    replaced = [entity.name for entity in checker.read(replaces).entities]
    assessor, leads = Assessor(checker, facts, chart.suggested, replaced), []
    english = is_english(turn.request.text)
    for each in candidates:
        found = assessor.assess(each.drug, each.only_if)
        condition = remarks.ONLY_IF.say(english, each.only_if) if each.only_if and not found.provided else ""
        words = remarks.COMMA.say(english).join(filter(None, ["" if found.name else each.drug, each.how, condition]))
        lead = wording.candidate(found)
        if english:
            lead = remarks.candidate_in_english(found, checker.in_english(found.name))
        leads.append(lead)
        shown = "" if found.standing == "excluded" else words
        turn.answer.add(
            Recommendation(
                shown, key=f"recommended:{found.name or each.drug}", lead=lead, about=found.name + found.form
            )
        )
    return prompts.RECOMMENDED + "\n".join(leads)


async def raise_concern(turn: Turn, concern: Annotated[Words, Field(min_length=1)], urgent: bool = False) -> str:
    """提出程序没有发现的用药风险或错误；urgent 表示须立即处理的急症。"""
    alerted = any(isinstance(part, answer.Alert) for part in turn.answer.parts)
    lead = Phrase(wording.ACT_NOW, "🚨 Act now") if urgent or alerted else Phrase(wording.CONCERN, "⚠️ Concern")
    turn.answer.add(Concern(concern, lead=lead.say(is_english(turn.request.text))))
    if urgent and not alerted:
        turn.answer.add(answer.Alert(wording.URGENT, line=wording.URGENT))
    verdict = turn.answer.find(KEY)
    if isinstance(verdict, answer.Verdict) and verdict in turn.answer.sent:
        turn.answer.add(answer.Verdict(wording.DOUBTED, warns=False) if not verdict.warns else verdict)
    elif isinstance(verdict, answer.Verdict) and not verdict.warns:
        Dialogue(turn, await CHECKER.current()).show(Framing())
    return prompts.CONCERN_SHOWN
