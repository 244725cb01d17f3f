"""An answer is a list of typed parts. `Answer.render` turns it into text for every way out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from typing import ClassVar

from engine.queues.outbox import File
from engine.text.language import is_english

LABEL = "【模型生成，请核对】"
LABEL_IN_ENGLISH = f"{LABEL}AI-generated, please verify"


class Author(Enum):
    CODE = auto()
    PERSON = auto()
    SOURCE = auto()  # an insert or a document
    MODEL = auto()


@dataclass(frozen=True)
class Part:
    author: ClassVar[Author] = Author.CODE

    text: str
    _: KW_ONLY
    key: str = ""  # a later part with the same key takes this one's place


class OwnWords(Part):
    """What a person typed, kept for later or passed on."""

    author = Author.PERSON


@dataclass(frozen=True, kw_only=True)
class Safety(Part):
    """Something that must reach the asker whatever else happens. While it warns, no model may play it down."""

    warns: bool = True
    line: str = ""  # the same in one line, for when it has been sent already
    waits: bool = False  # for the model, which may see what code missed
    # Words what a draft is held against, where that is more than the text. Most turns have no draft.
    grounds: Callable[[], str] = field(default=str, compare=False)


class Alert(Safety):
    """Something urgent that the asker must act on."""


class Check(Safety):
    """The result of a check. If it warns, it goes with every forward and reminder of its turn."""


class Restriction(Check):
    """What a study or the hospital forbids. It precedes the verdict, whose "no conflict" must not be read first."""


class Verdict(Check):
    """What the rules say about the drugs in question."""


class Standing(Safety):
    """A warning of an earlier turn that still holds, in one line."""


@dataclass(frozen=True)
class Receipt(Part):
    """What a command or a tool found or did."""

    empty: bool = False  # nothing worth a message: a scheduled run leaves it out
    final: bool = False  # a refusal that the model may add nothing to


class Remark(Part):
    """A line of code's own about what the model's words mention. It changes no heading."""


@dataclass(frozen=True, kw_only=True)
class ModelPart(Part):
    """Holds words of the model's, which are shown only once `engine.turn.gate` has passed them."""

    author = Author.MODEL
    lead: str = ""  # code's words before them
    about: str = ""  # what they are about, if they do not say
    passed: bool = False


class Recommendation(ModelPart):
    """Something that the model recommends. Its lead says how that fared in code's check."""


class Concern(ModelPart):
    """A risk that the model sees and code did not."""


@dataclass(frozen=True, kw_only=True)
class ModelText(ModelPart):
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


class Aside(Verdict, Footnote):
    """A check that found nothing, where something else was asked. It stands last, so as not to read as the answer."""


ORDER: Sequence[type[Part]] = (
    OwnWords,
    Alert,
    Restriction,
    Verdict,
    Standing,
    Receipt,
    Quotation,
    Remark,
    Concern,
    Recommendation,
    ModelText,
    Footnote,
    Aside,
)


@dataclass
class Answer:
    parts: list[Part] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    choices: Sequence[str] = ()  # buttons; pressing one is typing it
    personal: bool = False  # for the asker's eyes only, also when asked in a group
    secret: bool = False  # holds a credential: personal, and kept out of history and traces
    sent: list[Safety] = field(default_factory=list)  # the parts that went ahead in a message of their own

    def add(self, *parts: Part) -> None:
        for part in parts:
            if part.key:
                self.remove(part.key)
            self.parts.append(part)

    def remove(self, key: str) -> None:
        self.parts = [part for part in self.parts if part.key != key]

    def carry(self, warnings: Iterable[Safety]) -> None:
        """Adds another answer's warnings, but for those whose key has a warning here."""
        own = {part.key for part in self.safety if part.key and part.warns}
        self.add(*(part for part in warnings if part.key not in own))

    def find(self, key: str) -> Part | None:
        return next((part for part in self.parts if key and part.key == key), None)

    @property
    def model_text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, ModelText) and part.passed)

    @property
    def safety(self) -> list[Safety]:
        return [part for part in self.parts if isinstance(part, Safety)]

    @property
    def warnings(self) -> list[Safety]:
        """The checks that go with whatever this turn sends to others."""
        return [part for part in self.safety if isinstance(part, Check) and part.warns]

    def unsent(self) -> "Answer":
        """What is left to send. A warning that went ahead is restated above the model's words."""
        parts = [part for part in self.parts if part not in self.sent]
        if any(isinstance(part, ModelPart) and _shown(part) for part in parts):
            parts += [Standing(part.line) for part in self.sent if part.warns and part in self.parts]
        return Answer(parts)

    def render(self, beside: "Answer | None" = None) -> str:
        """The text. For showing this answer inside another, `beside` leaves out the warnings which that one has."""
        repeated = {part.text for part in beside.safety} if beside else ()
        ordered = sorted((p for p in self.parts if p.text not in repeated), key=lambda part: ORDER.index(type(part)))
        paragraphs = [part.text for part in ordered if not isinstance(part, ModelPart | Footnote)]
        paragraphs.append(_labelled([part for part in ordered if isinstance(part, ModelPart)]))
        paragraphs.append("\n".join(dict.fromkeys(part.text for part in ordered if isinstance(part, Footnote))))
        return "\n\n".join(dict.fromkeys(filter(None, paragraphs)))


def _shown(part: ModelPart) -> str:
    words = part.text if part.passed else ""
    if isinstance(part, Concern) and not words:
        return ""
    return (": " if is_english(part.lead + words) else "：").join(filter(None, [part.lead, words]))


def _labelled(parts: Sequence[ModelPart]) -> str:
    listed = "\n".join(filter(None, (_shown(part) for part in parts if not isinstance(part, ModelText))))
    text = "".join(_shown(part) for part in parts if isinstance(part, ModelText))
    body = "\n\n".join(filter(None, [listed, text]))
    return body and f"{LABEL_IN_ENGLISH if is_english(body) else LABEL}\n{body}"
