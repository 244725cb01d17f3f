"""The documents in force, and this process's indexes of them."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path

from engine.db.pool import Connection, Executor
from engine.files.documents.blocks import Block
from engine.people.staff import ANY_SITE, Caller
from engine.turn.engine import Engine, Service
from engine.turn.turn import Turn
from skills.documents import store
from skills.documents.store import Document
from skills.documents.text.body import Body
from skills.documents.text.index import Index
from skills.documents.text.terms import synonyms_in
from skills.medication.interface import Medication

log = logging.getLogger(__name__)

REFRESH_SECONDS = 5
INDEXES_KEPT = 40


class Library(Service):
    name = "documents"
    migrations = Path(__file__).with_name("migrations")

    def __init__(self, medication: Medication, blinding: Callable[[Engine], Mapping[str, bool]]) -> None:
        """`blinding` says of each configured study whether it is blinded."""
        self.medication = medication
        self.blinding = blinding
        self._in_force: list[Document] = []
        self._indexes: dict[int, Index] = {}  # the least recently used first
        self._building: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def start(self, engine: Engine) -> None:
        await asyncio.to_thread(synonyms_in, "")  # it reads a file
        await self.refresh(engine.db)

    async def keep_warm(self, engine: Engine) -> None:
        """Follows what other processes add and remove."""
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                await self.refresh(engine.db)
            except Exception:  # whoever reads a document asks the database again
                log.warning("the list of documents was not refreshed", exc_info=True)

    async def expire(self, db: Connection, before: datetime) -> None:
        await store.expire(db, before)

    async def refresh(self, db: Executor) -> None:
        self._in_force = [each for each in await store.versions(db) if each.in_force]

    def known_to(self, caller: Caller) -> list[Document]:
        """As of a few seconds ago, which is good enough for a prompt and not for an answer."""
        return [each for each in self._in_force if store.may_read(caller, each.study)]

    async def readable(self, turn: Turn) -> list[Document]:
        await self.refresh(turn.engine.db)
        return self.known_to(turn.caller)

    async def index(self, db: Executor, document: Document) -> Index:
        async with self._building[document.id]:
            if not (index := self._indexes.pop(document.id, None)):
                stored = await store.blocks_of(db, document)
                index = await asyncio.to_thread(lambda: Index(Body([Block(*block) for block in stored])))
            self._indexes = dict([*self._indexes.items(), (document.id, index)][-INDEXES_KEPT:])
            return index


def note_read(turn: Turn, document: Document) -> None:
    """What a study's document says may then go only to that study's team, at whichever site."""
    if document.study != store.HOSPITAL:
        turn.saw(document.study, [ANY_SITE])
