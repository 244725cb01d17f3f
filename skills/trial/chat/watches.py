"""A watch is a query that one person made in chat, kept as a JSON skill. It tells them of each new row once."""

import asyncio
import hashlib
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from engine.definitions.schema import Definition
from engine.definitions.store import load_definitions, retire_definition, write_definition
from engine.errors import UserError
from engine.text.numerals import NUMERALS, number
from engine.turn.answer import Receipt
from engine.turn.commands import Words
from engine.turn.questions import Question
from engine.turn.turn import Turn
from skills.trial.chat.querying import Table, run_in_each
from skills.trial.query import wording
from skills.trial.query.run import Result, run_query
from skills.trial.query.schema import Condition, Query, Where
from skills.trial.store import watched
from skills.trial.store.view import View, synced_views, views_of
from skills.trial.wording import LIST_LINES, framed, section

ACTION, CONFIRM = "data_watch", "trial.watch"
YES, NO = "确认关注", "不用了"
MAX_WATCHES = 20
DAYTIME = "7-21"
ABOVE_LIMIT = (
    rf"(?:以后|如果)*(?P<lab>[a-z][a-z0-9-]{{1,11}}) ?(?:超过|大于|高于|>) ?(?P<times>[\d.{NUMERALS}]{{1,5}})倍"
    "(?:正常值?)?(?:上限|uln)?,?就?(?:告诉|通知|提醒)我"
)


async def watch_data(
    turn: Turn,
    table: Table,
    where: Where,
    hour: Annotated[int, Field(ge=-1, le=23, description="用户要每天定时查才写几点，早上是 8")] = -1,
) -> Receipt:
    """以后数据一符合条件就告诉用户（关注）。先试运行，由用户点按钮确认。"""
    if len(await _own(turn)) >= MAX_WATCHES:
        raise UserError(f"每人最多 {MAX_WATCHES} 条关注，请先取消不用的。")
    query = Query(table=table, where=where)
    results, refusals = await run_in_each(turn, await views_of(turn), query)
    parts = []
    for view, result in results:
        view.read_by(turn, result.subjects)
        parts.append(framed(view, "试运行", await asyncio.to_thread(wording.result_lines, result)))
    name, often = f"watch-{turn.id}", f"每天{hour}点查一次" if hour >= 0 else "每天7点到21点每小时查一次"
    studies = [view.study.id for view, _ in results]
    definition = Definition(
        name=name,
        description=f"{'、'.join(studies)} {wording.definition(results[0][1])}，{often}",
        trigger_type="cron",
        cron_schedule=f"0 {hour if hour >= 0 else DAYTIME} * * *",
        recipients=[turn.caller.id],
        action=ACTION,
        arguments={"query": query.model_dump(exclude_defaults=True), "studies": studies},
    )
    turn.ask(Question(CONFIRM, choices=[YES, NO], details={"definition": definition.model_dump_json()}))
    ask = f"还没有生效。确认后{often}，每条只告诉你一次。回复“{YES}”或“{NO}”。"
    return Receipt("\n\n".join([*parts, *refusals, ask]), key=CONFIRM)


async def watch_command(turn: Turn, words: Words) -> Receipt | None:
    """ALT超过3倍就告诉我."""
    try:
        limit = Condition(field="上限倍数", op=">", value=f"{number(words.match['times']):g}")
        return await watch_data(turn, "检查", [Condition(field="项目", op="=", value=words["lab"]), limit])
    except ValueError:
        return None
    except UserError:
        if turn.engine.model:
            return None  # it may know the test by another name
        raise


async def take_confirmation(turn: Turn, question: Question) -> Receipt | None:
    if turn.request.text not in (YES, NO) or (question.passed_over and turn.request.text == NO):
        return None
    turn.close(CONFIRM)
    if turn.request.text == NO:
        return Receipt("好，没有设关注。")
    definition = Definition.model_validate_json(question.details["definition"])
    turn.effects.append(lambda db: write_definition(db, definition, turn.caller.id, turn.now))
    turn.answer.personal = True
    return Receipt(f"已关注：{definition.description}。发“我的关注”可查看或取消。")


async def list_watches(turn: Turn) -> Receipt:
    """列出用户的关注和编号。"""
    turn.answer.personal = True
    lines = [f"#{code} {each.description}" for code, each in (await _own(turn)).items()]
    return Receipt("\n".join([*lines, "回复“取消关注 编号”可取消。"]) if lines else "你没有关注。")


async def cancel_watch(turn: Turn, number: int) -> Receipt:
    """按编号取消一条关注。"""
    if not (definition := (await _own(turn)).get(str(number))):
        raise UserError(f"你没有关注 #{number}。发“我的关注”可查看。")
    turn.answer.personal = True
    turn.effects.append(lambda db: retire_definition(db, definition.name, turn.caller.id))
    return Receipt(f"已取消关注：{definition.description}")


async def run_watch(turn: Turn, arguments: Mapping[str, Any]) -> str:
    """The action of a watch: what it has not told this person yet, with their rights as they are now."""
    query, watch, me = Query.model_validate(arguments.get("query")), turn.request.text, turn.caller.id
    told, parts = await watched.told(turn.engine.db, me, watch), []
    fresh: dict[str, str] = {}
    for view in await synced_views(turn):
        if view.study.id in arguments.get("studies", [view.study.id]):
            heading, lines = await _findings(view, query)
            new = {key: line for line in lines if (key := _digest(view, line)) not in told}
            shown = dict([*new.items()][: 5 * LIST_LINES])  # the rest follow in later runs
            fresh |= shown
            if shown:
                view.read_by(turn)
                parts.append(framed(view, heading, section("新发现", [*new.values()], str, len(shown))))
    if fresh:
        turn.effects.append(lambda db: watched.remember(db, me, watch, told | fresh.keys()))
    return "\n\n".join(parts)


async def _findings(view: View, query: Query) -> tuple[str, list[str]]:
    try:
        result = await run_query(view, query)
    except UserError as error:
        return "你的关注", [f"⚠️这条关注查不了：{error}"]
    return f"你的关注：{wording.definition(result)}", await asyncio.to_thread(_lines, result)


def _lines(result: Result) -> list[str]:
    """A row that cannot be judged is told too, so that silence means that nothing fits."""
    unsure = [f"{wording.row_line(result, row)}（无法判断）" for row in result.undecided]
    return [*(wording.row_line(result, row) for row in result.rows), *unsure]


def _digest(view: View, line: str) -> str:
    return hashlib.sha256(f"{view.study.id} {line}".encode()).hexdigest()[:16]


async def _own(turn: Turn) -> dict[str, Definition]:
    """By number, which is that of the turn that made it."""
    return {
        name.removeprefix("watch-"): stored.definition
        for name, stored in (await load_definitions(turn.engine.db)).items()
        if stored.definition.action == ACTION and stored.definition.recipients == [turn.caller.id]
    }
