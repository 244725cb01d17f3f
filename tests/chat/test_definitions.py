"""Skills in JSON, apart from any study."""

import json

import pytest

from bot.runtime.worker import connect_redis
from engine.definitions.logic import holds
from engine.definitions.schema import parse_definition
from engine.definitions.store import remove_definition, save_definition
from engine.definitions.triggers import emit
from engine.errors import UserError
from tests.support.deployment import eventually
from tests.support.fakes import model

NUDGE = {
    "name": "nudge",
    "trigger_type": "cron",
    "cron_schedule": "0 9 * * *",
    "recipients": ["doc"],
    "hard_rules": [{"logic": {"==": [1, 1]}, "message": "该写病历了"}],
}


async def define(bot, **changes):
    await save_definition(bot.engine, parse_definition(json.dumps(NUDGE | changes), bot.engine), "test")


async def sent_by(bot, moment):
    bot.clock.set(moment)
    await bot.work()
    return sum("该写病历了" in text for text in bot.wecom.texts("doc"))


async def test_a_schedule_fires_once_a_day_is_caught_up_and_stops_when_removed(deploy):
    bot = await deploy(now="2027-01-04 10:00")
    await define(bot)
    moments = ["01-04 10:01", "01-05 08:59", "01-05 09:00", "01-05 09:30", "01-07 16:00", "01-09 08:00"]
    assert [await sent_by(bot, f"2027-{moment}") for moment in moments] == [0, 0, 1, 1, 2, 2]
    await remove_definition(bot.engine, "nudge", "test")
    assert await sent_by(bot, "2027-01-09 09:00") == 2


async def test_own_time_moves_the_run_without_doubling_it(deploy):
    bot = await deploy(now="2027-01-04 06:00")
    await define(bot, own_time=True)
    await bot.ask("doc", "以后7点半发")
    assert await sent_by(bot, "2027-01-04 07:30") == 1
    await bot.ask("doc", "以后10点发")
    assert await sent_by(bot, "2027-01-04 10:00") == 1


async def test_two_workers_and_a_flushed_redis_send_it_once(deploy, servers):
    bot = await deploy(worker=True, now="2027-01-04 08:00")
    await deploy(worker=True)
    await define(bot)
    bot.clock.set("2027-01-04 09:00")
    await eventually(lambda: bot.db.fetchval("SELECT count(*) FROM job WHERE kind = 'definition'"))
    redis = connect_redis(servers.redis)
    await redis.flushall()
    await redis.connection_pool.disconnect()
    await eventually(lambda: bot.db.fetchval("SELECT bool_and(done_at IS NOT NULL) FROM job"))
    await bot.settle()
    assert bot.wecom.texts("doc") == ["【nudge】\n该写病历了"]


async def test_an_event_fires_once_and_only_when_its_rule_holds(bot):
    rule = {"logic": {"<": [{"var": "stock"}, 5]}, "message": "{item} 只剩 {stock}"}
    await define(bot, trigger_type="event", cron_schedule=None, event="visit.held", hard_rules=[rule])
    for key, stock in [("a", 9), ("b", None), ("c", 3), ("c", 3)]:
        await emit(bot.engine, bot.db, "visit.held", key, {"item": "采血管", "stock": stock})
    await bot.work()
    assert bot.wecom.texts("doc") == ["【nudge】\n采血管 只剩 3"]


async def test_a_scheduled_run_says_so_when_the_model_is_down(deploy):
    bot = await deploy(now="2027-01-04 08:00")
    bot.model.otherwise = model.down
    await define(bot, hard_rules=[], soft_instructions=[{"instruction": "写一句问候"}])
    await sent_by(bot, "2027-01-04 09:00")
    [text] = bot.wecom.texts("doc")
    assert "未能完成" in text


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"cron_schedule": "0 25 * * *"}, "cron_schedule"),
        ({"cron_schedule": "* * * * * *"}, "五段"),
        ({"trigger": "cron"}, "trigger"),
        ({"action": "nothing"}, "action"),
        ({"hard_rules": [{"logic": {"eval": [1]}, "message": "x"}]}, "JSON Logic"),
        ({"soft_instructions": [{"instruction": "x", "tools": ["remember_preference"]}]}, "remember_preference"),
    ],
)
async def test_a_bad_definition_names_its_fault(bot, changes, named):
    with pytest.raises(UserError, match=named):
        await define(bot, **changes)


def test_a_blank_is_neither_below_nor_above_a_limit():
    either = {"or": [{"<": [{"var": "k"}, 3]}, {">": [{"var": "alt"}, 120]}]}
    assert [holds(either, row) for row in ({}, {"k": ""}, {"k": None, "alt": 135}, {"k": 0})] == [
        False,
        False,
        True,
        True,
    ]


def test_the_commands_add_list_try_and_remove(xinglin, config_file, tmp_path):
    config = ("--config", config_file())
    (tmp_path / "staff.csv").write_text("id,name,role\ndoc,陈立,doctor\n")
    (tmp_path / "nudge.json").write_text(json.dumps(NUDGE))
    xinglin("staff", "import", tmp_path / "staff.csv", *config)
    xinglin("skills", "add", tmp_path / "nudge.json", *config)
    assert "nudge\tcron 0 9 * * *\tnext " in xinglin("skills", "list", *config).stdout
    assert xinglin("skills", "run", "nudge", "--dry-run", *config).stdout == "--- to doc\n【nudge】\n该写病历了\n"
    xinglin("skills", "remove", "nudge", *config)
    assert "nudge" in xinglin("skills", "run", "nudge", *config, ok=False).stderr


async def test_a_field_that_no_row_has_is_named_instead_of_never_matching(with_skill, deploy):
    async def labs(_):
        return [{"ALT": 135, "doses": [{"mg": 5}]}, {"ALT": None, "doses": []}]

    with_skill(rows={"labs": labs})
    bot = await deploy(now="2027-01-04 08:00")
    tests = [{">": [{"var": "alt"}, 120]}, {"some": [{"var": "doses"}, {"==": [{"var": "mg"}, 9]}]}]
    await define(bot, hard_rules=[{"rows": "labs", "logic": logic, "message": "高"} for logic in tests])
    await sent_by(bot, "2027-01-04 09:00")
    [text] = bot.wecom.texts("doc")
    assert "“alt”" in text and "mg" not in text
