"""Who stands in for whom. A hand-over moves the morning list, never rights."""

from dataclasses import dataclass
from datetime import date

from engine.db.pool import Executor
from engine.people.staff import Caller, Scope, find_staff
from skills.trial.store.view import View


@dataclass(frozen=True)
class Handover:
    giver: Caller
    taker: Caller
    last: date


def can_stand_in(view: View, giver: Caller, taker: Caller) -> bool:
    scopes = [Scope(view.study.id, site) for site in {*view.data.by_site, *(site.id for site in view.study.sites)}]
    return bool(taker.roles_in(view.study.id)) and all(map(taker.may_record, filter(giver.may_record, scopes)))


async def handovers_today(view: View) -> list[Handover]:
    """Those of this person that are in force. One lapses if its taker loses the rights, or is away too."""
    db = view.engine.db
    sql = "SELECT giver, taker, last FROM trial_handover WHERE study = $1 AND $2 BETWEEN first AND last"
    rows = await db.fetch(sql, view.study.id, view.today)
    away, found = {row["giver"] for row in rows}, []
    for row in rows:
        if view.caller.id in (row["giver"], row["taker"]) and row["taker"] not in away:
            giver, taker = await find_staff(db, row["giver"]), await find_staff(db, row["taker"])
            if giver and taker and can_stand_in(view, giver, taker):
                found.append(Handover(giver, taker, row["last"]))
    return found


async def save_handover(db: Executor, study_id: str, first: date, handover: Handover) -> None:
    """Replaces the giver's hand-overs that overlap it."""
    key = (study_id, handover.giver.id, first, handover.last)
    await db.execute("DELETE FROM trial_handover WHERE study = $1 AND giver = $2 AND last >= $3 AND first <= $4", *key)
    sql = "INSERT INTO trial_handover (study, giver, first, last, taker) VALUES ($1, $2, $3, $4, $5)"
    await db.execute(sql, *key, handover.taker.id)


async def end_handovers(db: Executor, giver: Caller) -> None:
    await db.execute("DELETE FROM trial_handover WHERE giver = $1", giver.id)
