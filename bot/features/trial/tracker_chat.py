"""A tracker sent in chat gets the console's preview. It is not kept, and replaces nothing."""

import asyncio
import tempfile
from pathlib import Path
from urllib.parse import quote

from bot.accounts.keys import PREFIX
from engine.errors import UserError
from engine.queues.outbox import File
from engine.turn.answer import Receipt
from engine.turn.skill import Skill
from engine.turn.turn import Turn
from skills.trial.store.view import View, open_views
from skills.trial.study.config import Tracker
from skills.trial.study.records import Snapshot
from skills.trial.sync.replacement import NOT_ALL_YOURS, Changes, changes, read_replacement, records_for_all

SUFFIXES = {".xlsx", ".xlsm", ".xls", ".csv"}
LISTED = 5


class TrackerFilesSkill(Skill):
    name = "tracker_files"

    def __init__(self, public_url: str | None) -> None:
        self._public_url = public_url

    async def take_file(self, turn: Turn, file: File) -> Receipt | None:
        if Path(file.name).suffix.lower() not in SUFFIXES:
            return None
        turn.answer.personal = True  # an error may quote a cell
        readings, refusals = [], []
        for view in await open_views(turn.engine, turn.caller):
            if isinstance(source := view.study.source, Tracker):
                try:
                    snapshot = await _read(view, source.path, file)
                    readings.append((view, snapshot, await asyncio.to_thread(changes, view, snapshot)))
                except UserError as error:
                    refusals.append(f"{view.study.id}：{error}")
        if not readings:
            return Receipt("\n".join(["这份表没有导入。", *refusals])) if refusals else None
        # Of several studies, it is that of which it has the most participants.
        view, snapshot, found = max(readings, key=lambda each: len(each[1].participants) - len(each[2].added))
        return Receipt("\n".join([*_preview(turn, view, snapshot, found), self._how_to_confirm(view)]))

    def _how_to_confirm(self, view: View) -> str:
        if not self._public_url:
            return "现有数据没有改动。要替换，请在控制台的研究页上传并确认。"
        link = f"{self._public_url}{PREFIX}/studies/{quote(view.study.id, safe='')}/tracker"
        return f"现有数据没有改动。要替换，请在这里上传并确认（发“控制台”登录）：\n{link}"


async def _read(view: View, path: Path, file: File) -> Snapshot:
    folder = await asyncio.to_thread(tempfile.TemporaryDirectory)
    try:
        sent = Path(folder.name, file.name)
        await asyncio.to_thread(sent.write_bytes, file.content)
        if records_for_all(view) and (snapshot := await read_replacement(view, path, sent)):
            return snapshot
        raise UserError(NOT_ALL_YOURS)
    finally:
        await asyncio.to_thread(folder.cleanup)


def _preview(turn: Turn, view: View, snapshot: Snapshot, found: Changes) -> list[str]:
    added, changed, gone, lost = found
    turn.saw(view.study.id, {*view.sites, *(person.site for person in snapshot.participants)}, [*changed, *gone])
    counts = f"读到 {len(snapshot.participants)} 人，新增 {len(added)} 人，有变化 {len(changed)} 人"
    lines = [f"{view.study.id} 登记表：{counts}。"]
    if lost:
        lines += [f"{len(lost)} 人的记录比现在少：", *map(" ".join, lost[:LISTED])]
    if gone:
        lines.append(f"将被删去 {len(gone)} 人：{'、'.join(gone[:LISTED])}{' 等' if gone[LISTED:] else ''}")
    if guessed := [f"{column.heading}→{column.meaning}" for column in snapshot.columns if column.guessed]:
        lines.append(f"猜的列：{'、'.join(guessed[:LISTED])}{' 等' if guessed[LISTED:] else ''}")
    if unread := len(snapshot.unread) + len(snapshot.unchecked):
        lines += [f"没读懂 {unread} 处", *(f"{cell.where}：{cell.reason}" for cell in snapshot.unread[:LISTED])]
    return lines
