"""What a newer tracker would change, and who may put it in the old one's place."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from engine.errors import UserError
from engine.people.staff import RECORDING_ROLES, Scope
from skills.trial.safety.comparing import losses_between
from skills.trial.safety.losses import by_participant
from skills.trial.sources.read import ReadFailed, read_study
from skills.trial.store.view import View
from skills.trial.study.records import Participant, Snapshot

NOT_ALL_YOURS = "上传会替换整张登记表，只有能为其中每个中心记录的人才可以。"


class Changes(NamedTuple):
    added: list[str]
    changed: list[str]
    gone: list[str]
    lost: list[tuple[str, str]]  # each participant who has less than before, and what is missing


def records_for_all(view: View) -> bool:
    return bool(view.caller.roles_in(view.study.id) & RECORDING_ROLES) and _records_for(view, view.data.people.values())


async def read_replacement(view: View, path: Path, sent: Path) -> Snapshot | None:
    """`sent` as the study would read it from `path`. None if either holds a site that is not the person's."""
    if sent.suffix.lower() != path.suffix.lower():
        raise UserError(f"这项研究的登记表是 {path.suffix} 文件，请另存为同样的格式。")
    snapshot = await read_study(await asyncio.to_thread(view.study.with_data_in, sent))
    if not snapshot.participants:
        raise UserError(f"{sent.name}: 没有读到任何受试者。")
    return snapshot if _records_for(view, snapshot.participants) and await _may_overwrite(view, path) else None


def changes(view: View, snapshot: Snapshot) -> Changes:
    old, new = view.data.people, {person.id: person for person in snapshot.participants}
    changed = [code for code, person in new.items() if code in old and old[code] != person]
    lost = by_participant([loss for code in changed for loss in losses_between(old[code], new[code])])
    return Changes(sorted(new.keys() - old.keys()), changed, sorted(old.keys() - new.keys()), lost)


def _records_for(view: View, people: Iterable[Participant]) -> bool:
    return all(view.caller.may_record(Scope(view.study.id, site)) for site in {person.site for person in people})


async def _may_overwrite(view: View, path: Path) -> bool:
    """The file may hold sites that no sync has read yet."""
    if view.caller.may_record(Scope(view.study.id)) or not await asyncio.to_thread(path.exists):
        return True
    try:
        return _records_for(view, (await read_study(view.study)).participants)
    except ReadFailed:
        return False
