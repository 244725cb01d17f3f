"""What of a project may be kept in a blinded study. Allocation also shows in what only one arm has."""

from collections import defaultdict
from collections.abc import Mapping

from engine.errors import UserError
from skills.trial.sources.redcap.branching import Unsupported, parse
from skills.trial.sources.redcap.project import Project, Variable, split_arm
from skills.trial.sources.words import ALLOCATING
from skills.trial.study.config import Study


def hidden_variables(study: Study, project: Project) -> set[str]:
    """Those that hold allocation, and those that are shown or not depending on it."""
    if not study.blinded:
        return set()
    named = {name.rpartition(".")[2].lower() for name in (study.fields.arm, *study.blinding.hide) if name}
    if unknown := named - project.variables.keys() - project.forms.keys():
        raise UserError(f"fields.arm 或 blinding.hide: REDCap 中没有字段或表单 {min(unknown)}")
    medication = study.fields.medications
    concomitant = {medication.dose.lower(), medication.name.lower()} if medication else set()
    hidden = {
        variable.name
        for variable in project.variables.values()
        if {variable.name, variable.form} & named or (_looks_allocating(variable) and variable.name not in concomitant)
    }
    several_arms = len({split_arm(event)[1] for event in project.event_names}) > 1
    depends = {variable.name: _depends_on(variable, several_arms) for variable in project.variables.values()}
    while more := {name for name, on in depends.items() if name not in hidden and (on is None or on & hidden)}:
        hidden |= more
    return hidden


def _looks_allocating(variable: Variable) -> bool:
    described = " ".join((variable.name, variable.label[:60], *variable.choices.values()))
    return not variable.is_date and bool(ALLOCATING.search(described) or "placebo" in described.lower())


def public_events(study: Study, project: Project, visits: Mapping[str, str]) -> dict[str, tuple[str, set[str]]]:
    """For each event, the name it may go by and the forms that may be spoken of. `visits` gives events' visits."""
    forms = {event: set(project.base_forms[event]) for event in project.event_names}
    for event, form in project.repeating:
        forms[event].add(form)
    if not study.blinded:
        return {event: (visits.get(event, event), forms[event]) for event in forms}
    groups = defaultdict(list)
    for event in forms:
        forms[event] = (project.form_events or {}).get(event, forms[event])
        groups[visits.get(event) or split_arm(event)[0]].append(event)
    # An arm without a scheduled visit, such as one for screening, is not a treatment.
    arms = {split_arm(event)[1] for event in visits or forms}
    public: dict[str, tuple[str, set[str]]] = {}
    for name, events in groups.items():
        if {split_arm(event)[1] for event in events} >= arms:
            public |= dict.fromkeys(events, (name, set.intersection(*(forms[event] for event in events))))
        elif events[0] in visits:
            raise UserError(f"访视 {name} 不是每一组都有，会泄露分组：请在它的 source 中列出各组对应的事件")
    return public


def _depends_on(variable: Variable, several_arms: bool) -> set[str] | None:
    """None when it may depend on the arm itself."""
    try:
        logic = parse(variable.branching)
    except Unsupported:
        return None
    references = logic.references if logic else ()
    if several_arms and any(r.event or r.name.startswith("arm-") or "event-" in r.name for r in references):
        return None
    return {reference.name for reference in references}
