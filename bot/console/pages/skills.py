"""Skills written in JSON: editing, next run times and a dry run."""

import difflib
import glob
import re
from fnmatch import fnmatchcase

import orjson
from aiohttp import web

from bot.console.access import Pages, Viewer, admins, fingerprint, not_found
from bot.console.render import ROLES, indented
from engine.definitions import store
from engine.definitions.checking import check_definition, known_fields
from engine.definitions.runner import FIELD, dry_run
from engine.definitions.schema import Definition, parse_definition
from engine.errors import UserError
from engine.people.staff import Caller, all_staff, find_staff
from engine.turn.skill import Skills

NEXT_RUNS = 5
HIDDEN = "○○"
EXAMPLES: dict[str, dict[str, object]] = {
    "按规则检查": {
        "name": "closing-soon",
        "description": "工作日下午，列出三天内关窗且未约的访视",
        "trigger_type": "cron",
        "cron_schedule": "0 15 * * 1-5",
        "roles": ["crc"],
        "hard_rules": [
            {
                "rows": "visits",
                "logic": {"and": [{"<=": [0, {"var": "days_left"}, 3]}, {"!": {"var": "booked"}}]},
                "message": "{subject} {visit} 还剩 {days_left} 天，未约",
            }
        ],
    },
    "让模型总结": {
        "name": "friday-summary",
        "description": "每周五下午，总结下周的访视",
        "trigger_type": "cron",
        "cron_schedule": "0 16 * * 5",
        "roles": ["crc"],
        "soft_instructions": [{"instruction": "查下周的访视，用三句话总结。", "tools": ["get_upcoming_visits"]}],
    },
}

pages = Pages()


@pages.get("/skills", admins)
async def listing(viewer: Viewer) -> web.Response:
    db = viewer.engine.db
    running, stopped = await store.load_definitions(db), await store.load_definitions(db, active=False)
    return viewer.render("skills", skills=running.values(), stopped=stopped.values(), role_names=ROLES)


@pages.get("/skills/edit", admins)
async def editor(viewer: Viewer) -> web.Response:
    engine, name = viewer.engine, viewer.field("name")
    stored = await store.find_definition(engine.db, name)
    if name and not stored:
        raise not_found()
    if stored:
        text = _written(stored.previous if viewer.field("previous") and stored.previous else stored.definition)
    else:
        text = indented(EXAMPLES.get(viewer.field("example"), EXAMPLES["按规则检查"]))
    return viewer.render(
        "skill",
        name=name,
        stored=stored,
        version=fingerprint(stored),
        text=text,
        examples=EXAMPLES,
        staff=await all_staff(engine.db),
        actions=engine.service(Skills).actions,
        rows=engine.service(Skills).rows,
        fields=await known_fields(engine),
        tools=[name for name, tool in engine.service(Skills).tools.items() if tool.in_scheduled_runs],
    )


@pages.post("/skills", admins)
async def save(viewer: Viewer) -> web.Response:
    """First shows what would change. Under a new name, the skill stops running under its old one."""
    engine, name, definition = viewer.engine, viewer.field("name"), await _definition(viewer)
    stored = await store.find_definition(engine.db, name)
    if name and viewer.field("version") != fingerprint(stored):
        raise UserError("没有保存：打开这一页之后，这个技能被改过或停用了。请复制你的修改，再刷新。")
    if definition.name != name and await store.find_definition(engine.db, definition.name):
        raise UserError(f"已有叫“{definition.name}”的技能，请换一个 name。")
    if viewer.field("confirm") != fingerprint(definition):
        return await _preview(viewer, definition, stored, confirm=fingerprint(definition))
    await store.save_definition(engine, definition, viewer.caller.id, replacing=name)
    return viewer.go_to("skills", done="saved")


@pages.post("/skills/remove", admins)
async def remove(viewer: Viewer) -> web.Response:
    await store.remove_definition(viewer.engine, viewer.field("name"), viewer.caller.id)
    return viewer.go_to("skills", done="stopped")


@pages.post("/skills/resume", admins)
async def resume(viewer: Viewer) -> web.Response:
    await store.resume_definition(viewer.engine, viewer.field("name"), viewer.caller.id)
    return viewer.go_to("skills", done="resumed")


@pages.post("/skills/check", admins)
async def check(viewer: Viewer) -> web.Response:
    stored = await store.find_definition(viewer.engine.db, viewer.field("name"))
    return await _preview(viewer, await _definition(viewer), stored, confirm="")


async def _preview(
    viewer: Viewer, definition: Definition, stored: store.StoredDefinition | None, confirm: str
) -> web.Response:
    recipients = await _recipients(viewer, definition)
    former = await _recipients(viewer, stored.definition) if stored else []
    old, new = (_written(each).splitlines() for each in (stored.definition if stored else definition, definition))
    return viewer.render(
        "skill_check",
        times=definition.next_times(viewer.now, NEXT_RUNS),
        recipients=recipients,
        dropped=[person for person in former if not definition.is_for(person)],
        changed=[line for line in list(difflib.unified_diff(old, new, n=0))[2:] if line[0] in "+-"],
        stopping=stored.definition.name if stored and stored.definition.name != definition.name else "",
        confirm=confirm,
    )


@pages.post("/skills/dry-run", admins)
async def try_out(viewer: Viewer) -> web.Response:
    definition, me = await _definition(viewer), viewer.caller
    if viewer.field("person"):
        person = await find_staff(viewer.engine.db, viewer.field("person"))
    else:
        person = next(iter(await _recipients(viewer, definition)), None)
    if not (person and definition.is_for(person)):
        raise UserError("这个技能不会发给此人，请换一位收件人。")
    messages = await dry_run(viewer.engine, definition, person, _payload(viewer), payer=me.id)
    # The run has the recipient's rights, which the admin who reads its result may lack.
    readable = [message for message in messages if me.may_see_all(message.scopes)]
    scopes = [scope for message in readable for scope in message.scopes]
    await viewer.saw_text(scopes, "console dry run", [message.text for message in readable])
    masked = [_masked(message.text, definition) for message in messages if message not in readable]
    return viewer.render("dry_run", person=person, messages=readable, masked=masked)


def _masked(text: str, definition: Definition) -> str:
    """Keeps only the lines' shape, and the definition's own wording where a whole line is a rule's message."""
    wordings = [f"【{definition.name}】", *(rule.message for rule in definition.hard_rules)]
    shapes = {FIELD.sub(HIDDEN, each): FIELD.sub("*", glob.escape(each)) for each in wordings}
    return "\n".join(
        next((shown for shown, shape in shapes.items() if fnmatchcase(line, shape)), re.sub(r"\w+", HIDDEN, line))
        for line in text.splitlines()
    )


async def _definition(viewer: Viewer) -> Definition:
    definition = parse_definition(viewer.field("text"), viewer.engine)
    await check_definition(viewer.engine, definition)
    return definition


def _written(definition: Definition) -> str:
    return indented(definition.model_dump(mode="json", exclude_defaults=True))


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
