"""An invented study, written as a REDCap export and dated around today, with something for each part of the alert."""

import csv
import random
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from pathlib import Path

from engine.people.staff import Caller, Grant, Role
from skills.trial.sources.redcap.export import DICTIONARY_COLUMNS
from skills.trial.sources.redcap.project import EVENT, INSTANCE, INSTRUMENT, VALIDATION

STUDY = "XL01"
STAFF = [
    Caller("chenli", "陈立", (Grant(Role.DOCTOR),)),
    Caller("wangfang", "王芳", (Grant(Role.CRC, STUDY, ("01",)),)),
    Caller("lijing", "李静", (Grant(Role.CRC, STUDY, ("01", "02")),)),
    Caller("zhangmingyuan", "张明远", (Grant(Role.PI, STUDY),)),
    Caller("zhaomin", "赵敏", (Grant(Role.CRA, STUDY),)),
    Caller("heping", "何平", (Grant(Role.ADMIN),)),
]

Row = Mapping[str, object]

DATE = {VALIDATION: "date_ymd"}
YES_NO = {"field_type": "yesno"}


def _choice(*labels: str) -> Row:
    listed = " | ".join(f"{code}, {label}" for code, label in enumerate(labels, 1))
    return {"field_type": "radio", "select_choices_or_calculations": listed}


def _number(low: int, high: int) -> Row:
    return {VALIDATION: "number", "text_validation_min": low, "text_validation_max": high, "required_field": "y"}


FORMS: dict[str, list[tuple[str, str, Row]]] = {
    "enrolment": [
        ("record_id", "筛选号", {}),
        ("site", "中心", {}),
        ("consent_date", "知情同意日期", DATE),
        ("age", "年龄", _number(0, 120)),
        ("sex", "性别", _choice("男", "女")),
        ("history", "既往史", {}),
        ("enrol_date", "随机日期", DATE),
        ("arm", "分组", _choice("试验组", "安慰剂组")),
        ("status", "状态", _choice("筛选中", "在组", "筛选失败", "退出", "完成")),
        ("exit_date", "退出日期", DATE),
        ("exit_reason", "退出原因", {}),
    ],
    "booking": [("booked_date", "预约日期", DATE)],
    "visit": [("visit_date", "访视日期", DATE), ("weight", "体重", _number(30, 200)), ("alt", "ALT", _number(0, 5000))],
    "adverse_event": [
        ("ae_term", "不良事件", {}),
        ("ae_start", "开始日期", DATE),
        ("ae_severity", "程度", _choice("轻度", "中度", "重度")),
        ("ae_serious", "是否SAE", YES_NO),
        ("ae_hospital", "导致住院", YES_NO),
        ("ae_death", "导致死亡", YES_NO),
        ("ae_aware", "获知时间", {VALIDATION: "datetime_ymd"}),
        ("ae_reported", "上报日期", DATE),
    ],
    "medication": [("cm_name", "合并用药", {}), ("cm_start", "开始日期", DATE), ("cm_end", "结束日期", DATE)],
}
WEEKS = {"v1": 0, "v2": 4, "v3": 12, "v4": 24, "v5": 36, "v6": 48}
EVERY_VISIT = ("booking", "visit")

# Each participant's number, and how many days ago they came. Site 02 starts at 41.
CAME = {1: 300, 2: 290, 3: 275, 4: 266, 5: 251, 6: 230, 7: 180, 8: 168, 9: 159, 10: 140, 11: 120, 12: 87, 13: 79}
CAME |= {14: 75, 15: 61, 16: 50, 17: 34, 18: 25, 19: 6, 20: 2}
CAME |= {41: 280, 42: 210, 43: 190, 44: 150, 45: 130, 46: 95, 47: 60, 48: 27, 49: 20, 50: 12}
SCREEN_FAILED, SCREENING = (4, 15, 44, 49), 20
WITHDREW = {6: 100}
NOT_HELD = {(7, "v4"), (12, "v3"), (46, "v3")}
BOOKED_IN = {(5, "v5"): 0, (14, "v3"): 9, (48, "v2"): 1}
DAYS_LATE = {(3, "v3"): 5, (43, "v4"): 10, (17, "v2"): 0}
ENTERED: dict[tuple[int, str], Row] = {
    (2, "v5"): {"alt": 135},
    (9, "v3"): {"weight": 650},
    (17, "v2"): {"alt": "", "visit_complete": 0},
}
HISTORY = {1: "高血压", 11: "心房颤动；胃溃疡", 42: "2型糖尿病"}
MEDICATIONS = {1: ["络活喜"], 11: ["华法林"], 42: ["二甲双胍"], 45: ["芬必得"]}


def write_sample_study(folder: Path, today: date) -> tuple[Path, list[Caller]]:
    """The path of its study.toml, and its staff."""
    folder.mkdir(parents=True, exist_ok=True)
    dictionary = [
        {"field_name": name, "form_name": form, "field_type": "text", "field_label": label, **more}
        for form, fields in FORMS.items()
        for name, label, more in fields
    ]
    mapping = [
        {"unique_event_name": f"{event}_arm_1", "form": form}
        for event in WEEKS
        for form in (FORMS if event == "v1" else EVERY_VISIT)
    ]
    columns = [name for form, fields in FORMS.items() for name in (*(field[0] for field in fields), f"{form}_complete")]
    chance = random.Random(1)
    records = [row for number in CAME for row in _record(number, today, chance)]
    _write(folder / "dictionary.csv", DICTIONARY_COLUMNS, dictionary)
    _write(folder / "form_events.csv", ["unique_event_name", "form"], mapping)
    _write(folder / "records.csv", [columns[0], EVENT, INSTRUMENT, INSTANCE, *columns[1:]], records)
    (folder / "study.toml").write_bytes(Path(__file__).with_name("sample.toml").read_bytes())
    return folder / "study.toml", list(STAFF)


def _write(path: Path, columns: Iterable[str], rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(columns))
        writer.writeheader()
        writer.writerows(rows)


def _record(number: int, today: date, chance: random.Random) -> Iterator[Row]:
    came = today - timedelta(CAME[number])
    key = {"record_id": f"P{number:03}", EVENT: "v1_arm_1"}
    first: dict[str, object] = {
        **key,
        "site": "01" if number < 41 else "02",
        "consent_date": {10: came + timedelta(1), 13: ""}.get(number, came - timedelta(3)),
        "age": chance.randint(35, 72),
        "sex": chance.randint(1, 2),
        "history": HISTORY.get(number, ""),
        "enrolment_complete": 2,
    }
    if number == SCREENING:
        yield first | {"status": 1}
        return
    if number in SCREEN_FAILED:
        yield first | {"status": 3, "exit_date": came, "exit_reason": "不符合入选标准"}
        return
    first |= {"status": 2, "enrol_date": came, "arm": chance.randint(1, 2)}
    last = today - timedelta(WITHDREW.get(number, 0))
    if number in WITHDREW:
        first |= {"status": 4, "exit_date": last, "exit_reason": "搬去外地"}
    for event, week in WEEKS.items():
        row = first if event == "v1" else {**key, EVENT: f"{event}_arm_1"}
        target, visit = came + timedelta(weeks=week), (number, event)
        if visit in BOOKED_IN:
            yield row | {"booked_date": today + timedelta(BOOKED_IN[visit]), "booking_complete": 2, "visit_complete": 0}
        elif target < last and visit not in NOT_HELD:
            held = target + timedelta(DAYS_LATE.get(visit, chance.randint(-2, 0) if week else 0))
            measured = {"visit_date": held, "weight": chance.randint(55, 80), "alt": chance.randint(12, 38)}
            yield {**row, **measured, "booking_complete": 2, "visit_complete": 2, **ENTERED.get(visit, {})}
    drugs = [{"cm_name": name, "cm_start": today - timedelta(40)} for name in MEDICATIONS.get(number, [])]
    for form, rows in (("adverse_event", _events(today).get(number, [])), ("medication", drugs)):
        for instance, entry in enumerate(rows, 1):
            yield {**key, INSTRUMENT: form, INSTANCE: instance, f"{form}_complete": 2, **entry}


def _events(today: date) -> dict[int, list[Row]]:
    def event(term: str, days_ago: int, severity: int, **more: object) -> Row:
        return {
            "ae_term": term,
            "ae_start": today - timedelta(days_ago),
            "ae_severity": severity,
            "ae_serious": 0,
        } | more

    return {
        1: [event("肺炎", 200, 3, ae_serious=1, ae_hospital=1, ae_reported=today - timedelta(199))],
        2: [event("转氨酶升高", 38, 2), event("乏力", 36, 1)],
        5: [event("头晕", 5, 1)],
        16: [event("晕厥", 1, 3, ae_serious=1, ae_hospital=1, ae_aware=f"{today - timedelta(1)} 21:10")],
        42: [event("低血糖", 20, 2, ae_hospital=1)],
        47: [event("皮疹", 12, 1)],
    }
