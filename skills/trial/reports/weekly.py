"""The weekly report, on the last full week. Each is archived, and comes back as it was issued."""

import asyncio
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from engine.people.staff import Scope
from engine.text.dates import Span
from engine.turn.turn import Turn
from skills.trial.reports import chart, figures
from skills.trial.reports.backlog import backlog
from skills.trial.reports.problems import deviations_in
from skills.trial.safety.clocks import open_clocks
from skills.trial.store.findings import open_findings
from skills.trial.store.notes import appointments
from skills.trial.store.view import View, synced_views
from skills.trial.study.counts import enrolled_between, undated
from skills.trial.wording import framed, moment, section, title

WEEK = timedelta(weeks=1)
# A focus area of Hot Memory, the words that show interest in it, and its heading. Also the default order.
AREAS = {
    "Enrollment": ("入组", ("入组", "招募", "入了多少", "入完", "筛选失败")),
    "AE": ("安全性", ("安全性", "不良事件", "不良反应", "SAE")),
    "Visits": ("访视", ("随访", "访视")),
    "Deviations": ("方案偏离", ("超窗", "偏离", "违背")),
    "DataQuality": ("数据", ("录入", "数据核查", "数据质量", "质疑")),
}


def week_of(view: View, weeks_ago: int = 0) -> Span:
    monday = view.today - timedelta(view.today.weekday()) - WEEK * (weeks_ago + 1)
    return Span(monday, monday + timedelta(6))


async def weekly_report(turn: Turn, _: Mapping[str, Any]) -> str:
    views = await synced_views(turn)
    return "\n\n".join([await issue(turn, view, with_chart=True) for view in views])


async def issue(turn: Turn, view: View, *, with_chart: bool) -> str:
    """Open SAE clocks lead, then the reader's focus areas."""
    week, clocks = week_of(view), await open_clocks(view)
    parts = await _parts(view, week)
    lines = [clock.describe(view.study, view.now) for clock in clocks]
    for area in sorted(parts, key=lambda area: area not in turn.conversation.profile.focus_areas):
        lines += [f"\n■ {AREAS[area][0]}", *parts[area]]
    text = framed(view, f"周报 {week.first} 至 {week.last}", lines)
    sites = sorted({*view.sites, *(clock.site for clock in clocks)})
    serious = (
        p.id for p in view.people if p.status == "died" or any(event.possibly_serious for event in p.adverse_events)
    )
    turn.saw(view.study.id, sites, serious)
    if with_chart and (file := await asyncio.to_thread(chart.workbook, view, week.last)):
        turn.answer.files.append(file)
    if view.source.read_at:
        turn.effects.append(
            lambda db: db.execute(
                """INSERT INTO trial_report (staff_id, study, week, scheduled, sites, text, issued_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)""",
                turn.caller.id,
                view.study.id,
                week.first,
                turn.request.origin is None,
                sites,
                text,
                turn.now,
            )
        )
    return text


async def archived(turn: Turn, view: View, weeks_ago: int) -> str:
    week = week_of(view, weeks_ago)
    sql = """SELECT sites, text, issued_at FROM trial_report WHERE staff_id = $1 AND study = $2 AND week = $3
             ORDER BY scheduled DESC, id DESC"""
    rows = await turn.engine.db.fetch(sql, turn.caller.id, view.study.id, week.first)
    for sites, text, issued_at in rows:
        if turn.caller.may_see_all(Scope(view.study.id, site) for site in sites):
            turn.saw(view.study.id, sites)
            return f"以下是{moment(issued_at, view.now)} 发出的原文，未按新数据更新：\n{text}"
    return f"{title(view)}没有给你发过 {week.first} 至 {week.last} 的周报。"


async def _parts(view: View, week: Span) -> dict[str, list[str]]:
    before = Span(week.first - WEEK, week.last - WEEK)
    held = [entry.actual for person in view.people for entry in person.visits.values() if entry.actual]
    visited = [sum(map(span.holds, held)) for span in (week, before)]
    deviated = [len(await deviations_in(view, span)) for span in (week, before)]
    visits = await appointments(view, week.last + WEEK)
    waiting = [visit.window for visit in visits if not visit.held_on]
    overdue = sum(window.state == "overdue" for window in waiting)
    closing = sum(Span(view.today, week.last + WEEK).holds(window.end) for window in waiting)
    late = backlog(view, visits)
    return {
        "Enrollment": _enrolment(view, week, before),
        "AE": [*_deaths(view), *figures.safety_lines(view, week)],
        "Visits": ["这一周完成 {} 次，前一周 {} 次".format(*visited), f"本周还有 {closing} 次窗口到期"],
        "Deviations": ["这一周超窗 {} 次，前一周 {} 次".format(*deviated), f"现有 {overdue} 次窗口已过、未做或未录入"],
        "DataQuality": [
            f"待录入 {len(late)} 次访视" + (f"，最久 {late[0].days} 天" if late else ""),
            f"未改正的数据问题 {len(await open_findings(view))} 条",
        ],
    }


def _enrolment(view: View, week: Span, before: Span) -> list[str]:
    counts = [len(enrolled_between(view.people, *span)) for span in (week, before)]
    if not undated(view.people):
        first = "这一周入组 {} 人，前一周 {} 人".format(*counts)
        return [first, *figures.headline(view), *chart.bars(view, week.last), *figures.pace(view)]
    known = "；有日期的人里，这一周 {} 人，前一周 {} 人".format(*counts) if any(counts) else ""
    return [f"这一周入组人数不详{known}", *figures.headline(view), *figures.pace(view)]


def _deaths(view: View) -> list[str]:
    died = [
        person for person in view.people if person.status == "died" and (person.status_date or date.min) <= view.today
    ]
    died.sort(key=lambda person: person.status_date or date.max, reverse=True)
    return section("死亡", died, lambda person: f"{person.id}（{person.status_date or '日期不详'}）", 10)
