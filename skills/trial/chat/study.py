"""Questions about a whole study, or the part of it that the asker may see."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from engine.errors import UserError
from engine.files.tables import write_workbook
from engine.people.staff import same_site
from engine.queues.outbox import File
from engine.text.dates import Span, parse_span
from engine.turn.answer import Receipt
from engine.turn.turn import Turn
from skills.trial.reports import figures, problems, weekly
from skills.trial.safety.clocks import open_clocks
from skills.trial.store.view import View, views_of
from skills.trial.wording import data_age, framed

Topic = Literal["enrolment", "safety", "sae_clocks", "arms"]
Kind = Literal["out_of_window", "backlog", "data_checks", "before_consent"]
Site = Annotated[str, Field(max_length=60, description="只看某个中心时写，如 02")]

RECENT = timedelta(days=29)
IDS_EXPLAINED = 200
LISTS = {
    "out_of_window": problems.out_of_window,
    "backlog": problems.entry_backlog,
    "data_checks": problems.data_findings,
    "before_consent": problems.before_consent,
}


async def get_study_figures(
    turn: Turn,
    topic: Annotated[
        Topic,
        Field(
            description="enrolment 含各中心快慢和预计入完时间；sae_clocks 是 SAE 还剩多久；问到分组或按组比较用 arms"
        ),
    ],
    site: Site = "",
) -> Receipt:
    """查研究的入组进度、安全性、SAE 上报期限或分组情况。"""
    parts, bases = [], []
    for view in await _narrowed(turn, site):
        clocks = await open_clocks(view)
        running = [clock.describe(view.study, view.now) for clock in clocks]
        if topic == "enrolment":
            heading, basis, lines = "入组", figures.ENROLMENT_BASIS, figures.headline(view) + figures.pace(view)
            counted = [person.id for person in view.people if person.enrolled]
        elif topic == "sae_clocks":
            heading, basis, lines = "SAE 计时", "从获知时起算，含夜间和节假日。", running or ["没有未关闭的 SAE 计时。"]
            counted = [clock.subject for clock in clocks]
        else:
            heading, basis = "安全性", figures.SAFETY_BASIS
            lines = figures.allocation_lines(view) if topic == "arms" else []
            lines += running + figures.safety_lines(view, Span(view.today - RECENT, view.today))
            counted = [person.id for person in view.people if person.adverse_events]
        sites = [clock.site for clock in clocks if topic != "enrolment"]
        turn.saw(view.study.id, sites if topic == "sae_clocks" else [*view.sites, *sites], counted)
        parts.append(framed(view, heading, lines))
        bases.append(_basis(view, basis, counted))
    turn.explain("\n\n".join(bases))
    return Receipt("\n\n".join(parts))


async def list_problems(
    turn: Turn,
    kind: Annotated[
        Kind,
        Field(
            description="out_of_window 超窗、方案偏离；backlog 还没录的；"
            "data_checks 数据问题和禁用药；before_consent 先做检查后签知情"
        ),
    ],
    when: Annotated[str, Field(description="用户的原话，如 上个月；没说就留空")] = "",
    site: Site = "",
    as_file: Annotated[bool, Field(description="用户要导出或要表格时为 true")] = False,
) -> Receipt:
    """列出超窗、方案偏离、待录入或数据问题，可导出为 Excel。"""
    period = parse_span(when, turn.now.date(), past=True) if when else problems.ALWAYS
    parts, bases, empty = [], [], True
    for view in await _narrowed(turn, site):
        found = await LISTS[kind](view, period)
        subjects = [str(row[0]) for row in found.rows if row[0]]
        view.read_by(turn, subjects)
        heading = f"{found.name} {period}" if when else found.name
        parts.append(framed(view, heading, found.lines))
        bases.append(_basis(view, found.basis, subjects))
        empty = empty and not (found.rows or view.is_stale or view.source.error)
        if as_file and found.rows:
            about = [
                ["说明"],
                [f"{view.study.name} {heading}"],
                [found.basis],
                [f"{view.now:%F %R} 导出，{data_age(view)}"],
            ]
            content = await asyncio.to_thread(write_workbook, {found.name: [found.header, *found.rows], "说明": about})
            turn.answer.files.append(File(f"{view.study.id}-{found.name}-{view.today}.xlsx", content))
    turn.explain("\n\n".join(bases))
    return Receipt("\n\n".join(parts), empty=empty)


async def get_weekly_report(
    turn: Turn,
    weeks_ago: Annotated[int, Field(ge=0, le=520, description="0 是最新一期；上周的（上一期）是 1")] = 0,
    with_chart: Annotated[bool, Field(description="用户要导出或要入组曲线图时为 true")] = False,
) -> Receipt:
    """给出周报。"""
    views = await views_of(turn)
    reports = [
        await (weekly.archived(turn, v, weeks_ago) if weeks_ago else weekly.issue(turn, v, with_chart=with_chart))
        for v in views
    ]
    if not weeks_ago:
        basis = f"一周从周一到周日。{figures.ENROLMENT_BASIS}{figures.SAFETY_BASIS}"
        turn.explain("\n\n".join(_basis(v, basis, [p.id for p in v.people if p.enrolled]) for v in views))
    return Receipt("\n\n".join(reports))


async def _narrowed(turn: Turn, site: str) -> list[View]:
    """A site that is out of reach gets the same answer as one that does not exist."""
    views = await views_of(turn)
    if not site:
        return views
    narrowed = [
        replace(view, only_site=each)
        for view in views
        for each in view.sites
        if any(same_site(each, view.study.site_id(name)) for name in (site, site.removesuffix("中心").strip()))
    ]
    if not narrowed:
        raise UserError(f"在你负责的范围内没有中心“{site}”的受试者。")
    return narrowed


def _basis(view: View, definition: str, subjects: Iterable[str]) -> str:
    ids = sorted(set(subjects))
    more = f" 等 {len(ids)} 人" if len(ids) > IDS_EXPLAINED else ""
    return framed(view, "统计口径", [definition, f"计入：{'、'.join(ids[:IDS_EXPLAINED]) or '无'}{more}"])
