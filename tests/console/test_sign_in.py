import asyncio
import re

import pytest

from engine.people.roster import remove_staff
from tests.console.client import PUBLIC_URL, Client, ask_for_key, sign_in
from tests.support.deployment import eventually, person


async def test_a_link_survives_previews_and_then_works_once(clinic):
    key = await ask_for_key(clinic, "doc")
    for _ in range(2):
        preview = await Client(clinic).get(f"sign-in?key={key}")
        assert (preview.status, "Set-Cookie" in preview.headers) == (200, False)

    answers = await asyncio.gather(*(Client(clinic).use(key) for _ in range(4)))

    assert sorted(answer.status for answer in answers) == [303, 401, 401, 401]
    cookie = next(answer for answer in answers if answer.status == 303).headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=Lax", "Secure"} <= set(cookie.split("; "))


async def test_a_second_tap_on_the_same_page_gets_the_same_session(clinic):
    key, first, second = await ask_for_key(clinic, "doc"), Client(clinic), Client(clinic)
    nonce, another = [(await first.get(f"sign-in?key={key}")).value("nonce") for _ in range(2)]
    await asyncio.gather(first.use(key, nonce), second.use(key, nonce))
    assert first.session == second.session != ""
    assert (await Client(clinic).use(key, another)).status == 401
    clinic.clock.advance(minutes=11)
    assert (await Client(clinic).use(key, nonce)).status == 401


async def test_no_key_is_stored_or_shown_to_the_model(clinic):
    key, signed_in = await ask_for_key(clinic, "doc"), await sign_in(clinic, "doc")
    await clinic.ask("doc", "刚才说了什么")

    stored = ""
    for (table,) in await clinic.db.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        stored += repr(await clinic.db.fetch(f"SELECT string_agg(t::text, '') FROM {table} t"))
    assert "刚才说了什么" in clinic.model.seen
    for secret in (key, signed_in.session):
        assert secret not in stored + clinic.model.seen


async def test_a_link_that_is_waiting_to_leave_is_on_no_page(clinic):
    admin = await sign_in(clinic, "admin")
    clinic.wecom.faults.extend([-1] * 50)
    await clinic.say("admin", "登录")
    await eventually(lambda: clinic.db.fetchval("SELECT 1 FROM outbox WHERE error IS NOT NULL AND text LIKE '%key=%'"))
    today = await admin.get("")
    assert "正在重试" in today.words
    assert "key=" not in today.text


async def test_links_and_sessions_expire_and_neither_is_the_other(clinic):
    key, doctor = await ask_for_key(clinic, "doc"), await sign_in(clinic, "doc")
    mistaken = Client(clinic)
    mistaken.session = key
    assert (await mistaken.get("")).status == (await Client(clinic).use(doctor.session)).status == 401

    clinic.clock.advance(minutes=11)
    assert ((await Client(clinic).use(key)).status, (await doctor.get("")).status) == (401, 200)
    clinic.clock.advance(hours=12)
    assert (await doctor.get("")).status == 401


async def test_rights_are_read_on_each_request(clinic):
    admin = await sign_in(clinic, "admin")
    assert (await admin.get("staff")).status == 200
    await clinic.add_staff(person("admin", "何平"))
    assert (await admin.get("staff")).status == 403
    await remove_staff(clinic.db, "admin", "test")
    await clinic.add_staff(person("admin", "何平", "admin"))
    assert (await admin.get("")).status == 401


async def test_signing_out_ends_the_session_on_the_server(clinic):
    doctor = await sign_in(clinic, "doc")
    await doctor.post("sign-out")
    assert (await doctor.get("")).status == 401


async def test_a_form_from_another_site_is_refused(clinic):
    key, doctor = await ask_for_key(clinic, "doc"), await sign_in(clinic, "doc")
    form, elsewhere = {"csrf": doctor.csrf, "text": "布洛芬", "key": key}, {"Origin": "https://other.example.org"}

    for path in ("/console/sign-in", "/console/medication"):
        assert (await doctor.request("POST", path, elsewhere, data=form)).status == 403
    assert (await doctor.request("POST", "/console/medication", {"Origin": PUBLIC_URL}, data=form)).status == 200


async def test_no_link_for_a_stranger_for_the_page_itself_or_without_an_address(clinic, deploy):
    assert "key=" not in await clinic.ask("nobody", "控制台")
    assert "只发到微信" in (await (await sign_in(clinic, "doc")).ask("控制台")).words
    await clinic.stop()
    assert "public_url" in await (await deploy()).ask("doc", "控制台")


async def test_the_first_administrator_gets_a_link_from_the_command(clinic, xinglin, config_file):
    config = config_file(server={"port": 8123})
    done = await asyncio.to_thread(xinglin, "console", "link", "ADMIN", "--config", config)
    key = re.fullmatch(r"http://127.0.0.1:8123/console/sign-in\?key=(\w+)\n", done.stdout)[1]
    admin = Client(clinic)
    await admin.use(key)
    assert "生成登录链接" in (await admin.get("audit")).words


@pytest.mark.parametrize("address", ["xinglin.example.org", "https://example.org/xinglin"])
def test_a_public_address_must_be_an_origin(xinglin, address):
    assert "server.public_url" in xinglin("console", "link", "a", ok=False, XINGLIN_SERVER__PUBLIC_URL=address).stderr
