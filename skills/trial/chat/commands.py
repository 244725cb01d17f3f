"""The short messages that code answers."""

from engine.turn.answer import Receipt
from engine.turn.commands import Command, Words
from engine.turn.turn import Turn
from skills.trial.chat import sae_commands, subjects
from skills.trial.chat.booking import undo_visit_note
from skills.trial.chat.participant import read_clinical_data
from skills.trial.chat.study import Kind, get_study_figures, get_weekly_report, list_problems
from skills.trial.chat.visits import BASIS, get_upcoming_visits
from skills.trial.reports.alert import todays_list
from skills.trial.store.view import open_views, views_of

LISTS: dict[str, Kind] = {"超窗": "out_of_window", "待录入": "backlog", "数据核查": "data_checks"}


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
    code = subjects.normal(words[0])
    named = subjects.mentions(await open_views(turn.engine, turn.caller), code)
    is_a_code = [mention.text for mention in named if not mention.may_be_a_date] == [code]
    return await read_clinical_data(turn, code) if is_a_code else None


COMMANDS = [
    Command("今天|今日|晨报", _today, "访视", ["今天"]),
    Command("(?P<when>明天|后天|本周|这周|下周)|(?P<day>今天|明天) ?谁来", _visits, "访视", ["明天", "本周", "下周"]),
    Command(f"(?P<export>导出 ?)?(?P<list>{'|'.join(LISTS)})", _problems, "访视", ["超窗", "待录入", "导出超窗"]),
    Command("撤销", lambda turn, _: undo_visit_note(turn), "访视", ["撤销"]),
    Command("入组|入组进度", lambda turn, _: get_study_figures(turn, "enrolment"), "研究", ["入组"]),
    Command("安全性", lambda turn, _: get_study_figures(turn, "safety"), "研究", ["安全性"]),
    Command("(?:(?P<export>导出)|(?P<earlier>上期))? ?周报", _weekly, "研究", ["周报", "导出周报"]),
    *sae_commands.COMMANDS,
    Command("[a-z0-9][a-z0-9_/ -]{1,80}", _participant),
]
