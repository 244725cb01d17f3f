"""The [fields] table of a study's file: where each fact is in the source."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from engine.settings import Section
from skills.trial.study.records import Criterion, Status

Names = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]

# The roles that each row may fill anew, where the others are read once for a participant.
PER_ROW = ("adverse_events.", "criteria.", "medications.", "history.", "labs.", "lab_dates.")


class AdverseEventFields(Section):
    term: str
    start: str = ""
    end: str = ""
    severity: str = ""
    grade: str = ""
    causality: str = ""
    outcome: str = ""
    serious: str = ""
    seriousness: str = ""  # one field that names the criteria met, where `criteria` has a yes or no for each
    aware: str = ""
    reported: str = ""
    criteria: dict[Criterion, str] = {}


class MedicationFields(Section):
    name: str
    ingredient: str = ""
    start: str = ""
    end: str = ""
    route: str = ""
    dose: str = ""


class LabFields(Section):
    field: str
    date: str = ""
    unit: str = ""
    low: float | None = None
    high: float | None = None


class Fields(Section):
    """Where each fact is in the source: a REDCap variable or a tracker's heading. Nothing else is kept."""

    id: str = ""
    aliases: Names = []
    site: str = ""
    site_digits: int = Field(0, ge=0)  # the site is this many leading characters of the id
    id_digits: int = Field(0, ge=0, le=20)  # restores the zeros that Excel drops
    arm: str = ""
    status: Names = []
    statuses: dict[str, Status] = {}  # the source's own words or codes
    exit_date: Names = []
    exit_reason: str = ""
    death_date: str = ""
    age: str = ""
    birth_date: str = ""
    sex: str = ""
    dates: dict[str, str] = {}
    visit_name: str = ""  # where each visit is a row of its own, the field that says which
    visit_date: Names = []
    visit_done: str = ""  # a yes or no
    booking_date: Names = []
    visit_remark: str = ""  # says that a visit is delayed, on hold or skipped, and why
    response: str = ""  # of each scan; the first PD gives the date of progression
    values: dict[str, str] = {}
    labs: dict[str, LabFields] = {}
    history: Names = []
    adverse_events: AdverseEventFields | None = None
    medications: MedicationFields | None = None

    def roles(self) -> dict[str, list[str]]:
        """The mapping as one flat table, such as {"sex": ["gender"], "dates.enrolled": ["rand_date"]}."""
        tree = self.model_dump(exclude={"site_digits", "id_digits", "statuses", "labs"}, exclude_defaults=True)
        tree["labs"] = {name: lab.field for name, lab in self.labs.items()}
        tree["lab_dates"] = {name: lab.date for name, lab in self.labs.items() if lab.date}
        tree["aliases"] = dict(enumerate(self.aliases))
        tree["history"] = dict(enumerate(self.history))
        tree["criteria"] = tree.get("adverse_events", {}).pop("criteria", {})
        roles: dict[str, list[str]] = {}
        for role, mapped in tree.items():
            if isinstance(mapped, dict):
                roles |= {f"{role}.{part}": [name] for part, name in mapped.items()}
            else:
                roles[role] = mapped if isinstance(mapped, list) else [mapped]
        return roles
