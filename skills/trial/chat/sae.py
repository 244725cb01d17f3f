"""SAE clocks in chat. Code starts them, so they work with the model down; only a PI's own command closes one."""

import re
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import Annotated

from pydantic import Field

from engine.db.pool import transaction
from engine.errors import UserError
from engine.queues.outbox import Outgoing
from engine.text.dates import parse_day
from engine.text.folding import fold
from engine.text.moments import parse_moment
from engine.text.time_of_day import readings
from engine.turn.answer import Alert, Part, Receipt
from engine.turn.questions import Question
from engine.turn.tools import Result
from engine.turn.turn import Turn
from skills.medication.interface import asks_about_safety
from skills.trial import prompts
from skills.trial.chat.subjects import PRONOUNS, SOMEONE_ELSE, Id, Mention, Subject, choose, find_subject, turn_to
from skills.trial.safety import clocks, escalation, wording
from skills.trial.safety.clocks import Awareness, SaeClock
from skills.trial.safety.noticing import NAMED_AS_SUCH, Sign, signs
from skills.trial.store.view import View
from skills.trial.study.seriousness import LATELY
from skills.trial.wording import moment, title

UNPLACED = "trial.sae"  # the key of an alert that names no participant
WHEN_LEARNED = "trial.learned"
# Talk of an event whose clock was closed this recently is about that event, unless it is said to be new.
SAME_EVENT = timedelta(days=30)
# While a clock is this young, more words about the same person describe its event.
STILL_UNFOLDING = timedelta(days=1)
SHORT_NEWS = 40  # characters; a longer message about nobody in particular is a case
_A_PARTICIPANT = re.compile("受试者|参与者")
_NO_ONE_NEW = re.compile(
    rf"{LATELY}|这个|家属|[听据]?说|医生|电话|发生|出现|疑似|[人又还也都就是在的了被正新对哦嗯那没有不未用点半]|[\W\d]"
)
_LEARNED_AT = re.compile(r"获知时间[\s:是]*([^,。;]+)")
_AN_OUTCOME = re.compile(
    r"(?i)已.{0,12}(?:报|提交|递交)|报[了过给]|上报完|不是|并非|非\s*sae|不[算属构符]|[没未]有?(?:住院|发生|达到)"
    r"|误[报触]|重复|排除|[无不][需用]上?报|豁免|[记说弄搞录]错|计划内|择期|reported|not (?:an? )?(?:sae|serious)"
)
_NO_OUTCOME = re.compile(r"(?:[吗么呢]|了没)$|怎么|如何|是不是|算不算|(?:没有?|未|待|稍后|明天|准备|打算)再?上?报")
_AND = re.compile(r"号?\s*(?:[和跟与及、,]|还有)?\s*")
_IT_IS = re.compile(r"了?的(?:那[个位]|人|受试者|病人|患者)?[是有:]\s*")
_LIKEWISE = re.compile(r"号?\s*(?:也是|也?一样|同样)(?:[\s,。;!]|$)")


async def read_events(
    turn: Turn, views: Sequence[View], text: str, named: Sequence[Mention], last: Subject | None
) -> None:
    """Starts a clock for each participant of whom a serious event is told, or says why none was started."""
    found = signs(text)
    goes_on = last if found and not named and _goes_on_about_them(text[: found[0].start]) else None
    about: dict[str, tuple[Subject, list[Sign]]] = {}
    unplaced: list[str] = []
    for sign in found:
        subjects, problems = ([goes_on], []) if goes_on else _subjects_of(views, text, named, sign)
        unplaced += [] if sign.denied else problems
        for subject in subjects:
            about.setdefault(subject.code, (subject, []))[1].append(sign)
    for subject, own in about.values():
        if stated := [sign for sign in own if not sign.denied]:
            await _stated(turn, subject, stated, _learned_in(text, turn.now))
        else:
            await _denied(turn, turn_to(turn, subject))
    if unplaced:
        turn.answer.add(Alert("\n\n".join(dict.fromkeys(unplaced))))
    elif not about and _is_short_news(text, found):
        turn.answer.add(Alert(wording.IF_A_PARTICIPANT, key=UNPLACED, warns=False))


def _subjects_of(
    views: Sequence[View], text: str, named: Sequence[Mention], sign: Sign
) -> tuple[list[Subject], list[str]]:
    """Whom a sign is about, and a warning for each who cannot be told."""
    if not named and _A_PARTICIPANT.search(text):
        return [], [wording.NO_CLOCK + wording.NAME_THEM]
    subjects, problems = [], []
    for mention in _meant(text, named, sign):
        try:
            subjects.append(choose(views, mention.text))
        except UserError as error:
            problems.append(f"{wording.NO_CLOCK}{error}{wording.NAME_IN_FULL}")
    return subjects, problems


def _is_short_news(text: str, found: Sequence[Sign]) -> bool:
    is_news = any(not sign.denied and "了" in text[sign.start :][: len(sign.word) + 1] for sign in found)
    return is_news and len(text) <= SHORT_NEWS and not asks_about_safety(fold(text))


def _alert(subject: Subject, text: str) -> Alert:
    return Alert(text, key=f"trial.sae:{subject.code}")


async def report_possible_sae(
    turn: Turn,
    id: Id,  # noqa: A002
    what: Annotated[str, Field(max_length=40, description="新的严重事件，照用户原话；只是补充获知时间就留空")] = "",
    learned: Annotated[str, Field(description="团队获知的时间（不是发病时间），照用户原话；没说就留空")] = "",
) -> Result:
    """受试者可能发生了严重不良事件而【系统已查】里没有时，开始计时并通知 PI；或补记获知时间。"""
    subject = await find_subject(turn, id)
    alert = None
    if what and not turn.answer.find(_alert(subject, "").key):
        word = what if what in turn.request.text else "对话中提到的严重事件"  # the model's own words are not passed on
        alert = await _stated(turn, subject, [Sign("other", word, 0, denied=False, again=False)])
        turn.answer.remove(UNPLACED)
    return await set_learned(turn, subject, learned) if learned else alert or prompts.NOTHING_NEW


async def take_learned(turn: Turn, question: Question) -> Part | None:
    """Takes a bare time, such as 今早8点, as the answer to when the team learnt of the event."""
    when = (
        turn.request.text.strip(" 。").removesuffix("的").removesuffix("获知").removesuffix("得知").removesuffix("知道")
    )
    try:
        _awareness(when, turn.now)
    except UserError:
        return None
    waiting = [each for each in turn.conversation.questions if each.topic == WHEN_LEARNED and not each.passed_over]
    if waiting != [question]:
        return None
    return await set_learned(turn, await find_subject(turn, question.about), when)


async def set_learned(turn: Turn, subject: Subject, when: str) -> Part:
    view, clock = subject.view, (await _running(subject))[-1]
    if not (turn.caller.may_record(subject.scope) or clock.opened_by == turn.caller.id):
        raise UserError(wording.READ_ONLY)
    aware = _awareness(when, turn.now)
    aware = aware._replace(at=min(aware.at, clock.opened_at))
    if aware.at > clock.aware_at and clock.basis == "stated" and not view.is_pi:
        raise UserError(wording.ONLY_PI_POSTPONES)
    turn.effects.append(lambda db: clocks.set_awareness(db, clock, aware, turn.caller.id))
    updated = clock.counted_from(aware).describe(view.study, turn.now)
    await _tell_team(turn, subject, f"{turn.caller.name}补记了获知时间。\n{updated}", urgent=True)
    turn.close(WHEN_LEARNED)
    turn.answer.remove(_alert(subject, "").key)
    return Receipt(f"{title(view)}已记下获知时间。\n{updated}")


async def close(turn: Turn, subject: Subject, number: int | None, outcome: str) -> Part:
    view, running = subject.view, await _running(subject)
    if not view.is_pi:
        raise UserError(wording.ONLY_PI_CLOSES + escalation.how_to_close(running[0]))
    chosen = [clock for clock in running if number in (None, clock.id)]
    if len(chosen) != 1:
        listed = "\n".join(f"#{clock.id} {clock.what}" for clock in running)
        raise UserError(
            f"{subject.person.id} 的计时有：\n{listed}\n请回复“关闭SAE {subject.person.id} #编号 处理结果”。"
        )
    if not _AN_OUTCOME.search(outcome) or _NO_OUTCOME.search(outcome):
        raise UserError(wording.NEEDS_OUTCOME + escalation.how_to_close(chosen[0]))
    turn.effects.append(lambda db: clocks.close_clock(db, chosen[0], turn.caller.id, outcome, turn.now))
    text = f"{subject.person.id} 的 SAE 计时（{chosen[0].what}）已由{turn.caller.name}关闭：{outcome}"
    await _tell_team(turn, subject, text, urgent=False)
    return Receipt(title(view) + text)


def _meant(text: str, named: Sequence[Mention], sign: Sign) -> list[Mention]:
    """Those named last before the word or, as in 住院的是P003, first after it; and any of whom 也是 is said."""
    groups: list[list[Mention]] = []
    for mention in named:
        if groups and _AND.fullmatch(text, groups[-1][-1].end, mention.start):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    before = [group for group in groups if group[0].start < sign.start]
    after = groups[len(before) :]
    if after and (not before or _IT_IS.fullmatch(text, sign.start + len(sign.word), after[0][0].start)):
        before.append(after.pop(0))
    likewise = [group for group in after if _LIKEWISE.match(text, group[-1].end)]
    return [mention for group in before[-1:] + likewise for mention in group]


def _goes_on_about_them(before: str) -> bool:
    """他昨晚 and 昨晚 lead up to the same person's event; 有个病人 and 张建国 to someone else's."""
    return not SOMEONE_ELSE.search(before) and (
        any(word in before for word in PRONOUNS) or not _NO_ONE_NEW.sub("", before)
    )


def _awareness(when: str, now: datetime) -> Awareness:
    if readings(when) or re.search("前(?![天晚])|刚|现在", when):
        aware = Awareness(parse_moment(when, now, past=True), "stated")
    else:
        aware = Awareness(datetime.combine(parse_day(when, now.date(), past=True), time(), now.tzinfo), "day")
    if aware.at > now:
        raise UserError(f"没有记录：{moment(aware.at, now)} 还没到。")
    return aware


def _learned_in(text: str, now: datetime) -> Awareness | None:
    """A time that cannot be read is asked for, like one that was not given."""
    try:
        return _awareness(said[1].strip(), now) if (said := _LEARNED_AT.search(text)) else None
    except UserError:
        return None


async def _stated(turn: Turn, subject: Subject, found: list[Sign], learned: Awareness | None = None) -> Part:
    """Starts the clock now, not with the reply: a model that hangs or a turn that fails must not hold it up."""
    (view, person), engine = turn_to(turn, subject), turn.engine
    criteria = sorted({sign.criterion for sign in found} - {"other"})
    async with transaction(engine.db) as db:
        await db.execute("SELECT pg_advisory_xact_lock(hashtext($1))", f"sae:{view.study.id}:{person.id}")
        known = await clocks.clocks_of(db, view.study, person.id)
        earlier = [clock for clock in known if _is_about(clock, found, turn.now)]
        if earlier:
            clock = min(reversed(earlier), key=lambda clock: clock.closed_at is not None)
        else:
            what = f"{turn.caller.name}提到“{'、'.join(dict.fromkeys(sign.word for sign in found))}”"
            aware = learned or Awareness(turn.now, "unknown")
            clock = await clocks.start_clock(engine, db, view.study, person, what, criteria, aware, by=turn.caller.id)
    engine.wake()
    # Ahead of any more I/O, so that even an apology says that the clock runs.
    turn.answer.add(_alert(subject, title(view) + clock.describe(view.study, turn.now)))
    turn.answer.add(alert := _alert(subject, await _standing(turn, subject, clock, is_new=not earlier)))
    turn.hints.append(prompts.SAE_HANDLED)
    return alert


async def _standing(turn: Turn, subject: Subject, clock: SaeClock, *, is_new: bool) -> str:
    """Words a clock for the person who has just told of its event, and asks what it still lacks."""
    view, person = subject
    if clock.closed_at:
        return title(view) + wording.WAS_CLOSED.format(id=person.id, when=moment(clock.closed_at, turn.now))
    team = await escalation.responsible(turn.engine.db, subject.scope)
    names = "、".join(pi.name for pi in escalation.investigators(team, view.study) if pi != turn.caller)
    lines = [
        title(view) + (wording.STARTED if is_new else wording.ALREADY_RUNNING),
        clock.describe(view.study, turn.now),
    ]
    lines += [wording.PI_IS_TOLD.format(names=names)] if names else [] if view.is_pi else [wording.NO_PI]
    if clock.basis == "unknown":
        lines.append(wording.ASK_WHEN_LEARNED.format(id=person.id))
        turn.ask(Question(WHEN_LEARNED, subject.code))
    return "\n".join([*lines, escalation.how_to_close(clock)])


def _is_about(clock: SaeClock, found: list[Sign], now: datetime) -> bool:
    unfolding = not clock.closed_at and now - clock.opened_at < STILL_UNFOLDING
    if (clock.closed_at and now - clock.closed_at > SAME_EVENT) or (any(s.again for s in found) and not unfolding):
        return False
    if criteria := {sign.criterion for sign in found} - {"other"}:
        return criteria <= {*clock.criteria}
    return unfolding or all(sign.word in clock.what or re.fullmatch(NAMED_AS_SUCH, sign.word) for sign in found)


async def _denied(turn: Turn, subject: Subject) -> None:
    view, person = subject
    running = [clock for clock in await clocks.open_clocks(view) if clock.subject == person.id]
    if not running:
        return
    lines = [clock.describe(view.study, view.now) for clock in running]
    text = "\n".join([title(view) + wording.STILL_RUNNING, *lines, escalation.how_to_close(running[0])])
    turn.answer.add(_alert(subject, text))


async def _running(subject: Subject) -> list[SaeClock]:
    """Oldest first."""
    view, person = subject
    if running := [c for c in await clocks.clocks_of(view.engine.db, view.study, person.id) if not c.closed_at]:
        return running
    raise UserError(f"{person.id} 没有未关闭的 SAE 计时。")


async def _tell_team(turn: Turn, subject: Subject, text: str, *, urgent: bool) -> None:
    turn.outgoing.extend(
        Outgoing(
            person.id, f"【{subject.view.study.name}】{text}", escalation.KIND, scopes=[subject.scope], urgent=urgent
        )
        for person in await escalation.responsible(turn.engine.db, subject.scope)
        if person != turn.caller
    )
