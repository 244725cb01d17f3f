"""Skills written in JSON: editing, next run times and a dry run."""

import orjson
from aiohttp import web

from bot.console.access import Pages, Viewer, admins, not_found
from bot.console.render import ROLES, indented
from engine.definitions.runner import dry_run
from engine.definitions.schema import Definition, parse_definition
from engine.definitions.store import load_definition, load_definitions, remove_definition, save_definition
from engine.errors import UserError
from engine.people.staff import Caller, all_staff, find_staff
from engine.queues.jobs import Later
from engine.turn.skill import Skills

NEXT_RUNS = 5
EXAMPLE = {
    "name": "friday-summary",
    "description": "每周五下午，总结下周的访视",
    "trigger_type": "cron",
    "cron_schedule": "0 16 * * 5",
    "roles": ["crc"],
    "soft_instructions": [{"instruction": "查下周的访视，用三句话总结。", "tools": ["get_upcoming_visits"]}],
}

pages = Pages()


@pages.get("/skills", admins)
async def listing(viewer: Viewer) -> web.Response:
    return viewer.render("skills", skills=(await load_definitions(viewer.engine.db)).values(), role_names=ROLES)


@pages.get("/skills/edit", admins)
async def editor(viewer: Viewer) -> web.Response:
    engine, name = viewer.engine, viewer.field("name")
    definition = await load_definition(engine.db, name) if name else None
    if name and not definition:
        raise not_found()
    return viewer.render(
        "skill",
        name=name,
        text=indented(definition.model_dump(mode="json", exclude_defaults=True) if definition else EXAMPLE),
        staff=await all_staff(engine.db),
        actions=engine.service(Skills).actions,
        rows=engine.service(Skills).rows,
        tools=[name for name, tool in engine.service(Skills).tools.items() if tool.in_scheduled_runs],
    )


@pages.post("/skills", admins)
async def save(viewer: Viewer) -> web.Response:
    definition = parse_definition(viewer.field("text"), viewer.engine)
    if definition.name != viewer.field("name") and await load_definition(viewer.engine.db, definition.name):
        raise UserError(f"已有叫“{definition.name}”的技能，请换一个 name。")
    await save_definition(viewer.engine, definition, viewer.caller.id)
    return viewer.go_to("skills", done="saved")


@pages.post("/skills/remove", admins)
async def remove(viewer: Viewer) -> web.Response:
    await remove_definition(viewer.engine, viewer.field("name"), viewer.caller.id)
    return viewer.go_to("skills", done="removed")


@pages.post("/skills/check", admins)
async def check(viewer: Viewer) -> web.Response:
    definition = parse_definition(viewer.field("text"), viewer.engine)
    recipients = await _recipients(viewer, definition)
    return viewer.render("skill_check", times=definition.next_times(viewer.now, NEXT_RUNS), recipients=recipients)


@pages.post("/skills/dry-run", admins)
async def try_out(viewer: Viewer) -> web.Response:
    definition = parse_definition(viewer.field("text"), viewer.engine)
    if viewer.field("person"):
        person = await find_staff(viewer.engine.db, viewer.field("person"))
    else:
        person = next(iter(await _recipients(viewer, definition)), None)
    if not (person and definition.is_for(person)):
        raise UserError("这个技能不会发给此人，请换一位收件人。")
    try:
        messages = await dry_run(viewer.engine, definition, person, _payload(viewer))
    except Later:
        raise UserError("研究数据正在同步，请稍后再试。") from None
    # The run has the recipient's rights, which the admin who reads its result may lack.
    readable = [message for message in messages if viewer.caller.may_see_all(message.scopes)]
    await viewer.saw_text((scope for message in readable for scope in message.scopes), "console dry run")
    return viewer.render("dry_run", person=person, messages=readable, withheld=len(messages) - len(readable))


async def _recipients(viewer: Viewer, definition: Definition) -> list[Caller]:
    return list(filter(definition.is_for, await all_staff(viewer.engine.db)))


def _payload(viewer: Viewer) -> dict[str, object]:
    try:
        payload = orjson.loads(viewer.field("payload") or "{}")
    except orjson.JSONDecodeError:
        payload = None
    if not isinstance(payload, dict):
        raise UserError('触发数据应是一个 JSON 对象，如 {"subject": "P001"}。')
    return payload
