"""From a study to a snapshot of its data."""

import asyncio
from collections.abc import Collection

from engine.errors import UserError
from skills.trial.sources import sdtm
from skills.trial.sources.redcap import export
from skills.trial.sources.redcap.reader import RedcapReader
from skills.trial.sources.tracker.reader import TrackerReader
from skills.trial.study.config import RedcapApi, RedcapExport, Sdtm, Study, Tracker
from skills.trial.study.counts import undated
from skills.trial.study.records import Snapshot, Unchecked


class ReadFailed(UserError):
    """The source could not be read in full, so the last good data must stay. Its text is safe to show and to log."""


async def read_study(study: Study, known: Collection[str] = ()) -> Snapshot:
    """`known` are the ids of the last good read, against which this one is checked."""
    try:
        snapshot = await _read(study, known)
    except UserError as error:
        raise ReadFailed(str(error)) from error
    if known and not snapshot.participants:
        raise ReadFailed("数据源里一个人也没有了")
    if study.plans and undated(snapshot.participants):
        snapshot.unchecked.append(Unchecked("fields.dates.enrolled", "有人没有入组日期，每周入组人数和入组速度不详"))
    return snapshot


async def _read(study: Study, known: Collection[str]) -> Snapshot:
    match source := study.source:
        case RedcapApi():
            from skills.trial.sources.redcap.api import fetch_project  # files need no aiohttp

            project = await fetch_project(source, known)
            return await asyncio.to_thread(lambda: RedcapReader(study, project).read())
        case RedcapExport():
            return await asyncio.to_thread(lambda: RedcapReader(study, export.read_export(source)).read())
        case Tracker():
            return await asyncio.to_thread(lambda: TrackerReader(study, source).read())
        case Sdtm():
            return await asyncio.to_thread(sdtm.read_sdtm, study, source)
