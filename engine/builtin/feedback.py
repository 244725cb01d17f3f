"""Thumbs, and what a thumbs-down teaches."""

import re

from engine.db.pool import Connection
from engine.people import ratings
from engine.people.profile import CONCISE, Field, Item, remember, unlearn
from engine.people.ratings import INACCURATE
from engine.text.folding import fold
from engine.turn import gate, prompts
from engine.turn.answer import Footnote, Part, Receipt
from engine.turn.commands import Command, Words
from engine.turn.conversation import LastAnswer
from engine.turn.questions import Question
from engine.turn.skill import Skill, Skills
from engine.turn.store import last_answer
from engine.turn.turn import Rating, Turn

WORDY, UNCLEAR = "太啰嗦", "没听懂"
REASONS = {
    # 疗程太长 is about the treatment.
    WORDY: r"太?[啰罗]嗦|(?<![^\W答复得话字你个点我也是])太长|废话太?多|字太多",
    INACCURATE: r"不准确?|不正确|[数答说算]?[得的]?不对|[答说算]?错了|有错误?",
    UNCLEAR: r"没[听看]?[懂明]白?|[听看]不懂|不明白",
}
# A reason and nothing else, as in "太长了 说重点".
ONLY_A_REASON = rf"(?:你|回答|这个)?(?:有点|我)?(?:{'|'.join(REASONS.values())})了?[\s,。!]*(?:说重点|简[短单]点)?"
# Alone, these more often answer a question of ours than rate an answer.
PLAIN_DENIALS = ("不对", "错了")
TONE = "[\U0001f3fb-\U0001f3ff\ufe0f]*"
UP = rf"(?:(?:👍{TONE}|\[(?:强|thumbsup)\]|/:strong)\s*)+[\s,。!~]*(?:谢谢|多谢|不错|很好|好的?)?"
DOWN = rf"(?:(?:👎{TONE}|\[(?:弱|thumbsdown)\]|/:weak|/:mmweak)\s*)+[\s,]*(?P<comment>.*)"
WHY = "rating"  # the topic of the question that follows a bare 👎
PROSE_LIMIT = 100
REASON_LENGTHS = range(3, 41)


class FeedbackSkill(Skill):
    name = "feedback"

    def __init__(self) -> None:
        self.commands = [
            Command(UP, _thumbs_up, "评价", ["👍"]),
            Command(DOWN, _thumbs_down, "评价", ["👎"]),
            Command(ONLY_A_REASON, _reason_alone),
            Command(r"不[准正]确?[,:。! ]+(?P<comment>.+)", _corrected),
            Command("撤回评价|取消评价", _withdraw),
        ]
        self.answers = {WHY: _take_reason}


def reason_in(text: str) -> str | None:
    return next((reason for reason, words in REASONS.items() if re.search(words, fold(text))), None)


async def _thumbs_up(turn: Turn, _: Words) -> Part:
    _record(turn, Rating(await _rated_turn(turn), True))
    return Receipt("" if turn.request.rating else "谢谢，记下了。")


async def _withdraw(turn: Turn, _: Words) -> Part:
    pressed = turn.request.rating
    _record(turn, pressed or Rating(await ratings.latest_rated(turn.engine.db, turn.caller.id), None))
    return Receipt("" if pressed else "已撤回上一次评价，它带来的调整也已取消。")


async def _thumbs_down(turn: Turn, words: Words) -> Part | None:
    pressed = turn.request.rating
    comment = turn.request.text.strip() if pressed else words["comment"]
    reason = reason_in(comment) or (pressed.reason if pressed else None)
    reply = _complain(turn, Rating(await _rated_turn(turn), False, reason), comment)
    if reply and comment and not pressed and not re.fullmatch(ONLY_A_REASON, fold(comment)):
        turn.answer.add(reply)
        return None  # more than a reason may be a question or a new fact, which must still be read
    return reply


async def _reason_alone(turn: Turn, words: Words) -> Part | None:
    asked = turn.conversation.question(WHY)
    about = int(asked.details["turn"]) if asked and not asked.passed_over else 0
    if words[0] in PLAIN_DENIALS and not about:
        return None
    turn.close(WHY)
    return _complain(turn, Rating(about or await _rated_turn(turn), False, reason_in(words[0])))


async def _corrected(turn: Turn, words: Words) -> None:
    """不准确，应该是140 goes to review, and is then read like any message."""
    turn.answer.add(*filter(None, [_complain(turn, Rating(await _rated_turn(turn), False, INACCURATE), words[0])]))


async def _take_reason(turn: Turn, question: Question) -> Part | None:
    """Takes the person's own words for why an answer was bad, unless they ask something new."""
    text = turn.request.folded.strip()
    asks = text.endswith(("?", "吗", "呢")) or turn.engine.service(Skills).wants_another("feedback", text)
    if question.passed_over or asks or len(text) not in REASON_LENGTHS or turn.answer.parts:
        return None
    turn.close(WHY)
    rating = Rating(int(question.details["turn"]), False, reason_in(text) or INACCURATE)
    turn.answer.add(*gate.own_words(turn, turn.request.text).warnings)
    turn.answer.add(Footnote("（这句只记作意见。若要补充病情，请连同药名再发一次）"))
    return _complain(turn, rating, turn.request.text)


def _complain(turn: Turn, rating: Rating, comment: str = "") -> Part | None:
    """Records a thumbs-down. Returns the reply, or None where the model is to answer again."""
    _record(turn, rating, comment)
    if rating.reason == WORDY:
        reply = Receipt(f"好，以后我的话不超过 {PROSE_LIMIT} 字。禁忌、期限和 SAE 仍会完整给出。")
        if not (turn.conversation.history and turn.engine.model and "重点" in turn.request.text):
            return reply
        turn.conversation.profile = turn.conversation.profile.including(*_brevity(turn))
        turn.answer.add(reply)
        turn.hints.append(prompts.ONLY_THE_POINT)
        return None
    if not rating.turn_id:
        return Receipt("还没有可以评价的回答。")
    if rating.reason == INACCURATE:
        basis = turn.conversation.recall(LastAnswer).basis
        counted = f"\n\n{basis.text}" if basis.turn == rating.turn_id else ""
        return Receipt(f"抱歉。这条回答连同查询过程已记入复核队列，复核前请以原始资料为准。{counted}")
    if rating.reason == UNCLEAR:
        turn.hints.append(prompts.SAY_IT_PLAINLY)
        return None if turn.engine.model else Receipt("抱歉，记下了。回复“详细”可看用药结论的全部理由。")
    turn.ask(Question(WHY, choices=list(REASONS), details={"turn": str(rating.turn_id)}))
    return Receipt(f"哪里不好？请回复：{'、'.join(REASONS)}")


async def _rated_turn(turn: Turn) -> int:
    pressed = turn.request.rating
    return pressed.turn_id if pressed else await last_answer(turn.engine.db, turn.caller.id, turn.request.chat)


def _brevity(turn: Turn) -> list[Item]:
    return [
        Item(Field.STYLE, CONCISE, "rating", turn.now),
        Item(Field.PROSE_LIMIT, str(PROSE_LIMIT), "rating", turn.now),
    ]


def _record(turn: Turn, rating: Rating, comment: str = "") -> None:
    """Keeps one rating for each answer and person. A new one takes back what the old one taught."""
    turn.note("rating", of=rating.turn_id, helpful=rating.helpful, reason=rating.reason)
    who, which, helpful = turn.caller.id, rating.turn_id, rating.helpful

    async def store(db: Connection) -> None:
        await ratings.withdraw(db, who, which)
        if helpful is not None:
            await ratings.add(db, who, which, turn.now, helpful=helpful, reason=rating.reason, comment=comment)
        if helpful is not False:
            await unlearn(db, who, which)
        elif rating.reason == WORDY:
            for item in _brevity(turn):
                await remember(db, who, item, which)

    turn.effects.append(store)
