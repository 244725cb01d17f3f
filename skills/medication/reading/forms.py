"""What is written around a drug's name: its salt, dosage form, dose and route."""

import re
from typing import NamedTuple

from skills.medication import words
from skills.medication.reading.numbers import NUMBER

FORMS = words.headings("forms")
ROUTES = words.headings("routes")
_ROUTE = words.any_of(ROUTES)
_SALT_BEFORE = words.any_of(words.listed("salts_before"))
_SALT_AFTER = words.any_of(words.listed("salts_after"))

_UNIT = "(?:mg|mcg|μg|ug|g|ml|iu|u|万单位|万u|单位|毫克|微克|克|毫升)"
DOSE = rf"{NUMBER}(?:[-~/]{NUMBER})? ?{_UNIT}(?![a-z]{{4}})(?:/(?:kg|m2|d|天|日|次|h))*"
_COUNT = rf"[*x×]? ?{NUMBER} ?(?:片|粒|支|袋|丸|喷|吸|滴|包|盒|瓶|贴|揿)"
FREQUENCY = r"(?:q\d{1,2}h|q[dnw]|qod|[btq]id|[bt]iw|prn|st|sos|daily)(?![a-z])"
_SCHEDULE = rf"(?:每|一)[天日晚周早次]|早晚各?|睡前|[餐饭][前后]|{NUMBER}次(?:/[天日d])?|\d+\.\d+|%"

_BEFORE = re.compile(
    rf"(?:(?<![a-z])(?P<route>{_ROUTE})[着了的点用 ]{{0,2}}(?:[\d.]{{1,4}}%)?)?"
    f"(?P<name>(?:注射用|吸入用)?{_SALT_BEFORE}?)\\Z"
)
_AFTER = re.compile(
    rf"(?:(?: (?=[a-z]))?{_SALT_AFTER}(?![a-z])){{0,2}}(?: ?(?P<form>{words.any_of(FORMS)}))?"
    r"(?:\((?:[iv]{1,3}|\d)\))?"
)
_HOW = "(?:能不能|可不可以|可以|能否|是否|直接|快速|缓慢|原液|不稀释|未稀释|准备|打算|[能想要拟予做行经误被])"
_GIVEN = (
    f"(?:{_HOW}{{1,3}}(?![吸抹涂])|,(?=[^,]{{2,4}}(?:[,。;?]|可以吗|行吗|$)))?(?P<route>{_ROUTE})(?![a-z性氧烟毒曲血])"
)
_REGIMEN = re.compile(rf" {{0,3}}(?:{DOSE}|{_COUNT}|{FREQUENCY}|{_SCHEDULE}|{_GIVEN})")
_FORM_AT_END = re.compile(f"(?<=..){words.any_of(FORMS)}$")
_LONGEST_PREFIX = 20


class Wrapping(NamedTuple):
    """`start` to `end` is the name with its salt and form; the dose and the route run on to `regimen_end`."""

    start: int
    end: int
    regimen_end: int
    route: str
    route_text: str  # empty when only the dosage form shows the route


def wrap(text: str, start: int, end: int, floor: int, ceiling: int, drug_follows: bool) -> Wrapping:
    """Looks around a name, no further than its neighbours at `floor` and `ceiling`."""
    before = _BEFORE.search(text, max(floor, start - _LONGEST_PREFIX), start)
    after = _AFTER.match(text, end, ceiling)
    assert before and after  # both match the empty string
    route = FORMS.get(after["form"], "")
    if route == "any":
        route = ""
    typed_route = before["route"] or before["name"][:3]
    at = after.end()
    while part := _REGIMEN.match(text, at, ceiling):
        if part["route"] and drug_follows and not text[part.end() : ceiling].strip("着了的点用"):
            break  # 华法林外用咪康唑: it belongs to the next drug
        typed_route, at = part["route"] or typed_route, part.end()
    # A tablet stays a tablet whatever stands near it, but an injection may be given in many ways.
    if typed_route in ROUTES and route in ("", "injection", "iv"):
        return Wrapping(before.start("name"), after.end(), at, ROUTES[typed_route], typed_route)
    return Wrapping(before.start("name"), after.end(), at, route, "")


def suffix_length(text: str, end: int) -> int:
    """How much salt and dosage form follows a name."""
    suffix = _AFTER.match(text, end)
    return suffix.end() - end if suffix else 0


def without_form(name: str) -> str:
    return _FORM_AT_END.sub("", name)
