"""What `xinglin doctor` tries of a study."""

import asyncio
from pathlib import Path

from bot.feature import Note
from skills.trial.sources.read import read_study
from skills.trial.study.config import load_study
from skills.trial.study.counts import undated


async def check_study(path: Path, ids: set[str]) -> str:
    """Reads the study and its source, and adds its id to `ids`."""
    study = await asyncio.to_thread(load_study, path)
    ids.add(study.id.casefold())
    snapshot = await read_study(study)
    if not snapshot.participants:
        raise Note(f"{study.id} has no participants. If it should, check the source's export rights.")
    if snapshot.unread:
        cell = snapshot.unread[0]
        raise Note(f"{study.id}: {len(snapshot.unread)} cells were not understood, the first at {cell.where}.")
    if study.plans and (unknown := undated(snapshot.participants)):
        raise Note(f"{study.id}: {unknown} participants have no enrolment date, so enrolment by week is unknown.")
    return f"{study.id} has {len(snapshot.participants)} participants."
