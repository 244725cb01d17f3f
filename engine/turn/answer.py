"""An answer is a list of typed parts. `Answer.render` turns it into text for every way out."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum, IntEnum, auto
from typing import ClassVar

from engine.queues.outbox import File

LABEL = "【模型生成，请核对】"


class Author(Enum):
    CODE = auto()
    PERSON = auto()
    SOURCE = auto()  # an insert or a document
    MODEL = auto()


class Prose(IntEnum):
    """What becomes of the model's words in the same answer. The strictest part decides."""

    FREE = 0
    LABELLED = 1
    WITHHELD = 2


@dataclass(frozen=True)
class Part:
    author: ClassVar[Author] = Author.CODE

    text: str
    _: KW_ONLY
    key: str = ""  # a later part with the same key takes this one's place
    prose: Prose = Prose.FREE


class OwnWords(Part):
    """What a person typed, kept for later or passed on."""

    author = Author.PERSON


class Alert(Part):
    """Something urgent that the asker must act on. It is true even if the rest of the turn fails."""


@dataclass(frozen=True)
class Check(Part):
    """The result of a safety check."""

    warns: bool = True  # then it goes with every forward and reminder of its turn


class Restriction(Check):
    """What a study or the hospital forbids. It precedes the verdict, whose "no conflict" must not be read first."""


class Verdict(Check):
    """What the rules say about the drugs in question."""


@dataclass(frozen=True)
class Receipt(Part):
    """What a command or a tool found or did."""

    empty: bool = False  # nothing worth a message: a scheduled run leaves it out


@dataclass(frozen=True)
class ModelText(Part):
    """The model's own words, once they have passed `engine.turn.gate`."""

    author = Author.MODEL
    _: KW_ONLY
    key: str = "model"


@dataclass(frozen=True, kw_only=True)
class Quotation(Part):
    """A passage of an insert or a document, with where it stands. Only `engine.turn.quoting` makes one."""

    author = Author.SOURCE
    title: str
    section: str = ""
    page: int | None = None


class Footnote(Part):
    """A remark on the answer itself."""


ORDER: Sequence[type[Part]] = (OwnWords, Alert, Restriction, Verdict, Receipt, Quotation, ModelText, Footnote)


@dataclass
class Answer:
    parts: list[Part] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    choices: Sequence[str] = ()  # buttons; pressing one is typing it
    personal: bool = False  # for the asker's eyes only, also when asked in a group
    secret: bool = False  # holds a credential: personal, and kept out of history and traces

    def add(self, *parts: Part) -> None:
        for part in parts:
            if part.key:
                self.remove(part.key)
            self.parts.append(part)

    def remove(self, key: str) -> None:
        self.parts = [part for part in self.parts if part.key != key]

    def carry(self, warnings: Iterable[Part]) -> None:
        """Adds another answer's warnings, unless this one has its own of that key. They put a label on model text."""
        own = {part.key for part in self.warnings if part.key}
        self.add(*(replace(part, prose=Prose.LABELLED) for part in warnings if part.key not in own))

    def find(self, key: str) -> Part | None:
        return next((part for part in self.parts if key and part.key == key), None)

    @property
    def prose(self) -> Prose:
        return max((part.prose for part in self.parts), default=Prose.FREE)

    @property
    def model_text(self) -> str:
        """The model's words, unless they are withheld."""
        written = [part.text for part in self.parts if isinstance(part, ModelText)]
        return "" if self.prose is Prose.WITHHELD else "".join(written)

    @property
    def safety(self) -> list[Part]:
        """The parts that must reach the asker whatever else happens."""
        return [part for part in self.parts if isinstance(part, Alert | Check)]

    @property
    def warnings(self) -> list[Part]:
        return [part for part in self.parts if isinstance(part, Check) and part.warns]

    def render(self, beside: "Answer | None" = None) -> str:
        """The text. For showing this answer inside another, `beside` leaves out the warnings which that one has."""
        repeated = {part.text for part in beside.warnings} if beside else ()
        ordered = sorted((p for p in self.parts if p.text not in repeated), key=lambda part: ORDER.index(type(part)))
        return "\n\n".join(dict.fromkeys(filter(None, map(self._shown, ordered))))

    def _shown(self, part: Part) -> str:
        if part.author is not Author.MODEL or self.prose is Prose.FREE:
            return part.text
        return f"{LABEL}\n{part.text}" if self.prose is Prose.LABELLED else ""
