"""A study's hard rules, checked on each participant."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from engine.definitions.logic import holds
from engine.errors import UserError
from skills.trial.study.config import Study
from skills.trial.study.records import Finding, Participant, Snapshot, Unchecked


def check_rules(study: Study, person: Participant, more_facts: Mapping[str, str], snapshot: Snapshot) -> None:
    if not study.rules or person.status == "screen_failed":  # failing a criterion is why they were not enrolled
        return
    facts = replace(person, values={**person.values, **more_facts}).facts()
    for rule in study.rules:
        # A rule neither passes nor fails on a value that nobody has entered.
        blank = [name for name in variables(rule.logic, needed_only=True) if not _present(facts, name)]
        obstacle = f"{blank[0]} 没有值" if blank else ""
        try:
            if not blank and not holds(rule.logic, facts):
                snapshot.findings.append(Finding(person.id, "", rule.field, "rule", rule.message, required=True))
        except UserError:  # its text may quote the value
            obstacle = "值的类型不对"
        if obstacle:
            snapshot.unchecked.append(Unchecked(rule.field, f"{obstacle}，未检查：{rule.message}", person.id))


def variables(logic: object, *, needed_only: bool = False) -> Iterator[str]:
    """The names that a rule reads. One that has a default, or is only tested for blankness, is not needed."""
    match logic:
        case {"var": str(name) | [str(name)]}:
            yield name
        case {"var": [str(name), _]} | {"missing": str(name)} if not needed_only:
            yield name
        case {"missing": list(names)} | {"missing_some": [_, list(names)]} if not needed_only:
            yield from (name for name in names if isinstance(name, str))
        case {"!!": {"var": _} | [{"var": _}]} if needed_only:
            return
        case dict():
            yield from variables(list(logic.values()), needed_only=needed_only)
        case list():
            for part in logic:
                yield from variables(part, needed_only=needed_only)


def _present(facts: dict[str, Any], name: str) -> bool:
    group, _, member = name.partition(".")
    found = facts.get(group)
    return isinstance(found, dict) and member in found if member else found not in (None, "")
