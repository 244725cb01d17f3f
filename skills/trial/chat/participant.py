"""Questions about one participant."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from engine.text.dates import spell
from engine.text.folding import label_key
from engine.turn.answer import Receipt
from engine.turn.turn import Turn
from skills.trial.chat.subjects import Id, Subject, find_subject
from skills.trial.safety.clocks import open_clocks
from skills.trial.safety.prohibited import ProtocolList
from skills.trial.store import syncs
from skills.trial.store.notes import Appointment, visits_of
from skills.trial.study.config import Study
from skills.trial.study.obstacles import obstacle
from skills.trial.study.records import ENROLLED, Lab, Medication
from skills.trial.study.visits import DUE, PENDING, Window, first_on_hold, schedule
from skills.trial.wording import (
    STATUSES,
    adverse_event,
    booking,
    caveats,
    framed,
    hold,
    limits,
    no_window,
    reason,
    section,
    site_name,
)

Part = Literal["summary", "next_visit", "visits", "labs", "adverse_events", "medications"]

LINES = 30
NO_GRADING = "杏林不做分级，也不给停药或调量的建议，请交研究医生判断。"
SEXES = {"male": "男", "female": "女", "": ""}
STATES = {
    "on_hold": "暂停",
    "missed": "未做",
    "cancelled": "不需要",
    "unknown": "排不出日期",
    "held": "已完成，日期未填",
}


async def read_clinical_data(
    turn: Turn,
    id: Id,  # noqa: A002 - the name that models and JSON skills call it by
    part: Annotated[Part, Field(description="next_visit 含窗口和是否空腹等注意事项；labs 含化验和体重等")] = "summary",
) -> Receipt:
    """查一位受试者的状态、访视、化验、不良事件或用药。"""
    subject = await find_subject(turn, id)
    view, person = subject
    clocks = [clock.describe(view.study, view.now) for clock in await open_clocks(view) if clock.subject == person.id]
    match part:
        case "summary":
            lines = [*_standing(subject), *await _next_visits(subject), *_in_brief(subject)]
        case "next_visit":
            lines = await _next_visits(subject)
        case "visits":
            lines = [f"· {_visit(visit.window)}" for visit in await visits_of(view, person)]
            lines += section("计划外访视", person.unscheduled, str)
        case "labs":
            labs = sorted(person.labs, key=lambda lab: lab.on or date.min, reverse=True)
            lines = section("检查", labs, _lab, LINES) + [f"{name}：{value}" for name, value in person.values.items()]
            lines = [*(lines or ["没有检查记录。"]), NO_GRADING]
        case "adverse_events":
            events = sorted(person.adverse_events, key=lambda event: not event.possibly_serious)
            lines = section("不良事件", events, adverse_event, LINES) or ["没有不良事件记录。"]
        case "medications":
            lines = section("合并用药", person.medications, _medication, LINES) or ["没有合并用药记录。"]
            lines += [f"⚠️{fault.message}" for fault in (await ProtocolList.of(view)).faults(person)]
            lines += [f"病史：{'；'.join(person.history)}"] if person.history else []
    return Receipt(framed(view, person.id, [*clocks, *lines]))


async def where_to_correct(
    turn: Turn,
    id: Id,  # noqa: A002
    item: Annotated[str, Field(max_length=40, description="要改的项目，如 体重")],
) -> Receipt:
    """说明研究数据该去哪里改。用户要修改数据时调用，杏林改不了。"""
    view, person = await find_subject(turn, id)
    fields = view.study.fields
    mapped = {**fields.values, **{name: lab.field for name, lab in fields.labs.items()}}
    name = next((name for name in mapped if label_key(item) in (label_key(name), label_key(mapped[name]))), "")
    wanted = label_key(mapped[name].rpartition(".")[2] if name else item)
    known = await syncs.listed(turn.engine.db, view.study.id, "fields")
    places = [
        f"表单 {form} 的字段 {field}" for field, label, form in known if wanted in (label_key(field), label_key(label))
    ]
    place = "，或".join(places[:3]) or (f"“{mapped[name]}”一项" if name else "对应的记录")
    if latest := max(
        (lab for lab in person.labs if lab.name == name), key=lambda lab: lab.on or date.min, default=None
    ):
        place += f"（最近一次：{_lab(latest)}）"
    text = f"没有修改：杏林只读取研究数据。请到{_source_name(view.study)}中更正{place}，下次同步后生效。"
    return Receipt(framed(view, person.id, [text]))


def status_line(subject: Subject) -> str:
    person = subject.person.before(subject.view.today + timedelta(1))
    details = "，".join(str(each) for each in (person.status_date, person.reason) if each)
    return f"状态：{STATUSES[person.status]}" + (f"（{details}）" if details else "")


def _standing(subject: Subject) -> list[str]:
    view, person = subject
    facts = [site_name(view.study, person.site), SEXES[person.sex], f"{person.age}岁" if person.age is not None else ""]
    facts += [f"{person.dates[ENROLLED]} 入组"] if ENROLLED in person.dates else []
    facts += [f"分组：{person.arm}"] if person.arm and not view.study.blinded else []
    return [status_line(subject), "，".join(filter(None, facts))]


async def _next_visits(subject: Subject) -> list[str]:
    """Everything that is due, and the first visit that is still to come."""
    view, person = subject
    everything = sorted(await visits_of(view, person), key=lambda visit: visit.window.expected or date.max)
    windows = [visit.window for visit in everything]
    visits = [visit for visit in everything if visit.window.state in PENDING]
    ahead = (v for v in visits if v.window.state != "overdue" or (v.booked and v.booked >= view.today))
    coming = next((visit for visit in ahead if not visit.held_on), None)
    stuck = obstacle(view.study, person, windows, view.today)
    lines = [f"排不出访视：{stuck.reason}"] if stuck else []
    lines += [f"暂停中：{hold(window, view.today)}" for window in first_on_hold(windows)]
    for visit in visits:
        if visit is coming or visit.window.state in DUE or visit.held_on or visit.booked:
            lines += _pending(visit, view.today, "下次访视" if visit is coming else "访视")
    return lines or [f"没有待做的访视（{STATUSES[person.status]}）。"]


def _pending(visit: Appointment, today: date, heading: str) -> Iterator[str]:
    window = visit.window
    overdue = f"，已超窗{window.days_outside(today)}天" if window.state == "overdue" else ""
    yield f"{heading} {window.plan.label}：目标 {spell(window.target or today)}{caveats(window)}{overdue}"
    yield f"窗口 {window.start} 至 {spell(window.end)}" if window.end else no_window(window)
    yield booking(visit, today) + (f"；备注：{visit.remark}" if visit.remark else "")
    yield f"注意事项：{window.plan.notes or '方案配置里没有写'}"


def _in_brief(subject: Subject) -> Iterator[str]:
    view, person = subject
    if held := [window for window in schedule(view.study, person, view.today) if window.actual]:
        yield f"上次访视 {_visit(max(held, key=lambda window: window.actual or date.min))}"
    if events := person.adverse_events:
        yield f"不良事件 {len(events)} 例"
        yield from section("严重事件", [event for event in events if event.possibly_serious], adverse_event)


def _visit(window: Window) -> str:
    if window.actual:
        days = window.days_outside(window.actual)
        state = f"{window.actual} 完成" + (f"，比窗口{'晚' if days > 0 else '早'}{abs(days)}天" if days else "")
    else:
        state = STATES.get(window.state) or limits(window) + ("，已超窗" if window.state == "overdue" else "")
    doubt = caveats(window) if window.uncertain and window.state == "held" else ""
    return f"{window.plan.label}：{state}{reason(window)}{doubt}"


def _lab(lab: Lab) -> str:
    bounds = "–".join("" if bound is None else f"{bound:g}" for bound in (lab.low, lab.high))
    facts = [lab.visit, str(lab.on or ""), f"参考 {bounds}" if bounds != "–" else ""]
    details = "，".join(filter(None, facts))
    return f"{lab.name} {lab.value} {lab.unit}".strip() + (f"（{details}）" if details else "")


def _medication(drug: Medication) -> str:
    period = f"{drug.start or '开始日期不详'} 至 {drug.end or '今'}"
    return f"{drug.name}（{'，'.join(filter(None, (drug.dose, drug.route, period)))}）"


def _source_name(study: Study) -> str:
    return {"tracker": "随访登记表", "sdtm": "原始数据库"}.get(study.source.kind, " REDCap ")
