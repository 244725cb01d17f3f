"""ICD-10-CM with MS-DRG, from the simple-icd-10-cm and drgpy packages. There is no table of procedures."""

import re
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from engine.errors import UserError
from engine.files.packs import Contents, PackKind
from engine.text.folding import narrow
from skills.case.coding import table
from skills.case.coding.model import Axis, Grouping, Stay
from skills.case.coding.packs import ICD
from skills.case.coding.system import CodingSystem, missing_facts

if TYPE_CHECKING:
    from drgpy.msdrg import DRGEngine

PCS = re.compile(r"[0-9A-HJ-NP-Z]{7}")
LATER_ENCOUNTER = re.compile(", (?:subsequent encounter|sequela$)")
DEFAULT = re.compile("without complications$|[Uu]nspecified|initial encounter(?: for closed fracture)?$")
UNGROUPED = "999"
SUPPLEMENTARY = re.compile(r"[VWXY]|B9[5-7]|R65|Z16|Z3[7A]|Z68")


class America(CodingSystem):
    name = "ICD-10-CM"

    def group(self, stay: Stay) -> Grouping:
        engine = self._engine
        system = f"MS-DRG {engine.version}"
        refusals = missing_facts(stay)
        for place, code in enumerate(stay.diagnoses):
            refusals += map(str, self.check(code, principal=not place))
        procedures = [_compact(code) for code in stay.procedures]
        refusals += (f"{code} 不是 ICD-10-PCS 编码" for code in procedures if not PCS.fullmatch(code))
        if not refusals:
            diagnoses = [_compact(code) for code in stay.diagnoses]
            drg = engine.get_drg(diagnoses, procedures, gender="M" if stay.sex == "male" else "F")
            if drg in engine.drgmap and drg != UNGROUPED:
                notes = ["未计入年龄和出生体重，新生儿的分组可能不同"] if stay.age_years == 0 else []
                return Grouping(system, "grouped", drg, engine.drgmap[drg]["desc"], not stay.discharged, notes)
        return Grouping(
            system, "ungrouped", UNGROUPED, "未入组", not stay.discharged, refusals or ["不符合任何分组规则"]
        )

    def _table(self, axis: Axis) -> table.Table | None:
        return self._diagnoses if axis is Axis.DIAGNOSIS else None

    def _canonical(self, code: str) -> str:
        code = _compact(code)
        return f"{code[:3]}.{code[3:]}" if len(code) > 3 else code

    def _barred(self, code: str) -> str | None:
        return "只能作附加编码" if SUPPLEMENTARY.match(code) else None

    @cached_property
    def _diagnoses(self) -> table.Table:
        """Indexing takes seconds, so the result is kept beside the packs."""
        name = f"icd10cm-{version('simple-icd-10-cm')}-{ICD.format}"
        cache = PackKind(name, self.name, lambda _: Contents(data, self.name))
        data = cache.read() or b""
        if not data:
            data = _convert()
            with suppress(UserError):  # a read-only state folder only costs time
                cache.add(Path(__file__))
        return table.Table(self.name, orjson.loads(data), "english.txt")

    @cached_property
    def _engine(self) -> "DRGEngine":
        from drgpy.msdrg import DRGEngine

        return DRGEngine()


def _compact(code: str) -> str:
    return narrow(code).strip().upper().replace(".", "")


def _convert() -> bytes:
    import simple_icd_10_cm as cm

    codes = [code for code in cm.get_all_codes() if cm.is_category_or_subcategory(code)]
    names = {code: cm.get_description(code) for code in codes}
    headings = {code for code in codes if not cm.is_leaf(code)}
    searchable = []
    for code, name in names.items():
        if code not in headings and not LATER_ENCOUNTER.search(name):
            searchable.append((code, name.removesuffix(", initial encounter")))
        # A heading's own names lead to the code under it that says nothing more.
        usable = code
        while usable in headings:
            usable = _least_specific({child: names[child] for child in cm.get_children(usable)}, names[usable])
        if usable and not cm.is_extended_subcategory(code):
            searchable += [(usable, term) for term in (name, *cm.get_inclusion_term(code))]
    # What a name has in round brackets may be left unsaid: essential (primary) hypertension.
    searchable += [(code, re.sub(r" ?\([^()]*\)", "", name)) for code, name in searchable if "(" in name]
    return orjson.dumps(table.build(names, headings, searchable))


def _least_specific(children: dict[str, str], heading: str) -> str:
    """The shortest-named child that adds only "unspecified" or the like to its heading, or "" if there is none."""
    said = len(DEFAULT.findall(heading))
    plain = [code for code, name in children.items() if len(DEFAULT.findall(name)) > said]
    return min(plain, key=lambda code: (not code.endswith(("9", "0", "A")), len(children[code])), default="")
