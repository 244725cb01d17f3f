"""What code makes of a message before any model: a few short commands, and what must never wait for a model."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from engine.errors import UserError
from engine.turn.skill import Prose, Reading
from engine.turn.tools import Receipt
from engine.turn.turn import Turn
from skills.trial.chat import drugs, sae, subjects
from skills.trial.chat.participant import read_clinical_data
from skills.trial.chat.study import Kind, get_study_figures, get_weekly_report, list_problems
from skills.trial.chat.subjects import Mention, Subject
from skills.trial.chat.visits import BASIS, get_upcoming_visits
from skills.trial.reports.alert import todays_list
from skills.trial.reports.figures import allocation_lines
from skills.trial.safety.noticing import signs
from skills.trial.store.view import View, open_views, views_of
from skills.trial.wording import title

HELP = [
    "访视：今天 / 明天 / 本周 / 下周 / 超窗 / 待录入 / 受试者编号",
    "研究：入组 / 安全性 / 周报 / 数据核查 / 导出周报 / 导出超窗 / 导出待录入",
    "SAE：编号 住院了 / SAE / 关闭SAE 编号 已上报（PI）",
]
_LISTS: dict[str, Kind] = {"超窗": "out_of_window", "待录入": "backlog", "数据核查": "data_checks"}
_CODE = r"([A-Za-z0-9][A-Za-z0-9_/.-]{0,79})号?"
_CLOSE = re.compile(rf"关闭\s*SAE[\s:]*{_CODE}(?:\s*#(\d{{1,15}}))?[\s,:]*(.{{0,200}})", re.IGNORECASE)
_LEARNED = re.compile(rf"{_CODE}\s*的?获知时间[\s:是]*(.+)")
_ALLOCATION = re.compile("哪一?[个]?组(?!织)|什么组|[两各每]组|分组(?!器)|组别|安慰剂|试验组|对照组|[揭破]盲")


async def _today(turn: Turn) -> Receipt:
    text = "\n\n".join([await todays_list(turn, view) for view in await views_of(turn)])
    turn.explain(f"{BASIS}\n{text}")
    return Receipt(text)


COMMANDS: dict[str, Callable[[Turn], Awaitable[Receipt]]] = {
    **dict.fromkeys(("今天", "今日", "晨报"), _today),
    **{when: partial(get_upcoming_visits, when=when) for when in ("明天", "后天", "本周", "这周", "下周")},
    **{f"{when}谁来": partial(get_upcoming_visits, when=when) for when in ("今天", "明天")},
    **{name: partial(list_problems, kind=kind) for name, kind in _LISTS.items()},
    **{f"导出{name}": partial(list_problems, kind=kind, as_file=True) for name, kind in _LISTS.items()},
    **dict.fromkeys(("入组", "入组进度"), partial(get_study_figures, topic="enrolment")),
    "安全性": partial(get_study_figures, topic="safety"),
    "SAE": partial(get_study_figures, topic="sae_clocks"),
    "周报": get_weekly_report,
    "导出周报": partial(get_weekly_report, with_chart=True),
    "上期周报": partial(get_weekly_report, weeks_ago=1),
}


async def read(turn: Turn) -> Reading | None:
    text, views = subjects.normal(turn.text), await open_views(turn.engine, turn.caller)
    named = subjects.mentions(views, text)
    try:
        if answer := await _command(turn, text.rstrip("?。!"), named):
            return Reading(answer, complete=True)
    except UserError as error:
        # What was refused as a command may still tell of an event.
        if not any(sign.criterion != "other" for sign in signs(text)):
            return Reading(str(error), complete=True)
        turn.receipts.append(Receipt(str(error)))

    quoted = subjects.mentions(views, subjects.normal(turn.quote))
    last = _spoken_of(turn, views, quoted)
    _note_participants(turn, [*quoted, *named])
    sure = list({found[0].person.id: found[0] for *_, found in named if len(found) == 1}.values())
    events = await sae.read_events(turn, views, text, named, last)
    try:
        await drugs.read_drugs(turn, sure, last if not named else None, _without(text, named))
    except UserError as error:
        turn.readings[drugs.NAME] = Reading(str(error), prose=Prose.WITHHELD)
    if events:
        turn.readings = {sae.NAME: events, **turn.readings}
    return _about_allocation(views, text, named) or _who_is_named(named)


async def _command(turn: Turn, text: str, named: Sequence[Mention]) -> str:
    if command := COMMANDS.get(text.upper().replace(" ", "")):
        return (await command(turn)).text
    if len(named) == 1 and named[0].text == text and not named[0].may_be_a_date:
        return (await read_clinical_data(turn, text)).text
    if closing := _CLOSE.fullmatch(text):
        code, number, outcome = closing.groups()
        return await sae.close(turn, await subjects.find_subject(turn, code), int(number) if number else None, outcome)
    if learned := _LEARNED.fullmatch(text):
        return await sae.set_learned(turn, await subjects.find_subject(turn, learned[1]), learned[2])
    return ""


def _spoken_of(turn: Turn, views: Sequence[View], quoted: Sequence[Mention]) -> Subject | None:
    """Whom 他 means: the one participant in the quoted message, or without any there, the last of the conversation."""
    if not (codes := [mention for mention in quoted if not mention.may_be_a_date]):
        return subjects.last_subject(turn, views)
    people = {subject.person.id: subject for mention in codes for subject in mention.subjects}
    return people.popitem()[1] if len(people) == 1 else None


def _note_participants(turn: Turn, named: Sequence[Mention]) -> None:
    """What is said of a participant is participant data, also when nothing is looked up, and also in a quote."""
    for mention in named:
        for subject in mention.subjects:
            turn.saw(subject.view.study.id, [subject.person.site])
        if len(mention.subjects) == 1 and not mention.may_be_a_date:
            subjects.attend(turn, mention.subjects[0])


def _without(text: str, named: Sequence[Mention]) -> str:
    for mention in reversed(named):
        text = f"{text[: mention.start]} {text[mention.end :]}"
    return text


def _about_allocation(views: Sequence[View], text: str, named: Sequence[Mention]) -> Reading | None:
    """A model is not left to guess at who is in which group."""
    concerned = [subject.view for mention in named for subject in mention.subjects] or views
    blinded = {view.study.id: view for view in concerned if view.study.blinded}
    if not (blinded and _ALLOCATION.search(text)) or re.search("DRG|DIP|医保", text, re.IGNORECASE):
        return None
    refusal = "\n".join(title(view) + allocation_lines(view)[0] for view in blinded.values())
    return Reading(refusal, f"已答复：{refusal}", prose=Prose.WITHHELD)


def _who_is_named(named: Sequence[Mention]) -> Reading | None:
    known = [f"“{text}”若指受试者，是 {found[0].person.id}" for *_, text, found in named if len(found) == 1]
    return Reading(observation="；".join(known)) if known else None
