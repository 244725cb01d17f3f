"""A REDCap project's events give its visits, and its variables' names and labels the field mapping."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from itertools import pairwise

from engine.text.folding import narrow
from skills.trial.drafting.draft import Draft, Table, timing_in, usual_gap
from skills.trial.sources import words
from skills.trial.sources.redcap.project import EVENT, INSTANCE, INSTRUMENT, SITE, Project, Row, Variable, split_arm
from skills.trial.study.seriousness import CRITERIA

# Matched against "name label", with underscores as spaces.
DATES = {
    "enrolled": r"\brand|\benrol|入组|随机",
    "consent": r"consent|\bicf|知情",
    "first_dose": r"first dose|首次[给用]药",
    "last_dose": r"last dose|末次[给用]药",
    "progression": r"progress|进展",
    "surgery": r"surgery|手术",
}
PERSON_DATES = {
    "birth_date": r"\bdob\b|birth|出生",
    "death_date": r"death|\bdthda?t|死亡",
    "exit_date": r"\bds(st)?da?t|withdr|\bexit|discontinu|end of study|退出|出组|脱落",
}
PERSON = {
    "age": r"^age\b| 年龄",
    "sex": r"\bsex\b|gender|性别",
    "site": r"^(site|cent(er|re))( id)? | (研究)?中心(编号)?$",
    "exit_reason": r"(withdr|exit|discontinu).*reason|reason.*(withdr|discontinu)|(退出|出组|脱落)原因",
}
START, END = r"start|onset|stda?t|开始|发生", r"\bend|stop|enda?t|resol|结束|停"
ADVERSE_EVENT = {
    "term": r"term|descri|\bname|名称|描述",
    "start": START,
    "end": END,
    "severity": r"sever|\baesev|grade|程度|分级",
    "causality": r"causal|relat|\baerel|关系|相关性",
    "outcome": r"outcome|\baeout|转归",
    "seriousness": r"criteri|标准",
    "serious": r"serious|\bsae\b|\baeser|是否.*(严重|sae)",
    "aware": r"aware|获知",
    "reported": r"report|上报",
}
MEDICATION = {
    "name": r"\bname|\bcmtrt|名称|药名",
    "start": START,
    "end": END,
    "route": "route|途径",
    "dose": "dose|剂量",
}
VISIT_DATE = r"visit ?da?te?|\bv(is)?da?t|date (of )?visit|interview date|assessment date|(访视|随访|就诊)日期"
LAB_FORM = r"(^|_)(labs?|lb)(_|$)|laborator|ha?ematolog|chemistr|jianyan|huayan"
LAB_TEST = r"\b(alt|ast|egfr|creatinine|s?cr|hba1c|hgb|hb|wbc|anc|plt|t?bili?|inr)\b"
LAB_TEST += "|肌酐|转氨酶|胆红素|血红蛋白|细胞|血小板|血钾"
NO_VISIT = r"(?i)unsched|\blogs?\b|ongoing|adverse|计划外|日志"
BOOKING_DATE = r"appointment|booked|预约"


def draft_redcap(source: Table, project: Project, open_label: bool) -> Draft:
    draft = Draft(source, project.title)
    exported = [v for v in project.variables.values() if v.columns and project.columns.issuperset(v.columns)][1:]
    events = [v for v in exported if re.search(r"(^|_)s?aes?(_|$)|adverse|buliang", v.form)]
    medications = [v for v in exported if re.search(r"(^|_)cm(_|$)|con_?med|concomitant|medication", v.form)]
    others = [v for v in exported if v not in events and v not in medications]
    _map_dates(draft, [variable for variable in others if variable.is_date])
    _map_person(draft, [variable for variable in others if not variable.is_date])
    _map_labs(draft, others)
    _map_adverse_events(draft, events)
    if "name" in (mapped := _match(MEDICATION, medications)):
        draft.fields["medications"] = mapped
    _add_sites(draft, project)
    if project.longitudinal:
        _add_visits(draft, project, open_label)
    else:
        draft.doubts.append("项目没有事件：请为每个访视写 [[visits]]，并用 date_field 指明日期字段。")
    if draft.visits and "enrolled" not in draft.fields.get("dates", {}):
        draft.doubts.append("没有找到入组日期：不填 fields.dates.enrolled 就算不出访视。")
    return draft


def _described(variable: Variable) -> str:
    return f"{variable.name.replace('_', ' ')} {variable.label[:60]}".casefold()


def _match(patterns: dict[str, str], variables: Iterable[Variable]) -> Table:
    """The first variable that fits each role, each variable being used once."""
    found: Table = {}
    for variable in variables:
        roles = (
            role for role, pattern in patterns.items() if role not in found and re.search(pattern, _described(variable))
        )
        if role := next(roles, None):
            found[role] = variable.name
    return found


def _map_dates(draft: Draft, dates: list[Variable]) -> None:
    anchors = _match(DATES, dates)
    if first := anchors.get("enrolled") or anchors.get("first_dose") or anchors.get("consent"):
        draft.fields["dates"] = anchors | {"enrolled": first}
        draft.doubts.append(f"访视从 {first} 算起（fields.dates.enrolled）。")
    draft.fields |= _match(PERSON_DATES, dates)
    present = [variable for variable in dates if not re.search("next|下次|计划|planned", _described(variable))]
    for role, pattern in (("booking_date", BOOKING_DATE), ("visit_date", VISIT_DATE)):
        taken = draft.fields.get("booking_date", [])
        if names := [v.name for v in present if re.search(pattern, _described(v)) and v.name not in taken]:
            draft.fields[role] = names


def _map_labs(draft: Draft, variables: list[Variable]) -> None:
    """Numbers on a laboratory form, or named like a test. A label such as ALT(U/L) gives the name and the unit."""
    for variable in variables:
        is_number = variable.kind == "calc" or variable.validation.startswith(("number", "integer"))
        if is_number and (re.search(LAB_FORM, variable.form) or re.search(LAB_TEST, _described(variable))):
            name, _, unit = narrow(variable.label[:60]).partition("(")
            labs, unit = draft.fields.setdefault("labs", {}), unit.rpartition(")")[0]
            name = name.strip() if name.strip() and name.strip() not in labs else variable.name
            labs[name] = {"field": variable.name} | ({"unit": unit} if unit else {})


def _map_adverse_events(draft: Draft, variables: list[Variable]) -> None:
    if "term" in (mapped := _match(ADVERSE_EVENT, variables)):
        flags = [v for v in variables if v.kind in ("yesno", "radio", "truefalse") and v.name not in mapped.values()]
        draft.fields["adverse_events"] = mapped | {"criteria": _match(dict(CRITERIA.items()), flags)}
    else:
        draft.doubts.append("没有找到不良事件表单；不填 fields.adverse_events 就不会监测 SAE。")


def _add_sites(draft: Draft, project: Project) -> None:
    draft.sites = sorted({row[SITE] for rows in project.records.values() for row in rows if SITE in row})
    if draft.sites:
        draft.fields.pop("site", None)


def _map_person(draft: Draft, variables: list[Variable]) -> None:
    draft.fields |= _match(PERSON, variables)
    for variable in variables:
        if sum(words.status_of(label) is not None for label in variable.choices.values()) > 1:
            if re.search("status|disposition|状态", _described(variable)):
                draft.fields.setdefault("status", variable.name)
        elif re.search("complete.? (the )?study|是否完成(研究|试验)", _described(variable)):
            yes = [code for code, label in variable.choices.items() if words.FLAGS.get(label.casefold())]
            if yes and "status" not in draft.fields:
                draft.fields |= {"status": variable.name, "statuses": {yes[0]: "completed"}}
        elif variable.name in words.ARM_FIELDS:
            draft.fields.setdefault("arm", variable.name)
    if not draft.fields.keys() & {"status", "exit_date"}:
        draft.doubts.append("没有找到状态或退出日期：不填 fields.status 或 fields.exit_date，退出的人仍会被提醒。")


def _add_visits(draft: Draft, project: Project, open_label: bool) -> None:
    described = {event["unique_event_name"]: event for event in project.events}
    arms = {split_arm(event)[1] for event in project.event_names}
    by_name = defaultdict(list)
    for event in project.event_names:
        by_name[split_arm(event)[0]].append(event)
    scheduled = _has_offsets(project)
    for name, events in by_name.items():
        timings = [_timing(described.get(event, {}), name, scheduled) for event in events]
        label = described.get(events[0], {}).get("event_name") or name
        if re.search(NO_VISIT, f"{label} {name}".replace("_", " ")):
            continue
        if len(events) == len(arms) and all(timing == timings[0] for timing in timings):
            visit = {"id": name, "name": label, **timings[0]}
            draft.visits.append(visit | _repetition(draft, project, visit, events))
        elif open_label:
            for event, timing in zip(events, timings, strict=True):
                draft.visits.append({"id": event, "name": label, "arms": [split_arm(event)[1]], **timing})
        else:
            draft.doubts.append(f"{label} 在各组不同，会泄露分组，未列入访视；开放研究请加 --open-label 重新起草。")
    if scheduled:
        draft.visits.sort(key=lambda visit: visit.get("days_after", 0))


def _has_offsets(project: Project) -> bool:
    """REDCap may number events 0, 1, 2, ... merely to order them."""
    offsets = sorted({int(float(event.get("day_offset") or 0)) for event in project.events})
    return bool(offsets) and offsets[-1] - offsets[0] >= len(offsets)


def _repetition(draft: Draft, project: Project, visit: Table, events: list[str]) -> Table:
    """What makes the visit of a repeating event repeat, at the usual distance between its instances."""
    gaps, repeats = [], False
    for rows in project.records.values():
        instances = [row for row in rows if row.get(EVENT) in events and INSTANCE in row]
        repeats |= any(INSTRUMENT not in row for row in instances)
        days = []
        for text in (row[name] for row in instances for name in draft.fields.get("visit_date", []) if name in row):
            with suppress(ValueError):
                days.append(date.fromisoformat(text[:10]))
        gaps += [(later - earlier).days for earlier, later in pairwise(sorted(days))]
    if not (every := usual_gap(gaps)):
        draft.doubts += [f"{visit['name']} 是重复事件，看不出间隔；不写 repeat 就只排第一次。"] if repeats else []
        return {}
    draft.doubts.append(f"{visit['name']} 是重复事件：每 {every} 天一次是从数据估的，从上一次算起。")
    first = {} if visit.keys() & {"day", "days_after", "week", "month"} else {"days_after": every}
    return first | {
        "id": visit["id"] + "{n}",
        "source": visit["id"],
        "repeat": {"every_days": every, "from": "previous"},
    }


def _timing(event: Row, name: str, scheduled: bool) -> Table:
    timing = timing_in(event.get("event_name") or name.replace("_", " "))
    if scheduled and event.get("day_offset"):
        timing = {"days_after": int(float(event["day_offset"]))}
    before, after = (abs(int(float(event.get(side) or 0))) for side in ("offset_min", "offset_max"))
    if before or after:  # 0 and 0 usually mean that nobody set a window
        timing = {unit: count for unit, count in timing.items() if unit != "window"} | {
            "before": before,
            "after": after,
        }
    return timing
