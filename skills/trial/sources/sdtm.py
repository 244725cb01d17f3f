"""A folder of CDISC SDTM domains, as SAS transport or CSV files. EX, which reveals treatment, is never opened."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from engine.errors import UserError
from engine.files.child import in_child
from engine.files.tables import as_code, read_records
from engine.text.folding import label_key
from skills.trial.sources import words
from skills.trial.sources.builder import Builder, Cell, Row
from skills.trial.sources.dates import infer_order
from skills.trial.sources.xport import read_xport
from skills.trial.study.config import Sdtm, Study
from skills.trial.study.records import ENROLLED, Participant, Snapshot, Status, Visit

# Each domain's variables by role. Where two variables share a role, the later one that is filled wins.
DOMAINS = {
    "dm": {
        "SITEID": "site",
        "SUBJID": "aliases.0",
        "AGE": "age",
        "AGEU": "age_unit",
        "SEX": "sex",
        "ARM": "arm",
        "ARMNRS": "no_arm",
        "RFICDTC": "dates.consent",
        "RFSTDTC": f"dates.{ENROLLED}",
        "RFXSTDTC": "dates.first_dose",
    },
    "sv": {"VISITNUM": "number", "VISIT": "name", "SVSTDTC": "date", "SVOCCUR": "occurred"},
    "ds": {"DSCAT": "category", "DSSCAT": "scope", "EPOCH": "epoch", "DSDECOD": "what", "DSSTDTC": "date"},
    "ae": {
        "AESEQ": "key",
        "AETERM": "adverse_events.term",
        "AEDECOD": "adverse_events.term",
        "AESTDTC": "adverse_events.start",
        "AEENDTC": "adverse_events.end",
        "AESEV": "adverse_events.severity",
        "AETOXGR": "adverse_events.grade",
        "AEREL": "adverse_events.causality",
        "AEOUT": "adverse_events.outcome",
        "AESER": "adverse_events.serious",
        "AESDTH": "criteria.death",
        "AESLIFE": "criteria.life_threatening",
        "AESHOSP": "criteria.hospitalisation",
        "AESDISAB": "criteria.disability",
        "AESCONG": "criteria.birth_defect",
        "AESOD": "overdose",
        "AESMIE": "criteria.other",
    },
    "cm": {
        "CMTRT": "medications.name",
        "CMDECOD": "medications.ingredient",
        "CMSTDTC": "medications.start",
        "CMENDTC": "medications.end",
        "CMROUTE": "medications.route",
        "CMDOSE": "medications.dose",
        "CMDOSU": "unit",
        "CMOCCUR": "occurred",
    },
    "mh": {"MHTERM": "history.0", "MHDECOD": "history.0", "MHOCCUR": "occurred"},
    "lb": {"LBTESTCD": "test", "LBORRES": "result", "LBDTC": "date"},
}
NEEDED = {"dm": ["SITEID"], "sv": ["VISITNUM", "SVSTDTC"], "ds": ["DSCAT", "DSDECOD", "DSSTDTC"]}
NOT_ARMS = {"screenfailure", "notassigned", "nottreated"}


def read_sdtm(study: Study, source: Sdtm) -> Snapshot:
    names = [name for name in DOMAINS if name != "lb" or study.fields.labs]
    domains = {name: _rows(source, name) for name in names}
    for name, people in domains.items():
        if strangers := people.keys() - domains["dm"].keys():
            raise UserError(f"{name.upper()} 中有 {len(strangers)} 人不在 DM 中，数据不完整")
    arms, order = _filled(domains["dm"], "arm"), infer_order(_filled(domains["sv"], "date"))
    builder = Builder(study, order, (arm for arm in arms if label_key(arm) not in NOT_ARMS))
    visits = {visit_key(name): plan.id for plan in study.plans.values() for name in plan.source or [plan.id]}
    for subject, (_, *again) in domains["dm"].items():
        if again:
            raise UserError(f"DM 中同一人出现了两次（{again[0].get('site', Cell('', 'DM')).where}）")
        own = {name: people.get(subject, []) for name, people in domains.items()}
        _read_person(builder, subject, own, visits)
    return builder.snapshot


def _read_person(
    builder: Builder, subject: str, own: dict[str, list[dict[str, Cell]]], visits: Mapping[str, str]
) -> None:
    """`own` has their rows of each domain."""
    demographics = own["dm"][0]
    if _word(demographics, "age_unit") not in ("", "years", "岁"):
        demographics.pop("age", None)
    person = builder.start(subject, demographics)
    if "screenfailure" in (_word(demographics, "arm"), _word(demographics, "no_arm")):
        person.status = "screen_failed"
    for row in own["sv"]:
        _add_visit(builder, person, row, visits)
    for row in sorted(own["ds"], key=lambda row: row.get("date", Cell("", ""))):
        _add_disposition(builder, person, row)
    for row in (row for name, rows in own.items() if name not in NEEDED for row in rows):
        if words.FLAGS.get(_word(row, "occurred"), True):
            builder.add(person, _completed(builder.study, row), _word(row, "key"))
    builder.finish(person)


def _filled(people: Mapping[str, list[dict[str, Cell]]], role: str) -> set[str]:
    return {row[role].text for rows in people.values() for row in rows if role in row}


def find_domain(folder: Path, name: str) -> Path | None:
    if not folder.is_dir():
        raise UserError(f"{folder}: 没有这个文件夹")
    files = {path.name.lower(): path for path in folder.iterdir()}
    return files.get(f"{name}.xpt") or files.get(f"{name}.csv")


def read_domain(source: Sdtm, name: str, wanted: Collection[str], needed: Collection[str]) -> list[dict[str, str]]:
    path = find_domain(source.path, name)
    if path is None:
        if name in NEEDED:
            raise UserError(f"{source.path}: 缺少 {name}.xpt")
        return []
    if path.suffix.lower() == ".csv":
        return [record.cells for record in read_records(path, dict.fromkeys(wanted, ()), needed)]
    rows = in_child(path.name, read_xport, path.absolute(), list(wanted), source.encoding)
    if rows and (absent := [variable for variable in needed if variable not in rows[0]]):
        raise UserError(f"{path.name}: 缺少变量 {'、'.join(absent)}")
    return rows


def visit_key(text: str) -> str:
    """8.0 and 8,0 are visit 8."""
    return (
        f"{float(text.replace(',', '.')):g}"
        if re.fullmatch(r"(?i)-?[0-9]+([.,][0-9]+)?(e[+-]?[0-9]+)?", text)
        else label_key(text)
    )


def _rows(source: Sdtm, name: str) -> dict[str, list[dict[str, Cell]]]:
    roles, people = DOMAINS[name], defaultdict(list)
    for number, cells in enumerate(read_domain(source, name, ["USUBJID", *roles], ["USUBJID", *NEEDED.get(name, [])])):
        if not cells.get("USUBJID"):
            raise UserError(f"{name.upper()} 第{number + 1}条缺少 USUBJID")
        row = {
            role: Cell(text if role == "result" else as_code(text), f"{name.upper()} 第{number + 1}条 {variable}")
            for variable, role in roles.items()
            if (text := cells.get(variable)) and text != "UNCODED"
        }
        people[cells["USUBJID"]].append(row)
    return people


def _word(row: Row, role: str) -> str:
    return label_key(row[role].text) if role in row else ""


def _add_visit(builder: Builder, person: Participant, row: Row, visits: Mapping[str, str]) -> None:
    keys = (visit_key(row[role].text) for role in ("number", "name") if role in row)
    visit = next((visits[key] for key in keys if key in visits), None)
    if not words.FLAGS.get(_word(row, "occurred"), True):
        if visit:
            person.visits.setdefault(visit, Visit(mark="not_done"))
        return
    day = builder.date(person, row.get("date"))
    if visit is None and not re.fullmatch(r"-?[0-9.]+", visit_key(row.get("number", Cell("", "")).text)):
        builder.unread(person.id, row.get("number", Cell("", f"SV {person.id}")), "VISITNUM 不是数字")
    elif visit is None:
        # A planned visit that the study file leaves out may belong to one arm only.
        if day and (not builder.study.blinded or re.search("unsched|计划外", _word(row, "name"))):
            person.unscheduled.append(day)
    elif day is None:
        person.visits.setdefault(visit, Visit(mark="unread" if "date" in row else "held"))
    else:
        earlier = person.visits.get(visit, Visit()).actual
        person.visits[visit] = Visit(actual=min(day, earlier or day))


def _add_disposition(builder: Builder, person: Participant, row: Row) -> None:
    if _word(row, "category") not in ("dispositionevent", "处置事件") or (person.exited and person.status_date):
        return
    reason = builder.text(row.get("what"))
    status: Status = words.status_of(reason) or "withdrawn"
    if status == "completed" and _word(row, "epoch") in ("screening", "runin", "washout", "baseline"):
        return
    if re.search("treatment|drug|治疗", _word(row, "scope")) and status != "died":
        status = "off_treatment"
    if person.status != "screen_failed":
        person.status = status
    person.status_date, person.reason = builder.date(person, row.get("date")), reason


def _completed(study: Study, row: dict[str, Cell]) -> Row:
    """Fills the roles that SDTM spreads over two variables."""
    if words.FLAGS.get(_word(row, "overdose")):
        row["criteria.other"] = row["overdose"]
    if (dose := row.get("medications.dose")) and "unit" in row:
        row["medications.dose"] = dose._replace(text=f"{dose.text} {row['unit'].text}")
    for name, lab in study.fields.labs.items():
        if _word(row, "test") == label_key(lab.field) and "result" in row:
            row |= {f"labs.{name}": row["result"], f"lab_dates.{name}": row.get("date", Cell("", ""))}
    return row
