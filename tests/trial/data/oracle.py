"""The visits of docs/examples/oncology.toml on one morning, worked out from the protocol's words alone.

It imports nothing from the product, and reads the simulation's facts instead of the tracker's cells.
"""

from dataclasses import dataclass, field
from datetime import date, timedelta


def days(count):
    return timedelta(days=count)


@dataclass
class Patient:
    id: str
    held: dict = field(default_factory=dict)  # visit: date
    booked: dict = field(default_factory=dict)
    delayed: set = field(default_factory=set)
    skipped: set = field(default_factory=set)
    on_hold_from: int = 0  # a cycle
    progression: date | None = None
    last_dose: date | None = None
    died: date | None = None

    def counts_from(self, visit, target):
        return self.held.get(visit) or self.booked.get(visit) or target


def targets(patient):
    """Each visit that the protocol asks for: its name, target, and the days allowed before and after."""
    first_dose = patient.held["C1D1"]
    target = first_dose
    for n in range(1, 40):
        if patient.last_dose or n == patient.on_hold_from:
            break
        yield f"C{n}D1", target, 3, 42 if f"C{n}D1" in patient.delayed else 3
        day_one = patient.counts_from(f"C{n}D1", target)
        if n <= 4:
            yield f"C{n}D8", day_one + days(7), 1, 1
        target = day_one + days(21)
    for n in range(1, 20):
        if not patient.progression or first_dose + days(42 * n) <= patient.progression:
            yield f"肿评{n}", first_dose + days(42 * n), 7, 7
    if patient.last_dose:
        yield "EOT", patient.last_dose, 0, 30
        visit, target = "安全性随访", patient.last_dose + days(30)
        yield visit, target, 7, 7
        for n in range(1, 10):
            visit, target = f"生存随访{n}", patient.counts_from(visit, target) + days(84)
            yield visit, target, 14, 14


def needing_attention(patient, today):
    for visit, target, before, after in [] if patient.died else targets(patient):
        start, end = target - days(before), target + days(after)
        if visit in patient.held or visit in patient.skipped or today < min(start, target - days(3)):
            continue
        state = "overdue" if today > end else "last_day" if today == end else "open" if today >= start else "upcoming"
        yield patient.id, visit, str(target), str(start), str(end), state
