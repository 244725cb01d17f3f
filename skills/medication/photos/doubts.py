"""What in a line of a photo may have been misread."""

import re
from collections.abc import Iterator
from math import isclose

from engine.files.ocr_page import Cell
from engine.text.folding import fold
from skills.medication.checker import Checker
from skills.medication.facts import Facts
from skills.medication.orders import PIECE, VOLUME, Amount, Regimen
from skills.medication.photos.lines import Line
from skills.medication.reading.regimen_tokens import tokens

MIN_RIVAL = 0.002
MAX_PIECES = 10  # a dose of this many tablets may be one that lost its point

_WORD = re.compile(r"[\d.A-Za-zμ]+|.")
_COUNTS = re.compile("[\\d.一二两三四五六七八九十半]")


def names_a_drug(checker: Checker, facts: Facts) -> bool:
    """What is left of a misread 缬沙坦 names a class, and no order is for a class."""
    return any(checker.knowledge.concepts[drug.name].kind != "class" and not drug.uncertain for drug in facts.drugs)


def with_a_known_name(checker: Checker, cell: Cell) -> Cell:
    """Takes a character's next best reading where only that spells a drug's name. `unclear` then asks about it."""
    places = [at for at, glyph in enumerate(cell.glyphs) if glyph.rival_chance > MIN_RIVAL and not glyph.text.isascii()]
    if not places or len(cell.text) < 3 or _is_known(checker, cell):
        return cell
    places.sort(key=lambda at: -cell.glyphs[at].rival_chance)
    return next((other for other in map(cell.with_rival, places[:3]) if _is_known(checker, other)), cell)


def _is_known(checker: Checker, cell: Cell) -> bool:
    facts = checker.read(cell.text)
    return names_a_drug(checker, facts) and not facts.unknown


def unclear(checker: Checker, cell: Cell) -> Iterator[str]:
    """The words in which a character is doubtful, where its rival would change a number, a drug or its use."""
    for at in cell.doubts:
        glyph = cell.glyphs[at]
        word = next(match for match in _WORD.finditer(cell.text) if match.end() > at)
        if re.fullmatch(r"[x×*]?10[~^*]?(?:9|12)/?.?|[A-Za-zμ]+/[1lLI]", cell.text):  # a laboratory's unit
            continue
        counts = _COUNTS.search(glyph.text + glyph.rival)
        if counts or glyph.rival_chance > glyph.sure or _means_another(checker, cell.text, cell.with_rival(at).text):
            yield f"“{word[0] if len(word[0]) > 1 else cell.text[max(at - 3, 0) : at + 3]}”看不清"


def _means_another(checker: Checker, text: str, other: str) -> bool:
    def meaning(words: str) -> list[object]:
        names = [entity.name for entity in checker.read(words).entities if not entity.uncertain]
        return [*names, *(token.value for token in tokens(fold(words)))]

    read, rival = meaning(text), meaning(other)
    return len(rival) >= len(read) and rival != read


def gaps(line: Line, regimen: Regimen, others: list[Regimen]) -> Iterator[str]:
    """What an order lacks, where the rest of its page shows that it should have it."""
    if "dose" in line.blank or (not regimen.has_amount and ("dose" in line.roles or _has_orders(others))):
        yield "没读到剂量"
    if not _says_when(regimen) and ("frequency" in line.blank | line.roles or any(map(_says_when, others))):
        yield "没读到频次"
    dose, strength = regimen.dose, regimen.strength
    piece = strength.amount if strength and not strength.ml else None
    if dose and piece and dose.dimension == piece.dimension and dose.base >= MAX_PIECES * piece.base:
        yield f"剂量 {dose} 是规格的 {MAX_PIECES} 倍以上，可能漏了小数点"
    if spare := _spare_weights(line.text, regimen):
        yield f"{spare[0]} 不知道是剂量、规格还是总量"
    if "stop" in line.roles:
        yield "填有停止时间，仍按在用核对了"


def _spare_weights(text: str, regimen: Regimen) -> list[Amount]:
    """The weights on a line that its order does not account for, as when a cell of the next has strayed into it."""
    dose, piece = regimen.dose, regimen.strength and regimen.strength.amount
    used = [piece, regimen.daily, *(step.dose for step in regimen.steps)]
    used += [piece.times(dose.value)] if piece and dose and dose.dimension == PIECE else []
    printed = [token.value for token in tokens(fold(text)) if token.kind in ("amount", "each")]
    weights = [amount for amount in printed if amount.dimension not in (PIECE, VOLUME) and not amount.per]
    unlabelled = 0 if piece else 1  # the first may be a strength that the reader passed over
    return [w for w in weights[unlabelled:] if not any(each and isclose(each.base, w.base) for each in used)]


def _says_when(regimen: Regimen) -> bool:
    return bool(regimen.per_day or regimen.once or regimen.prn or regimen.rate or regimen.daily)


def _has_orders(regimens: list[Regimen]) -> bool:
    return any(regimen.per_day for regimen in regimens)
