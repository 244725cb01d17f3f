"""Thumbs, and what a thumbs-down teaches."""

import re

from engine.db.pool import Connection
from engine.people.profile import CONCISE, Field, Item, remember
from engine.turn.skill import Reading
from engine.turn.turn import Rating, Turn

WORDY, INACCURATE, UNCLEAR = "太啰嗦", "不准确", "没听懂"
REASON_WORDS = {
    # 疗程太长 is about the treatment.
    WORDY: r"太?[啰罗囉]嗦|(?<![^\W答复得话字你个点我也是])太[长長]|废话太?多|字太多",
    INACCURATE: r"不准确?|不準確|不正确|[数答说算]?[得的]?不对|[答说算]?错了|有错误?",
    UNCLEAR: r"[没沒][听看聽]?[懂明]白?|[听看]不懂|不明白",
}
REASONS = {reason: re.compile(words) for reason, words in REASON_WORDS.items()}
_TONE = "[\U0001f3fb-\U0001f3ff\ufe0f]*"
THUMBS_UP = re.compile(rf"(?:(?:👍{_TONE}|\[(?:强|強|ThumbsUp)\]|/:strong)\s*)+")
THUMBS_DOWN = re.compile(rf"(?:(?:👎{_TONE}|\[(?:弱|ThumbsDown)\]|/:weak|/:MMWeak)\s*)+")
# A reason and nothing else, as in "太长了 说重点".
ONLY_A_REASON = re.compile(
    rf"(?:你|回答|这个)?(?:有点|我)?(?:{'|'.join(REASON_WORDS.values())})了?[\s，,。!！]*(?:说重点|简[短单]点)?[。!！]*"
)
THANKS = re.compile(r"[\s，,。!！~]*(?:谢谢|多谢|不错|很好|好的?)?[。!！~]*")
WITHDRAW = ("撤回评价", "取消评价")
PROSE_LIMIT = 100
# Alone, these more often answer a question of ours than rate an answer.
PLAIN_DENIALS = ("不对", "错了")


async def read_feedback(turn: Turn) -> Reading | None:
    text = turn.text.strip()
    asked = turn.state.pop("asked_why", None)
    if rating := turn.rating:
        reason = _reason_in(text) or rating.reason
        return await _rate(turn, Rating(rating.turn_id, rating.helpful, reason), comment=text)
    if text in WITHDRAW:
        last = await turn.engine.db.fetchval(
            "SELECT turn_id FROM rating WHERE staff_id = $1 ORDER BY at DESC LIMIT 1", turn.caller.id
        )
        return await _rate(turn, Rating(last or 0, None))
    if asked and text in ("1", "2", "3"):
        text = list(REASONS)[int(text) - 1]
    if ONLY_A_REASON.fullmatch(text) and (asked or text not in PLAIN_DENIALS):
        return await _rate(turn, Rating(asked or await _last_answer(turn), False, _reason_in(text)))
    if thumb := THUMBS_UP.match(text):
        # "👍 那华法林呢" is a question.
        return (
            await _rate(turn, Rating(await _last_answer(turn), True)) if THANKS.fullmatch(text, thumb.end()) else None
        )
    if thumb := THUMBS_DOWN.match(text):
        comment = text[thumb.end() :].strip(" ，,")
        reading = await _rate(turn, Rating(await _last_answer(turn), False, _reason_in(comment)), comment)
        # More than a reason may be a question or a new fact, which the other skills must still read.
        return (
            reading if not comment or ONLY_A_REASON.fullmatch(comment) else Reading(reading.text, reading.observation)
        )
    return None


def _reason_in(text: str) -> str | None:
    return next((reason for reason, words in REASONS.items() if words.search(text)), None)


async def _last_answer(turn: Turn) -> int:
    last = await turn.engine.db.fetchval(
        """SELECT id FROM turn WHERE staff_id = $1 AND chat = $2 AND NOT trace @> '[{"step": "rating"}]'
           ORDER BY id DESC LIMIT 1""",
        *(turn.caller.id, turn.chat),
    )
    return int(last or 0)


async def _rate(turn: Turn, rating: Rating, comment: str = "") -> Reading:
    turn.note("rating", of=rating.turn_id, helpful=rating.helpful, reason=rating.reason)
    turn.effects.append(lambda db: _store(db, turn, rating, comment))
    if rating.helpful is None:
        return Reading("" if turn.rating else "已撤回上一次评价，它带来的调整也已取消。", complete=True)
    if rating.helpful:
        return Reading("" if turn.rating else "谢谢，记下了。", complete=True)
    if rating.reason == WORDY:
        text = f"好，以后我的话不超过 {PROSE_LIMIT} 字。禁忌、期限和 SAE 仍会完整给出。"
        if turn.history and turn.engine.model and "重点" in turn.text:
            turn.profile = turn.profile.including(*_taught(turn))
            return Reading(text, observation="用户嫌上一条回答太长。请只说它的重点，期限和警告不能省。")
        return Reading(text, complete=True)
    if not rating.turn_id:
        return Reading("还没有可以评价的回答。", complete=True)
    if rating.reason == INACCURATE:
        text = "抱歉。这条回答连同查询过程已记入复核队列，复核前请以原始资料为准。"
        basis = turn.state.get("basis", {})
        return Reading(f"{text}\n\n{basis['text']}" if basis.get("turn") == rating.turn_id else text, complete=True)
    if rating.reason == UNCLEAR:
        return Reading(observation="用户没听懂你的上一条回答。请换一种更浅白的说法，不要改变结论。")
    turn.state["asked_why"] = rating.turn_id
    turn.choices = list(REASONS)
    return Reading(f"哪里不好？请回复：{'、'.join(REASONS)}", complete=True)


def _taught(turn: Turn) -> list[Item]:
    return [
        Item(Field.STYLE, CONCISE, "rating", turn.now),
        Item(Field.PROSE_LIMIT, str(PROSE_LIMIT), "rating", turn.now),
    ]


async def _store(db: Connection, turn: Turn, rating: Rating, comment: str) -> None:
    """One rating per answer and person. A new one takes back what the old one taught."""
    key = (turn.caller.id, rating.turn_id)
    await db.execute("DELETE FROM rating WHERE staff_id = $1 AND turn_id = $2", *key)
    if rating.helpful is not False:
        await db.execute("DELETE FROM memory WHERE staff_id = $1 AND rated_turn = $2", *key)
    if rating.helpful is not None:
        await db.execute(
            """INSERT INTO rating (staff_id, turn_id, helpful, reason, comment, at)
               SELECT $1, id, $3, $4, $5, $6 FROM turn WHERE id = $2""",
            *(*key, rating.helpful, rating.reason, comment, turn.now),
        )
    if rating.helpful is False and rating.reason == WORDY:
        for item in _taught(turn):
            await remember(db, turn.caller.id, item, rating.turn_id)
