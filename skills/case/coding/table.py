"""One list of codes: look-up by code, by the start of a code, and by text."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import takewhile
from typing import TypedDict

import orjson

from skills.case.coding import index
from skills.case.coding.model import Code
from skills.case.coding.terms import search_form

GREY_FACTOR = 0.85
BRACKETED = re.compile(r"\[([^\[\]]+)\]")


class StoredTable(TypedDict):
    """A table as JSON. The index is nested as text, so that only a search pays for parsing it."""

    names: dict[str, str]
    grey: list[str]
    conversions: dict[str, str]
    index: str


def build(
    names: Mapping[str, str],
    grey: Collection[str],
    searchable: Iterable[tuple[str, str]],
    conversions: Mapping[str, str] | None = None,
) -> StoredTable:
    """`searchable` is every (code, name) pair to index. `conversions` maps another edition's codes to these."""
    entries = dict.fromkeys((code, form) for code, name in searchable if code in names for form in _forms(name))
    return {
        "names": dict(sorted(names.items())),
        "grey": sorted(code for code in grey if code in names),
        "conversions": {old: new for old, new in (conversions or {}).items() if old not in names and new in names},
        "index": orjson.dumps([[code for code, _ in entries], index.build([name for _, name in entries])]).decode(),
    }


class Table:
    def __init__(self, system: str, stored: StoredTable, expansions: str) -> None:
        self.system = system
        self.names = stored["names"]
        self.grey = frozenset(stored["grey"])
        self.conversions = stored["conversions"]
        self._stored_index = stored["index"]
        self._expansions = expansions

    def get(self, code: str) -> Code | None:
        return self._row(code) if code in self.names else None

    def starting_with(self, prefix: str) -> Iterable[Code]:
        later = map(self._codes.__getitem__, range(bisect_left(self._codes, prefix), len(self._codes)))
        return map(self._row, takewhile(lambda code: code.startswith(prefix), later))

    def search(self, text: str, top: int) -> list[Code]:
        codes, names = self._index
        folded = search_form(text)
        scores: dict[str, float] = {}
        for number, score in names.search(text).items():
            code = codes[number]
            if score >= 1:
                # Of the names with the very same terms, the one spelt as typed comes first, then an official one.
                name = names.names[number]
                score += 2 * (search_form(name) == folded) + 0.01 * (name == self.names[code])
            scores[code] = max(scores.get(code, 0), score * (GREY_FACTOR if code in self.grey else 1))
        return [self._row(code) for code in sorted(scores, key=lambda code: (-scores[code], code))[:top]]

    @cached_property
    def _codes(self) -> list[str]:
        return list(self.names)

    @cached_property
    def _index(self) -> tuple[list[str], index.Index]:
        codes, stored = orjson.loads(self._stored_index)
        return codes, index.Index(stored, self._expansions)

    def _row(self, code: str) -> Code:
        return Code(self.system, code, self.names[code], code in self.grey)


def _forms(name: str) -> list[str]:
    """心房颤动[心房纤颤] goes by both names. A bracket in the middle renames only a part, and may be left out."""
    if not BRACKETED.search(name):
        return [name]
    last = BRACKETED.findall(name)[-1]
    others = last.split("/") if name.endswith("]") and not name.isascii() and len(last) > 1 else []
    return [name, BRACKETED.sub("", name), *others]
