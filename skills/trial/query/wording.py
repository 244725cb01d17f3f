"""A query's result as a message, and as a workbook."""

import statistics
from collections import defaultdict

from engine.files.tables import write_workbook
from skills.trial.query.conditions import as_number
from skills.trial.query.run import Result, Row, ids_of
from skills.trial.query.tables import Column, Value
from skills.trial.store.view import View
from skills.trial.wording import LIST_LINES, data_age, section, title

IDS_SHOWN = 20
SELF_EXPLAINING = ("项目", "名称", "访视", "访视状态", "日期", "开始日期", "性别", "状态", "中心", "因果关系", "结果")


def definition(result: Result) -> str:
    query = result.query
    scope = f"{'已入组' if query.enrolled_only else '全部'}受试者" + f"的{query.table}" * (query.table != "受试者")
    used = [*(each.column for each in result.filters), *result.groups, *result.measures]
    notes = {column.note: f"{column.name}：{column.note}" for column in used if column.note}
    conditions = "，".join([scope, *(each.wording for each in result.filters)])
    return conditions + (f"（{'；'.join(notes.values())}）" if notes else "")


def result_lines(result: Result) -> list[str]:
    lines = [f"口径：{definition(result)}", *_figures(result)]
    if by := result.query.sort_by:
        heading = f"按{by.removeprefix('-')}{'从大到小' if by.startswith('-') else '从小到大'}"
        lines += section(heading, result.rows, lambda row: row_line(result, row))
    elif result.groups or result.measures or len(result.rows) > LIST_LINES or not result.shown:
        lines += [f"计入：{some_ids(result.rows)}"] if result.rows else []
    else:
        lines += [f"· {row_line(result, row)}" for row in result.rows]
    return [*lines, *caveats(result)]


def caveats(result: Result) -> list[str]:
    if not result.undecided:
        return result.warnings
    lacking = [
        each.column.name
        for each in result.filters
        if any(each.test(each.column.read(*row)) is None for row in result.undecided)
    ]
    gap = f"⚠️另有 {_count(result, result.undecided)}的{'或'.join(dict.fromkeys(lacking))}空缺或读不出，没有计入"
    return [f"{gap}：{some_ids(result.undecided)}", *result.warnings]


def row_line(result: Result, row: Row) -> str:
    cells = [(column.name, _text(column.read(*row))) for column in result.shown]
    said = (text if name in SELF_EXPLAINING else f"{name} {text or '未填'}" for name, text in cells)
    return f"{row[0].id} {'，'.join(filter(None, said))}".strip()


def some_ids(rows: list[Row]) -> str:
    ids = ids_of(rows)
    return "、".join(ids[:IDS_SHOWN]) + (f" 等 {len(ids)} 人" if len(ids) > IDS_SHOWN else "")


def workbook(view: View, result: Result) -> bytes:
    def sheet(rows: list[Row]) -> list[list[Value]]:
        header: list[Value] = ["编号", *(column.name for column in result.shown)]
        return [header, *([row[0].id, *(_cell(column.read(*row)) for column in result.shown)] for row in rows)]

    about = ["说明", title(view) + definition(result), *_figures(result, len(result.rows)), *caveats(result)]
    sheets = {
        result.query.table: sheet(result.rows),
        **({"无法判断": sheet(result.undecided)} if result.undecided else {}),
    }
    return write_workbook({**sheets, "说明": [[line] for line in (*about, f"{view.now:%F %R} 导出，{data_age(view)}")]})


def _figures(result: Result, limit: int = LIST_LINES) -> list[str]:
    people = len({person.id for person, _ in result.rows})
    share = f"，占 {result.population} 人的 {people / result.population:.1%}" if people and result.filters else ""
    total = f"共 {_count(result, result.rows)}{share}"
    if not result.groups:
        return [total, *(_summary(column, result.rows) for column in result.measures if result.rows)]
    groups: defaultdict[tuple[Value, ...], list[Row]] = defaultdict(list)
    for key, row in zip(
        zip(*([c.read(*r) for r in result.rows] for c in result.groups), strict=True), result.rows, strict=True
    ):
        groups[key].append(row)

    def line(key: tuple[Value, ...]) -> str:
        rows, name = groups[key], "、".join(_text(value) or "未填" for value in key)
        count = _count(result, rows) + f"（{len(rows) / people:.1%}）" * (result.query.table == "受试者")
        return "；".join([f"{name}：{count}", *(_summary(column, rows) for column in result.measures)])

    heading = "按" + "、".join(column.name for column in result.groups)
    return [total, *section(heading, sorted(groups, key=lambda key: -len(groups[key])), line, limit)]


def _summary(column: Column, rows: list[Row]) -> str:
    values = sorted(number for row in rows if (number := as_number(column.read(*row))) is not None)
    if not values:
        return f"{column.name}：没有数值"
    mean, count = statistics.fmean(values), len(values)
    spread = f"，标准差 {_text((sum((v - mean) ** 2 for v in values) / (count - 1)) ** 0.5)}" if count > 1 else ""
    gaps = f"，另 {len(rows) - count} 条没有数值" if count < len(rows) else ""
    middle = f"中位数 {_text(statistics.median(values))}，范围 {_text(values[0])}～{_text(values[-1])}"
    return f"{column.name}：均值 {_text(mean)}{spread}，{middle}（n={count}{gaps}）"


def _count(result: Result, rows: list[Row]) -> str:
    if result.query.table == "受试者":
        return f"{len(rows)} 人"
    return f"{len(rows)} 条（{len({person.id for person, _ in rows})} 人）"


def _text(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}".rstrip("0").rstrip(".")
    return "" if value is None else str(value)


def _cell(value: Value) -> Value:
    """A plain number is stored as one, so that Excel can add it up. A code such as 01 stays text."""
    number = as_number(value)
    return number if number is not None and value in (f"{number:g}", str(number)) else value
