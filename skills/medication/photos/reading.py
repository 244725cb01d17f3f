"""A photo as text that the checker reads, with what is doubtful in it.

reading, verdict = check_photo(CHECKER.get(), data)    # blocks for a second or two, so use a thread
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from engine.errors import UserError
from engine.files.ocr import read_picture
from engine.files.ocr_page import Cell, Page
from engine.text.folding import fold
from skills.medication.check.verdict import Question, Verdict
from skills.medication.checker import Checker
from skills.medication.facts import Facts
from skills.medication.orders import VOLUME, Regimen
from skills.medication.photos import doubts, papers, spelling
from skills.medication.photos.lines import Line, lines_of
from skills.medication.reading.regimen import read_regimen
from skills.medication.reading.regimen_tokens import DILUENT

PRINT_ONLY = "只识别印刷体，手写的内容读不了"
NO_TEXT = f"没有从图片里读到文字（{PRINT_ONLY}）。请拍正、拍清楚再发，或打字发给我。"
AS_A_PACK = "（按药盒读，只取了药名）"
MAX_SHOWN, MAX_ASKED = 30, 6
MOST_DOUBTFUL = 0.06  # of a page's characters; beyond it, those that seem sure are often wrong too


class Doubt(NamedTuple):
    line: str  # none for one about the whole picture
    why: str


BLURRED = Doubt("", "图片里有不少字看不清或是手写的，可能漏读、读错，最好拍清楚再发")


@dataclass(frozen=True)
class Reading:
    text: str
    relevant: list[str]  # the lines with a drug, a result or another fact about the patient
    doubts: list[Doubt]
    aside: list[str]  # results that the checker would misread, and so are not in `text`

    @property
    def shown(self) -> str:
        """What was read, for the person to compare with the paper."""
        lines = self.relevant or self.text.splitlines()
        more = [f"（另有 {len(lines) - MAX_SHOWN} 行，也已读入）"] if lines[MAX_SHOWN:] else []
        aside = [f"未用于用药核对：{'；'.join(self.aside[:MAX_SHOWN])}"] if self.aside else []
        return "\n".join([f"从图片读到（{PRINT_ONLY}），请对照原件：", *lines[:MAX_SHOWN], *more, *aside])

    @property
    def questions(self) -> list[str]:
        asked = [f"请核对“{line}”：{why}。有误请打字更正。" if line else f"{why}。" for line, why in self.doubts]
        more = [f"图片另有 {len(asked) - MAX_ASKED} 处没有把握，最好重拍。"] if asked[MAX_ASKED:] else []
        return asked[:MAX_ASKED] + more


def check_photo(checker: Checker, data: bytes) -> tuple[Reading, Verdict]:
    """Raises UserError for a picture that cannot be read. A doubt is one of the verdict's questions."""
    reading = read_page(checker, read_picture(data))
    verdict = checker.check(reading.text)
    return reading, replace(verdict, questions=[*map(Question, reading.questions), *verdict.questions])


def read_page(checker: Checker, page: Page) -> Reading:
    cells = [cell for row in page.rows for cell in row]
    smudges = {cell for cell in cells if _is_a_smudge(checker, cell)}
    rows = [[doubts.with_a_known_name(checker, cell) for cell in row if cell not in smudges] for row in page.rows]
    legible = Page([row for row in rows if row])
    if not (lines := lines_of(checker, legible)):
        raise UserError(NO_TEXT)
    if names := papers.names_on_a_pack(checker, legible, [line.text for line in lines]):
        reading = _read_lines(checker, [Line(cell.middle, cell.text, [cell]) for cell in names])
        # Its small print does not matter, but a smudge as large as a name may be another pack's.
        unread = any(len(cell.text) > 2 and cell.height > 0.8 * names[0].height for cell in smudges)
        return replace(reading, relevant=[*reading.relevant, AS_A_PACK], doubts=reading.doubts + [BLURRED] * unread)
    reading = _read_lines(checker, lines)
    if sum(len(cell.doubts) for cell in cells) > MOST_DOUBTFUL * sum(len(cell.text) for cell in cells):
        reading.doubts.insert(0, BLURRED)
    elif lost := sum(len(cell.text) > 2 for cell in smudges):
        reading.doubts.append(Doubt("", f"图片里有 {lost} 处字迹看不清或是手写的，没有读"))
    return reading


def _read_lines(checker: Checker, lines: list[Line]) -> Reading:
    mended = [spelling.mended(spelling.with_plain_units(line.text)) for line in lines]
    regimens = [regimen for text, _ in mended for regimen in _regimens(checker.read(text))]
    texts, relevant, found, aside = [], [], [], []
    for line, (printed, questions) in zip(lines, mended, strict=True):
        is_result = "result" in line.roles
        if (text := papers.as_a_result(checker, printed) if is_result else printed) is None:
            aside.append(printed)
            continue
        texts.append(text)
        facts = checker.read(text)
        nameless = not (is_result or doubts.names_a_drug(checker, facts)) and _is_an_order(text)
        if facts or nameless or is_result:
            relevant.append(text)
            reasons = [
                *questions,
                *_reasons(checker, line, text, facts, regimens),
                *(["没认出药名"] if nameless else []),
            ]
            found += [Doubt(text, "，".join(dict.fromkeys(reasons)))] if reasons else []
    return Reading("\n".join(texts) or "化验单", relevant, found, aside)


def _is_an_order(text: str) -> bool:
    usage = read_regimen(text)
    weighed = usage.strength or (usage.dose and usage.dose.dimension != VOLUME)
    return bool(weighed or (usage.has_amount and usage.per_day)) and not re.search(DILUENT, fold(text))


def _is_a_smudge(checker: Checker, cell: Cell) -> bool:
    """Handwriting, a seal or an icon gives characters of which most are doubtful. A number is asked about instead."""
    mostly = len(cell.doubts) > len(cell.text) / 2
    return mostly and not re.match(r"[\d%]", cell.text) and not checker.read(cell.text).drugs


def _regimens(facts: Facts) -> list[Regimen]:
    return [drug.regimen for drug in facts.drugs if drug.regimen]


def _reasons(checker: Checker, line: Line, text: str, facts: Facts, on_the_page: list[Regimen]) -> Iterator[str]:
    for cell in line.cells:
        yield from doubts.unclear(checker, cell)
    for drug in facts.drugs[-1:]:  # a line may name its drug twice, and then the last name has the usage
        words = text if len(facts.drugs) == 1 else drug.order
        yield from doubts.gaps(
            replace(line, text=words.replace(drug.text, " ")), drug.regimen or Regimen(), on_the_page
        )
