"""Folds a tracker's cycles, scans and survival calls into repeating visits, timed from its headings and its data."""

import re
from datetime import date
from itertools import pairwise

from skills.trial.drafting.draft import Draft, Table, usual_gap

Held = list[dict[str, date]]  # each participant's actual dates, by visit
TIMES = {"day", "days_after", "week", "month"}
WINDOWS = ("window", "before", "after")
USUAL_DAYS = {"cycle": 21, "scan": 42, "safety": 30, "survival": 84}  # where the data show nothing
NAMES = {"cycle": "给药周期", "scan": "肿评", "survival": "生存随访"}


def draft_oncology(draft: Draft, held: Held, first_dose: str) -> None:
    """`first_dose` is the heading of C1D1's actual date."""
    dates = draft.fields.get("dates", {})
    if first_dose and "first_dose" not in dates:
        dates = draft.fields["dates"] = dates | {"first_dose": first_dose}
    if "first_dose" in dates:
        _cycles(draft, held)
    _scans(draft, held, "first_dose" if "first_dose" in dates else "enrolled")
    if "last_dose" in dates:
        _follow_up(draft, held)


def _numbered(draft: Draft, pattern: str) -> dict[int, Table]:
    return {int(match[1]): visit for visit in draft.visits if (match := re.fullmatch(pattern, visit["id"]))}


def _fold(draft: Draft, members: dict[int, Table], repeating: Table) -> None:
    """Puts one repeating visit in the place of its members."""
    last = members[max(members)]
    repeating |= {key: last[key] for key in WINDOWS if key in last}
    for key in ("date_field", "planned_field"):
        if key in last:
            repeating[key] = re.sub(
                rf"(?<!\d){max(members)}(?!\d)", "{week}" if "name" in repeating else "{n}", last[key], count=1
            )
    place = draft.visits.index(members[min(members)])
    draft.visits[place] = repeating
    draft.visits = [visit for visit in draft.visits if visit not in members.values()]


def _every(draft: Draft, held: Held, members: dict[int, Table], kind: str) -> int:
    pairs = list(pairwise(members[number]["id"] for number in sorted(members)))
    seen = usual_gap([(own[b] - own[a]).days for own in held for a, b in pairs if a in own and b in own])
    days = seen or USUAL_DAYS[kind]
    draft.doubts.append(f"{NAMES[kind]}每 {days} 天一次，是{'从数据估的' if seen else '常见的做法'}。")
    return days


def _cycles(draft: Draft, held: Held) -> None:
    days = sorted({int(match[1]) for visit in draft.visits if (match := re.fullmatch(r"C\d+D(\d+)", visit["id"]))})
    by_day = {day: _numbered(draft, rf"C(\d+)D{day}") for day in days}
    firsts = by_day.pop(1, {})
    if len(firsts) < 2 or 1 not in firsts:
        return
    repeat = {"every_days": _every(draft, held, firsts, "cycle"), "from": "previous"}
    cycle = {"id": "C{n}D1", "anchor": "first_dose", "days_after": 0, "on_treatment_only": True, "repeat": repeat}
    _fold(draft, firsts, cycle)
    for day, members in by_day.items():
        visit = {"id": f"C{{n}}D{day}", "anchor": "C{n}D1", "days_after": day - 1, "on_treatment_only": True}
        _fold(draft, members, visit | ({"repeat": {"times": max(members)}} if max(members) < max(firsts) else {}))
    draft.doubts.append("方案允许因毒性延迟或跳过给药的，请写 max_delay（天数）或 may_skip，否则会算作方案偏离。")


def _scans(draft: Draft, held: Held, anchor: str) -> None:
    until = (
        {"until": "progression"} if "response" in draft.fields or "progression" in draft.fields.get("dates", {}) else {}
    )
    for word in ("肿评", "肿瘤评估"):
        weeks, counted = _numbered(draft, rf"{word}W(\d+)"), _numbered(draft, rf"{word}(\d+)")
        steps = {later - earlier for earlier, later in pairwise(sorted(weeks))}
        scan: Table = {"id": f"{word}{{n}}", "anchor": anchor}
        if len(steps) == 1:
            repeat = {"every_days": steps.pop() * 7, "from": "anchor"} | until
            _fold(draft, weeks, scan | {"name": f"{word}W{{week}}", "week": min(weeks), "repeat": repeat})
        elif 1 in counted:
            every = _every(draft, held, counted, "scan")
            _fold(
                draft, counted, scan | {"days_after": every, "repeat": {"every_days": every, "from": "anchor"} | until}
            )
        else:
            for week, visit in weeks.items():
                visit |= {"anchor": anchor, "week": week}


def _follow_up(draft: Draft, held: Held) -> None:
    visits = {visit["id"]: visit for visit in draft.visits}
    if "EOT" in visits:
        visits["EOT"] |= {"anchor": "last_dose"} | ({} if visits["EOT"].keys() & TIMES else {"days_after": 0})
    if safety := visits.get("安全性"):
        safety |= {"id": "安全性随访", "anchor": "last_dose"}
        if not safety.keys() & TIMES:
            safety["days_after"] = USUAL_DAYS["safety"]
            draft.doubts.append(f"安全性随访定在末次给药后 {safety['days_after']} 天，是常见的做法。")
    if 1 in (calls := _numbered(draft, r"生存V?(\d+)")):
        every = _every(draft, held, calls, "survival")
        call = {"id": "生存随访{n}", "anchor": "安全性随访" if safety else "last_dose", "days_after": every}
        _fold(draft, calls, call | {"repeat": {"every_days": every, "from": "previous"}})
