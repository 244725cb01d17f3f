"""The way in: both coding systems, and which of them suits a text.

system = (await live_systems().current()).for_case(narrative)
candidates = await asyncio.to_thread(system.search, "冠心病，房颤")
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from engine.files.packs import Live
from engine.files.paths import state_dir
from skills.case.coding.america import America
from skills.case.coding.china import China
from skills.case.coding.model import Axis
from skills.case.coding.notation import axis_of, canonical
from skills.case.coding.packs import KINDS
from skills.case.coding.system import CodingSystem

CHINESE = re.compile("[一-鿿]")
PROCEDURE = re.compile(r"\d\d?\.[\dxXA-Z]*|[^,，;；、 ]{2,60}(?:术|造影|镜检查)[。.]?")
ENGLISH_WORD = re.compile("[a-z]{5}|[a-z]{2} [a-z]{3}")


class Systems:
    """Cheap to make: each table is loaded when it is first used."""

    def __init__(self) -> None:
        self.china = China()
        self.america = America()

    def for_query(self, text: str) -> CodingSystem:
        """Chinese goes to 医保版, which says how to add its pack if need be, and English to ICD-10-CM.

        Codes and short forms (COPD) go to 医保版 when it is installed.
        """
        code = canonical(text[:40])
        if CHINESE.search(text) or likely_axis(text) is Axis.PROCEDURE:
            return self.china
        if self.china.has_tables:
            return self.america if ENGLISH_WORD.search(text.lower()) and not text.isupper() else self.china
        return self.china if axis_of(code) and not self.america.lookup(code) else self.america

    def for_queries(self, texts: Sequence[str]) -> CodingSystem:
        """One system for a whole list, so that all its results can be used together."""
        if any(map(CHINESE.search, texts)):
            return self.china
        votes = Counter(map(self.for_query, texts))
        return max(votes, key=votes.__getitem__, default=self.america)

    def for_case(self, narrative: str) -> CodingSystem:
        """医保版 for a Chinese case when its pack is installed. Otherwise ICD-10-CM, to be searched in English."""
        return self.china if self.china.has_tables and CHINESE.search(narrative) else self.america


def likely_axis(text: str) -> Axis:
    """For a query that does not say: a procedure's code, or one name that ends as those of procedures do."""
    return Axis.PROCEDURE if PROCEDURE.fullmatch(text.strip()) else Axis.DIAGNOSIS


def live_systems() -> Live[Systems]:
    """The one that this process shares. It follows changes to the packs."""
    return _live_systems(state_dir())


@lru_cache(maxsize=1)
def _live_systems(_folder: Path) -> Live[Systems]:
    return Live(Systems, *KINDS)
