"""Finding the value that a reference in REDCap's logic means, across events and instances."""

from skills.trial.sources.redcap.branching import Reference, Unsupported
from skills.trial.sources.redcap.functions import MissingCode
from skills.trial.sources.redcap.project import (
    EVENT,
    INSTANCE,
    INSTRUMENT,
    SITE,
    Project,
    Row,
    checkbox_column,
    split_arm,
)


class LogicScope:
    """One participant's rows, as logic refers to them."""

    def __init__(self, project: Project, record_id: str, subject: str) -> None:
        self.project, self.record_id, self.subject = project, record_id, subject
        rows = project.records[record_id]
        self.rows = {(row.get(EVENT, ""), row.get(INSTRUMENT, ""), row.get(INSTANCE, "")): row for row in rows}

    def lookup(self, row: Row, reference: Reference) -> str:
        variable = self.project.variables.get(reference.name)
        if variable is None:
            return self._smart(row, reference)
        if reference.event or reference.instance or row.get(INSTRUMENT, variable.form) != variable.form:
            row = self._elsewhere(row, reference, variable.form)
        if reference.choice:
            return row.get(checkbox_column(variable.name, reference.choice), "0")
        value = row.get(variable.name, "")
        if value in self.project.missing_codes and value not in variable.choices:
            return MissingCode(value)
        return value.replace(",", ".") if "comma" in variable.validation else value

    def _elsewhere(self, row: Row, reference: Reference, form: str) -> Row:
        here = row.get(EVENT, "")
        event = self._event(here, reference.event or "event-name")
        instrument = form if (event, form) in self.project.repeating else ""
        if not (instrument or reference.instance) and (event, "", "") in self.rows:
            return self.rows[event, "", ""]
        current = int(row.get(INSTANCE, "1"))
        wanted = reference.instance or str(current if (event, instrument) == (here, row.get(INSTRUMENT, "")) else 1)
        instance = wanted if wanted.isdecimal() else self._instance(event, instrument, current, wanted)
        return self.rows.get((event, instrument, instance)) or self.rows.get((event, instrument, ""), {})

    def _instance(self, event: str, instrument: str, current: int, name: str) -> str:
        relative = {"current-instance": current, "previous-instance": current - 1, "next-instance": current + 1}
        if name in relative:
            return str(relative[name] or "")
        if name not in ("first-instance", "last-instance"):
            raise Unsupported(f"不支持 [{name}]")
        numbers = (int(key[2]) for key in self.rows if key[:2] == (event, instrument) and key[2])
        return str((min if name == "first-instance" else max)(numbers, default=""))

    def _event(self, here: str, name: str) -> str:
        if "-" not in name or name == "event-name":
            return here if name == "event-name" else name
        if not (self.project.events or self.project.form_events):
            raise Unsupported(f"[{name}] 需要事件的顺序，请提供表单与事件的对应表")
        arm = [event for event in self.project.event_names if split_arm(event)[1] == split_arm(here)[1]]
        place = arm.index(here)
        places = {"first": 0, "last": len(arm) - 1, "previous": place - 1, "next": place + 1}
        if (wanted := places.get(name.removesuffix("-event-name"))) is None:
            raise Unsupported(f"不支持 [{name}]")
        return arm[wanted] if 0 <= wanted < len(arm) else ""

    def _smart(self, row: Row, reference: Reference) -> str:
        name, event = reference.name, row.get(EVENT, "")
        if name.endswith("_complete"):
            return self._elsewhere(row, reference, name.removesuffix("_complete")).get(name, "")
        if name.endswith("event-name"):
            return self._event(event, name)
        if name.endswith("-instance"):
            if INSTANCE not in row:
                return ""
            return self._instance(event, row.get(INSTRUMENT, ""), int(row[INSTANCE]), name)
        known = {"record-name": self.record_id, "arm-number": split_arm(event)[1]}
        if SITE in self.project.columns:
            known["record-dag-name"] = row.get(SITE, "")
        if name not in known:
            raise Unsupported(f"不支持 [{name}]")
        return known[name]
