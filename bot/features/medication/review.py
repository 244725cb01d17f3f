"""A verdict laid out for a pharmacist: by line of the prescription, and as a graph."""

from dataclasses import dataclass

from skills.medication.check.verdict import Finding, Order, Verdict
from skills.medication.concepts import REGIMEN_KINDS, SEVERITIES
from skills.medication.limits_wording import frequency

GRAPH_FINDINGS = 24

Numbered = tuple[int, Finding]


@dataclass(frozen=True)
class Line:
    order: Order
    findings: list[Numbered]  # worst first
    is_in_question: bool

    @property
    def is_misdosed(self) -> bool:
        return any(is_of_a_regimen(finding) for _, finding in self.findings)

    @property
    def read_as(self) -> str:
        dose, per_day = self.order.dose, self.order.per_day
        parts = self.order.name, f"每次{dose}" if dose else "", frequency(per_day) if per_day else ""
        return "，".join(filter(None, parts))


@dataclass(frozen=True)
class Graph:
    """A row for each drug or fact, and a column for each finding, so that no line crosses another or a label."""

    rows: list[str]
    columns: list[tuple[int, Finding, int, int]]  # each with its number, and the first and last row that it joins
    left_out: int


def lines_of(verdict: Verdict) -> list[Line]:
    numbered, asked = _worst_first(verdict), "\n".join(question.text for question in verdict.questions)
    return [
        Line(
            order,
            [(number, found) for number, found in numbered if _is_about(found, order, verdict.orders)],
            order.drug in asked or order.name in asked,
        )
        for order in verdict.orders
    ]


def _worst_first(verdict: Verdict) -> list[Numbered]:
    """By grade alone, so that a contraindication that may hold is not hidden behind lesser findings that do."""
    return sorted(enumerate(verdict.findings, 1), key=lambda pair: SEVERITIES.index(pair[1].severity))


def is_of_a_regimen(finding: Finding) -> bool:
    return finding.subjects[1].name in REGIMEN_KINDS.values()


def _is_about(finding: Finding, order: Order, orders: list[Order]) -> bool:
    """Of a drug's several orders, a finding about a regimen belongs to those that have its words."""
    if not finding.names([order.drug]):
        return False
    worded = (each for each in orders if each.drug == order.drug and finding.subjects[1].text in each.text)
    return not is_of_a_regimen(finding) or order in (list(worded) or orders)


def graph_of(verdict: Verdict) -> Graph:
    shown = _worst_first(verdict)[:GRAPH_FINDINGS]
    ends = [[each.text for each in found.subjects[: 1 if is_of_a_regimen(found) else 2]] for _, found in shown]
    joined = dict.fromkeys(text for texts in ends for text in texts)
    rows = list(dict.fromkeys([*(drug.text for drug in verdict.facts.drugs if drug.text in joined), *joined]))
    places = [sorted(map(rows.index, texts)) for texts in ends]
    columns = [(n, found, at[0], at[-1]) for (n, found), at in zip(shown, places, strict=True)]
    return Graph(rows, columns, len(verdict.findings) - len(shown))
