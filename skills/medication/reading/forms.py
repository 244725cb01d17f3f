"""What is written around a drug's name: its salt, dosage form, dose and route."""

import re
from functools import lru_cache
from typing import NamedTuple

from skills.medication import words
from skills.medication.reading.numbers import NUMBER

FORMS = words.headings("forms")
ROUTES = words.headings("routes")
_SALT_AFTER = words.any_of(words.listed("salts_after"))

_FREQUENCY = r"q\d{1,2}[hdw]|q[dnw]|qod|[btq]id|[bt]iw|prn|st|sos|daily|d\d\d?(?:-d?\d\d?)?"
# Hospital systems run these together: 40mgbidpod1-14.
_APART = f"(?![a-z])|(?={_FREQUENCY}|po|i[vmh]|x ?\\d)"
_UNIT = "mg|mcg|μg|ug|g|ml|iu|u|万单位|万u|万iu|单位|毫克|微克|克|毫升"
_PIECES = "片|粒|支|袋|丸|喷|吸|滴|包|盒|瓶|贴|揿|针"
# One piece of a regimen. What the pieces mean is for regimen.py to say.
REGIMEN = (
    rf"(?:[*x×] ?)?{NUMBER}(?:[-~/]{NUMBER})? ?"
    rf"(?:(?:{_UNIT})(?:{_APART})(?:/(?:kg|m2|d|天|日|次|h))*|{_PIECES}|%|次(?:/[天日d])?)"
    f"|(?:{_FREQUENCY})(?:{_APART})|(?:每[天日晚周早]|一[天日周](?={NUMBER}次))|每次|早晚各?|睡前|[餐饭][前后]"
)
RUN_ON_ROUTE = f"{words.any_of(filter(str.isascii, ROUTES))}(?={_FREQUENCY})"

_BEFORE = re.compile(f"(?:注射用|吸入用)?{words.any_of(words.listed('salts_before'))}?\\Z")
_AFTER = re.compile(
    rf"(?:(?: (?=[a-z]))?{_SALT_AFTER}(?![a-z])){{0,2}}(?: ?(?P<form>{words.any_of(FORMS)})(?!量|(?<=针)对))?"
    r"(?:\((?:[iv]{1,3}|\d)\))?"
)
_FORM_AT_END = re.compile(f"(?<=..){words.any_of(FORMS)}$")
_LONGEST_PREFIX = 8


class Wrapping(NamedTuple):
    """`start` to `end` is the name with its salt and form. `route` is what these show."""

    start: int
    end: int
    form: str
    route: str


def wrap(text: str, start: int, end: int, floor: int, ceiling: int) -> Wrapping:
    """Looks around a name, no further than its neighbours at `floor` and `ceiling`."""
    before = _BEFORE.search(text, max(floor, start - _LONGEST_PREFIX), start)
    after = _AFTER.match(text, end, ceiling)
    assert before and after  # both match the empty string
    route = FORMS.get(after["form"], "any")
    form = after["form"] or form_of(text[start:end])
    return Wrapping(before.start(), after.end(), form, ROUTES.get(before[0][:3], "") if route == "any" else route)


def suffix_length(text: str, end: int) -> int:
    """How much salt and dosage form follows a name."""
    suffix = _AFTER.match(text, end)
    return suffix.end() - end if suffix else 0


@lru_cache(2048)
def form_of(name: str) -> str:
    return form[0] if (form := _FORM_AT_END.search(name)) else ""
