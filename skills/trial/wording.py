"""How dates, visits and the data's age are worded, the same everywhere."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import TypeVar

from skills.trial.store.notes import Appointment
from skills.trial.store.view import View
from skills.trial.study.config import Study
from skills.trial.study.records import AdverseEvent, Criterion, Status
from skills.trial.study.visits import Window

T = TypeVar("T")

LIST_LINES = 20
STATUSES: dict[Status, str] = {
    "screening": "筛选中",
    "active": "在组",
    "on_hold": "暂停给药",
    "off_treatment": "已停药，继续随访",
    "screen_failed": "筛选失败",
    "completed": "已完成",
    "withdrawn": "已退出",
    "lost": "失访",
    "died": "死亡",
}
CRITERIA: dict[Criterion, str] = {
    "death": "死亡",
    "life_threatening": "危及生命",
    "hospitalisation": "住院",
    "disability": "致残",
    "birth_defect": "先天异常",
    "other": "其他重要医学事件",
}


def short(day: date | None) -> str:
    return f"{day.month}/{day.day}" if day else "?"


def day_name(day: date, today: date) -> str:
    return {-1: "昨日", 0: "今日", 1: "明日"}.get((day - today).days, f"{day} ")


def moment(at: datetime, now: datetime) -> str:
    local = at.astimezone(now.tzinfo)
    return f"{day_name(local.date(), now.date())}{local:%H:%M}"


def site_name(study: Study, site: str) -> str:
    listed = next((each.name for each in study.sites if each.id == site), "")
    return listed or (f"{site}中心" if site else "未分中心")


def title(view: View) -> str:
    partial = view.only_site is not None or not view.shows("*")
    sites = "、".join(site_name(view.study, site) for site in view.sites) if partial else ""
    return f"【{'·'.join(filter(None, (view.study.name, sites)))}】"


def data_age(view: View) -> str:
    source = view.source
    if source.read_at is None:
        return f"⚠️{'数据同步失败，' if source.error else ''}还没有读到研究数据，不代表没有访视或事件。"
    text = f"数据截至{moment(source.read_at, view.now)}"
    if source.saved_at and source.saved_at.date() < source.read_at.date():
        text += f"（文件保存于{moment(source.saved_at, view.now)}）"
    if source.error or view.is_stale:
        return f"⚠️{'同步失败' if source.error else '同步已停'}，{text}，之后的录入看不到"
    return text


def framed(view: View, heading: str, lines: Iterable[str]) -> str:
    """An answer about one study. Without data it says only that, since an empty list would read as good news."""
    body = lines if view.source.read_at else ()
    return "\n".join(filter(None, [title(view) + heading, *body, data_age(view)]))


def section(heading: str, items: Sequence[T], word: Callable[[T], str], limit: int = LIST_LINES) -> list[str]:
    """Nothing for no items, one line for one, and past the limit a count."""
    if len(items) < 2:
        return [f"{heading}：{word(item)}" for item in items]
    rest = [f"· 另有 {len(items) - limit} 项"] if len(items) > limit else []
    return [f"{heading}（{len(items)}）：", *(f"· {word(item)}" for item in items[:limit]), *rest]


def visit_name(window: Window) -> str:
    return f"{window.subject} {window.plan.label}"


def limits(window: Window) -> str:
    edges = f"窗口{short(window.start)}–{short(window.end)}" if window.end else no_window(window)
    return f"目标{short(window.target)}，{edges}{caveats(window)}"


def no_window(window: Window) -> str:
    return "窗口未定" if window.plan.margins else "方案未设窗口"


def caveats(window: Window) -> str:
    """What must be said wherever a visit's dates are."""
    if window.uncertain:
        return f"（⚠️不确定：{window.uncertain}的日期没读懂）"
    return "（按上次访视的预计日期推算）" if window.estimated else ""


def reason(window: Window) -> str:
    return f"（{window.entry.reason}）" if window.entry.reason else ""


def hold(window: Window, today: date) -> str:
    text = f"{window.plan.label} 原定{short(window.target)}{reason(window)}{caveats(window)}"
    is_too_long = window.plan.max_delay and window.target and (today - window.target).days > window.plan.max_delay
    return text + (f"，⚠️已超过方案允许延迟的{window.plan.max_delay}天" if is_too_long else "")


def booking(visit: Appointment, today: date) -> str:
    if visit.held_on:
        return f"据报{short(visit.held_on)}已来，待录入"
    if visit.booked is None:
        parts = ["未约"]
    elif visit.booked < today:
        parts = [f"原约{short(visit.booked)}，未见录入"]
    else:
        outside = "（在窗口外）" if visit.window.days_outside(visit.booked) else ""
        parts = [f"已约{short(visit.booked)} {visit.time}".strip() + outside]
    parts += [f"延迟{reason(visit.window)}"] if visit.window.is_delayed else []
    parts += [f"已致电{visit.attempts}次未接"] if visit.attempts else []
    parts += ["提醒已暂停"] if visit.paused else []
    return "，".join(parts)


def appointment(visit: Appointment, today: date) -> str:
    window = visit.window
    if window.state == "overdue":
        when = f"窗口{short(window.end)}结束，已过{window.days_outside(today)}天{caveats(window)}"
    else:
        when = limits(window)
    notes = window.plan.notes if visit.booked and visit.booked >= today and not visit.held_on else ""
    return "，".join(filter(None, (visit_name(window), when, booking(visit, today), notes)))


def adverse_event(event: AdverseEvent) -> str:
    facts = [
        f"{event.start or '?'} 至 {event.end}" if event.end else event.start,
        event.severity,
        event.grade,
        event.causality,
        *(CRITERIA[criterion] for criterion in event.criteria),
        event.outcome,
    ]
    facts += ["符合严重性标准但未标为SAE"] if event.unflagged else ["SAE"] if event.serious else []
    facts += [f"记有上报日期{event.reported}"] if event.reported else []
    details = "，".join(dict.fromkeys(filter(None, facts)))
    return f"{event.term}（{details}）" if details else event.term


def event_of(pair: tuple[str, AdverseEvent]) -> str:
    return f"{pair[0]} {adverse_event(pair[1])}"
