"""Works out what kind of source a path or address is, and drafts its study."""

import asyncio
from contextlib import suppress
from pathlib import Path

from engine.errors import UserError
from engine.files.tables import read_sheets
from engine.text.folding import label_key
from skills.trial.drafting.draft import Draft, Table, timing_in
from skills.trial.drafting.from_redcap import draft_redcap
from skills.trial.drafting.from_tracker import draft_tracker
from skills.trial.sources.redcap.export import DICTIONARY_HEADINGS, read_export
from skills.trial.sources.sdtm import find_domain, read_domain, visit_key
from skills.trial.study.config import RedcapApi, RedcapExport, Sdtm

# Columns that give away each file of a REDCap export, from the most telling.
EXPORT_FILES = (
    *(("dictionary", {heading}) for heading in DICTIONARY_HEADINGS["field_name"]),
    ("dictionary", {"field_name", "form_name"}),
    ("form_events", {"unique_event_name", "form"}),
    ("events", {"unique_event_name", "day_offset"}),
    ("events", {"unique_event_name", "event_name"}),
)


def draft_study(location: str, token_env: str, open_label: bool) -> Draft:
    if location.startswith(("http://", "https://")):
        from skills.trial.sources.redcap.api import fetch_project  # files need no aiohttp

        source: Table = {"kind": "redcap", "url": location, "token_env": token_env}
        project = asyncio.run(fetch_project(RedcapApi.model_validate(source)))
        return draft_redcap(source | {"project_id": project.id}, project, open_label)
    path = Path(location).resolve()
    if not path.is_dir():
        return draft_tracker(path)
    if find_domain(path, "dm"):
        return _draft_sdtm(path)
    source = {"kind": "redcap_export", **_export_files(path)}
    return draft_redcap(source, read_export(RedcapExport.model_validate(source)), open_label)


def _export_files(folder: Path) -> dict[str, str]:
    headers = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() == ".csv"):
        headers[path] = {label_key(cell) for sheet in read_sheets(path) for row in sheet.rows[:1] for cell in row}
    files: dict[str, str] = {}
    for role, columns in EXPORT_FILES:
        for path, header in headers.items():
            if header.issuperset(map(label_key, columns)):
                files.setdefault(role, str(path))
    exports = [path for path, header in headers.items() if any(column.endswith("complete") for column in header)]
    if "dictionary" not in files or len(exports) != 1:
        raise UserError(f"{folder}: 应有 SDTM 的 dm.xpt，或 REDCap 的数据字典和恰好一个数据文件")
    return files | {"records": str(exports[0])}


def _draft_sdtm(folder: Path) -> Draft:
    source = Sdtm(kind="sdtm", path=folder)
    draft = Draft({"kind": "sdtm", "path": str(folder), "encoding": source.encoding})
    people = read_domain(source, "dm", ["STUDYID", "SITEID"], ["SITEID"])
    draft.name = people[0].get("STUDYID", "") if people else ""
    draft.sites = sorted({row["SITEID"] for row in people} - {""})
    wanted = ["VISITNUM", "VISIT", "VISITDY", "ARMCD"]
    planned = read_domain(source, "tv", wanted, ["VISITNUM"]) or read_domain(source, "sv", wanted, ["VISITNUM"])
    visits: dict[float, Table] = {}
    for row in planned:
        name, day = row.get("VISIT", ""), row.get("VISITDY", "")
        with suppress(ValueError):
            if "unsched" not in name.lower():
                timing = timing_in(name) or ({"day": int(day)} if day not in ("", "0") else {})
                visits.setdefault(float(row["VISITNUM"]), {"id": visit_key(row["VISITNUM"]), "name": name, **timing})
    draft.visits = [visits[number] for number in sorted(visits)]
    draft.doubts.append("访视从 DM.RFSTDTC 算起。SDTM 不记录窗口，请按方案填写。")
    if any(row.get("ARMCD") for row in planned):
        draft.doubts.append("TV 按组列出访视：盲法研究请删去只有某一组才有的访视。")
    return draft
