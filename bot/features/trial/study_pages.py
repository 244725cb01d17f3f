"""A study: its visit windows, enrolment, data findings and notes."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Refusal, Viewer, admins, not_found
from bot.feature import Panel
from bot.features.trial.charts import DAYS_AFTER, Timeline, running_count
from bot.features.trial.visit_filters import FILTERS
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from engine.people.profile import MAX_NOTE_CHARS, save_study_note, study_note
from engine.people.staff import RECORDING_ROLES, Caller, Role, Scope
from engine.turn.engine import Engine
from skills.trial import wording
from skills.trial.reports import overview
from skills.trial.safety.clocks import open_clocks
from skills.trial.store import findings
from skills.trial.store.notes import Appointment, appointments
from skills.trial.store.studies import Studies
from skills.trial.store.view import View, open_views
from skills.trial.study.config import Study, Tracker
from skills.trial.study.visits import by_deadline

STATES = {"overdue": "已超窗", "last_day": "最后一天", "open": "窗口内", "upcoming": "即将到期", "future": "未开窗"}

pages = Pages()


async def today_panel(engine: Engine, me: Caller) -> Panel:
    """The open SAE clocks and the age of each source."""
    clocks = []
    for view in await open_views(engine, me):
        if running := await open_clocks(view):
            subjects = {clock.subject for clock in running}
            await audit.record(engine.db, me.id, "view", study=view.study.id, subjects=subjects, detail="console today")
            clocks += [(view.study, clock) for clock in running]
    clocks.sort(key=lambda pair: pair[1].deadline(pair[0]))
    return Panel("trial_today", {"clocks": clocks, "sources": await overview.sources_for(engine, me)})


def study_of(viewer: Viewer) -> Study:
    studies = {study.id: study for study in overview.studies_for(viewer.engine, viewer.caller)}
    if viewer.path("study") not in studies:
        raise not_found()
    return studies[viewer.path("study")]


async def view_of(viewer: Viewer) -> View:
    study = study_of(viewer)
    for view in await open_views(viewer.engine, viewer.caller):
        if view.study.id == study.id:
            return view
    raise Refusal(403, "查看受试者数据需要在这项研究中有角色。")


def study_page(viewer: Viewer, template: str, study: Study, **values: object) -> web.Response:
    me, library = viewer.caller, viewer.engine.service(Studies)
    records_for_all = all(me.may_record(Scope(study.id, site)) for site in library.sites_of(study))
    return viewer.render(
        template,
        study=study,
        studies=overview.studies_for(viewer.engine, me),
        on_team=study in library.studies_of(me),
        may_upload=isinstance(study.source, Tracker)
        and bool(me.roles_in(study.id) & RECORDING_ROLES)
        and records_for_all,
        wording=wording,
        **values,
    )


def _narrowed(viewer: Viewer, view: View) -> View:
    site = viewer.field("site")
    if site and site not in view.sites:
        raise not_found()
    return replace(view, only_site=site) if site else view


@pages.get("/studies")
async def first_study(viewer: Viewer) -> web.Response:
    studies = overview.studies_for(viewer.engine, viewer.caller)
    return viewer.go_to("studies", studies[0].id) if studies else viewer.render("no_study")


@pages.get("/studies/{study}")
async def progress(viewer: Viewer) -> web.Response:
    if (study := study_of(viewer)) not in viewer.engine.service(Studies).studies_of(viewer.caller):
        return viewer.go_to("studies", study.id, "note")
    whole = await view_of(viewer)
    view = _narrowed(viewer, whole)
    visits = await appointments(view, view.today + timedelta(DAYS_AFTER - 7))
    counts = {state: sum(visit.window.state == state for visit in visits) for state in STATES}

    def distance(visit: Appointment) -> int:
        return abs((by_deadline(visit.window)[0] - view.today).days)

    groups = {
        key: [each for each in visits if FILTERS[key][1](each, view.today)] for key in ("today", "week", "unbooked")
    }
    in_state = [visit for visit in visits if viewer.field("state") in ("", visit.window.state)]
    chosen = sorted(groups.get(viewer.field("state"), in_state), key=distance)
    shown, paging = viewer.paged(chosen[viewer.offset :])
    stuck = [each for agenda in await view.agendas() for each in agenda.unschedulable]
    await viewer.saw(
        study.id, [*(v.window.subject for v in shown), *(each.subject for each in stuck[:PAGE_ROWS])], "console visits"
    )
    intake = await asyncio.to_thread(overview.intake, view)
    return study_page(
        viewer,
        "study",
        study,
        view=view,
        sites=whole.sites,
        intake=intake,
        curve=running_count(intake.days, view.today, intake.target) if intake.days else None,
        timeline=Timeline(view.today),
        visits=sorted(shown, key=lambda visit: by_deadline(visit.window)),
        paging=paging,
        states=STATES,
        filters=[(key, FILTERS[key][0], len(group)) for key, group in groups.items()],
        counts=counts,
        stuck=stuck[:PAGE_ROWS],
        stuck_count=len(stuck),
    )


@pages.get("/studies/{study}/findings")
async def data_findings(viewer: Viewer) -> web.Response:
    whole = await view_of(viewer)
    view = _narrowed(viewer, whole)
    shown, paging = viewer.paged(await overview.some_findings(view, viewer.field("kind"), viewer.offset, PAGE_ROWS + 1))
    await viewer.saw(view.study.id, filter(None, (row["subject"] for row in shown)), "console findings")
    return study_page(
        viewer,
        "findings",
        view.study,
        view=view,
        sites=whole.sites,
        findings=shown,
        paging=paging,
        kinds=findings.KINDS,
        counts=await overview.finding_counts(view),
        unchecked=(await findings.unchecked(view)).most_common(PAGE_ROWS),
    )


def _administers(person: Caller, study: Study) -> bool:
    return any(g.role is Role.ADMIN and g.study.casefold() in ("", study.id.casefold()) for g in person.grants)


@pages.get("/studies/{study}/note")
async def note(viewer: Viewer) -> web.Response:
    study = study_of(viewer)
    text = await study_note(viewer.engine.db, study.id)
    editable = _administers(viewer.caller, study)
    return study_page(viewer, "note", study, text=text, editable=editable, max_chars=MAX_NOTE_CHARS)


@pages.post("/studies/{study}/note", admins)
async def save_note(viewer: Viewer) -> web.Response:
    study, text = study_of(viewer), viewer.field("text")
    if not _administers(viewer.caller, study):
        raise Refusal(403, "只有这项研究的管理员能修改说明。")
    if len(text) > MAX_NOTE_CHARS:
        raise UserError(f"说明有 {len(text)} 字，最多 {MAX_NOTE_CHARS} 字。")
    async with transaction(viewer.engine.db) as db:
        await save_study_note(db, study.id, text)
        await audit.record(db, viewer.caller.id, "study.note", study=study.id)
    return viewer.go_to("studies", study.id, "note", done="saved")
