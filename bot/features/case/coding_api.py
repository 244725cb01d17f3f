"""Codes and DRGs, from the tables. No model takes part."""

import asyncio
from typing import Annotated, Literal

from pydantic import Field

from bot.endpoint import Refusal, Request, Response, get, post
from skills.case.coding.model import Axis, Code, Grouping, Problem, Sex, Stay
from skills.case.coding.system import MAX_QUERY_CHARACTERS, CodingSystem
from skills.case.coding.systems import Systems, likely_axis, live_systems

SystemName = Literal["china", "america"]
CodeText = Annotated[str, Field(min_length=1, max_length=40)]


class Search(Request):
    query: str = Field(pattern=r"\S", max_length=MAX_QUERY_CHARACTERS, examples=["2型糖尿病"])
    """A name, several names, a code or its start."""
    top: int = Field(10, ge=1, le=500)
    axis: Axis | None = None
    """By default the wording decides."""
    system: SystemName | None = None
    """医保版 or ICD-10-CM. By default the language decides."""


class Candidates(Response):
    query: str
    results: list[Code]
    """Best first."""
    count: int


class Lookup(Request):
    code: CodeText
    system: SystemName | None = None


class Listing(Response):
    icd10: Code
    problems: list[Problem]
    """Why it cannot be the principal code of a claim. Empty when it can."""


class InpatientStay(Request):
    sex: Sex
    age_years: int = Field(ge=0, le=150)
    diagnoses: list[CodeText] = Field(min_length=1, max_length=200)
    """Codes, the principal one first."""
    procedures: list[CodeText] = Field(default_factory=list, max_length=200)
    age_days: int | None = Field(None, ge=0, le=55_000)
    """Matters at age 0, as does the weight."""
    weight_g: int | None = Field(None, ge=100, le=300_000)
    discharged: bool = False
    """Before discharge the result is marked as a forecast."""
    system: SystemName = "china"
    """CHS-DRG or MS-DRG."""


class Grouped(Response):
    drg_group: Grouping
    """Only the status `grouped` is a real DRG; otherwise `notes` says why."""


@post("/clinical/icd10/search")
async def search_codes(request: Search) -> Candidates:
    """Find diagnosis or procedure codes."""
    systems, query = await live_systems().current(), request.query

    def search() -> list[Code]:
        return _system(systems, request.system, query).search(query, request.axis or likely_axis(query), request.top)

    found = await asyncio.to_thread(search)
    return Candidates(query=query, results=found, count=len(found))


@get("/clinical/icd10/{code}")
async def look_up_code(request: Lookup) -> Listing:
    """Look one code up.

    Answers 404 for a code that is not in the table. A code alone does not decide a DRG: group the stay for that.
    """
    systems, code, axis = await live_systems().current(), request.code, likely_axis(request.code)

    def look_up() -> Listing:
        system = _system(systems, request.system, code)
        problems = system.check(code, axis, principal=True)
        if not (found := system.lookup(code, axis)):
            raise Refusal(404, str(problems[0]))
        return Listing(icd10=found, problems=problems)

    return await asyncio.to_thread(look_up)


@post("/clinical/drg/group")
async def group_stay(request: InpatientStay) -> Grouped:
    """Group an inpatient stay into a DRG."""
    system: CodingSystem = getattr(await live_systems().current(), request.system)
    return Grouped(drg_group=await asyncio.to_thread(system.group, Stay(**request.model_dump(exclude={"system"}))))


def _system(systems: Systems, name: SystemName | None, text: str) -> CodingSystem:
    chosen: CodingSystem = getattr(systems, name) if name else systems.for_query(text)
    return chosen
