"""Turns a source's cells into participants, one cell at a time, so that a bad cell costs only itself."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import NamedTuple, TypeVar

from engine.clock import Clock
from engine.errors import UserError
from engine.masking.identifiers import find_identifiers
from engine.masking.names import find_names
from engine.text.folding import label_key, narrow
from skills.trial.sources import words
from skills.trial.sources.dates import Unreadable, read_date, read_partial, split_time
from skills.trial.sources.entries import read_entry
from skills.trial.sources.responses import UNREAD, date_progression, read_response
from skills.trial.study.config import DateOrder, Study
from skills.trial.study.records import (
    ENROLLED,
    EXITS,
    AdverseEvent,
    Lab,
    Medication,
    Participant,
    Snapshot,
    Status,
    Unread,
)
from skills.trial.study.rules import check_rules
from skills.trial.study.seriousness import CRITERIA, criteria_in

T = TypeVar("T")

MAX_TEXT = 200
STRUCK = "[已隐去]"
ARM_WORDS = ("试验组", "实验组", "对照组", "治疗组", "干预组", "安慰剂组", "安慰剂", "placebo")


class Cell(NamedTuple):
    text: str
    where: str
    code: str = ""  # of a choice, whose label is the text


Row = Mapping[str, Cell]  # the filled cells, by their roles in `Fields.roles`


class Builder:
    def __init__(self, study: Study, order: DateOrder | None = None, arm_names: Iterable[str] = ()) -> None:
        self.study = study
        self.order = order
        self.snapshot = Snapshot([])
        self.today = Clock().now().date()
        self._scrubbed: dict[str, str] = {}
        self._statuses = {label_key(word): status for word, status in study.fields.statuses.items()}
        self._names: list[str] = []
        self._id_lengths: set[int] = set()
        telling = [name for name in arm_names if len(name.encode()) > 3]  # not "A" or "1", which are everywhere
        secrets = {*ARM_WORDS, *telling, *study.blinding.words} - {""} if study.blinded else set()
        struck = [rf"(?<![a-z]){re.escape(word)}(?![a-z])" for word in sorted(secrets, key=len, reverse=True)]
        self._struck = re.compile("|".join(struck), re.IGNORECASE) if struck else None

    def start(self, subject: str, row: Row, names: Iterable[str] = ()) -> Participant:
        """A participant from their once-only facts. `names` identify them, and are struck from their free text."""
        self._names = sorted((name for name in names if len(name) > 1 and not name.isdigit()), key=len, reverse=True)
        person = Participant(subject, self._site(subject, row))
        for role, cell in row.items():
            kind, _, name = role.partition(".")
            if kind == "dates" and words.status_of(cell.text) in ("screening", "screen_failed"):
                row = {"status": cell, **row}  # 筛败, written where the date of enrolment would be
            elif kind == "dates":
                self._set_date(person, name, cell)
            elif kind == "values":
                person.values[name] = self.text(cell)
            elif kind == "aliases" and label_key(cell.text) not in words.NOTHING:
                person.aliases.append(cell.text)
        if "arm" in row and not self.study.blinded:
            person.arm = row["arm"].text
        person.sex = self._word(person, row.get("sex"), words.SEXES, "性别无法识别") or ""
        person.age = self._age(person, row)
        self._set_status(person, row)
        self._set_death(person, row.get("death_date"))
        return person

    def add(self, person: Participant, row: Row, key: str = "", visit: str = "") -> None:
        """The adverse event, medication, history and lab results that one row holds."""
        if self._has_event(row):
            person.adverse_events.append(self._event(person, row, key))
        if (name := self.text(row.get("medications.name"))) and label_key(name) not in words.NONE:
            medication = Medication(
                name,
                self.text(row.get("medications.ingredient")),
                self.partial(person, row.get("medications.start")),
                self.partial(person, row.get("medications.end")),
                self.text(row.get("medications.route")),
                self.text(row.get("medications.dose")),
            )
            person.medications.append(medication)
        for role, cell in row.items():
            kind, _, name = role.partition(".")
            if kind == "history" and (text := self.text(cell)) and label_key(text) not in words.NONE:
                person.history.append(text)
            elif kind == "labs" and (text := self.text(cell)):
                lab, held = self.study.fields.labs[name], person.visits.get(visit)
                on = self.date(person, row.get(f"lab_dates.{name}")) or (held.actual if held else None)
                person.labs.append(Lab(name, text, lab.unit, lab.low, lab.high, on, visit))
            elif kind == "values" and visit in person.visits and (text := self.text(cell))[:1].isdecimal():
                person.measures.append(Lab(name, text, on=person.visits[visit].actual, visit=visit))

    def finish(self, person: Participant, more_facts: Mapping[str, str] | None = None) -> None:
        person.medications = list(dict.fromkeys(person.medications))
        person.history = list(dict.fromkeys(person.history))
        date_progression(person)
        seen: Counter[str] = Counter()
        for event in person.adverse_events:
            seen[event.key] += 1
            event.key += f"~{seen[event.key]}" * (seen[event.key] > 1)
        check_rules(self.study, person, more_facts or {}, self.snapshot)
        self.snapshot.participants.append(person)

    def text(self, cell: Cell | None) -> str:
        """Free text without names, contact details or, when blinded, the words for the arms."""
        text = cell.text if cell else ""
        for name in self._names:
            text = text.replace(name, STRUCK)
        if text not in self._scrubbed:
            self._scrubbed[text] = "" if label_key(text) in words.NOTHING else self._scrub(text)
        return self._scrubbed[text]

    def date(self, person: Participant, cell: Cell | None) -> date | None:
        return self.read(person, cell, lambda text: read_date(text, self.order))

    def response(self, person: Participant, cell: Cell | None) -> str:
        if cell is None or label_key(cell.text) in words.NOTHING | words.UNKNOWN | {""}:
            return ""
        return self.read(person, cell, read_response) or UNREAD

    def partial(self, person: Participant, cell: Cell | None) -> str:
        if cell and label_key(cell.text) in words.ONGOING:
            return ""
        return self.read(person, cell, lambda text: read_partial(text, self.order)) or ""

    def read(self, person: Participant, cell: Cell | None, reader: Callable[[str], T]) -> T | None:
        """None for a blank or unknown cell, and for one that `reader` refuses, which is then listed."""
        if cell is None:
            return None
        try:
            return reader(cell.text)
        except Unreadable as error:
            if label_key(cell.text) not in words.NOTHING | words.UNKNOWN:
                self.unread(person.id, cell, str(error))
            return None

    def unread(self, subject: str, cell: Cell, reason: str) -> None:
        self.snapshot.unread.append(Unread(cell.where, self.text(cell)[:40], reason, subject))

    def _scrub(self, text: str) -> str:
        text = " ".join(narrow(text[: MAX_TEXT * 2]).split())
        # A guess at a name could strike 黄连素, and a medication that is lost cannot be checked.
        found = {text[hit.start : hit.end] for hit in (*find_identifiers(text), *find_names(text)) if not hit.guess}
        for identifier in sorted(found, key=len, reverse=True):
            text = text.replace(identifier, STRUCK)
        return (self._struck.sub(STRUCK, text) if self._struck else text)[:MAX_TEXT]

    def _word(self, person: Participant, cell: Cell | None, meanings: Mapping[str, T], reason: str) -> T | None:
        def look_up(text: str) -> T:
            for word in (text, *re.split(r"[\s(（]", text)):  # the second is for bilingual labels: 是 Yes
                if label_key(word) in meanings:
                    return meanings[label_key(word)]
            raise Unreadable(reason)

        return self.read(person, cell, look_up)

    def _site(self, subject: str, row: Row) -> str:
        sites, cell = self.study.sites, row.get("site")
        if not cell and self.study.fields.site_digits and subject.isdecimal():
            self._id_lengths.add(len(subject))
            if len(self._id_lengths) > 1:  # 1001 would be put in site 10
                raise UserError("编号位数不一，无法从编号判断中心；请设置 fields.id_digits")
        site = self.study.site_id(cell.text if cell else subject[: self.study.fields.site_digits])
        if not site and len(sites) == 1:
            return sites[0].id
        if sites and all(site != listed.id for listed in sites):
            self.unread(subject, cell or Cell(site, subject), "中心不在 sites 列表中" if site else "缺少中心")
        return site

    def _age(self, person: Participant, row: Row) -> int | None:
        if (age := self.read(person, row.get("age"), _years)) is not None:
            return age
        if "birth_date" not in row:
            return None
        try:
            born = read_date(row["birth_date"].text, self.order)
        except Unreadable as error:
            self.unread(person.id, row["birth_date"]._replace(text=""), f"出生日期：{error}")
            return None
        now = self.today
        return now.year - born.year - ((now.month, now.day) < (born.month, born.day)) if born <= now else None

    def _set_status(self, person: Participant, row: Row) -> None:
        cell = row.get("status")
        stated = self.read(person, cell, lambda text: self._status(text, cell.code if cell else ""))
        person.status_known = stated is not None
        left_on = self.date(person, row.get("exit_date"))
        reason = self.text(row.get("exit_reason"))
        enrolled = ENROLLED in person.dates or ENROLLED in person.unread_dates
        has_left = left_on is not None and left_on <= self.today
        if stated is None and has_left:
            stated = "withdrawn" if enrolled else "screen_failed"
        elif stated in ("screening", "active", "on_hold") and has_left:
            self.unread(person.id, row["exit_date"], "有退出日期，状态却是在组；仍按在组提醒")
        stated = self._refined(stated, cell.text if cell else "", reason)
        person.status = stated if stated and stated != "screening" else "active" if enrolled else "screening"
        if person.status not in ("screening", "active"):
            person.status_date, person.reason = left_on, reason or self.text(cell)

    def _refined(self, stated: Status | None, written: str, reason: str) -> Status | None:
        """The reason may say more than the status."""
        if stated == "withdrawn" and (cause := words.status_of(reason)) in EXITS and not self._ends_treatment(reason):
            return cause
        if stated == "completed" and self._ends_treatment(written):
            return words.end_of_follow_up(f"{written} {reason}") or "off_treatment"
        return stated

    def _ends_treatment(self, written: str) -> bool:
        is_defined = label_key(written) in self._statuses
        return self.study.follows_treatment and not is_defined and words.may_end_only_treatment(written)

    def _set_death(self, person: Participant, cell: Cell | None) -> None:
        if cell and label_key(cell.text) not in words.NONE and (day := self.date(person, cell)):
            if day > self.today:
                self.unread(person.id, cell, "死亡日期还没到")
            else:
                person.reason = person.reason if person.status == "died" else ""
                person.status, person.status_known, person.status_date = "died", True, day

    def _set_date(self, person: Participant, name: str, cell: Cell) -> None:
        """An anchor may be a visit's own column, with the remarks that those have."""
        entry = self.read(person, cell, lambda text: read_entry(text, self.order, None))
        if entry and entry.actual:
            person.dates[name] = entry.actual
        elif entry and entry.mark == "held":
            self.unread(person.id, cell, "不是一个日期")
            person.unread_dates.append(name)
        elif not entry and label_key(cell.text) not in words.NOTHING:
            person.unread_dates.append(name)

    def _status(self, text: str, code: str) -> Status | None:
        status = self._statuses.get(label_key(code or text)) or self._statuses.get(label_key(text))
        status = status or words.status_of(text)
        if status is None and words.FLAGS.get(label_key(text)) is not False:
            raise Unreadable("状态无法识别，仍会提醒；可在 fields.statuses 中说明")
        return status

    def _has_event(self, row: Row) -> bool:
        term = row.get("adverse_events.term")
        if term and label_key(term.text) not in words.NONE | words.NOTHING:
            return True
        # A serious event counts even before anyone has named it.
        alarms = (cell for role, cell in row.items() if role.startswith(("criteria.", "adverse_events.serious")))
        return any(words.FLAGS.get(label_key(cell.text)) or criteria_in(cell.text) for cell in alarms)

    def _event(self, person: Participant, row: Row, key: str) -> AdverseEvent:
        def flag(role: str) -> bool | None:
            return self._word(person, row.get(role), words.FLAGS, "应为是或否")

        def moment(role: str) -> str:
            day = self.date(person, row.get(role))
            return f"{day} {split_time(row[role].text)[1][:5]}".strip() if day else ""

        term = self.text(row.get("adverse_events.term")) or "（未填名称）"
        start = self.partial(person, row.get("adverse_events.start"))
        outcome = self.text(row.get("adverse_events.outcome"))
        named = criteria_in(self.text(row.get("adverse_events.seriousness")))
        named |= criteria_in(outcome) & {"death"}
        criteria = [criterion for criterion in CRITERIA if flag(f"criteria.{criterion}") or criterion in named]
        return AdverseEvent(
            key or f"{term}@{start}",
            term,
            start,
            self.partial(person, row.get("adverse_events.end")),
            self.text(row.get("adverse_events.severity")),
            outcome,
            flag("adverse_events.serious"),
            criteria,
            moment("adverse_events.aware"),
            moment("adverse_events.reported"),
            self.text(row.get("adverse_events.grade")),
            self.text(row.get("adverse_events.causality")),
        )


def _years(text: str) -> int:
    match = re.fullmatch(r"(\d{1,3})(?:[.,]\d+)? ?(?:岁|周岁|y|years)?", narrow(text))
    if not match or int(match[1]) > 130:
        raise Unreadable("年龄无法识别")
    return int(match[1])
