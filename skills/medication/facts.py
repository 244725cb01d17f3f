"""What a message says about one patient."""

from dataclasses import dataclass, field, replace
from typing import Literal

from skills.medication.concepts import Range
from skills.medication.orders import Regimen

Status = Literal["present", "past", "allergy", "stopped", "denied", "relative", "hypothetical", "unlisted"]
Role = Literal["", "taken", "proposed", "compared", "diluent", "given"]

RECENT_DAYS = 14
RECOVERY_DAYS = 90  # a condition of that long ago may well be active still
LONG_AGO_DAYS = 3650.0
MALE, FEMALE = "男", "女"


@dataclass(eq=False)
class Entity:
    """`text` is exactly as typed. `name` is a concept, or for a value its measure."""

    text: str
    name: str
    kind: Literal["drug", "condition", "value", "sex"]
    status: Status = "present"
    route: str = ""
    value: Range | None = None
    days_ago: float | None = None  # since a drug was stopped or a condition ended, when the message says
    uncertain: bool = False  # suspected, or our guess at a typo
    aside: bool = False  # another name for a drug of the message, or its replacement: not taken on top of it
    role: Role = ""  # of a drug, where the wording shows it. A vaccine that was had is "given"
    carried: bool = False  # from an earlier message
    risk_only: bool = False  # a model's, or left from earlier talk: it may raise a finding, and never excuse one
    phrase: str = ""  # `text` with the words that qualify it: 严重骨质疏松, 磺胺过敏
    route_text: str = ""  # the route as typed
    patient: int = 0  # which of a message's several patients it is about; 0 for any
    order: str = ""  # of a drug: its order's whole words, as typed
    regimen: Regimen | None = None  # what those words say
    form: str = ""  # of a drug: its dosage form, such as 缓释片
    line: int = 0  # of a drug: its number in a list of orders
    uses: tuple[str, ...] = ()  # the dose table's words for its special uses that the message holds: 冲击, 癌痛

    @property
    def asked_about(self) -> bool:
        """Whether it is a drug that is only proposed, or compared with another."""
        return self.role in ("proposed", "compared")


@dataclass(frozen=True, slots=True)
class Unknown:
    """Something that looks like a drug and is not known, with what may have been meant."""

    text: str
    options: tuple[str, ...] = ()


@dataclass
class Facts:
    entities: list[Entity] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # clinical words that were not understood, and so not checked

    def __bool__(self) -> bool:
        return bool(self.entities or self.unknown)

    def __add__(self, other: "Facts") -> "Facts":
        """Both together. Neither takes anything from the other."""
        known = {_identity(entity) for entity in self.entities}
        added = [entity for entity in other.entities if _identity(entity) not in known]
        unknown, unread = dict.fromkeys(self.unknown + other.unknown), dict.fromkeys(self.unread + other.unread)
        return Facts(self.entities + added, list(unknown), list(unread))

    @property
    def drugs(self) -> list[Entity]:
        """The drugs that are taken or proposed."""
        return [entity for entity in self.entities if entity.kind == "drug" and entity.status == "present"]

    @property
    def names_drugs(self) -> bool:
        return bool(self.drugs or self.unknown)

    def risks_only(self, *, values: bool = False) -> "Facts":
        """What a source that is not trusted may add: it can name a risk, but not deny, date, measure or route one.

        `values` is for words that would be shown: a value or a route in them may raise a finding of its own.
        """
        kinds = ("drug", "condition", "value") if values else ("drug", "condition")
        risks = [
            replace(
                entity, route="", days_ago=None, aside=True, risk_only=True, patient=0, order="", regimen=None, uses=()
            )
            for entity in self.entities
            if entity.kind in kinds and entity.status in ("present", "past", "allergy")
        ]
        return Facts(risks if values else [replace(entity, route_text="") for entity in risks], list(self.unknown))


def _identity(entity: Entity) -> object:
    how = entity.route, entity.route_text, entity.regimen
    return entity.name, entity.status, how, entity.value, entity.uncertain, entity.patient
