"""Contacts, protocol deviations and data queries in chat."""

from typing import Annotated

from pydantic import Field

from engine.errors import UserError
from engine.people.staff import find_staff
from engine.text.dates import parse_span
from engine.turn.answer import Receipt
from engine.turn.commands import Words
from engine.turn.turn import Turn
from skills.trial.chat.booking import UNDO_UNNAMED, storable_remark, undo_visit_note
from skills.trial.chat.subjects import Id, find_subject
from skills.trial.reports.log import UNDONE, Line, Topic, load_log, log_file
from skills.trial.store import records
from skills.trial.store.notes import last_note
from skills.trial.store.records import Kind, Record, Step
from skills.trial.store.view import View, views_of
from skills.trial.wording import framed, section, short, title

Text = Annotated[str, Field(max_length=records.MAX_CHARS, description="用户的原话，不含姓名和电话")]
AnyId = Annotated[str, Field(max_length=80, description="受试者编号；用户没说就留空")]
KINDS: dict[str, Kind] = {"联系": "contact", "偏离": "deviation", "方案偏离": "deviation", "质疑": "query"}
STEPS: dict[str, Step] = {"答复": "answered", "关闭": "closed", "重开": "reopened"}


async def add_record(
    turn: Turn,
    id: Id,  # noqa: A002
    kind: Annotated[Kind, Field(description="contact：随访电话等联系的内容")],
    text: Text,
    when: Annotated[str, Field(description="发生在哪天，用户的原话；没说就留空")] = "",
    owner: Annotated[str, Field(max_length=40, description="质疑交给谁；没说就留空")] = "",
) -> Receipt:
    """登记方案偏离、数据质疑（query）或联系内容。"""
    view, person = await find_subject(turn, id)
    days = parse_span(when, view.today, past=True) if when else None
    day = days.first if days and days.first == days.last else None
    text = await storable_remark(turn, text) + (f"（{days}）" if days and not day else "")
    record = await records.draft_record(view, person, kind, text, day, owner)
    return await _save(turn, view, record)


async def update_query(
    turn: Turn, number: Annotated[int, Field(ge=1, lt=10**15, description="质疑的编号")], step: Step, text: Text = ""
) -> Receipt:
    """答复、关闭或重开一条数据质疑。"""
    for view in await views_of(turn):
        if query := await records.find_record(view, number):
            return await _save(
                turn, view, await records.draft_step(view, query, step, await storable_remark(turn, text))
            )
    raise UserError(f"在你负责的范围内没有质疑 #{number}。")


async def list_records(
    turn: Turn,
    topic: Topic = "",
    id: AnyId = "",  # noqa: A002
    as_file: bool = False,
) -> Receipt:
    """列出或导出登记过的质疑、方案偏离、联系和预约。"""
    subject, parts, empty = await find_subject(turn, id) if id else None, [], True
    for view in [subject.view] if subject else await views_of(turn):
        lines = await load_log(view, topic, subject.person.id if subject else "")
        standing = sorted((each for each in lines if each.state != UNDONE), key=lambda each: each.state != "待答复")
        turn.saw(view.study.id, [subject.person.site] if subject else view.scopes, (e.source.subject for e in lines))
        parts.append(framed(view, f"{topic}记录", section("记录", standing, _worded) or ["没有记录。"]))
        empty = empty and not standing
        if as_file and lines:
            turn.answer.files.append(await log_file(view, topic, lines))
    return Receipt("\n\n".join(parts), empty=empty)


async def undo_record(turn: Turn, id: AnyId = "") -> Receipt:  # noqa: A002
    """撤销用户自己最近记的一条，如预约、已来、延迟、联系、方案偏离或质疑。"""
    subject = await find_subject(turn, id) if id else None
    views, code = ([subject.view], subject.person.id) if subject else (await views_of(turn), None)
    noted = [note.at for view in views if (note := await last_note(view, code))]
    found = [(record, view) for view in views if (record := await records.last_record(view, code))]
    newer = [
        (record, view)
        for record, view in found
        if all(at <= record.at for at in noted) and (subject or turn.now - record.at < UNDO_UNNAMED)
    ]
    if not newer:
        return await undo_visit_note(turn, id)
    record, view = max(newer, key=lambda pair: pair[0].id)
    turn.saw(view.study.id, [records.scope_of(view, record).site], [record.subject])
    turn.effects.append(lambda db: records.undo_record(db, view, record))
    return Receipt(f"{title(view)}{record.subject}\n已撤销{record.name}：{record.text}")


async def _save(turn: Turn, view: View, record: Record) -> Receipt:
    turn.saw(view.study.id, [records.scope_of(view, record).site], [record.subject])
    turn.effects.append(lambda db: records.save_record(db, view, record))
    owner = await find_staff(turn.engine.db, record.owner) if record.owner else None
    said = "，".join(filter(None, [str(record.day or ""), record.text]))
    lines = [f"已记下{record.name}{said and '：'}{said}", f"由{owner.name}处理，待答复。" if owner else ""]
    return Receipt("\n".join(filter(None, [title(view) + record.subject, *lines, "记错了请发“撤销”。"])))


def _worded(line: Line) -> str:
    facts = [line.visit, short(line.day) if line.day else "", line.text, line.state, line.owner and f"{line.owner}负责"]
    made = f"（{line.author} {short(line.at.date())}）"
    return "，".join(filter(None, [f"{line.source.subject} {line.name}", *facts])) + made


async def add_command(turn: Turn, words: Words) -> Receipt:
    return await add_record(turn, words["code"], KINDS[words.match["kind"]], words["text"])


async def update_command(turn: Turn, words: Words) -> Receipt:
    return await update_query(turn, int(words["number"]), STEPS[words.match["step"]], words["text"])
