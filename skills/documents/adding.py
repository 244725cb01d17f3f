"""Adding a document, for the command line, the console and chat alike: first `prepare`, then `add`."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from engine.db.pool import transaction
from engine.errors import UserError
from engine.files.documents.blocks import Block, tidy
from engine.files.documents.reading import read_document
from engine.people.staff import Caller, all_staff
from engine.text.folding import fold
from engine.turn.answer import Receipt
from engine.turn.engine import Engine
from engine.turn.turn import Turn
from skills.documents import store
from skills.documents.library import Library, note_read
from skills.documents.store import HOSPITAL, Document
from skills.documents.text.body import Body

MAX_TITLE_CHARS, MAX_VERSION_CHARS = 60, 30
MIN_ALLOCATIONS = 4
UNBLINDS = "文件里像是有受试者的分组名单。添加后，盲态人员也能查到它，可能破盲。"
_VERSION = re.compile(
    r"(?i)(?:(?<![a-z])(?:version|v)[ .]?|版本号?)\d+(?:\.\d+)*版?"
    r"|第?\d+(?:\.\d+)*版|(?<![\d.])\d\.\d$"
)
_CODE = re.compile(r"(?a)(?<![\w.=])(?:[a-z]{1,4}-?\d{2,6}|\d{1,3}-\d{2,4}|\d{3,6})(?![\w.%])|^\d{1,3}(?= )")
_ARM = re.compile(
    r"安慰剂|(?:试验|实验|对照|治疗|干预|剂量|[a-d甲乙]) ?组|试验药|对照药"
    r"|placebo|\b(?:active|control|(?:arm|group) [a-d1-4])\b"
    r"|(?:组别|分组|arm|group|treatment|allocation):"
)
_LIST_HEADING = re.compile(
    r"(?:随机|受试者|药物|筛选)编?号.{0,40}(?:组别|分组)"
    r"|(?:subject|random\w+).{0,40}(?:arm|group|treatment)"
)


class NeedsConfirmation(UserError):
    """Nothing was added. Its text is the warning; the same call with `confirmed` adds the document."""


@dataclass(frozen=True)
class Addition:
    document: Document
    body: Body
    replaces: Document | None
    warnings: list[str]

    @property
    def summary(self) -> str:
        new, body = self.document, self.body
        pages = f"{last} 页，" if (last := body.blocks[-1].page) else ""
        rows = sum(block.is_row for block in body.blocks)
        lines = [f"{new.name}，{new.owner}：{pages}{len(body.sections) - 1} 个标题，{rows} 行表格。"]
        lines += [f"取代 {self.replaces.version}。"] if self.replaces else []
        if self.replaces and self.replaces.criteria_confirmed_by:
            lines.append("预筛要等 PI 重新确认入排标准。")
        return "".join([*lines, unread_notice(new), "图片里的内容读不到。"])


def unread_notice(document: Document) -> str:
    pages = document.unread_pages
    return f"第 {'、'.join(map(str, pages[:20]))}{' 等' * (len(pages) > 20)} 页没有读到文字。" if pages else ""


def managed_by(caller: Caller) -> list[str]:
    """The studies, and the hospital, to which this person may add."""
    return [study for study in (*caller.studies, HOSPITAL) if store.may_manage(caller, study)]


async def prepare(
    engine: Engine, data: bytes, file_name: str, study: str, actor: str, title: str = "", version: str = ""
) -> Addition:
    """Reads the file and stores nothing. The title and version are by default those in the file's name."""
    study, blinded = await _study(engine, study)
    now, file_name, stem = engine.clock.now(), tidy(file_name), tidy(PurePath(file_name).stem)
    named = _VERSION.search(stem)
    title = tidy(title) or (stem[: named.start()].strip(" _-(（") if named else "")[:MAX_TITLE_CHARS]
    title = title or stem[:MAX_TITLE_CHARS]
    version = tidy(version) or (named[0] if named else f"{now:%Y-%m-%d}添加")
    if not 0 < len(title) <= MAX_TITLE_CHARS or len(version) > MAX_VERSION_CHARS:
        raise UserError(f"标题要有 1 到 {MAX_TITLE_CHARS} 个字，版本最多 {MAX_VERSION_CHARS} 个字。")
    body, unread, digest, unblinds = await asyncio.to_thread(_read, data, file_name)
    kept = [each for each in await store.versions(engine.db) if each.study == study and not each.removed_at]
    earlier = [each for each in kept if each.is_version_of(study, title)]
    if same := next((each for each in kept if each.digest == digest), None):
        raise UserError(f"这份文件已经添加过，是{same.name}。")
    if any(each.version.lower() == version.lower() for each in earlier):
        raise UserError(f"已经有《{title}》{version}，内容不同。请写一个新的版本号，或先移除它。")
    warnings = [UNBLINDS] if unblinds and blinded else []
    if earlier and [] < _numbers(version) < _numbers(earlier[0].version):
        warnings.append(f"{version} 看上去比现行的 {earlier[0].version} 旧。添加后，回答会改以 {version} 为准。")
    document = Document(study, title, version, file_name, digest, body.is_chinese, unread, actor, now)
    return Addition(document, body, next(iter(earlier), None), warnings)


async def add(engine: Engine, addition: Addition, *, confirmed: bool = False) -> None:
    _require_confirmation(addition, confirmed)
    async with transaction(engine.db) as db:
        await store.add(db, addition.document, addition.body.blocks)
    await engine.service(Library).refresh(engine.db)


async def add_from_chat(turn: Turn, data: bytes, file_name: str, study: str, *, confirmed: bool = False) -> Receipt:
    """Adds it when the turn is committed. `study` is one of `managed_by(turn.caller)`."""
    if not store.may_manage(turn.caller, study):
        raise UserError("研究的文件由它的 PI 或 CRC 添加，全院的文件由管理员添加。")
    addition = await prepare(turn.engine, data, file_name, study, turn.caller.id)
    note_read(turn, addition.document)
    _require_confirmation(addition, confirmed)
    turn.effects.append(lambda db: store.add(db, addition.document, addition.body.blocks))
    turn.effects.append(turn.engine.service(Library).refresh)
    return Receipt(f"已添加{addition.summary}")


def _require_confirmation(addition: Addition, confirmed: bool) -> None:
    if addition.warnings and not confirmed:
        raise NeedsConfirmation(f"{''.join(addition.warnings)}还没有添加。")


async def _study(engine: Engine, name: str) -> tuple[str, bool]:
    """Its id, and whether a blind is at stake. One that only the staff list names is taken to be blinded."""
    blinding = engine.service(Library).blinding(engine)
    if name == HOSPITAL:
        return name, any(blinding.values())
    staffed = {study: True for person in await all_staff(engine.db) for study in person.studies}
    for study, blinded in [*blinding.items(), *staffed.items()]:
        if study.casefold() == name.casefold():
            return study, blinded
    raise UserError(f"没有“{name}”这项研究。现有：{'、'.join(staffed | dict(blinding)) or '无'}")


def _read(data: bytes, name: str) -> tuple[Body, list[int], str, bool]:
    blocks, unread = read_document(data, name)
    return Body(blocks), unread, hashlib.sha256(data).hexdigest(), _holds_allocations(blocks)


def _holds_allocations(blocks: Sequence[Block]) -> bool:
    """Whether short lines pair several codes with arms, or list codes under such headings."""
    codes, under_heading = set(), 0
    for block in blocks:
        for line in (line for line in re.split("[\n;。]", fold(block.text)) if len(line) < 200):
            under_heading = 50 if _LIST_HEADING.search(line) and len(line) < 60 else under_heading - 1
            is_short = block.is_row or len(line) < 40
            if (under_heading > 0 and is_short and (code := _CODE.match(line))) or (
                is_short and not block.level and _ARM.search(line) and (code := _CODE.search(line))
            ):
                codes.add(code[0])
    return len(codes) >= MIN_ALLOCATIONS


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)] if _VERSION.fullmatch(version) else []
