"""The stored versions of documents. Owns the tables `document` and `document_text`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import asyncpg

from engine.db import audit
from engine.db.pool import Connection, Executor
from engine.errors import UserError
from engine.files.documents.blocks import Block
from engine.people.staff import ANY_SITE, Caller, Scope

HOSPITAL = ""  # the study of a document that all staff may read

_VERSIONS = """
SELECT id, study, title, version, file_name, digest, chinese, unread_pages, added_by, added_at, removed_at,
       criteria_confirmed_by,
       removed_at IS NULL AND id = max(id) FILTER (WHERE removed_at IS NULL)
                                   OVER (PARTITION BY lower(study), lower(title)) AS in_force
FROM document ORDER BY study DESC, lower(title), id DESC"""


@dataclass(frozen=True)
class Document:
    """One version, without its text."""

    study: str
    title: str
    version: str
    file_name: str
    digest: str
    chinese: bool
    unread_pages: list[int]
    added_by: str
    added_at: datetime
    id: int = 0
    removed_at: datetime | None = None
    criteria_confirmed_by: str | None = None
    in_force: bool = True

    @property
    def name(self) -> str:
        return f"《{self.title}》{self.version}"

    @property
    def owner(self) -> str:
        return self.study or "全院"

    @property
    def state(self) -> str:
        return "现行" if self.in_force else "已移除" if self.removed_at else "旧版"

    def is_version_of(self, study: str, title: str) -> bool:
        return (self.study.lower(), self.title.lower()) == (study.lower(), title.lower())


def may_read(caller: Caller, study: str) -> bool:
    return study == HOSPITAL or caller.may_see(Scope(study, ANY_SITE))


def may_manage(caller: Caller, study: str) -> bool:
    return caller.is_admin if study == HOSPITAL else caller.may_record(Scope(study, ANY_SITE))


async def versions(db: Executor) -> list[Document]:
    """All of them, the studies' first, and each title's newest first."""
    return [Document(**row) for row in await db.fetch(_VERSIONS)]


async def blocks_of(db: Executor, document: Document) -> list[list[Any]]:
    if not (stored := await db.fetchval("SELECT blocks FROM document_text WHERE document_id = $1", document.id)):
        raise UserError(f"{document.name}刚被删除。")
    return list(stored)


async def add(db: Connection, new: Document, blocks: Sequence[Block]) -> None:
    document_id = await db.fetchval(
        """INSERT INTO document (study, title, version, file_name, digest, chinese, unread_pages, added_by, added_at)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING RETURNING id""",
        new.study,
        new.title,
        new.version,
        new.file_name,
        new.digest,
        new.chinese,
        new.unread_pages,
        new.added_by,
        new.added_at,
    )
    if document_id is None:
        raise UserError(f"{new.name}刚由别人添加。")
    await db.execute(
        "INSERT INTO document_text (document_id, blocks) VALUES ($1, $2)", document_id, [*map(list, blocks)]
    )
    await _record(db, new.added_by, "document.add", new.study, document_id)


async def remove(db: Connection, document: Document, actor: str, now: datetime) -> None:
    """The version before it, if there is one, comes into force."""
    sql = "UPDATE document SET removed_by = $2, removed_at = $3 WHERE id = $1 AND removed_at IS NULL"
    await db.execute(sql, document.id, actor, now)
    await _record(db, actor, "document.remove", document.study, document.id)


async def restore(db: Connection, document: Document, actor: str) -> None:
    try:
        await db.execute("UPDATE document SET removed_by = NULL, removed_at = NULL WHERE id = $1", document.id)
    except asyncpg.UniqueViolationError:
        raise UserError(f"已经有{document.name}，没有恢复。") from None
    await _record(db, actor, "document.restore", document.study, document.id)


async def purge(db: Connection, document: Document, actor: str) -> None:
    await db.execute("DELETE FROM document WHERE id = $1", document.id)
    await _record(db, actor, "document.purge", document.study, document.id)


async def expire(db: Executor, before: datetime) -> None:
    await db.execute("DELETE FROM document WHERE removed_at < $1", before)


async def criteria_of(db: Executor, document: Document) -> list[Any]:
    return await db.fetchval("SELECT criteria FROM document_text WHERE document_id = $1", document.id) or []


async def confirm_criteria(db: Connection, document: Document, criteria: list[Any], actor: str) -> None:
    await db.execute("UPDATE document_text SET criteria = $2 WHERE document_id = $1", document.id, criteria)
    await db.execute("UPDATE document SET criteria_confirmed_by = $2 WHERE id = $1", document.id, actor)
    await _record(db, actor, "criteria.confirm", document.study, document.id)


async def _record(db: Executor, actor: str, action: str, study: str, document_id: int) -> None:
    await audit.record(db, actor, action, study=study or None, detail=f"document {document_id}")
