"""Lets a model pick a passage of a source, and shows the source's own characters."""

from engine.text.clauses import sentences
from engine.text.folding import fold
from engine.turn.answer import Quotation

MIN_CHARS = 4
MAX_CHARS = 600


def quote(picked: str, source: str, title: str, section: str = "", page: int | None = None) -> Quotation | None:
    """None unless the source holds the picked words, but for spaces, case and width.

    They are widened to whole sentences, so that 可用于孕妇 cannot be cut from 不可用于孕妇.
    """
    if not (found := locate(picked, source)):
        return None
    first, last = found[0], found[1] - 1
    # A line of a PDF ends anywhere, so only a mark ends a sentence.
    start = end = 0
    for sentence in sentences(source.replace("\n", " ")):
        end += len(sentence)
        if end <= first:
            start = end
        elif end > last:
            break
    return cite(source[max(start, first - MAX_CHARS) : min(end, last + MAX_CHARS)].strip(), title, section, page)


def locate(picked: str, source: str) -> tuple[int, int] | None:
    """The span of the source in which the picked words first stand, but for spaces, case and width."""
    places = [at for at, letter in enumerate(source) if not letter.isspace()]
    wanted = fold("".join(picked.split()))
    found = fold("".join(source.split())).find(wanted)
    if found < 0 or len(wanted) < min(MIN_CHARS, len(places)) or not 0 < len(wanted) <= MAX_CHARS:
        return None
    return places[found], places[found + len(wanted) - 1] + 1


def cite(words: str, title: str, section: str = "", page: int | None = None) -> Quotation:
    """For words that code itself has cut from the source."""
    where = f"《{title}》" + (f"【{section}】" if section else "") + (f"第{page}页" if page else "")
    return Quotation(f"{where}\n“{words}”", title=title, section=section, page=page)
