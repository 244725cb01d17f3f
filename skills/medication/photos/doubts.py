"""What in a line of a photo may have been misread."""

import re
from collections.abc import Iterator

from engine.files.ocr_page import Cell
from engine.text.folding import fold
from skills.medication.checker import Checker
from skills.medication.facts import Facts
from skills.medication.orders import Regimen
from skills.medication.photos.lines import Line
from skills.medication.reading.regimen_tokens import tokens

MIN_RIVAL = 0.002
MAX_PIECES = 10  # a dose of this many tablets may be one that lost its point

_UNIT = r" ?(?:[mμu]?g|m[lL]|I?U|片|粒)(?![a-z]{2}(?<!po|iv|im|ih|qd|qn|bi|ti|qi))"
_LOOKALIKES = re.compile(
    rf"(?<![A-Za-z\d.])(?!IU)(?:[\dOolI]*\.)?[\dOolI]+?(?={_UNIT})|(?<=[qQ])[lI][\d]?(?=[hH])|(?<![\d.,])0[,，:·]\d+(?={_UNIT})"
)
_AS_DIGITS = str.maketrans("OolI,，:·", "0011....")
# 05g and 2 5mg have lost a point, 2,5mg may have one, and 40001U is 4000IU.
_ODD_NUMBER = re.compile(rf"(?<![A-Za-z\d.:\-])(?:0\d+|\d+[ ,]\d{{1,2}}|\d+\.|\d*\.\d*\.\d*|\d+01(?=U)){_UNIT}")
_WORD = re.compile(r"[\d.A-Za-zμ]+|.")
_COUNTS = re.compile("[\\d.一二两三四五六七八九十半]")
_POWER = re.compile(r"(?<![\d.])[x×*]?10[~^*]?(9|12)(?=/[Ll1])")
_STAR = re.compile(r"(?<=[gU])[°^'\"”](?=\d)")
_PER_LITRE = re.compile(r"(?:(?<=[glU]/)|(?<=\^9/)|(?<=\^12/))[1I](?![\d.])")


def mended(text: str) -> tuple[str, list[str]]:
    """The text with digits for the letters that stand in a number, and a question about each."""
    changed = [match[0] for match in _LOOKALIKES.finditer(text) if not re.fullmatch(r"[\d.]+", match[0])]
    text = _LOOKALIKES.sub(lambda match: match[0].translate(_AS_DIGITS), text)
    questions = [f"“{word}”按 {word.translate(_AS_DIGITS)} 读了" for word in changed]
    questions += [f"“{match[0]}”可能漏了小数点或读错了" for match in _ODD_NUMBER.finditer(text)]
    return text, questions


def with_plain_units(text: str) -> str:
    """Mends the small raised marks, which are often misread: the 9 of 10^9/L, and the star of 0.5g*20片."""
    return _STAR.sub("*", _PER_LITRE.sub("L", _POWER.sub(r"10^\1", text)))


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
    if "stop" in line.roles:
        yield "填有停止时间，仍按在用核对了"


def _says_when(regimen: Regimen) -> bool:
    return bool(regimen.per_day or regimen.once or regimen.prn or regimen.rate or regimen.daily)


def _has_orders(regimens: list[Regimen]) -> bool:
    return any(regimen.per_day for regimen in regimens)
