"""Data findings. Each opens once, and closes when a sync no longer finds it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from engine.db.pool import Connection
from engine.people.staff import ALL_SITES
from skills.trial.store import syncs
from skills.trial.store.view import View
from skills.trial.study.records import Snapshot

SHORT_LABEL = re.compile(r"[^<>\n]{1,20}")  # others are whole questions, or HTML
KINDS = {
    "missing": "必填项未填",
    "out_of_range": "超出范围",
    "wrong_type": "格式不对",
    "invalid_choice": "不是可选值",
    "hidden_value": "不该填却有值",
    "rule": "不符合规则",
    "unread": "无法识别",
    "prohibited": "禁用药",
}


class Fault(NamedTuple):
    key: str
    subject: str
    site: str  # ALL_SITES when it concerns no one participant
    kind: str
    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.subject} {self.place}：{self.message or KINDS.get(self.kind, self.kind)}".strip()


@dataclass(frozen=True)
class OpenFinding:
    id: int
    fault: Fault
    opened_at: datetime


def faults_in(snapshot: Snapshot, sites: Mapping[str, str]) -> Iterator[Fault]:
    """`sites` gives each participant's site. A blank that the dictionary allows is no fault."""
    for found in snapshot.findings:
        if found.required or found.kind != "missing":
            label = found.label if SHORT_LABEL.fullmatch(found.label) else found.field
            field = label if label.lower() == found.field.lower() else f"{label}（{found.field}）"
            place = " ".join(filter(None, (found.event, field, found.instance and f"#{found.instance}")))
            yield Fault(found.key, found.subject, sites.get(found.subject, ALL_SITES), found.kind, place, found.message)
    for cell in snapshot.unread:
        # Not by address, which an inserted row would change.
        key = f"unread|{cell.subject or cell.where}|{cell.text}|{cell.reason}"
        place = cell.where.removeprefix(cell.subject + " ")
        message = f"“{cell.text}”{cell.reason}" if cell.text else cell.reason
        yield Fault(key, cell.subject, sites.get(cell.subject, ALL_SITES), "unread", place, message)


def unchecked_in(snapshot: Snapshot, sites: Mapping[str, str]) -> list[tuple[str | None, str, int]]:
    """A site, a reason and how often it applies. A check that failed for everyone has no site."""
    reasons = Counter(
        (sites.get(item.subject, ALL_SITES) if item.subject else None, f"{item.field} {item.reason}".strip())
        for item in snapshot.unchecked
    )
    return [(site, reason, count) for (site, reason), count in reasons.items()]


async def store_findings(db: Connection, study_id: str, faults: list[Fault], now: datetime) -> list[Fault]:
    """Returns those that are new."""
    rows = await db.fetch(
        f"SELECT id, {', '.join(Fault._fields)} FROM trial_finding WHERE study = $1 AND closed_at IS NULL", study_id
    )
    before = {(row["key"], row["subject"], row["site"]): row for row in rows}
    current: dict[tuple[str, str, str], Fault] = {}
    repeats: Counter[str] = Counter()
    for fault in faults:
        repeats[fault.key] += 1
        numbered = fault._replace(key=f"{fault.key}#{repeats[fault.key]}")
        current[numbered[:3]] = numbered
    fixed = [row["id"] for key, row in before.items() if key not in current]
    await db.execute("UPDATE trial_finding SET closed_at = $2 WHERE id = ANY($1)", fixed, now)
    await db.fetchmany(
        "UPDATE trial_finding SET place = $2, message = $3 WHERE id = $1",
        [
            (row["id"], fault.place, fault.message)
            for key, fault in current.items()
            if (row := before.get(key)) and (row["place"], row["message"]) != (fault.place, fault.message)
        ],
    )
    new = [fault for key, fault in current.items() if key not in before]
    await db.insert_rows("trial_finding", ["study", "opened_at", *Fault._fields], [(study_id, now, *f) for f in new])
    return new


async def open_findings(view: View, *, untold: bool = False) -> list[OpenFinding]:
    """Prohibited medication first, then the oldest. `untold` leaves out what this person has been sent."""
    sql = f"""SELECT id, opened_at, {", ".join(Fault._fields)} FROM trial_finding found
              WHERE study = $1 AND site = ANY($2) AND closed_at IS NULL AND NOT EXISTS (
                  SELECT FROM trial_told told
                  WHERE staff_id = $3 AND (told.study, told.site) = (found.study, found.site) AND finding >= found.id)
              ORDER BY kind <> 'prohibited', id"""
    rows = await view.engine.db.fetch(sql, view.study.id, view.scopes, view.caller.id if untold else None)
    return [OpenFinding(number, Fault(*fault), opened_at) for number, opened_at, *fault in rows]


async def mark_told(db: Connection, view: View, findings: list[OpenFinding]) -> None:
    sql = """INSERT INTO trial_told (staff_id, study, site, finding) SELECT $1, $2, unnest($3::text[]), $4
             ON CONFLICT (staff_id, study, site) DO UPDATE SET finding = greatest(trial_told.finding, $4)"""
    await db.execute(sql, view.caller.id, view.study.id, view.scopes, max(finding.id for finding in findings))


async def unchecked(view: View) -> Counter[str]:
    """What could not be checked, by reason."""
    reasons: Counter[str] = Counter()
    for site, reason, count in await syncs.listed(view.engine.db, view.study.id, "unchecked"):
        if site is None or view.shows(site):
            reasons[reason] += count
    return reasons
