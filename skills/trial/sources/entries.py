"""What is written where a visit's date belongs: a date, a date with a remark, or a word instead of one.

Reading a visit as held silences its reminder, so a date counts as held only if every word beside it is known.
"""

import re
from datetime import date, timedelta

from engine.text.folding import label_key, narrow
from engine.text.numerals import whole_number
from skills.trial.sources import words
from skills.trial.sources.dates import Unreadable, read_date
from skills.trial.study.config import DateOrder
from skills.trial.study.records import Mark, Visit

_MARKS: dict[Mark, str] = {
    "held": "√|✓|✔|已来|已到|已访|已随访|完成|已完成|是|done",
    "not_done": "ND|未做|未查|漏访|缺访|拒访|失访|取消|跳过|not done|missed|skipped",
    "not_applicable": "不适用|无需",
    "": "未到|未来|未访|未到期|未给药|待访|待随访|待定|待约|未约|无|否|×|0|00:00:00",
}
MARKS = words.by_word(_MARKS)
MAX_CHARS = 100

_DELAY = "延迟|推迟|延期|顺延|延后|延(?=[至到])"
DELAY, HOLD = re.compile(_DELAY), re.compile("暂停|暂缓")
NOT_HELD = re.compile("[未没](?:来|到|给药|用药|做|化疗|治疗)|拒绝")
DOUBT = re.compile(r"[未没不无否?]|取消|跳过|可能|恢复|[待拟]")
INTENDED = re.compile("已?预?约|计划|预计")
LENGTH = re.compile(rf"(?:{_DELAY})了?\s*(\d{{1,3}}|[一二两三四五六七八九十])\s*([天周])")
# A number counts as a date only at the start or after one of these words, or ANC 1.2 would be one.
DATED = re.compile(
    rf"(?:^|(?P<actual>实际)|(?P<former>原定|原计划|计划)|(?P<moved>(?:{_DELAY}|已?[改预]?约|改期?)[至到在为]?))[\s:]*"
    r"(?P<date>\d{8}|\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}|\d\d?[-/.月]\d\d?)(?!\d|\s*[天周%])[日号]?"
)
HARMLESS = re.compile(
    r"已?(?:完成|给药|用药|化疗|随访)|已[来到]|电话|视频|门诊|[√✓✔]|减量(?:\s*\d+%)?|\b(?:CR|PR|SD|PD|NE)\b"
    r"|[上下]午|(?:周|星期)[一二三四五六日天]|\d\d?:\d\d|[\s,;()。、]",
    re.IGNORECASE,
)


def read_entry(text: str, order: DateOrder | None, near: date | None) -> Visit:
    """`near` is when the visit is expected. A `reason` in the result is the cell as typed, and must be scrubbed."""
    try:
        return Visit(actual=read_date(text, order, near))
    except Unreadable:
        plain = " ".join(narrow(text).split())
        if len(plain) > MAX_CHARS or re.fullmatch(r"[\d./-]+", plain):
            raise
        found = list(DATED.finditer(plain))
        if not (entry := _dated(plain, found, order, near) if found else read_remark(plain)):
            raise
        return entry


def read_remark(text: str) -> Visit | None:
    """What words without a date say of a visit, or None if that is not plain."""
    first, *more = filter(None, [*re.split(r"[(,;:。]|(?<![a-zA-Z]) ", narrow(text)), " "])
    if (mark := MARKS.get(label_key(text))) is not None:
        return Visit(mark=mark)
    if MARKS.get(label_key(first)) == "not_done" and not DELAY.search(text):
        return Visit(mark="not_done", reason=text if any(map(str.strip, more)) else "")
    if re.search(r"[未没不无][需再]?(?:延|推|暂)|[?？]|已恢复|解除", text):
        return None
    if HOLD.search(text):
        return Visit(mark="on_hold", reason=text)
    return Visit(mark="delayed", reason=text) if DELAY.search(text) else None


def _dated(text: str, found: list[re.Match[str]], order: DateOrder | None, near: date | None) -> Visit | None:
    """The last date decides: 12.28未来，改1.5."""
    last = found[-1]
    # Beside words, 1.1 is text, so it has not lost a zero as a number would.
    day = read_date(last["date"] + "日" * (not last["date"].isdecimal()), order, near)
    after = text[last.end() :]
    delay = Visit(mark="delayed", reason=text) if DELAY.search(text) else Visit()
    if last["moved"]:
        is_plain = not re.search(r"[未没]来|取消|暂停|已[来到给用完]|[?√]|^\s*[-~或]", after)
        return Visit(booked=day, mark=delay.mark, reason=delay.reason) if is_plain else None
    if last["actual"]:
        return None if HARMLESS.sub("", after) else Visit(actual=day, mark=delay.mark, reason=delay.reason)
    if last["former"] or NOT_HELD.search(after) or HOLD.search(after):
        return _not_held(day, text, after)
    return _held(day, text, after, near)


def _not_held(day: date, text: str, remark: str) -> Visit | None:
    if not (HOLD.search(remark) or DELAY.search(remark)):
        return Visit() if NOT_HELD.search(remark) or not HARMLESS.sub("", remark) else None
    if not (entry := read_remark(remark)):
        return None
    if entry.mark == "delayed" and (length := LENGTH.search(remark)):
        entry.booked = day + timedelta(whole_number(length[1]) * (7 if length[2] == "周" else 1))
    entry.reason = text
    return entry


def _held(day: date, text: str, remark: str, near: date | None) -> Visit | None:
    rest = HARMLESS.sub("", remark)
    if not rest:
        return Visit(actual=day)
    if INTENDED.fullmatch(rest):
        return Visit(booked=day)
    if DELAY.search(remark) and not DOUBT.search(remark):
        # A date that is not late may be the one from which the visit was put off.
        return Visit(actual=day, mark="delayed" if near and day > near else "unread", reason=text)
    return None
