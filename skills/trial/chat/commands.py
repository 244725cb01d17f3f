"""The short messages that code answers."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from engine.turn.answer import Receipt
from engine.turn.commands import Command, Words
from engine.turn.turn import Turn
from skills.trial.chat import querying, records, sae_commands, subjects, watches, watching
from skills.trial.chat.calendar_file import export_calendar
from skills.trial.chat.one_study import command_with_study
from skills.trial.chat.participant import read_clinical_data
from skills.trial.chat.study import Kind, get_study_figures, get_weekly_report, list_problems
from skills.trial.chat.visits import BASIS, get_upcoming_visits
from skills.trial.reports.alert import todays_list
from skills.trial.reports.log import Topic
from skills.trial.store.view import open_views, views_of

LISTS: dict[str, Kind] = {"超窗": "out_of_window", "待录入": "backlog", "数据核查": "data_checks"}
TOPICS: dict[str, Topic] = {"记录": "", "质疑": "质疑", "偏离记录": "方案偏离", "联系记录": "联系", "预约记录": "访视"}
EXPORT, A_LIST = "(?P<export>导出 ?)?", "的?(?:名单|清单|列表)?"
WHO_COMES = "都?有?(?:谁|哪些人)[要会]?来"


async def _today(turn: Turn, _: Words) -> Receipt:
    text = "\n\n".join([await todays_list(turn, view) for view in await views_of(turn)])
    turn.explain(f"{BASIS}\n{text}")
    return Receipt(text)


async def _visits(turn: Turn, words: Words) -> Receipt:
    return await get_upcoming_visits(turn, when=words.match["when"] or words.match["day"])


async def _problems(turn: Turn, words: Words) -> Receipt:
    return await list_problems(turn, LISTS[words.match["list"]], as_file=bool(words["export"]))


async def _weekly(turn: Turn, words: Words) -> Receipt:
    return await get_weekly_report(turn, weeks_ago=bool(words["earlier"]), with_chart=bool(words["export"]))


async def _participant(turn: Turn, words: Words) -> Receipt | None:
    code = subjects.normal(words["code"])
    named = subjects.mentions(await open_views(turn.engine, turn.caller), code)
    is_a_code = [mention.text for mention in named if not mention.may_be_a_date] == [code]
    return await read_clinical_data(turn, code) if is_a_code else None


async def _records(turn: Turn, words: Words) -> Receipt:
    return await records.list_records(turn, TOPICS[words.match["topic"]], as_file=bool(words["export"]))


def _watched(run: Callable[[Turn, Words], Awaitable[Receipt]]) -> Callable[[Turn, Words], Awaitable[Receipt]]:
    """For a command with free text, which may tell of a serious event."""

    async def watch_first(turn: Turn, words: Words) -> Receipt:
        await watching.watch(turn)
        return await run(turn, words)

    return watch_first


LOOK_UPS = [
    Command("今天|今日|晨报", _today, "访视", ["今天"]),
    Command(
        f"(?P<when>明天|后天|本周|这周|下周)|(?P<day>[今明后]天|[本这下]周[一二三四五六日天]?) ?{WHO_COMES}",
        _visits,
        "访视",
        ["明天", "本周", "下周"],
    ),
    Command(
        f"{EXPORT}(?P<list>{'|'.join(LISTS)}){A_LIST}", _problems, "访视", ["超窗", "待录入", "导出超窗", "数据核查"]
    ),
    Command("(?:导出)?(?:访视)?日历", lambda turn, _: export_calendar(turn), "访视", ["导出日历"]),
    Command("入组|入组进度", lambda turn, _: get_study_figures(turn, "enrolment"), "研究", ["入组"]),
    Command("安全性", lambda turn, _: get_study_figures(turn, "safety"), "研究", ["安全性"]),
    Command("(?:(?P<export>导出)|(?P<earlier>上期))? ?周报", _weekly, "研究", ["周报", "导出周报"]),
    Command(f"{EXPORT}(?P<topic>{'|'.join(TOPICS)}){A_LIST}", _records, "记录", ["质疑", "导出记录"]),
]
COMMANDS = [
    *(replace(command_with_study(command), only_looks=True) for command in LOOK_UPS),
    Command(querying.EXPORT, lambda turn, _: querying.export_last(turn)),
    Command(
        rf"(?:登?记|发)(?P<kind>{'|'.join(records.KINDS)})[ :]*{sae_commands.CODE}[ ,:]+(?P<text>.+)",
        _watched(records.add_command),
        "记录",
        ["记偏离 P001 漏做心电图"],
    ),
    Command(
        rf"(?P<step>{'|'.join(records.STEPS)})质疑 ?#?(?P<number>\d{{1,15}})(?:[ ,:]+(?P<text>.*))?",
        _watched(records.update_command),
    ),
    Command("撤销", lambda turn, _: records.undo_record(turn), "记录", ["撤销"]),
    Command(watches.ABOVE_LIMIT, watches.watch_command, "提醒", ["ALT超过3倍就告诉我"]),
    Command("我的关注", lambda turn, _: watches.list_watches(turn), "提醒", ["我的关注"], only_looks=True),
    Command(r"(?:取消|删除)关注 *#?(\d{1,15})", lambda turn, words: watches.cancel_watch(turn, int(words[1]))),
    *sae_commands.COMMANDS,
    Command("(?:[查看]一?[下看]? ?)?(?P<code>[a-z0-9][a-z0-9_/ -]{1,80})", _participant),
]
