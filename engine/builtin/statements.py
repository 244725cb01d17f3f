"""What people say outright about how they want to be served."""

import re
from collections.abc import Callable
from dataclasses import replace

from engine.errors import Ambiguous, UserError
from engine.people.profile import CONCISE, DETAILED, MAX_RULE_CHARS, Field
from engine.text.time_of_day import TIME_OF_DAY, parse_hours, parse_time
from engine.turn import gate
from engine.turn.answer import Answer
from engine.turn.turn import Turn

Change = tuple[Field, str]

_FROM_NOW = r"请?(?:以后|今后|往后|每天)+"
_SEND = r"(?:再|给我)*(?:发送?|推送?|提醒)(?:给?我|晨报|早报|提醒|消息)*"
_REST_DAYS = r"(?:周末|周六日|双休日?|休息日|节假日|[和及、])+"
# A person, a bed, or a code with digits in it.
_SOMEONE = re.compile(r"[这那该此某][个位名]?(?:患者|病人|受试者)|\d+\s*[床号岁]|[A-Za-z]\d+|\d{4,}|[他她](?!汀)")
_A_PATIENT = re.compile(r"患者|病人|受试者|患儿|[老小][\u4e00-\u9fff](?:对|有|在|是)")


def clock_time(text: str) -> str:
    try:
        parsed = parse_time(text)
    except Ambiguous as error:  # the daily alert is a morning one
        parsed = parse_time(error.options[0])
    if parsed is None:
        raise UserError(f"没看懂时间“{text}”，可以说“以后7点半发”。")
    return f"{parsed:%H:%M}"


def quiet_hours(start: str, end: str) -> str:
    if (hours := parse_hours(start, end)) is None:
        raise UserError(f"没看懂时间“{start}到{end}”，可以说“晚上10点到7点免打扰”。")
    return "{:%H:%M}-{:%H:%M}".format(*hours)


def style_changes(style: str) -> list[Change]:
    return [(Field.STYLE, style), *([(Field.PROSE_LIMIT, "0")] if style == DETAILED else [])]


_STATEMENTS: list[tuple[str, Callable[[re.Match[str]], list[Change]]]] = [
    (
        rf"(?:{_FROM_NOW}(?:改[成到为]|在)?|(?:晨报|早报|提醒)(?:时间)?改[成到为])({TIME_OF_DAY})(?:{_SEND})?",
        lambda said: [(Field.NOTIFICATION_TIME, clock_time(said[1]))],
    ),
    (rf"(?:{_FROM_NOW})?{_REST_DAYS}就?(?:别|不要|不用|不){_SEND}", lambda _: [(Field.REST_DAYS, "no")]),
    (rf"(?:{_FROM_NOW})?{_REST_DAYS}(?:也|照常|也要){_SEND}", lambda _: [(Field.REST_DAYS, "yes")]),
    (
        rf"(?:免打扰)?({TIME_OF_DAY})[-~～到至]({TIME_OF_DAY})(?:免打扰|(?:别|不要)(?:打扰我?|{_SEND}))",
        lambda said: [(Field.QUIET_HOURS, quiet_hours(said[1], said[2]))],
    ),
    (r"(?:取消|关闭)免打扰", lambda _: [(Field.QUIET_HOURS, "")]),
    (
        rf"{_FROM_NOW}(?:回答|回复|说)?得?(?:简短|简洁|简单|简练|短)一?[点些]?|我要简报",
        lambda _: style_changes(CONCISE),
    ),
    (rf"{_FROM_NOW}(?:回答|回复|说)?得?(?:详细|详尽|长)一?[点些]?", lambda _: style_changes(DETAILED)),
]
_CLAUSE = [(re.compile(rf"(?:{pattern})[吧了啊哦]?[，,。；;!！]*"), changes) for pattern, changes in _STATEMENTS]
# What may be statements; `stated_changes` decides.
STATEMENTS = "(?=.*(?:后|每天|改|周末|周六|休|假|打扰|简报)).{2,60}"


def stated_changes(text: str) -> list[Change]:
    """Empty unless the whole message is preferences."""
    rest = "".join(text.split())
    changes: list[Change] = []
    while rest:
        found = next(((said, read) for clause, read in _CLAUSE if (said := clause.match(rest))), None)
        if found is None:
            return []
        said, read = found
        changes += read(said)
        rest = rest[said.end() :]
    return changes


def standing_rule(turn: Turn, rule: str) -> Change:
    """Memory outlives rights and conversations, so it takes nothing about a patient."""
    rule = " ".join(rule.split())
    if not 0 < len(rule) <= MAX_RULE_CHARS:
        raise UserError(f"没有记：一条偏好最多 {MAX_RULE_CHARS} 字。")
    rest = re.sub(f"我[老小]{re.escape(turn.caller.name[:1])}", "我", rule)  # 叫我老陈 names no patient
    clinical = any(True for _ in turn.engine.unmasked_spans(rest))
    if turn.conversation.masker.mask(rest) != rest or _SOMEONE.search(rest) or (clinical and _A_PATIENT.search(rest)):
        raise UserError("没有记：长期记忆只存你的偏好，不存患者信息。")
    # It will stand in every later conversation, so it is judged apart from this one.
    apart = replace(turn, conversation=replace(turn.conversation, stored={}), answer=Answer())
    if gate.own_words(apart, rule).warnings:
        raise UserError("没有记：偏好只管措辞，改不了核对的结论。")
    return Field.RULE, rule
