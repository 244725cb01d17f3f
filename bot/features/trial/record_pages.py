"""A study's records: bookings, held visits, contacts, deviations and queries, in one list."""

from typing import cast

from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Viewer, download, not_found
from bot.features.trial.study_pages import study_page, view_of
from engine.db.pool import transaction
from engine.errors import UserError
from engine.masking.masker import Masker
from engine.people.staff import RECORDING_ROLES, Scope
from engine.text.dates import parse_day
from engine.text.folding import label_key
from skills.trial.chat.subjects import choose, normal
from skills.trial.reports.log import TOPICS, UNDONE, Topic, load_log, log_file
from skills.trial.safety.noticing import signs
from skills.trial.store import notes, records
from skills.trial.store.view import View
from skills.trial.study.notes import NOTE_NAMES, Note
from skills.trial.study.records import Participant
from skills.trial.study.visits import NOT_YET_HELD

KINDS = {kind: (records.NAMES | {**NOTE_NAMES})[kind] for kind in ("query", "deviation", "contact", "booked", "held")}

pages = Pages()


@pages.get("/studies/{study}/records")
async def record_list(viewer: Viewer) -> web.Response:
    view = await view_of(viewer)
    lines = await load_log(view, _topic(viewer), limit=viewer.offset + PAGE_ROWS + 1)
    shown, paging = viewer.paged(lines[viewer.offset :])
    await viewer.saw(view.study.id, (line.source.subject for line in shown), "console records")
    may_record = bool(viewer.caller.roles_in(view.study.id) & RECORDING_ROLES)
    return study_page(
        viewer,
        "records",
        view.study,
        view=view,
        lines=shown,
        paging=paging,
        topics=TOPICS,
        undone=UNDONE,
        kinds=KINDS if may_record else {"query": KINDS["query"]},
        may_record=may_record,
        max_chars=records.MAX_CHARS,
    )


@pages.get("/studies/{study}/records.xlsx")
async def record_file(viewer: Viewer) -> web.Response:
    view, topic = await view_of(viewer), _topic(viewer)
    lines = await load_log(view, topic)
    await viewer.saw(view.study.id, (line.source.subject for line in lines), "console records file")
    return download(await log_file(view, topic, lines))


@pages.post("/studies/{study}/records")
async def add(viewer: Viewer) -> web.Response:
    view, kind, when = await view_of(viewer), viewer.field("kind"), viewer.field("day")
    person, text = choose([view], normal(viewer.field("subject")[:80])).person, _text(viewer)
    day = parse_day(when, view.today, past=kind != "booked") if when else None
    if kind not in KINDS:
        raise UserError("请选择类别。")
    if kind in NOTE_NAMES:
        visit = await _awaited_visit(view, person, viewer.field("visit"))
        async with transaction(viewer.engine.db) as db:
            await notes.save_note(db, view, person, Note("booked" if kind == "booked" else "held", visit, day, text))
        return _saved(viewer, view)
    owner, text = viewer.field("owner"), " ".join(filter(None, [viewer.field("visit")[:40] * bool(text), text]))
    return await _save(
        viewer, view, await records.draft_record(view, person, cast(records.Kind, kind), text, day, owner)
    )


@pages.post("/studies/{study}/records/{id}")
async def change(viewer: Viewer) -> web.Response:
    view, step = await view_of(viewer), viewer.field("step")
    if not (record := await records.find_record(view, _number(viewer))):
        raise not_found()
    if step in ("answered", "closed", "reopened"):
        return await _save(
            viewer, view, await records.draft_step(view, record, cast(records.Step, step), _text(viewer))
        )
    if step != "undo" or record.author != viewer.caller.id:
        raise UserError("只能撤销自己记的。")
    async with transaction(viewer.engine.db) as db:
        await records.undo_record(db, view, record)
    return _saved(viewer, view)


@pages.post("/studies/{study}/notes/{id}/undo")
async def undo_note(viewer: Viewer) -> web.Response:
    view = await view_of(viewer)
    stored = await notes.last_note(view, number=_number(viewer))
    person = view.data.people.get(stored.subject) if stored else None
    if not (stored and person and viewer.caller.may_record(Scope(view.study.id, person.site))):
        raise not_found()
    async with transaction(viewer.engine.db) as db:
        await notes.undo_note(db, view, stored)
    return _saved(viewer, view)


async def _awaited_visit(view: View, person: Participant, name: str) -> str:
    plans = [each.window.plan for each in await notes.visits_of(view, person) if each.window.state in NOT_YET_HELD]
    for plan in plans:
        if label_key(name) in (label_key(plan.id), label_key(plan.label)):
            return plan.id
    raise UserError(f"请写明是哪次访视。{person.id} 待做的有：{'、'.join(plan.label for plan in plans) or '无'}")


async def _save(viewer: Viewer, view: View, record: records.Record) -> web.Response:
    async with transaction(viewer.engine.db) as db:
        await records.save_record(db, view, record)
    return _saved(viewer, view)


def _saved(viewer: Viewer, view: View) -> web.Response:
    viewer.engine.wake()
    return viewer.go_to("studies", view.study.id, "records", done="saved")


def _text(viewer: Viewer) -> str:
    """Colleagues will read it, so it loses its identifiers."""
    if len(text := viewer.field("text")) > records.MAX_CHARS:
        raise UserError(f"内容最多 {records.MAX_CHARS} 字。")
    if signs(text):  # only chat starts a clock and tells the PI
        raise UserError(
            "没有保存：内容可能涉及严重不良事件。请在对话里发，如“记联系 P001 内容”，杏林会同时按 SAE 处理。"
        )
    return Masker(viewer.engine.unmasked_spans).mask(" ".join(text.split()))


def _topic(viewer: Viewer) -> Topic:
    return next((topic for topic in TOPICS if topic == viewer.field("topic")), "")


def _number(viewer: Viewer) -> int:
    if not ((written := viewer.path("id")).isdecimal() and len(written) < 16):
        raise not_found()
    return int(written)
