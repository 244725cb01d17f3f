"""An SAE record on paper: the draft of its first report, and the study's log. Code fills both, and guesses nothing."""

import asyncio
import re
from collections.abc import Sequence
from datetime import date, datetime

from engine.files.tables import write_workbook
from engine.queues.outbox import File
from engine.text.clauses import map_clauses
from skills.trial.safety import wording
from skills.trial.safety.clocks import SaeClock
from skills.trial.safety.entries import entries_in, entries_of
from skills.trial.safety.noticing import signs
from skills.trial.store.view import View
from skills.trial.study.records import ENROLLED, AdverseEvent, Participant
from skills.trial.wording import CRITERIA, data_age, site_name

SEXES = {"male": "男", "female": "女"}
DATES = {"consent": "知情同意日期", ENROLLED: "入组日期", "first_dose": "首次给药日期", "last_dose": "末次给药日期"}
_REQUEST = re.compile("起草|草稿|(?:写|生成).{0,8}报告|关闭 ?sae", re.IGNORECASE)


async def first_report(view: View, clock: SaeClock) -> str:
    person = view.data.people.get(clock.subject)
    person = person if person and view.shows(person.site) else Participant(clock.subject)
    event = next((each for each in person.adverse_events if each.key == clock.event), AdverseEvent("", ""))
    said = [(each, _account(each.text)) for each in await entries_of(view.engine.db, clock) if each.kind == "said"]
    aware = _local(view, clock.aware_at)
    filled: dict[str, object] = {
        "研究": f"{view.study.name}（{view.study.id}）",
        "中心": site_name(view.study, clock.site),
        "受试者编号": clock.subject,
        "性别": SEXES.get(person.sex),
        "年龄": person.age,
        **{label: person.dates.get(name) for name, label in DATES.items()},
        "事件名称": event.term,
        "发生日期": event.start,
        "获知时间": {"stated": aware, "day": aware[:10]}.get(clock.basis),
        "严重性标准（请核对）": _criteria(clock),
        "严重程度": event.severity,
        "转归": event.outcome,
        "经过（原话）": "".join(f"\n· {_local(view, each.at)} {each.author}：{text}" for each, text in said if text),
        "病史": "、".join(person.history),
        "合并用药": "、".join(f"{m.name} {m.dose}".strip() + f"（{m.start}～{m.end}）" for m in person.medications),
        "最近的化验": _latest_labs(person),
        **dict.fromkeys(wording.FOR_THE_PI),
    }
    lines = [f"{label}：{wording.BLANK if value in (None, '') else value}" for label, value in filled.items()]
    return "\n".join([wording.DRAFT_HEADING.format(number=clock.id), *lines, data_age(view)])


async def log_workbook(view: View, clocks: Sequence[SaeClock]) -> File:
    """One sheet of the records, and one of every entry."""
    head = ["编号", "受试者", "中心", "事件", "严重性标准", "起算", "期限", *wording.REPORTS.values(), "关闭于", "结果"]
    records = [
        [
            clock.id,
            clock.subject,
            clock.site,
            clock.what,
            _criteria(clock),
            _local(view, clock.aware_at),
            _local(view, clock.deadline(view.study)),
            *("已报" if report in clock.sent else "" for report in wording.REPORTS),
            _local(view, clock.closed_at),
            clock.outcome,
        ]
        for clock in clocks
    ]
    subjects = {clock.id: clock.subject for clock in clocks}
    entries = [
        [entry.clock, subjects[entry.clock], _local(view, entry.at), entry.author, entry.text]
        for entry in await entries_in(view.engine.db, list(subjects))
    ]
    sheets: dict[str, list[Sequence[object]]] = {
        "SAE": [head, *records],
        "原话和经过": [["编号", "受试者", "时间", "来自", "内容"], *entries],
    }
    return File(f"{view.study.id}-SAE-{view.today}.xlsx", await asyncio.to_thread(write_workbook, sheets))


def _account(words: str) -> str:
    """What a message tells of the event, without what it asks of Xinglin. The record keeps it whole."""

    def told(clause: str) -> str:
        return "" if _REQUEST.search(clause) and all(sign.refers_back for sign in signs(clause)) else clause

    left = map_clauses(words, told)
    return words if left == words else left.strip("，,。；;！!？? \n")


def _local(view: View, at: datetime | None) -> str:
    return f"{at.astimezone(view.now.tzinfo):%Y-%m-%d %H:%M}" if at else ""


def _criteria(clock: SaeClock) -> str:
    return "、".join(label for criterion, label in CRITERIA.items() if criterion in clock.criteria)


def _latest_labs(person: Participant) -> str:
    latest = {lab.name: lab for lab in sorted(person.labs, key=lambda lab: lab.on or date.min)}
    return "、".join(f"{lab.name} {lab.value}{lab.unit}（{lab.on or '日期不详'}）" for lab in latest.values())
