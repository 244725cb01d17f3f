"""The first stage of reading: numbered lists, headings, tick boxes and "item: answer" forms.

What layout says is rewritten as plain punctuation, character for character, so places hold for the typed text too.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication import words

_HEADINGS = words.headings("headings")
_ANSWERS = words.any_of(words.listed("answers"))
_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩"
_TICKED, _EMPTY = "☑☒✓✔√✅■▣", "□☐◻○"

_NUMBERING = re.compile(
    rf"(?<![^\n\t ;:,。])(?:\(?(?P<number>\d\d?)(?:[)、]|\.(?!\d)|(?P<unsure>\.(?=\d)|\t))|(?<![^\n])[-*•·●](?!\d))"
    f"|(?P<circled>[{_CIRCLED}])"
)
_HEADING = re.compile(
    rf"(?<![^\n\t ;,。【\[])({words.any_of(_HEADINGS)})(?:[】\]] *:?|[ \t]*:|(?=[\t \n]))"
    r"|(?<![^\n])[一-鿿]{{2,6}}:(?= *\n)"
)
_BOX = re.compile(rf"[{_TICKED}{_EMPTY}]|\[[ x{_TICKED}]\]")
_OPTION = re.compile(rf"[^\s:;,、。{_TICKED}{_EMPTY}\[\]]+")
_ANSWER = re.compile(rf"(?<=\S)(?P<link> *[:\t][\t ]*| +){_ANSWERS}(?P<gap>[\t ]|$)")
_AN_ANSWER = re.compile(_ANSWERS)
_LINE = re.compile(".+")


class Section(NamedTuple):
    """What stands under a heading, whose own words begin at `heading`. `kind` is a key of [headings] in words.toml."""

    heading: int
    start: int
    end: int
    kind: str


@dataclass
class Page:
    """`text` is folded. `numbers` holds the numbered items of lists by where they start."""

    text: str
    numbers: dict[int, int] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    unticked: set[int] = field(default_factory=set)  # the places of options that were offered and not chosen

    def kind_at(self, place: int) -> str:
        at = bisect_right(self.sections, place, key=lambda section: section.start)
        return self.sections[at - 1].kind if at and place < self.sections[at - 1].end else ""


def read(typed: str) -> Page:
    page = Page("\t".join(map(fold, typed.replace("\r", " ").split("\t"))))
    characters = list(page.text)
    _read_numbering(page, characters)
    if any(box[0] not in (*_EMPTY, "[ ]") for box in _BOX.finditer(page.text)):
        for line in _LINE.finditer(page.text):
            _read_boxes(page, characters, *line.span())
    page.text = "".join(characters)
    for line in _LINE.finditer(page.text) if _AN_ANSWER.search(page.text) else ():
        _close_answers(page.text, characters, *line.span())
    page.text = "".join(characters)
    page.sections = _sections(page.text)
    page.text = page.text.replace("\t", " ")
    return page


def _read_numbering(page: Page, characters: list[str]) -> None:
    """Each item starts a line. 2.5 is a number in a list only at the start of a line, and after a first item."""
    last = 0
    for mark in _NUMBERING.finditer(page.text):
        start, end = mark.span()
        opens_a_line = not page.text[max(start - 4, 0) : start].rpartition("\n")[2].strip()
        number = _CIRCLED.index(mark[0]) + 1 if mark["circled"] else int(mark["number"] or last + 1)
        if mark["unsure"] and not (opens_a_line and number == last + 1 and _starts_an_item(page.text, mark, last)):
            continue
        if opens_a_line or mark["circled"] or number in (1, last + 1):
            characters[start:end] = ("" if opens_a_line else "\n").ljust(end - start)
            page.numbers[start] = last = number


def _starts_an_item(text: str, mark: re.Match[str], last: int) -> bool:
    """1.0.9%氯化钠 has a number before it, and 1.5g has none."""
    digits = text[mark.end() : mark.end() + 4]
    return mark["unsure"] == "\t" or "." in digits or (last > 0 and "%" in digits)


def _read_boxes(page: Page, characters: list[str], start: int, end: int) -> None:
    """A ticked option stays as if it had been written alone. Boxes follow their options if one ends the line."""
    boxes = list(_BOX.finditer(page.text, start, end))
    if not boxes:
        return
    box_last = not _OPTION.search(page.text, boxes[-1].end(), end)
    edges = [start, *(edge for box in boxes for edge in box.span()), end]
    for at, box in enumerate(boxes):
        characters[box.start() : box.end()] = " " * len(box[0])
        options = list(_OPTION.finditer(page.text, *(edges[2 * at :] if box_last else edges[2 * at + 2 :])[:2]))
        if not options:
            continue
        option, ticked = options[-1 if box_last else 0], box[0] not in (*_EMPTY, "[ ]")
        if not re.fullmatch(_ANSWERS, option[0]):
            page.unticked.update(() if ticked else range(*option.span()))
        elif not ticked:
            characters[option.start() : option.end()] = " " * len(option[0])


def _close_answers(text: str, characters: list[str], start: int, end: int) -> None:
    """In 过敏史:无 胃溃疡3年 the answer ends its item. After a mere space it may as well begin the next one."""
    answers = list(_ANSWER.finditer(text, start, end))
    is_a_form = bool(answers) and not text[answers[-1].end() : end].strip()
    for answer in answers:
        if answer["link"].strip(" ") or is_a_form:
            characters[answer.start() : answer.end("link")] = ":".ljust(len(answer["link"]))
            characters[answer.start("gap") : answer.end()] = ";" * len(answer["gap"])


def _sections(text: str) -> list[Section]:
    """A heading covers its line. One with nothing after it covers the lines below, up to a blank one.

    So does a list of allergens that another heading closes.
    """
    headings = list(_HEADING.finditer(text))
    sections = []
    for heading, ceiling in zip(headings, [*(each.start() for each in headings[1:]), len(text)], strict=False):
        line, _, below = text[heading.end() : ceiling].partition("\n")
        kind = _HEADINGS.get(heading[1], "other")
        runs_on = line.strip(" \t;") in ("", "有") or (kind == "allergy" and ceiling < len(text))
        body = line + "\n" + below.split("\n\n")[0] if runs_on else line
        sections.append(Section(heading.start(), heading.end(), min(heading.end() + len(body), ceiling), kind))
    return sections
