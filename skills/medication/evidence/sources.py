"""Reads inserts from the files that hospitals and publishers have them in."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import orjson

from engine.errors import UserError
from engine.files import tables
from engine.files.documents.reading import read_document
from engine.text.folding import label_key
from skills.medication.evidence.insert import (
    BANS,
    BOXED,
    CAUTIONS,
    INTERACTIONS,
    POPULATIONS,
    SECTIONS,
    Insert,
    section_named,
)

MAX_LINE_BYTES = 8 * 2**20
MAX_NAME_CHARS = 200

_NAMES = {
    "name": ("通用名称", "通用名", "药品通用名", "药品通用名称"),
    "title": ("药品名称", "药品名", "产品名称", "药名", "名称", "标题"),
    "brand": ("商品名称", "商品名"),
}
_HEADING = re.compile(
    r"^[ \t　#*]*【([^】\n]{1,20})】[*：: |]*|(?<=[。\s])【([^】\n]{1,20})】(?![项部中下。，、）)])", re.MULTILINE
)
_GENERIC = re.compile(r"通\s*用\s*名\s*称?\s*[：:]\s*(\S+?)(?=\s|$|商品名|英文名|汉语拼音)")
_BRAND = re.compile(r"商\s*品\s*名\s*称?\s*[：:][ \t]*([一-鿿]+?)(?=[^一-鿿]|$|英文名|汉语拼音)")
_EMPTY = re.compile(r"(?:尚不明确|尚不明|不详|暂无|null|[-/])?[。.]?")
_US_SECTIONS = {
    BOXED: ("boxed_warning",),
    "适应症": ("indications_and_usage",),
    "用法用量": ("dosage_and_administration",),
    BANS: ("contraindications", "do_not_use"),
    CAUTIONS: ("warnings_and_cautions", "warnings"),
    POPULATIONS[0]: ("pregnancy", "nursing_mothers", "pregnancy_or_breast_feeding"),
    POPULATIONS[1]: ("pediatric_use",),
    POPULATIONS[2]: ("geriatric_use",),
    INTERACTIONS: ("drug_interactions",),
}
_US_ROUTES = {
    "oral": "ORAL SUBLINGUAL",
    "injection": "INTRAVENOUS INTRAMUSCULAR SUBCUTANEOUS PARENTERAL",
    "topical": "TOPICAL CUTANEOUS",
    "eye": "OPHTHALMIC",
    "ear": "AURICULAR (OTIC)",
    "inhaled": "RESPIRATORY (INHALATION)",
    "nasal": "NASAL",
    "vaginal": "VAGINAL",
    "rectal": "RECTAL",
    "transdermal": "TRANSDERMAL",
}


def read(source: Path) -> Iterator[Insert]:
    """The inserts of a file, or of every file under a folder. Large files are streamed."""
    files = [source]
    if source.is_dir():
        files = sorted(p for p in source.rglob("*") if p.is_file() and not _is_litter(p.relative_to(source)))
    us_dates: dict[tuple[str, str], str] = {}
    for path in files:
        try:
            yield from _file(path, us_dates)
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise UserError(f"{path.name}: 无法读取（{error}）") from error


def _is_litter(path: Path) -> bool:
    return path.name.lower() in ("thumbs.db", "desktop.ini") or any(p.startswith((".", "~$")) for p in path.parts)


def _file(path: Path, us_dates: dict[tuple[str, str], str]) -> Iterator[Insert]:
    name = path.name.lower().removesuffix(".gz")
    opened: Any = gzip.open if path.suffix.lower() == ".gz" else open
    if name.endswith((".jsonl", ".ndjson")):
        with opened(path, "rb") as file:
            yield from _json_lines(file, path.name)
    elif name.endswith(".json"):
        with opened(path, "rb") as file:
            yield from _openfda(file, path.name, us_dates)
    elif name.endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                with archive.open(member) as file:
                    yield from _openfda(file, path.name, us_dates)
    elif path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"):
        yield from (_insert(row.cells, row.where) for row in tables.read_records(path, _NAMES | SECTIONS, [BANS]))
    else:
        yield _document(path)


def _insert(fields: Mapping[str, str], where: str) -> Insert:
    name = (fields.get("name") or fields.get("title", "")).strip()
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise UserError(f"{where}: 应有药品名称（通用名称），且不超过 {MAX_NAME_CHARS} 字")
    texts = {section: fields.get(section, "").strip() for section in SECTIONS}
    sections = {section: text for section, text in texts.items() if not _EMPTY.fullmatch(text)}
    return Insert(name, sections, fields.get("brand", "").strip())


def _json_lines(file: IO[bytes], name: str) -> Iterator[Insert]:
    meanings = {key: field for field, keys in (_NAMES | SECTIONS).items() for key in (field, *keys)}
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
        where = f"{name} 第{number}行"
        if not (line := line.strip().removeprefix(b"\xef\xbb\xbf")):
            continue
        try:
            item = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise UserError(
                f"{where}: 应是一个 UTF-8 编码、不超过 {MAX_LINE_BYTES // 2**20} MB 的 JSON 对象"
            ) from error
        fields = {meanings[k]: v for k, v in item.items() if k in meanings and v} if isinstance(item, dict) else {}
        if not all(isinstance(text, str) for text in fields.values()):
            raise UserError(f"{where}: 名称和各项内容都应是文字")
        yield _insert(fields, where)


def _document(path: Path) -> Insert:
    if path.suffix.lower() in (".txt", ".md"):
        text = "\n".join(tables.read_text(path).splitlines())
    else:
        text = "\n".join(block.text for block in read_document(tables.read_bytes(path), path.name).blocks)
    headings = list(_HEADING.finditer(text))
    fields: dict[str, str] = {}
    for heading, end in zip(headings, [*(each.start() for each in headings), len(text)][1:], strict=True):
        name, body = label_key(heading[1] or heading[2]), text[heading.end() : end].strip()
        if field := section_named(name) or next((field for field, keys in _NAMES.items() if name in keys), None):
            fields[field] = f"{fields.get(field, '')}\n{body}".strip()
    if fields.keys().isdisjoint(SECTIONS):
        raise UserError(f"{path.name}: 没有找到【禁忌】【用法用量】这样的标题")
    generics = list(dict.fromkeys(_GENERIC.findall(text)))
    if generics[1:]:
        raise UserError(f"{path.name}: 有{'、'.join(generics[:2])}等多份说明书，请每份存一个文件")
    names = [*generics, *fields.get("name", "").split(), *fields.get("title", "").split()]
    fields["name"] = names[0] if names else path.stem.removesuffix("说明书")
    if brand := _BRAND.search(text):
        fields["brand"] = brand[1]
    return _insert(fields, path.name)


def _openfda(file: IO[bytes], name: str, dates: dict[tuple[str, str], str]) -> Iterator[Insert]:
    """Yields a label only if it is the newest so far of its generic name and route. Many labels have no name."""
    import ijson

    label = None
    try:
        for label in ijson.items(file, "results.item"):
            about = label.get("openfda", {})
            generic, typed = (next(iter(about.get(key, ())), "").strip() for key in ("generic_name", "route"))
            route = next((ours for ours, theirs in _US_ROUTES.items() if typed and typed in theirs), "")
            date = label.get("effective_time", "0")
            texts = {s: "\n".join(t for key in keys for t in label.get(key, ())) for s, keys in _US_SECTIONS.items()}
            if generic and any(texts.values()) and date > dates.get((generic.lower(), route), ""):
                dates[generic.lower(), route] = date
                sections = {section: text for section, text in texts.items() if text}
                yield Insert(generic[:MAX_NAME_CHARS], sections, us=True, route=route)
    except (ijson.JSONError, AttributeError, TypeError) as error:
        raise UserError(f"{name}: 不是完整的 openFDA 文件。每行一份说明书的文件请以 .jsonl 结尾") from error
    if label is None:
        raise UserError(f"{name}: 没有 openFDA 文件的 results 列表")
