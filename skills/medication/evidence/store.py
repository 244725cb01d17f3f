"""The inserts pack's SQLite file. Nothing of it is held in memory but SQLite's own small cache."""

import hashlib
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from rapidfuzz.distance import Prefix

from engine.errors import UserError
from engine.text.folding import key
from skills.medication.evidence.insert import BANS, Insert

MAX_INSERTS = 1_000_000
MAX_SPELLING = 40  # characters; a longer name is not looked for in a message
MAX_PER_DRUG = 200
MIN_BRAND = 3  # a shorter brand is too often an ordinary word

_SCHEMA = """
CREATE TABLE product (
    id INTEGER PRIMARY KEY,
    identity BLOB UNIQUE,
    name TEXT, us INTEGER,
    drug TEXT,  -- the rule base's name for it, or ''
    route TEXT,
    bans BLOB,  -- a digest of its contraindications, or NULL
    sections BLOB
);
CREATE INDEX product_drug ON product (drug, us, length(name));
CREATE TABLE name (spelling TEXT, product INTEGER, PRIMARY KEY (spelling, product)) WITHOUT ROWID;
"""
_ENTRY = "SELECT product.id, product.name, product.us, product.drug, product.route, product.bans FROM product"


class Entry(NamedTuple):
    """An insert without its text."""

    id: int
    name: str
    us: bool
    drug: str
    route: str
    bans: bytes | None


def fill(db: sqlite3.Connection, inserts: Iterable[Insert], identify: Callable[[str], tuple[str, str]]) -> str:
    """Returns the summary. `identify` gives the drug and the route that a product's name stands for."""
    db.executescript(_SCHEMA)
    identify = lru_cache(50_000)(identify)
    for count, insert in enumerate(inserts, 1):
        if count > MAX_INSERTS:
            raise UserError(f"说明书超过 {MAX_INSERTS} 份")
        drug, route = identify(insert.name)
        sections = orjson.dumps(insert.sections)
        # Copies of a Chinese insert are kept once. A later US label takes the place of the earlier.
        identity = _digest(insert.name.lower().encode() + (insert.route.encode() if insert.us else sections))
        bans = _digest(insert.sections[BANS].encode()) if BANS in insert.sections else None
        (number,) = db.execute(
            "INSERT INTO product (identity, name, us, drug, route, bans, sections) VALUES (?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (identity) DO UPDATE SET bans = excluded.bans, sections = excluded.sections RETURNING id",
            [identity, insert.name, insert.us, drug, insert.route or route, bans, zlib.compress(sections, 1)],
        ).fetchone()
        names = [insert.name, insert.brand] if len(insert.brand) >= MIN_BRAND else [insert.name]
        db.executemany(
            "INSERT OR IGNORE INTO name (spelling, product) VALUES (?, ?)", [(key(n), number) for n in names]
        )
    total, banning, us = db.execute("SELECT count(*), count(bans), total(us) FROM product").fetchone()
    if not total:
        raise UserError("没有找到说明书")
    return f"{total} 份说明书，{banning} 份有禁忌项" + (f"，{us:.0f} 份是美国说明书" if us else "")


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=12).digest()


class Store:
    """Each call is a few indexed reads of a local file. It may be shared between threads."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._lock = threading.Lock()

    def __del__(self) -> None:
        self._db.close()

    def named(self, name: str) -> list[Entry]:
        """The inserts of a product, by its name or brand."""
        sql = f"{_ENTRY} JOIN name ON name.product = product.id WHERE name.spelling = ? LIMIT {MAX_PER_DRUG}"
        return [Entry(*row) for row in self._rows(sql, [key(name)])]

    def of_drug(self, drug: str, us: bool) -> list[Entry]:
        """The inserts of all of a drug's products, the plainest names first."""
        sql = f"{_ENTRY} WHERE drug = ? AND us = ? ORDER BY length(name) LIMIT {MAX_PER_DRUG}"
        return [Entry(*row) for row in self._rows(sql, [drug, us])]

    def insert(self, entry: Entry) -> Insert:
        ((packed,),) = self._rows("SELECT sections FROM product WHERE id = ?", [entry.id])
        return Insert(entry.name, orjson.loads(zlib.decompress(packed)), us=bool(entry.us), route=entry.route)

    def names_in(self, folded: str) -> list[tuple[int, int]]:
        """Where products' names stand in a text: the longest at each place."""
        found = []
        tails = {at: folded[at : at + MAX_SPELLING] for at, letter in enumerate(folded) if letter.isalnum()}
        while tails:
            # If a name begins a tail, the last name that sorts before the tail begins with that name too.
            rows = self._rows(
                "SELECT (SELECT max(spelling) FROM name WHERE spelling <= value) FROM json_each(?)",
                [orjson.dumps(list(tails.values())).decode()],
            )
            shorter = {}
            for (at, tail), (nearest,) in zip(tails.items(), rows, strict=True):
                if nearest and nearest[:2] == tail[:2]:
                    shared = tail[: Prefix.similarity(nearest, tail)]
                    if shared == nearest:
                        found.append((at, at + len(shared)))
                    else:
                        shorter[at] = shared
            tails = shorter
        return sorted(found)

    def _rows(self, sql: str, arguments: Sequence[object]) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, arguments).fetchall()
