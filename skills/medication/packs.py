"""The packs that this skill offers."""

import contextlib
import json
import sqlite3
from pathlib import Path

from engine.errors import UserError
from engine.files.packs import Contents, Database, PackKind
from skills.medication.check.weakening import weakened
from skills.medication.evidence import library
from skills.medication.reading.reader import Reader
from skills.medication.rules import ddinter, hospital, hospital_doses, loader
from skills.medication.rules.graph import ConflictGraph


def _convert_rules(source: Path) -> Contents:
    before, after = loader.load(), loader.load()
    changes = hospital.apply_rows(after, hospital.read(source))
    doses_before = []
    with contextlib.suppress(UserError):  # a table that no longer loads can still be replaced
        doses_before = hospital.apply(before, RULES.read())
    losses = [*weakened(before, after), *hospital_doses.loosened(after, doses_before, hospital_doses.lines(changes))]
    return Contents(json.dumps(changes).encode(), hospital.summary(changes), losses)


def _fill_inserts(source: Path, db: sqlite3.Connection) -> str:
    reader = Reader(ConflictGraph(loader.load()))
    return library.install(source, db, lambda name: reader.read(name).facts)


DDINTER = PackKind(
    "ddinter",
    "DDInter 药物相互作用",
    ddinter.convert,
    licence="DDInter（ddinter.scbdd.com）以 CC BY-NC-SA 4.0 许可发布：须署名，仅限非商业使用，改编后须以相同方式共享。",
    urls=[
        f"https://ddinter2.scbdd.com/static/media/download/ddinter_downloads_code_{letter}.csv"
        for letter in "ABCDGHJLMNPRSV"
    ],
)
RULES: PackKind = PackKind("rules", "本院用药规则表", _convert_rules)
INSERTS = PackKind("inserts", "药品说明书", Database(_fill_inserts))
KINDS = (DDINTER, RULES, INSERTS)
