"""Seeing and correcting the chart."""

from collections.abc import Awaitable, Callable

from engine.text.folding import key
from engine.turn.answer import Part, Receipt
from engine.turn.commands import Command, Words
from engine.turn.conversation import LastAnswer
from engine.turn.turn import Turn
from skills.medication.chat import account, naming, wording
from skills.medication.chat.dialogue import KEY, Dialogue
from skills.medication.chat.wording import Framing
from skills.medication.checker import CHECKER
from skills.medication.evidence.grounds import explain
from skills.medication.facts import Facts

Handler = Callable[[Dialogue, Words], Part | None]
DONE = Receipt("")  # the verdict is in the answer already


def _chart(dialogue: Dialogue, _: Words) -> Part:
    chart = dialogue.chart
    dialogue.turn.answer.personal = bool(chart.facts)
    return Receipt(account.chart(chart.facts, chart.suggested, chart.bed) if chart.facts else wording.NOBODY)


def _remove(dialogue: Dialogue, words: Words) -> Part | None:
    chart, typed = dialogue.chart, key(words[1])
    read = dialogue.checker.read(words[1]).entities
    names = {entity.name for entity in read}
    everything = chart.facts + chart.suggested
    gone = [e for e in everything.entities if e.name in names or typed in key(e.text)]
    if any(entity.status == "allergy" for entity in read) or any(entity.status != "allergy" for entity in gone):
        # 删除青霉素 takes the order off, and only 删除青霉素过敏 the allergy beside it.
        gone = [e for e in gone if (e.status == "allergy") == any(each.status == "allergy" for each in read)]
    unknown = [name for name in chart.facts.unknown if typed in key(name.text)]
    if not (gone or unknown):
        return None
    chart.facts = Facts(
        [e for e in chart.facts.entities if e not in gone], [n for n in chart.facts.unknown if n not in unknown]
    )
    chart.suggested = Facts([entity for entity in chart.suggested.entities if entity not in gone])
    removed = "、".join(dict.fromkeys([*map(naming.in_chart, gone), *(name.text for name in unknown)]))
    return _judged_again(dialogue, f"已删除：{removed}")


def _same_one(dialogue: Dialogue, _: Words) -> Part | None:
    if not dialogue.chart.earlier:
        return None
    dialogue.chart = dialogue.chart.joined(dialogue.checker)
    return _judged_again(dialogue, "已按同一位病人合并。")


def _another_one(dialogue: Dialogue, _: Words) -> Part | None:
    if not dialogue.chart.maybe_same:
        return None
    dialogue.chart.maybe_same = False
    return _judged_again(dialogue, wording.ANOTHER)


def _in_full(dialogue: Dialogue, _: Words) -> Part | None:
    if not dialogue.has_drugs:
        return None
    dialogue.show(Framing(whole=True), is_the_answer=True)
    conversation = dialogue.turn.conversation
    return None if conversation.was_last(conversation.recall(LastAnswer).full_text.turn) else DONE


def _grounds(dialogue: Dialogue, words: Words) -> Part | None:
    """After advice, or with more words than the command's, a model may add to it."""
    if not dialogue.has_drugs:
        return None
    verdict, turn = dialogue.chart.judge(dialogue.checker), dialogue.turn
    grounds = Receipt(explain(verdict))
    if not (turn.engine.model and (words["more"] or turn.conversation.follows_advice)):
        return grounds
    if verdict.findings or not turn.conversation.follows_advice:
        turn.answer.add(grounds)
    return None


def _judged_again(dialogue: Dialogue, change: str) -> Part:
    if dialogue.has_drugs:
        dialogue.show(Framing(changes=[change]), is_the_answer=True)
        return DONE
    dialogue.keep()
    dialogue.turn.close(KEY)
    return Receipt(change)


def _run(handler: Handler) -> Callable[[Turn, Words], Awaitable[Part | None]]:
    async def run(turn: Turn, words: Words) -> Part | None:
        return handler(Dialogue(turn, await CHECKER.current()), words)

    return run


COMMANDS = [
    Command("(?:当前|现在的?)(?:病人|患者)", _run(_chart), "用药核对", ["当前病人"], only_looks=True),
    Command(r"(?:删除|删掉|去掉|移除)[: ]*(\S.{0,39})", _run(_remove)),
    Command("是?同一[位个]人?(?:病人|患者)?|还是[他她]|还是上一位", _run(_same_one)),
    Command("是?另一[位个]人?(?:病人|患者)?|不是同一[位个]人?", _run(_another_one)),
    Command(
        r"(?:这个?|你)?的?有?(?:什么)?(?:依据|出处|证据)(?:是什么|是啥|呢|在哪里?|吗)?(?:\W(?P<more>.{1,40}))?",
        _run(_grounds),
    ),
    Command("详细|详情|展开", _run(_in_full)),
]
