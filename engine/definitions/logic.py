"""JSON Logic, the language of hard rules."""

from collections.abc import Iterator, Mapping
from typing import Any

import datalogic_py

from engine.errors import UserError

ORDERINGS = frozenset({"<", "<=", ">", ">="})
LOOPS = frozenset({"map", "filter", "reduce", "all", "some", "none"})

_ENGINE = datalogic_py.Engine()


def check_rule(rule: Mapping[str, Any]) -> None:
    """Raises ValueError unless this is JSON Logic."""
    try:
        _ENGINE.compile_checked(rule)
    except datalogic_py.DataLogicError as error:
        raise ValueError(f"不是有效的 JSON Logic：{error}") from error


def holds(rule: Mapping[str, Any], data: Mapping[str, Any]) -> bool:
    """Raises UserError when the rule is not JSON Logic or cannot be applied to these values."""
    try:
        return bool(_ENGINE.eval({"!!": [_blank_safe(rule)]}, data))
    except datalogic_py.DataLogicError as error:
        raise UserError(f"规则无法计算：{error}") from error


def _blank_safe(rule: Any) -> Any:
    """JSON Logic takes a blank for 0, which would make an unmeasured value "below 5". Here it is neither."""
    if isinstance(rule, list):
        return [_blank_safe(item) for item in rule]
    if not isinstance(rule, Mapping):
        return rule
    if not ORDERINGS.isdisjoint(rule):
        filled = [{"!==": [{"var": name}, blank]} for name in variables(rule) for blank in (None, "")]
        return {"and": [*filled, rule]}
    return {operator: _blank_safe(operands) for operator, operands in rule.items()}


def variables(rule: Any) -> Iterator[str]:
    """The row's fields that the rule reads without a default."""
    if isinstance(rule, Mapping) and not LOOPS.isdisjoint(rule):  # its other operands read the items of a list
        yield from variables([operands[:1] for operands in rule.values() if isinstance(operands, list)])
    elif isinstance(rule, Mapping):
        name = rule.get("var")
        name = name[0] if isinstance(name, list) and len(name) == 1 else name
        yield from [name] if name and isinstance(name, str) else variables(list(rule.values()))
    elif isinstance(rule, list):
        for item in rule:
            yield from variables(item)
