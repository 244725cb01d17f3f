"""Walks every route of the application, whoever added it."""

import itertools
import re

from bot.accounts.tokens import create_token
from bot.server import build_app
from tests.console.client import Client, sign_in

OPEN = {"/", "/healthz", "/readyz", "/console/sign-in", "/console/signed-out", "/console/static"}
OTHER_SITE = re.compile(r"\bP0[45]\d\b|低血糖")
PARTICIPANT = re.compile(r"\b[PT]0\d+\b|晕厥")
SKILL = '{"name": "again", "trigger_type": "webhook", "action": "morning_alert"}'
ADMIN_ONLY = ("/console/staff", "/console/skills", "/console/audit", "/console/usage", "/console/ratings")


def routes_of(bot, ids=("1",)):
    """Each method and path, with every sample in place of its parameters."""
    samples = {"id": ids, "study": ["XL01"], "action": ["resend", "dismiss"], "kind": ["rules"]}
    callbacks = {route.path for channel in bot.process.channels.values() for route in channel.routes()}
    found = []
    for route in build_app(bot.process).router.routes():
        pattern = route.resource.canonical
        if pattern not in OPEN | callbacks and route.method not in ("HEAD", "OPTIONS"):
            names = re.findall(r"{(\w+)}", pattern)
            for values in itertools.product(*(samples.get(name, ["x"]) for name in names)):
                method = "GET" if route.method == "*" else route.method
                found.append((method, pattern.format(**dict(zip(names, values, strict=True)))))
    return found


async def everything_seen_by(bot, staff_id, ids):
    client = await sign_in(bot, staff_id)
    token = {"Authorization": f"Bearer {await create_token(bot.db, staff_id, staff_id, 'test')}"}
    form = {"csrf": client.csrf, "site": "02", "person": "lijing", "text": SKILL}
    seen = {}
    for method, path in routes_of(bot, ids):
        if method == "GET":
            for query in ("", "?site=02"):
                seen[path + query] = await client.request(method, path + query, token)
        elif re.search("dry-run|/check$", path):
            seen[path] = await client.request(method, path, token, data=form)
    assert all(answer.status < 500 for answer in seen.values())
    return seen


def pages_with(pattern, seen):
    """The rule base's workbook names the same illnesses as the participants have."""
    return [path for path, answer in seen.items() if pattern.search(answer.text) and "rules.xlsx" not in path]


async def work_at_the_other_site(bot):
    """Leaves site 02 in answers, a file, a rated turn, a failed message and the audit log. Returns their ids."""
    colleague = await sign_in(bot, "lijing")
    await colleague.ask("导出超窗")
    assert "P046" in (await colleague.ask("P046")).words
    await colleague.ask("不准确")
    bot.wecom.outside_range.add("lijing")
    await bot.ask("lijing", "P042")
    rows = await bot.db.fetch(
        """SELECT id FROM outbox WHERE staff_id = 'lijing' AND (state = 'failed' OR file IS NOT NULL)
           UNION SELECT turn_id FROM rating"""
    )
    return [*(str(row["id"]) for row in rows), "lijing"]


async def test_every_route_refuses_a_stranger(hospital):
    stranger, routes = Client(hospital), routes_of(hospital)
    assert {"/console/", "/metrics", "/api/v1/medication/check"} <= {path for _, path in routes}
    # A proxy makes every request look local, and may say anything about where it came from.
    for headers in ({}, {"X-Forwarded-For": "127.0.0.1", "Host": "localhost", "Cookie": "xinglin_session=0"}):
        for method, path in routes:
            answer = await stranger.request(method, path, headers)
            assert answer.status == (404 if path.startswith("/hooks/redcap/") else 401), (method, path)


async def test_choosing_a_person_exists_only_in_the_demo(clinic):
    assert (await Client(clinic).request("GET", "/")).headers["Location"] == "/console/"
    assert (await Client(clinic).request("POST", "/", data={"person": "admin"})).status == 405


async def test_every_form_needs_the_token_of_its_own_session(hospital):
    chief, other = await sign_in(hospital, "chief"), await sign_in(hospital, "heping")
    for method, path in routes_of(hospital):
        if method == "POST" and path.startswith("/console/"):
            for form in ({}, {"csrf": other.csrf}):
                answer = await chief.request(method, path, data=form)
                assert (answer.status, "页面已过期" in answer.text) == (403, True), path


async def test_a_doctor_cannot_manage(clinic):
    doctor = await sign_in(clinic, "doc")
    for method, path in routes_of(clinic, ["doc2", "1"]):
        if path.startswith((*ADMIN_ONLY, "/console/people/", "/console/medication/packs/")):
            answer = await doctor.request(method, path, data={"csrf": doctor.csrf})
            assert answer.status in (403, 404), (method, path)


async def test_who_sees_which_participants(hospital):
    ids = await work_at_the_other_site(hospital)

    chief = await everything_seen_by(hospital, "chief", ids)
    showing = {re.sub(r"\d+$", "N", path) for path, answer in chief.items() if OTHER_SITE.search(answer.text)}
    expected = ["", "studies/XL01", "ratings", "ratings/N", "audit", "skills/dry-run"]
    assert {f"/console/{page}".replace("XL01", "XLN") for page in expected} <= showing

    coordinator = await everything_seen_by(hospital, "wangfang", ids)
    assert "P012" in coordinator["/console/studies/XL01"].words
    assert pages_with(OTHER_SITE, coordinator) == []

    admin = await everything_seen_by(hospital, "heping", ids)
    assert "李静" in admin["/console/"].words
    assert pages_with(PARTICIPANT, admin) == []

    for seen in (chief, coordinator, admin):
        assert [path for path, answer in seen.items() if "/files/" in path and answer.status != 404] == []
        assert [path for path, answer in seen.items() if "<img src=x" in answer.text] == []
        for path, answer in seen.items():
            if path.startswith("/console/"):
                assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
                assert answer.headers["Cache-Control"] == "no-store"


async def test_views_of_participants_are_audited(hospital):
    await (await sign_in(hospital, "zhaomin")).get("studies/XL01")
    subjects = await hospital.db.fetchval("SELECT subjects FROM audit WHERE actor = 'zhaomin' AND action = 'view'")
    assert {"P012", "P046"} <= set(subjects)
