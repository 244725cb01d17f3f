"""A year of an oncology study, entered in a tracker day by day, against an oracle."""

import json
import random
import re
from collections import Counter
from datetime import date

from skills.trial.sources.tracker.reader import TrackerReader
from skills.trial.study.config import load_study
from skills.trial.study.obstacles import unschedulable
from skills.trial.study.visits import due
from tests.trial.data.oracle import Patient, days, needing_attention, targets
from tests.trial.data.support import EXAMPLES, write_csv

NEW_YEAR = date(2025, 3, 1)
FACTS = ["筛选号", "目前状态", "知情日期", "末次给药日期", "结束治疗原因", "死亡日期", "备注"]
FIRST_COLUMNS = ["C1D1", "C1D8", "肿评1", "EOT", "安全性随访", "生存随访1"]


def heading(visit):
    return f"肿评W{int(visit[2:]) * 6}" if visit.startswith("肿评") else visit


def live_a_day(patient, today, chance):
    if patient.died:
        return
    if chance.random() < 0.001:
        patient.died = today
    elif patient.on_hold_from and chance.random() < 0.06:
        visit = f"C{patient.on_hold_from}D1"
        patient.on_hold_from, patient.booked[visit] = 0, today + days(chance.randint(1, 5))
        patient.delayed.add(visit)
    for visit, target, before, _ in [] if patient.died else list(targets(patient)):
        is_time = today >= patient.booked.get(visit, target - days(before))
        if is_time and visit not in patient.held.keys() | patient.skipped and chance.random() < 0.4:
            attend(patient, visit, target, today, chance)
            return


def attend(patient, visit, target, today, chance):
    luck = chance.random()
    if visit.endswith("D1") and luck < 0.15 and today >= target:
        patient.on_hold_from = int(visit[1:-2])
        patient.booked.pop(visit, None)
    elif visit.endswith("D8") and luck < 0.2:
        patient.skipped.add(visit)
        patient.booked.pop(visit, None)
    elif luck < 0.25 and today >= target:
        patient.booked[visit] = today + days(chance.randint(2, 12))
        patient.delayed |= {visit} if visit.endswith("D1") else set()
    else:
        patient.held[visit] = today
        progressed = visit.startswith("肿评") and luck > 0.85 and not patient.progression
        patient.progression = today if progressed else patient.progression
        if (progressed or luck > 0.98) and not patient.last_dose:
            patient.last_dose = max(day for name, day in patient.held.items() if name.startswith("C"))
            patient.on_hold_from = 0


def tracker_row(patient):
    status = "死亡" if patient.died else "出组" if patient.last_dose else "治疗中"
    row = dict(zip(FACTS, [patient.id, status, "", patient.last_dose or "", "", patient.died or "", ""], strict=True))
    cells = dict.fromkeys(FIRST_COLUMNS, "") | dict.fromkeys(patient.skipped, "取消（ANC 1.2）")
    for visit, day in patient.booked.items():
        cells[visit] = f"{'PLT低，延迟至' if visit in patient.delayed else '改约'}{day.month}.{day.day}"
    for visit, day in patient.held.items():
        cells[visit] = f"{day:%Y/%m/%d}（延迟，PLT低）" if visit in patient.delayed else day
    if patient.on_hold_from:
        cells[f"C{patient.on_hold_from}D1"] = "暂停（肺炎G2）"
    for visit in list(cells):  # a tracker has a column for every occurrence up to its last
        if number := re.search(r"\d+", visit):
            for earlier in range(1, int(number[0])):
                cells.setdefault(visit.replace(number[0], str(earlier), 1), "")
    for visit, cell in cells.items():
        row[f"{heading(visit)} 实际日期"] = cell
        if visit.startswith("肿评"):
            response = "PD" if cell == patient.progression else "SD"
            row[f"{heading(visit)} 疗效"] = response if visit in patient.held else ""
    return row


def test_every_morning_of_a_year_matches_the_oracle(tmp_path, xinglin):
    chance, patients, seen = random.Random(1), [], Counter()
    path = tmp_path / "tracker.csv"
    study = load_study(EXAMPLES / "oncology.toml").with_data_in(path)
    for today in (NEW_YEAR + days(number) for number in range(365)):
        for patient in patients:
            live_a_day(patient, today, chance)
        if (today - NEW_YEAR).days % 5 == 0 and len(patients) < 24:
            patients.append(Patient(f"P{len(patients):03}", held={"C1D1": today}))
        write_csv(path, [tracker_row(patient) for patient in patients])
        morning, snapshot = today + days(1), TrackerReader(study, study.source).read()
        people = [person.before(morning) for person in snapshot.participants]
        listed = [
            (w.subject, w.plan.id, *map(str, (w.target, w.start, w.end)), w.state) for w in due(study, people, morning)
        ]
        expected = sorted(row for patient in patients for row in needing_attention(patient, morning))
        assert sorted(listed) == expected, morning
        assert (snapshot.unread, unschedulable(study, people, morning)) == ([], [])
        seen.update(row[-1] for row in expected)
        seen.update(
            fact for p in patients for fact in ("on_hold_from", "delayed", "progression", "died") if getattr(p, fact)
        )
    assert len(seen) == 8, seen
    printed = xinglin("visits", EXAMPLES / "oncology.toml", "--data", path, "--as-of", morning, "--json").stdout
    assert sorted(tuple(row.values()) for row in json.loads(printed)) == expected
