"""Deviations, backlog and data findings: as a list for a phone, and as a workbook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from engine.text.dates import Span
from engine.turn.turn import Turn
from skills.trial.reports.alert import is_resting
from skills.trial.reports.backlog import backlog
from skills.trial.store.findings import KINDS, OpenFinding, mark_told, open_findings, unchecked
from skills.trial.store.notes import appointments
from skills.trial.store.records import in_reach, load_records, scope_of
from skills.trial.store.view import View, synced_views
from skills.trial.study.records import ENROLLED
from skills.trial.study.visits import Deviation
from skills.trial.wording import framed, reason, section, short, visit_name

ALWAYS = Span(date.min, date.max)
DEVIATIONS = {"not_held": "未做或未录入", "early": "提前", "late": "推迟"}


@dataclass(frozen=True)
class Problems:
    name: str
    basis: str
    lines: list[str]
    header: Sequence[str]
    rows: list[Sequence[object]]  # each starts with the participant


def _dated(deviation: Deviation) -> date:
    return deviation.window.actual or deviation.window.end or deviation.window.target or date.min


async def deviations_in(view: View, period: Span) -> list[Deviation]:
    """Newest first. A visit that was not held counts on the last day of its window."""
    found = (each for agenda in await view.agendas() for each in agenda.deviations if period.holds(_dated(each)))
    return sorted(found, key=_dated, reverse=True)


async def out_of_window(view: View, period: Span) -> Problems:
    found = await deviations_in(view, period)
    logged = [
        record
        for record in await load_records(view, in_reach(view), ["deviation"])
        if not record.undone and period.holds(record.day or record.at.astimezone(view.now.tzinfo).date())
    ]

    def word(deviation: Deviation) -> str:
        window = deviation.window
        text = f"{visit_name(window)}，窗口 {window.start or '?'} 至 {short(window.end)}{reason(window)}"
        if deviation.kind != "not_held":
            return f"{text}，实际{short(window.actual)}，{DEVIATIONS[deviation.kind]}{deviation.days}天"
        if held_on := window.entry.reported:
            return f"{text}，据报{short(held_on)}已来，待录入"
        if window.state != "overdue":
            return f"{text}，未做"
        booked = f"，已约{short(window.booked)}" if window.booked and window.booked >= view.today else ""
        return f"{text}，已过{deviation.days}天{booked}"

    lines = section("窗口已过，未做或未录入", [each for each in found if each.kind == "not_held"], word)
    lines += section("做了，但在窗口外", [each for each in found if each.kind != "not_held"], word)
    rows: list[Sequence[object]] = [
        [w.subject, w.site, w.plan.label, w.target, w.start, w.end, w.actual, DEVIATIONS[each.kind], each.days]
        for each in found
        for w in [each.window]
    ]
    rows += [[r.subject, scope_of(view, r).site, *[None] * 4, r.day, f"人工登记：{r.text}", None] for r in logged]
    return Problems(
        "超窗",
        "窗口含两端，天数从窗口边缘算起。做了的按实际日期、没做的按窗口结束日归入时间段。",
        (lines or ["没有超窗的访视。"]) + section("人工登记的方案偏离", logged, lambda r: f"{r.subject} {r.text}"),
        ["受试者", "中心", "访视", "目标日", "窗口开始", "窗口结束", "实际日期", "类型", "超出窗口天数"],
        rows,
    )


async def entry_backlog(view: View, period: Span) -> Problems:
    entries = [e for e in backlog(view, await appointments(view, view.today)) if period.holds(e.held_on or view.today)]
    return Problems(
        "待录入",
        "已做的访视里没有标为完成的表单，以及据报已来但还没录的访视。",
        section("待录入，最久的在前", entries, str) or ["没有待录入的访视。"],
        ["受试者", "中心", "访视", "访视日期", "已过天数", "未完成的表单"],
        [[e.subject, e.site, e.visit, e.held_on, e.days, "、".join(e.forms)] for e in entries],
    )


async def data_findings(view: View, period: Span) -> Problems:
    dated = [(each.fault, each.opened_at.astimezone(view.now.tzinfo).date()) for each in await open_findings(view)]
    found = [(fault, day) for fault, day in dated if period.holds(day)]
    lines = section("数据问题", [fault for fault, _ in found], str) or ["没有查到数据问题。"]
    return Problems(
        "数据核查",
        "按数据字典、方案规则和禁用药清单核查；改正后的下一次同步自动关闭。",
        [*lines, *await _not_checked(view)],
        ["受试者", "中心", "位置", "类型", "说明", "发现日期"],
        [[f.subject, f.site, f.place, KINDS.get(f.kind, f.kind), f.message, day] for f, day in found],
    )


async def before_consent(view: View, period: Span) -> Problems:
    rows: list[Sequence[object]] = []
    early, unknown, same_day = [], [], 0
    for person in view.people:
        done = [
            (entry.actual, view.study.plans[v].label) for v, entry in person.visits.items() if v in view.study.plans
        ]
        done += [(lab.on, lab.name) for lab in person.labs] + [(day, "计划外访视") for day in person.unscheduled]
        done += [(person.dates.get(name), label) for name, label in ((ENROLLED, "入组"), ("first_dose", "首次给药"))]
        first, what = min(((day, what) for day, what in done if day), key=lambda pair: pair[0], default=(None, ""))
        consent = person.dates.get("consent")
        if first is None or not period.holds(first):
            continue
        if consent is None:
            unknown.append(person.id)
            rows.append([person.id, person.site, None, what, first, "没有知情同意日期，无法核对"])
        elif first < consent:
            early.append(f"{person.id} {what} {first}，知情同意 {consent}")
            rows.append([person.id, person.site, consent, what, first, "早于知情同意"])
        same_day += first == consent
    lines = section("早于知情同意", early, str) or ["能核对的人里，没有早于知情同意的访视或检查。"]
    lines += section("没有知情同意日期，无法核对", unknown, str)
    lines += [f"{same_day} 人与知情同意在同一天，只凭日期分不出先后"] if same_day else []
    header = ["受试者", "中心", "知情同意日期", "最早的操作", "操作日期", "结果"]
    return Problems("知情同意核对", "把每人最早的访视、检查、入组或给药日期与知情同意日期相比。", lines, header, rows)


async def data_check(turn: Turn, _: Mapping[str, Any]) -> str:
    """The action of the data check definition: the findings that this person has not been sent."""
    parts = []
    for view in await synced_views(turn):
        if not is_resting(turn, view) and (new := await open_findings(view, untold=True)):
            parts.append(await _new_findings(turn, view, new))
    return "\n\n".join(parts)


async def _new_findings(turn: Turn, view: View, new: list[OpenFinding]) -> str:
    view.read_by(turn, (each.fault.subject for each in new if each.fault.subject))
    turn.effects.append(lambda db: mark_told(db, view, new))
    lines = [*section("新发现", [each.fault for each in new], str), *await _not_checked(view)]
    return framed(view, "数据核查", [*lines, "每条只提醒一次。发“数据核查”看全部未改正的。"])


async def _not_checked(view: View) -> list[str]:
    reasons = (await unchecked(view)).most_common()
    return section("未能检查", reasons, lambda pair: pair[0] + (f"（{pair[1]}处）" if pair[1] > 1 else ""), 3)
