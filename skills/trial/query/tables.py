"""The tables that a query may read, and their columns. A row is a participant and one item of theirs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any, Literal

from engine.errors import UserError
from engine.text.folding import label_key
from skills.trial.query import readings
from skills.trial.query.names import measure_called, visit_called
from skills.trial.query.schema import TableName
from skills.trial.reports.figures import allocation_lines
from skills.trial.store.view import View
from skills.trial.study.records import ENROLLED, AdverseEvent, Lab, Participant, Visit
from skills.trial.study.visits import ANCHOR_NAMES, Window
from skills.trial.wording import STATUSES, site_name

Value = str | float | date | None
YES_NO = {True: "是", False: "否", None: None}
SEXES = {"male": "男", "female": "女"}
MARKS = {"held": "已完成", "not_done": "未做", "not_applicable": "不需要"}
VISIT_STATES = ("已完成", "未做", "不需要", "据报已来", "已超窗", "待做", "暂停")


@dataclass(frozen=True)
class Column:
    name: str
    read: Callable[[Participant, Any], Value]
    kind: Literal["text", "number", "date"] = "text"  # text that holds a number can be compared as one
    choices: Sequence[str] = ()  # all that it can hold, where that is known
    note: str = ""  # its definition
    spell: Callable[[str], str] = str  # a value as typed, in the column's own words


@dataclass(frozen=True)
class Table:
    items: Callable[[Participant], Iterable[Any]]
    own: list[Column]
    shown: Sequence[str] = ()  # in every line
    of_people: Sequence[Column] = ()


def find_column(view: View, table: Table, name: str) -> Column:
    columns = [*table.own, *table.of_people]
    key = label_key(measure_called(view.study, name))
    if found := next((column for column in columns if label_key(column.name) == key), None):
        return found
    if view.study.blinded and label_key(name) in ("分组", "组别", "治疗组", "arm"):
        raise UserError(allocation_lines(view)[0])
    raise UserError(f"没有“{name}”这一项。可以查：{'、'.join(dict.fromkeys(column.name for column in columns))}")


async def open_table(view: View, name: TableName) -> Table:
    if name == "访视":
        table = await _visits(view)
    else:
        others = {"受试者": _people, "检查": _labs, "不良事件": _events, "合并用药": _medications}
        table = others[name](view)
    return Table(table.items, table.own, table.shown, _person_columns(view))


def _flag(name: str, read: Callable[[Participant, Any], bool | None], note: str = "") -> Column:
    return Column(name, lambda person, item: YES_NO[read(person, item)], choices=("是", "否"), note=note)


def _person_columns(view: View) -> list[Column]:
    study, fields = view.study, view.study.fields
    site = cache(partial(site_name, study))

    def site_as_typed(typed: str) -> str:
        return site(study.site_id(typed.removesuffix("中心"))) if typed not in map(site, view.sites) else typed

    def dated(anchor: str) -> Column:
        return Column(f"{ANCHOR_NAMES.get(anchor, anchor)}日期", lambda p, _: p.dates.get(anchor), "date")

    def mapped(name: str) -> Column:
        return Column(name, lambda p, _: p.values.get(name))

    def measured(name: str) -> Column:
        return Column(name, lambda p, _: lab.value if (lab := readings.latest(p, name)) else None, note="最近一次")

    return [
        Column("编号", lambda p, _: p.id),
        Column("中心", lambda p, _: site(p.site), choices=[*map(site, view.sites)], spell=site_as_typed),
        Column("状态", lambda p, _: STATUSES[p.status], choices=[*STATUSES.values()]),
        Column("性别", lambda p, _: SEXES.get(p.sex), choices=[*SEXES.values()]),
        Column("年龄", lambda p, _: p.age, "number"),
        *([] if study.blinded else [Column("分组", lambda p, _: p.arm)]),
        *map(dated, dict.fromkeys([ENROLLED, *fields.dates, *ANCHOR_NAMES])),
        Column("退出日期", lambda p, _: p.status_date, "date"),
        Column("退出原因", lambda p, _: p.reason),
        Column("病史", lambda p, _: "；".join(p.history)),
        Column("最佳疗效", lambda p, _: readings.best_response(p), note="到首次进展为止最好的一次，不要求确认"),
        *map(measured, fields.labs),
        *map(mapped, fields.values),
    ]


def _people(_: View) -> Table:
    return Table(lambda _: (None,), [])


def _visit_column(view: View, read: Callable[[Any], str]) -> Column:
    @cache
    def label(visit: str) -> str:
        return plan.label if (plan := view.study.plans.get(visit)) else visit

    return Column("访视", lambda _, item: label(read(item)), spell=partial(visit_called, view.study))


def _labs(view: View) -> Table:
    by_id = view.data.people
    first = cache(lambda code, name: readings.baseline(by_id[code], name))
    last = cache(lambda code, name: readings.latest(by_id[code], name))

    def at_baseline(person: Participant, lab: Lab) -> float | None:
        return readings.number(base.value) if (base := first(person.id, lab.name)) else None

    def change(person: Participant, lab: Lab) -> float | None:
        base, value, before = first(person.id, lab.name), readings.number(lab.value), at_baseline(person, lab)
        if not base or value is None or before is None or base is lab or (lab.on or date.max) < (base.on or date.min):
            return None
        return round(value - before, 9)

    def times_limit(_: Participant, lab: Lab) -> float | None:
        return round(value / lab.high, 9) if lab.high and (value := readings.number(lab.value)) is not None else None

    measured = {each.name for person in view.people for each in person.measures}
    if not (tests := [*view.study.fields.labs, *sorted(measured - {*view.study.fields.labs})]):
        raise UserError("这项研究没有接入检查结果。")
    baseline_is = "基线是首次给药（没有则入组）当天或之前的最后一次"
    columns = [
        Column("项目", lambda _, lab: lab.name, choices=tests, spell=partial(measure_called, view.study)),
        Column("结果", lambda _, lab: lab.value),
        Column("单位", lambda _, lab: lab.unit),
        _visit_column(view, lambda lab: lab.visit),
        Column("日期", lambda _, lab: lab.on, "date"),
        Column("上限倍数", times_limit, "number", note="结果除以研究配置里的正常上限"),
        Column("基线值", at_baseline, "number", note=baseline_is),
        Column("较基线变化", change, "number", note=baseline_is),
        _flag("最近一次", lambda person, lab: last(person.id, lab.name) is lab),
    ]
    return Table(lambda person: person.results, columns, ("项目", "结果", "访视", "日期"))


def _events(_: View) -> Table:
    def grade(_: Participant, event: AdverseEvent) -> int | None:
        return readings.grade(event.grade or event.severity)

    columns = [
        Column("名称", lambda _, event: event.term),
        Column("分级", grade, "number", note="照录入的；轻、中、重度按1、2、3级计"),
        Column("因果关系", lambda _, event: event.causality),
        _flag("药物相关", lambda _, event: readings.is_related(event.causality), "肯定、很可能或可能有关"),
        _flag("SAE", lambda _, event: event.possibly_serious, "标为SAE或符合严重性标准"),
        Column("开始日期", lambda _, event: event.start, "date"),
        Column("结束日期", lambda _, event: event.end, "date"),
        Column("转归", lambda _, event: event.outcome),
    ]
    return Table(lambda person: person.adverse_events, columns, ("名称", "分级", "因果关系", "开始日期"))


def _medications(_: View) -> Table:
    columns = [
        Column("名称", lambda _, drug: drug.name, note="按录入的字面比对，不含别名和类别"),
        Column("剂量", lambda _, drug: drug.dose),
        Column("开始日期", lambda _, drug: drug.start, "date"),
        Column("结束日期", lambda _, drug: drug.end, "date"),
    ]
    return Table(lambda person: person.medications, columns, ("名称", "开始日期"))


async def _visits(view: View) -> Table:
    """An item is a visit's id with the source's entry or, while it is awaited, its window."""
    awaited: defaultdict[str, dict[str, Window]] = defaultdict(dict)
    outside, today = dict[tuple[str, str], int](), view.today
    for agenda in await view.agendas():
        for window in (*agenda.pending, *agenda.on_hold):
            awaited[window.subject][window.plan.id] = window
        outside |= {(each.window.subject, each.window.plan.id): each.days for each in agenda.deviations}

    def state(_: Participant, item: tuple[str, Visit | Window]) -> str | None:
        visit = item[1]
        if isinstance(visit, Visit):
            return "已完成" if visit.actual and visit.actual <= today else MARKS.get(visit.mark)
        return "据报已来" if visit.entry.reported else {"overdue": "已超窗", "on_hold": "暂停"}.get(visit.state, "待做")

    def items(person: Participant) -> Iterable[tuple[str, Visit | Window]]:
        entered = {name: visit for name, visit in person.visits.items() if visit.actual or visit.mark}
        return (entered | awaited[person.id]).items()

    columns = [
        _visit_column(view, lambda item: item[0]),
        Column("访视状态", state, choices=VISIT_STATES, note="已录入的，加上三个月内待做的"),
        Column("日期", lambda _, item: item[1].actual, "date", note="实际日期"),
        Column("超窗天数", lambda person, item: outside.get((person.id, item[0]), 0), "number"),
        Column("疗效", lambda _, item: getattr(item[1], "entry", item[1]).response),
    ]
    return Table(items, columns, ("访视", "访视状态", "日期"))
