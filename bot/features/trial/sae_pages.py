"""A study's SAE records: all that was said of each, its three reports, and the PI's decision."""

from aiohttp import web

from bot.console.access import Pages, Viewer, download, not_found
from bot.features.trial.study_pages import study_page, view_of
from skills.trial.safety import papers, wording
from skills.trial.safety.clocks import SaeClock, all_clocks
from skills.trial.safety.entries import entries_of
from skills.trial.safety.record import editing, visible_clock
from skills.trial.store.view import View

RECORD = r"/studies/{study}/sae/{id:\d{1,15}}"

pages = Pages()


async def _record_of(viewer: Viewer) -> tuple[View, SaeClock]:
    view = await view_of(viewer)
    if not (clock := await visible_clock(view, int(viewer.path("id")))):
        raise not_found()
    return view, clock


@pages.get("/studies/{study}/sae")
async def listing(viewer: Viewer) -> web.Response:
    view = await view_of(viewer)
    shown, paging = viewer.paged((await all_clocks(view))[viewer.offset :])
    await viewer.saw(view.study.id, (clock.subject for clock in shown), "console sae")
    return study_page(viewer, "sae_list", view.study, view=view, clocks=shown, paging=paging, safety=wording)


@pages.get("/studies/{study}/sae.xlsx")
async def export(viewer: Viewer) -> web.Response:
    view = await view_of(viewer)
    found = await all_clocks(view)
    await viewer.saw(view.study.id, (clock.subject for clock in found), "console sae export")
    return download(await papers.log_workbook(view, found))


@pages.get(RECORD)
async def one(viewer: Viewer) -> web.Response:
    view, clock = await _record_of(viewer)
    await viewer.saw(view.study.id, [clock.subject], "console sae")
    return study_page(
        viewer,
        "sae_record",
        view.study,
        view=view,
        clock=clock,
        entries=await entries_of(viewer.engine.db, clock),
        draft=await papers.first_report(view, clock),
        safety=wording,
    )


@pages.post(RECORD)
async def change(viewer: Viewer) -> web.Response:
    view, clock = await _record_of(viewer)
    report, verdict, seen = viewer.field("report"), viewer.field("verdict"), viewer.field("seen")
    async with editing(view, clock) as record:
        if report in wording.REPORTS:
            await record.mark(report, sent=bool(viewer.field("sent")))
        elif verdict in wording.VERDICTS and seen.isdecimal() and len(seen) < 9:
            await record.close(verdict, int(seen))
        elif viewer.field("reopen"):
            await record.reopen()
        else:
            raise not_found()
    return viewer.go_to("studies", view.study.id, "sae", str(clock.id), done="saved")
