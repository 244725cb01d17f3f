"""Checks the sums that a model writes out."""

import ast
import operator
import re
from collections.abc import Callable

TOLERANCE = 0.05  # for rounding

_EQUATION = re.compile(
    r"(?<![\w.)/*×÷+^−-])([\d(][\d.()×*÷+− ]{2,60}[\d)]) ?[=≈] ?(\d+(?:\.\d+)?)(?![\d.]| ?[(×*÷/+−])", re.ASCII
)
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_UNIT_STEPS = (1, 1000, 0.001, 100)  # a result may be given in another unit, or in per cent


def has_a_wrong_sum(folded: str) -> bool:
    """Whether an equation of plain numbers, such as 5×(60+25)=850, is false."""
    for left, right in _EQUATION.findall(folded):
        try:
            value = _value(ast.parse(left.translate(str.maketrans("×÷−", "*/-")), mode="eval").body)
        except (SyntaxError, ValueError, ZeroDivisionError):
            continue
        if not any(abs(value * step - float(right)) <= TOLERANCE * abs(value * step) for step in _UNIT_STEPS):
            return True
    return False


def _value(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    raise ValueError("not arithmetic")
