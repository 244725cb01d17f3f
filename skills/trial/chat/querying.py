"""Questions about the data, in chat."""

import asyncio
from typing import Annotated

from pydantic import Field

from engine.errors import UserError
from engine.queues.outbox import File
from engine.turn.answer import Receipt
from engine.turn.conversation import State
from engine.turn.turn import Turn
from skills.trial import prompts
from skills.trial.chat.subjects import candidates
from skills.trial.query import wording
from skills.trial.query.run import Result, ids_of, run_query
from skills.trial.query.schema import Name, Names, Query, TableName, Where
from skills.trial.store.view import View, views_of
from skills.trial.wording import framed, title

EXPORT = "导出结果"
MAX_FILE_ROWS = 50_000
Table = Annotated[TableName, Field(description=prompts.COLUMNS)]


class LastQuery(State):
    key = "trial.query"
    query: Query | None = None
    studies: tuple[str, ...] = ()


async def query_data(
    turn: Turn,
    table: Table,
    enrolled_only: Annotated[bool, Field(description="false 则含筛选中和筛选失败的")],
    where: Where = [],  # noqa: B006 - pydantic copies a default
    group_by: Names = [],  # noqa: B006
    summarise: Annotated[Names, Field(description="求均值和中位数的项")] = [],  # noqa: B006
    show: Names = [],  # noqa: B006
    sort_by: Annotated[Name, Field(description="降序写 -年龄")] = "",
    as_file: bool = False,
) -> Receipt:
    """筛选或统计受试者、化验、疗效、不良事件和用药数据。可分组计数，算均值、中位数和较基线变化。"""
    query = Query(
        table=table,
        enrolled_only=enrolled_only,
        where=where,
        group_by=group_by,
        summarise=summarise,
        show=show,
        sort_by=sort_by,
    )
    return await _answer(turn, _concerned(await views_of(turn), query), query, as_file)


async def export_last(turn: Turn) -> Receipt:
    last = turn.conversation.recall(LastQuery)
    views = [view for view in await views_of(turn) if view.study.id in last.studies]
    if not (last.query and views):
        raise UserError("这段对话里还没有可以导出的查询结果。")
    return await _answer(turn, views, last.query, as_file=True)


async def run_in_each(turn: Turn, views: list[View], query: Query) -> tuple[list[tuple[View, Result]], list[str]]:
    """The results, and a line for each study that cannot answer. Raises UserError if none can."""
    results, refusals = [], []
    for view in views:
        view.read_by(turn)
        try:
            results.append((view, await run_query(view, query)))
        except UserError as error:
            refusals.append(f"{title(view)}{error}")
    if not results:
        raise UserError("\n".join(refusals))
    return results, refusals


def _concerned(views: list[View], query: Query) -> list[View]:
    """A question about certain participants is not put to a study that has none of them."""
    codes = [code for each in query.where if (each.field, each.op) == ("编号", "=") for code in each.value.split("|")]
    return [view for view in views if any(candidates([view], code.strip()) for code in codes)] or views


async def _answer(turn: Turn, views: list[View], query: Query, as_file: bool) -> Receipt:
    results, refusals = await run_in_each(turn, views, query)
    parts = []
    for view, result in results:
        view.read_by(turn, ids_of(result.rows + result.undecided))
        lines = await asyncio.to_thread(wording.result_lines, result)
        if as_file and len(result.rows) + len(result.undecided) > MAX_FILE_ROWS:
            lines.append(f"没有导出：超过 {MAX_FILE_ROWS} 行，请加条件。")
        elif as_file and (result.rows or result.undecided):
            content = await asyncio.to_thread(wording.workbook, view, result)
            turn.answer.files.append(File(f"{view.study.id}-{query.table}-{view.today}.xlsx", content))
        parts.append(framed(view, "查询", lines))
    turn.conversation.keep(LastQuery(query=query, studies=tuple(view.study.id for view, _ in results)))
    turn.explain(text := "\n\n".join([*parts, *refusals]))
    found = any(result.rows or result.undecided for _, result in results)
    if found and not (as_file or turn.answer.choices):
        turn.answer.choices = [EXPORT]
    return Receipt(text, empty=not (found or any(view.is_stale or view.source.error for view in views)))
