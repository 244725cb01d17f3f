"""The result of a check."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from skills.medication.concepts import SEVERITIES, Severity
from skills.medication.facts import Facts
from skills.medication.formulas import Derived
from skills.medication.orders import Amount

Action = Literal["BLOCK", "CLARIFY", "WARN", "PASS"]
BUILTIN, HOSPITAL, DDINTER = "内置规则", "本院规则", "DDInter"


@dataclass(frozen=True)
class Subject:
    """`text` is exactly as typed; `name` is the ingredient or condition that the rule is about."""

    text: str
    name: str


@dataclass(frozen=True)
class Quote:
    """A verbatim part of an insert. `title` is the product's name."""

    title: str
    section: str
    text: str


@dataclass(frozen=True)
class Finding:
    """`provided` is empty when the finding holds. Otherwise it says on what the finding depends: 若为闭角型青光眼."""

    kind: str
    severity: Severity
    subjects: tuple[Subject, Subject]
    mechanism: str
    advice: str
    sources: tuple[str, ...]
    rule: str
    provided: str = ""
    reviewer: str = ""  # the hospital's pharmacist who has reviewed the rule
    quotes: tuple[Quote, ...] = ()

    @property
    def forbids(self) -> bool:
        return self.severity == "contraindicated" and not self.provided

    @property
    def key(self) -> str:
        """The same in every verdict in which it holds alike."""
        a, b = self.subjects
        return f"{self.rule}|{self.severity}|{self.provided}|{self.mechanism}|{a.name}|{b.name}"

    def names(self, texts: Collection[str]) -> bool:
        """Whether one of its subjects was typed as one of these."""
        return any(subject.text in texts for subject in self.subjects)

    def order(self) -> tuple[bool, int]:
        """What holds comes before what may hold, and the worst first."""
        return bool(self.provided) or self.severity == "minor", SEVERITIES.index(self.severity)


@dataclass(frozen=True)
class Question:
    """`about` is the condition, measure or class whose answer would settle it."""

    text: str
    about: str = ""


@dataclass(frozen=True)
class Order:
    """What became of one order's dose. `note` says why it was not checked, or else what it was taken to be."""

    text: str
    name: str
    dose: Amount | None
    per_day: float | None
    checked: bool
    note: str
    drug: str  # as typed

    def to_json(self) -> dict[str, Any]:
        dose = self.dose and {
            "value": round(self.dose.value, 9),
            "unit": self.dose.unit + (self.dose.per and f"/{self.dose.per}"),
        }
        return {name: value for name, value in vars(self).items() if name != "drug"} | {"dose": dose}


@dataclass(frozen=True)
class Verdict:
    """Findings come worst first. `without_rules` names the drugs that are known, but about which no rule is."""

    facts: Facts
    findings: list[Finding] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    without_rules: list[str] = field(default_factory=list)
    precautions: list[str] = field(default_factory=list)  # what still holds although the decisive fact was denied
    orders: list[Order] = field(default_factory=list)
    derived: list[Derived] = field(default_factory=list)
    urgent: Literal["", "overdose", "crisis"] = ""  # of a check that stands alone; a chat raises its own alert

    @property
    def action(self) -> Action:
        if any(finding.forbids for finding in self.findings):
            return "BLOCK"
        if self.questions:
            return "CLARIFY"
        return "WARN" if self.alerts else "PASS"

    @property
    def alerts(self) -> list[Finding]:
        """The findings that are more than a note."""
        return [finding for finding in self.findings if finding.severity != "minor"]

    def keeping(self, other: "Verdict") -> "Verdict":
        """This verdict, with whatever the other found or asked that it does not."""
        findings = sorted(dict.fromkeys(self.findings + other.findings), key=Finding.order)
        questions = list(dict.fromkeys(self.questions + other.questions))
        without_rules = list(dict.fromkeys(self.without_rules + other.without_rules))
        precautions = list(dict.fromkeys(self.precautions + other.precautions))
        orders = list(dict.fromkeys(self.orders + other.orders))
        derived = list(dict.fromkeys(self.derived + other.derived))
        return Verdict(self.facts, findings, questions, without_rules, precautions, orders, derived)

    def to_json(self) -> dict[str, Any]:
        return {
            "action_type": self.action,
            "entities": [
                {"text": each.text, "name": each.name, "kind": each.kind, "status": each.status}
                | ({"route": each.route} if each.route else {})
                for each in self.facts.entities
            ],
            "findings": [
                vars(finding)
                | {"subjects": [dict(vars(each)) for each in finding.subjects], "sources": list(finding.sources)}
                | {"quotes": list(map(asdict, finding.quotes))}
                for finding in self.findings
            ],
            "orders": [order.to_json() for order in self.orders],
            "derived": list(map(asdict, self.derived)),
            "unrecognised": [name.text for name in self.facts.unknown],
            "unread": self.facts.unread,
            "without_rules": self.without_rules,
            "precautions": self.precautions,
            "question": "\n".join(question.text for question in self.questions) or None,
        }
