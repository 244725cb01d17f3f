"""Small studies and files for the tests of this folder."""

import asyncio
import csv
from datetime import date
from pathlib import Path

from skills.trial.sources.read import read_study
from skills.trial.study.config import parse_study

EXAMPLES = Path(__file__).resolve().parents[3] / "docs" / "examples"
day = date.fromisoformat


def study(text="", source='kind = "tracker", path = "tracker.csv"', folder=Path()):
    return parse_study(f'id = "s"\nname = "研究"\nsource = {{ {source} }}\n{text}', "study.toml", folder)


def read(described):
    return asyncio.run(read_study(described))


def by_id(snapshot):
    return {person.id: person for person in snapshot.participants}


def write_csv(path, rows, encoding="utf-8"):
    """Rows are lists, or dictionaries whose keys make the header."""
    if isinstance(rows[0], dict):
        header = list(dict.fromkeys(column for row in rows for column in row))
        rows = [header, *([row.get(column, "") for column in header] for row in rows)]
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(rows)
    return path
