"""Packs and laboratory reports, on which not every word is about the patient."""

import re

from engine.files.ocr_page import Cell, Page
from engine.text.folding import fold
from skills.medication.checker import Checker
from skills.medication.photos.doubts import names_a_drug

LONGEST_NAME = 20
_OF_A_PATIENT = re.compile("姓名|患者|病人|诊断|年龄|过敏|床号|处方笺|医嘱单|岁|吗")
_OF_A_PACK = re.compile("国药准字|批准文号|otc|说明书|适应症|功能主治|贮藏")
_PROSE = re.compile("[:,。、;]")
# What a laboratory prints around an item's name: 3. *CREA 血清肌酐(酶法)测定
_AROUND_AN_ITEM = re.compile(
    r"^[\W\d_]*(?:[A-Za-z#%\-]+ (?=[一-鿿]))?(?:血清|血浆|全血)?|[(（][一-鿿]+法[)）]|(?:测定|检测)(?= )"
)


def names_on_a_pack(checker: Checker, page: Page, lines: list[str]) -> list[Cell]:
    """If this is a pack, the largest print of each drug's name. Its indications and other names are no one's."""
    printed = fold("\n".join(lines))
    if _OF_A_PATIENT.search(printed) or any(d.regimen and d.regimen.per_day for d in checker.read(printed).drugs):
        return []
    cells = sorted((cell for row in page.rows for cell in row), key=lambda cell: -cell.height)
    names: dict[object, Cell] = {}
    for cell in cells:
        if len(cell.text) <= LONGEST_NAME and not _PROSE.search(fold(cell.text)):
            facts = checker.read(cell.text)
            if names_a_drug(checker, facts) or facts.unknown:
                names.setdefault(frozenset(drug.name for drug in facts.drugs) or cell.text, cell)
    is_large = len(names) == 1 and next(iter(names.values())).height > 1.5 * cells[len(cells) // 2].height
    return list(names.values()) if is_large or _OF_A_PACK.search(printed) else []


def as_a_result(checker: Checker, line: str) -> str | None:
    """The line for the checker; None where it would take 球蛋白 for a drug, or 大血小板计数 for the platelets."""
    plain = _AROUND_AN_ITEM.sub("", line)
    facts = checker.read(plain)
    in_part = any(entity.kind == "value" and not plain.startswith(entity.text) for entity in facts.entities)
    return None if in_part or facts.names_drugs else plain
