"""SAE clocks, from chat and from the data."""

import asyncio
import re

import pytest

from engine.people.staff import Caller, Grant, Role
from engine.turn.store import open_turn
from engine.turn.think import think
from engine.turn.turn import Request
from skills.trial.safety.noticing import signs
from tests.support.deployment import eventually
from tests.support.fakes import model
from tests.support.workbooks import sheets_in

PI = "zhangmingyuan"


async def clocks(bot):
    rows = await bot.db.fetch(
        "SELECT subject FROM trial_clock WHERE closed_at IS NULL AND subject <> 'P016' ORDER BY id"
    )
    return [row["subject"] for row in rows]


NOTICED = """昨晚住院了|没来，家属说住院了|不舒服住院了|不得不住院|住了三天院|进ICU了|去世了|正在抢救|住院了算SAE吗
发生了SAE|没发烧但是入院了|住院了没人告诉我|心梗了|没住院，但是下了病危|過世了|昨天进医院了|SAE|的SAE要上报|疑似SUSAR
严重不良事件|上周曾住院|不排除心梗|不能排除脑梗|未能避免住院|昨天出院了|前天住的院|住了半个月的院|住到心内科了
收进呼吸科了|转院了|在住院部输液|住院费问能不能报|住院记录拿到了|人还在医院|被120拉走了|叫了救护车|去急诊了|出车祸了
昨天夜里走了|昨晚没了|没了|人不在了|没救过来|病逝|家属在办后事|插管了|上了呼吸机|肝衰竭|叫不醒|快不行了|心跳停了|在CCU
做了手术|放了支架|消化道出血|肺栓塞|流产了|查出肺癌|瘫了|孩子有畸形|发烧没 住院了|女儿说他住院了|passed away
was hospitalized|没想到住院了|来不了 住院呢|今天不来了住院了|有SAE，怎么上报|住院了怎么办
还没出院|未能出院|在外院住着|因胸痛入我院|前天走了|不是住院了吗|不想住院但还是住了|髋部骨折|出现4级肝损伤|药物过量
没有发现他去世了|没听说他住院|昨晚发烧，去医院住下了|在中心医院住着呢|穿刺后气胸，要多住几天院"""
NOT_NOTICED = """没住院 就门诊看了下|不用住院|未住院|住院了吗|有没有住院|住院号是多少|如果住院怎么办|有SAE吗
的SAE还剩几小时
有心梗病史|不是SAE|不是 SAE|急死了 又不接电话|住院了没|没有发生SAE|无严重不良事件|不算SAE|不属于SAE|没去急诊|否认中风
要不要住院|死亡日期要填哪里|的妈妈昨天去世了来不了|老伴住院了要改期|药没了|抽完血走了|已加入院内群|血压120/80|查一下SAE
没有生命危险|不需要住院|已排除心梗|来医院了|体重65|头晕了两天|的SAE报了吗|打了3次电话没人接|住院风险高
无住院、死亡等情况|未见SAE|不会危及生命|5年前脑梗|血样送到医院了|还在检验科抽血|家住在医院附近|是不是住院了吗
不考虑SAE|抽完血已经走了|未发现消化道出血|不用住院了"""


@pytest.mark.parametrize("text", re.split(r"[|\n]", NOTICED))
def test_what_is_noticed(text):
    for message in (f"P003{text}", f"P003 {text}"):
        assert any(not sign.denied and sign.start >= len("P003") for sign in signs(message))


@pytest.mark.parametrize("text", re.split(r"[|\n]", NOT_NOTICED))
def test_what_is_not(text):
    assert all(sign.denied for sign in signs(f"P003{text}"))


async def test_an_event_goes_to_the_person_meant_and_never_to_the_one_before(start_trial):
    bot = await start_trial(model=None)
    await bot.ask("wangfang", "P001")
    for someone_else in ("张建国住院了", "老李昨晚去世了", "有个病人住院了"):
        assert "带上编号" in await bot.ask("wangfang", someone_else)
    assert "SAE" not in await bot.ask("wangfang", "患者心梗了能用布洛芬吗")
    assert await clocks(bot) == []
    for text in ("刚接到电话，2号住院了", "五号住院了", "P007和8号都住院了", "P009，3号住院了", "P010 SAE", "昨晚没了"):
        assert "已开始计时" in await bot.ask("wangfang", text), text
    assert await clocks(bot) == ["P002", "P005", "P007", "P008", "P009", "P010", "P010"]


async def test_those_named_after_the_word_are_meant_too(start_trial):
    bot = await start_trial(model=None)
    await bot.ask("wangfang", "P001复诊正常，住院的是P002、P003")
    await bot.ask("wangfang", "P005住院了，P007也是，P008也是明天来")
    assert await clocks(bot) == ["P002", "P003", "P005", "P007"]


async def test_a_code_that_two_studies_share_is_settled_by_naming_the_study(start_trial, export):
    other = export.study.with_name("other.toml")
    other.write_text(export.study.read_text("utf-8").replace("XL01", "XL02"), "utf-8")
    both = Caller("both", "孙丽", (Grant(Role.CRC, "XL01"), Grant(Role.CRC, "XL02")))
    bot = await start_trial(both, trial={"studies": [export.study, other]}, model=None)
    assert "XL02/P003" in await bot.ask("both", "P003住院了")
    assert "已开始计时" in await bot.ask("both", "XL02/P003住院了")
    assert await bot.db.fetchval("SELECT array_agg(study) FROM trial_clock WHERE subject = 'P003'") == ["XL02"]


async def test_a_quoted_message_says_who_is_meant(start_trial):
    bot = await start_trial(model=None)
    await bot.ask("wangfang", "P001")
    for quote, expected in (("P005 V5 已约", "P005 疑似SAE"), ("P007 V4\nP008 V4", "带上编号")):
        chat = await bot.db.fetchval("SELECT chat FROM turn")
        turn = await open_turn(bot.engine, "wangfang", Request(chat, "他住院了", quote=quote))
        await think(turn)
        assert expected in turn.answer.render()
    assert await clocks(bot) == ["P005"]


async def test_awareness_and_events_are_read_wherever_they_stand(start_trial):
    bot = await start_trial(model=None)
    assert "最迟今日21:00" in await bot.ask("wangfang", "P003住院了，获知时间昨晚9点")
    assert "已开始计时" in await bot.ask("wangfang", "P003 获知时间 昨晚8点，今早去世了")
    await bot.ask("wangfang", "P002住院了")
    bot.clock.advance(days=3)
    assert "已开始计时" in await bot.ask("wangfang", "P002又住院了")


async def test_the_model_may_add_a_participant_whom_code_missed(trial):
    trial.model.script(model.call("report_possible_sae", id="P005", what="情况很糟"), "好。")
    reply = await trial.ask("wangfang", "P003住院了。P005情况很糟")
    assert "P003 疑似SAE" in reply and "P005 疑似SAE" in reply
    assert await clocks(trial) == ["P003", "P005"]


async def test_the_pi_is_told_while_the_model_hangs(trial):
    released = asyncio.Event()

    async def hang(_):
        await released.wait()
        return "好的。"

    trial.model.otherwise = hang
    await trial.say("wangfang", "3号病人昨晚住院了")
    await eventually(lambda: any("P003 疑似SAE" in text for text in trial.wecom.texts(PI)))
    assert await trial.db.fetchval("SELECT answered_at IS NULL FROM inbox")
    released.set()


async def test_only_those_named_get_one_clock_each_and_a_worse_turn_gets_another(start_trial):
    bot = await start_trial(model=None)
    assert "已开始计时" in await bot.ask("wangfang", "P001没住院，P002和P003都住院了")
    assert "还没有开始计时" in await bot.ask("wangfang", "P046住院了")
    assert "编号" in await bot.ask("wangfang", "有个受试者住院了")
    await bot.ask("wangfang", "P003")
    await bot.ask("wangfang", "他今早去世了")
    assert await clocks(bot) == ["P002", "P003", "P003"]
    assert "#" in await bot.ask(PI, "关闭SAE P003 已上报")


async def test_an_unanswered_clock_escalates_through_quiet_hours_until_the_pi_closes_it(start_trial):
    bot = await start_trial(model=None)
    await bot.close_sae("P016")
    await bot.ask(PI, "晚上10点到早上7点免打扰")
    await bot.at("2027-01-04 23:00")
    await bot.ask("wangfang", "P003昨晚住院了")
    assert "最迟明日21:00" in await bot.ask("wangfang", "P003 获知时间 今晚9点")
    await bot.at("2027-01-04 23:02")
    assert sum("安全提醒\n❗P003" in text for text in bot.wecom.texts(PI)) == 1
    second = await bot.at("2027-01-05 00:03")
    assert "第2次提醒" in second[PI] and "第2次提醒" in second["wangfang"] and not second["heping"]
    await bot.restart()
    third = await bot.at("2027-01-05 02:04")
    assert "第3次提醒" in third[PI] and "无人关闭" in third["heping"] and "P003" not in third["heping"]
    assert "只有 PI" in await bot.ask("wangfang", "关闭SAE P003 已上报")
    for words in ("", "了吗", " 已上报", " 不是很清楚，先等等", " 已通知CRC去上报", " 不是SAE吧？"):
        assert "还没有关闭" in await bot.ask(PI, f"关闭SAE P003{words}")
    assert "已超时" in (await bot.at("2027-01-05 22:00"))[PI]
    assert "已由张明远关闭" in await bot.close_sae("p3")
    assert "P003 疑似SAE" not in (await bot.at("2027-01-06 09:00"))[PI]
    assert "已开始计时" in await bot.ask("wangfang", "P003 新SAE")


async def test_escalation_tells_the_pi_even_without_the_watch_definition(trial, export):
    await trial.db.execute("UPDATE definition SET active = false WHERE name = 'sae-watch'")
    export.enter("P003", form="adverse_event", instance=1, ae_term="肺炎", ae_serious="1")
    await trial.sync()
    assert "P003 疑似SAE" in (await trial.at("2027-01-04 07:02"))[PI]


async def test_a_criterion_in_the_data_starts_a_clock_once_without_the_flag(trial, export):
    event = {"ae_term": "骨折", "ae_serious": "0", "ae_hospital": "1", "ae_aware": "2027-01-03 10:00"}
    export.enter("P047", form="adverse_event", instance=2, **event)
    for _ in range(2):
        await trial.sync()
    (notice,) = [text for text in trial.wecom.texts(PI) if "P047" in text]
    assert "未标为SAE" in notice and "最迟今日10:00" in notice
    assert await clocks(trial) == ["P047"]
    assert not any("P047" in text for text in trial.wecom.texts("wangfang"))


async def test_an_event_entered_after_chat_joins_its_clock_and_brings_the_deadline_forward(trial, export):
    await trial.ask("wangfang", "P003住院了")
    event = {"ae_term": "肺炎", "ae_serious": "1", "ae_hospital": "1", "ae_aware": "2027-01-03 22:00"}
    export.enter("P003", form="adverse_event", instance=1, **event)
    await trial.sync()
    assert await clocks(trial) == ["P003"]
    assert "最迟今日22:00" in await trial.ask("wangfang", "P003")
    assert any("录入了肺炎" in text for text in trial.wecom.texts(PI))


async def test_a_first_import_gives_one_list_for_old_events(trial):
    (listed,) = [text for text in trial.wecom.texts(PI) if "首次导入" in text]
    assert "P001" in listed and "P042" in listed and await clocks(trial) == []


async def test_a_long_first_list_comes_whole_as_a_file(start_trial, export):
    for instance in range(1, 61):
        export.enter("P003", form="adverse_event", instance=instance, ae_term="跌倒", ae_serious="1")
    bot = await start_trial()
    ((name, content),) = bot.wecom.files("wangfang").items()
    assert [row[0] for row in sheets_in(content, name)[0].rows[1:]] == ["P001", *["P003"] * 60]


async def test_the_question_about_the_time_takes_a_bare_answer(start_trial):
    bot = await start_trial(model=None, now="2027-01-04 10:00")
    assert "什么时候得知" in await bot.ask("wangfang", "P003住院了")
    assert "08:00获知" in await bot.ask("wangfang", "今早8点")
    assert "07:00获知" in await bot.ask("wangfang", "P003 今早7点获知")
    assert "昨日06:00获知" in await bot.ask("wangfang", "P003 获知时间 昨天6点")
    assert "只有 PI" in await bot.ask("wangfang", "P003 获知时间 今早9点")
