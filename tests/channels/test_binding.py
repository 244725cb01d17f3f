"""Binding an outside account to a member of staff."""

import asyncio

from bot.accounts import binding
from bot.accounts.binding import code_in, create_code, list_accounts, unbind
from engine.people.roster import remove_staff

WRONG = "XL-2222-3333-4444"
STRANGER = "你还没有使用权限"


async def test_a_code_from_a_trusted_chat_works_once_and_is_kept_nowhere(platforms):
    app, official = await platforms("app", "official")
    message = await app.ask("doc", "绑定微信")
    code, db = code_in(message), app.bot.db
    assert "不用绑定" in await app.ask("doc", code)
    assert "已绑定到陈立" in await official.ask("doc", message.lower().replace("-", "－"))
    assert "不是你本人" in app.texts("doc")[-1]
    assert "已用过" in await official.ask("other", code)
    assert "只在企业微信" in await official.ask("doc", "绑定微信")
    assert await official.ask("doc", "你好") == "好的。"

    for table in ("inbox", "outbox", "turn", "conversation", "binding_code", "audit"):
        assert not await db.fetchval(f"SELECT count(*) FROM {table} t WHERE t::text ILIKE $1", f"%{code[3:]}%")
    assert code not in app.model.seen
    actions = await db.fetch("SELECT actor, action FROM audit WHERE action LIKE 'account.%' ORDER BY id")
    assert list(map(tuple, actions)) == [("doc", "account.code"), ("doc", "account.bind")]


async def test_a_code_expires_and_a_newer_one_replaces_it(platforms):
    [official] = await platforms("official")
    old, new = [await create_code(official.bot.db, "DOC", "admin") for _ in range(2)]
    assert "不对" in await official.ask("doc", old)
    await official.bot.db.execute("UPDATE binding_code SET expires_at = now()")
    assert "已过期" in await official.ask("doc", new)


async def test_wrong_codes_are_limited_for_each_account_and_overall(platforms, monkeypatch):
    monkeypatch.setattr(binding, "WRONG_OVERALL", 7)
    official, app = await platforms("official", "app")
    code = await create_code(app.bot.db, "doc", "admin")
    for _ in range(5):
        assert "不对" in await official.ask("one", WRONG)
    assert "次数太多" in await official.ask("one", code)
    for _ in range(2):
        assert "不对" in await official.ask("two", WRONG)
    assert "次数太多" in await official.ask("three", code)
    assert "绑定已暂停" in app.texts("admin")[0]
    await app.bot.db.execute("UPDATE wrong_code SET at = at - interval '1 hour'")
    assert "已绑定" in await official.ask("one", code)


async def test_a_group_neither_gives_nor_takes_a_code(robot):
    assert "只在企业微信的单聊" in await robot.answer_to("wr1", robot.write("doc", "@Study Bot 绑定微信", group="wr1"))
    code = await create_code(robot.bot.db, "doc", "admin")
    assert "不能发在群里" in await robot.answer_to("wr1", robot.write("woDoc", f"@Study Bot {code}", group="wr1"))
    assert "不对" in await robot.ask("woDoc", code)


async def test_without_an_app_a_code_binds_an_encrypted_robot_id(robot):
    assert "绑定码" in await robot.ask("woDoc", "你好")
    await robot.ask("woDoc", await create_code(robot.bot.db, "doc", "admin"))
    assert await robot.ask("woDoc", "你好") == "好的。"


async def test_unbinding_or_leaving_ends_access_and_what_was_waiting(platforms):
    [official] = await platforms("official")
    db = official.bot.db
    await official.admit("doc", "doc2")
    official.model.script("很长的回答。" * 800)
    await official.ask("doc", "写长一点")
    await unbind(db, "wechat_official", "wx-doc", "admin")
    await remove_staff(db, "doc2", "admin")
    assert await list_accounts(db) == []
    for user in ("doc", "doc2"):
        assert (await official.ask(user, "继续")).startswith(STRANGER)


async def test_an_administrator_binds_from_the_command_line(platforms, xinglin, config_file):
    [official] = await platforms("official")
    config = config_file()

    async def bind(*arguments, ok=True):
        return await asyncio.to_thread(xinglin, "bind", *arguments, "--config", config, ok=ok)

    await official.ask("doc", (await bind("code", "doc")).stdout)
    assert (await bind("list")).stdout.startswith("doc\twechat_official\twx-doc\t")
    await bind("remove", "wechat_official", "wx-doc")
    assert (await official.ask("doc", "你好")).startswith(STRANGER)
