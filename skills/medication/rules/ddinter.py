"""DDInter's pairs, from its publisher's CSV files. They carry a level, and neither mechanism nor advice."""

import gzip
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from engine.errors import UserError
from engine.files import tables
from engine.files.packs import Contents
from engine.text.folding import key
from skills.medication import words
from skills.medication.concepts import Concept, Knowledge, Meaning, Pair, Rule, Severity, Side

# DDInter grades aspirin with clopidogrel Moderate, so that level is only a note.
LEVELS: dict[str, Severity] = {"major": "major", "moderate": "minor"}
SILENT_LEVELS = ("minor", "unknown")

_COLUMNS = {"Drug_A": (), "Drug_B": (), "Level": ()}
_SUFFIXES = (".csv", ".gz", ".xlsx", ".xls", ".tsv", ".txt")
_LOCAL = re.compile(r"\((?:topical|ophthalmic|nasal|otic|vaginal|inhal)", re.IGNORECASE)
_QUALIFIER = re.compile(rf" \(.*\)$| {words.any_of(words.listed('salts_after'))}$")


def convert(source: Path) -> Contents:
    files = sorted(p for p in source.iterdir() if p.suffix.lower() in _SUFFIXES) if source.is_dir() else [source]
    pairs: dict[str, set[tuple[str, ...]]] = {level: set() for level in LEVELS}
    for record in (record for path in files for record in _records(path)):
        level, pair = record["Level"].lower(), tuple(sorted((record["Drug_A"], record["Drug_B"])))
        if not all(pair) or level not in (*LEVELS, *SILENT_LEVELS):
            raise UserError(f"{record.where}: 应有两个药名，且 Level 是 Major、Moderate、Minor 或 Unknown")
        if level in LEVELS and not any(map(_LOCAL.search, pair)):
            pairs[level].add(pair)
    if not any(pairs.values()):
        raise UserError(f"{source}: 没有找到 Major 或 Moderate 的药物对")
    pairs["moderate"] -= pairs["major"]
    names = sorted({name for level in pairs.values() for pair in level for name in pair})
    index = {name: at for at, name in enumerate(names)}
    numbered = {level: [[index[name] for name in pair] for pair in sorted(each)] for level, each in pairs.items()}
    summary = f"{len(names)} 种药，Major {len(pairs['major'])} 对，Moderate {len(pairs['moderate'])} 对"
    return Contents(json.dumps({"names": names, "pairs": numbered}).encode(), summary)


def apply(knowledge: Knowledge, data: bytes) -> Iterator[Pair]:
    """The pack's edges. A drug that only the pack knows joins the knowledge under its English name."""
    pack = json.loads(data)
    names = [_concept(knowledge, name) for name in pack["names"]]
    # Major comes last, so that it wins where two of DDInter's names are one drug to us.
    rules = {level: [_rule(level)] for level in reversed(LEVELS)}
    return ((names[a], names[b], rule) for level, rule in rules.items() for a, b in pack["pairs"][level])


def _rule(level: str) -> Rule:
    mechanism = f"DDInter 将这一对列为 {level.title()}，其公开文件不含机制"
    advice = "合用前请查说明书或咨询药师" if level == "major" else "DDInter 列为 Moderate，必要时查说明书"
    return Rule(f"ddinter-{level}", "drug_drug", Side(), Side(), LEVELS[level], mechanism, advice, layer="pack")


def _concept(knowledge: Knowledge, name: str) -> str:
    for spelling in (name, _QUALIFIER.sub("", name.lower())):
        if meanings := knowledge.names.get(key(spelling)):
            return meanings[0].concept
    knowledge.concepts[name] = Concept(name, "ingredient", english=[name.lower()])
    knowledge.names[key(name)] = [Meaning(name)]
    return name


def _records(path: Path) -> list[tables.Record]:
    if path.suffix.lower() != ".gz":
        return tables.read_records(path, _COLUMNS, _COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        unpacked = Path(folder, path.stem)
        try:
            with gzip.open(path) as file:
                unpacked.write_bytes(file.read(tables.MAX_FILE_BYTES + 1))
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{path.name}: 无法解压（{error}）") from error
        return tables.read_records(unpacked, _COLUMNS, _COLUMNS)
