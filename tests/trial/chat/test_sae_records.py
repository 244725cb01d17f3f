"""An SAE as a record: every word reaches the PI, and only the PI's choice ends it."""

import random
import re

import pytest

from engine.people.staff import Caller, Grant, Role
from engine.turn.store import open_turn
from engine.turn.think import think
from engine.turn.turn import Request
from skills.trial.safety.noticing import is_plainly_planned
from skills.trial.store.studies import Studies
from tests.support.deployment import eventually
from tests.support.fakes import model
from tests.support.workbooks import sheets_in

PI, CRC, CRA, ADMIN = "zhangmingyuan", "wangfang", "zhaomin", "heping"


@pytest.fixture
async def bot(start_trial):
    return await start_trial(model=None, now="2027-01-04 10:00")


async def running(bot, subject):
    sql = "SELECT id FROM trial_clock WHERE subject = $1 AND closed_at IS NULL ORDER BY id"
    return [row["id"] for row in await bot.db.fetch(sql, subject)]


def heard(bot, who=PI):
    return "\n".join(bot.wecom.texts(who))


REPORTS = [
    "{}昨晚发烧39度5，粒缺，住院了",
    "{}还在住院",
    "{}穿刺后气胸，要多住几天院",
    "家属说{}今早去世了",
    "{}进ICU了",
    "{}常规住院化疗，输液时休克",
    "{} 获知时间 今早6点 已经病危",
    "关闭SAE {} 刚听说又心梗了",
    "关闭SAE P016 已上报，另外{}住院了",
    "{}的SAE加重，插管了",
]
OTHER_TALK = [
    (CRC, "{subject}明天住院输液，常规的"),
    (CRC, "{subject}没住院"),
    (CRC, "{subject} 开始计时"),
    (CRC, "#{number} 就是#{other}"),
    (CRC, "#{number} 计划内住院"),
    (CRC, "#{number} 申办方已报"),
    (CRC, "#{number} 重新打开"),
    (CRC, "今早8点"),
    (CRC, "1"),
    (PI, "关闭SAE {subject} 不是SAE", "1", "4"),
    (PI, "#{number} 关闭", "1"),
    (PI, "#{number} 关闭", "4"),
    (PI, "晚上10点到早上7点免打扰"),
]


@pytest.mark.parametrize("seed", range(3))
async def test_each_report_reaches_the_pi_in_the_reporters_words_whatever_came_before(bot, seed):
    chance = random.Random(seed)
    for step in range(20):
        subject = chance.choice(["P003", "P005"])
        for who, *messages in chance.choices(OTHER_TALK, k=chance.randrange(4)):
            numbers = {"number": max(step - chance.randrange(3), 1), "other": chance.randint(1, step + 1)}
            for message in messages:
                await bot.ask(who, message.format(subject=subject, **numbers))
        bot.clock.advance(minutes=chance.choice([0, 1, 45, 800]))
        report = f"{chance.choice(REPORTS).format(subject)}（第{step}条）"
        await bot.ask(chance.choice([CRC, CRA]), report)
        assert report in heard(bot), report
        assert await running(bot, subject), report
        assert await bot.db.fetchval("SELECT count(*) FROM trial_sae_entry WHERE text = $1", report), report


async def test_a_real_event_is_not_lost_in_a_false_clock(bot):
    assert "事先计划好" in await bot.ask(CRC, "P001住院做穿刺活检")
    assert "等 PI 决定" in await bot.ask(CRC, "1")
    assert "同一件事" in await bot.ask(CRC, "P001昨晚发烧39度5，粒缺，住院了")
    false, real = await running(bot, "P001")
    assert "粒缺" in await bot.ask(PI, "关闭SAE P001 计划内住院，不是SAE")
    assert "认为是计划内住院" in await bot.ask(PI, "1")
    assert "已由张明远关闭：不是SAE" in await bot.ask(PI, "4")
    assert await running(bot, "P001") == [real]
    assert "等 PI 决定" in await bot.ask(CRC, f"#{real} 就是#{false}")
    assert await running(bot, "P001") == [real]


async def test_the_same_event_keeps_the_earlier_deadline_and_all_its_words(bot):
    await bot.ask(CRC, "P003住院了，获知时间昨晚9点")
    await bot.ask(CRC, "P003是心梗")
    first, second = await running(bot, "P003")
    assert "最迟今日21:00" in await bot.ask(CRC, "1")
    await bot.ask(CRC, "P003肌钙蛋白还在升")
    assert "肌钙蛋白还在升" in heard(bot) and await running(bot, "P003") == [first]
    shown = await bot.ask(PI, "关闭SAE P003")
    assert all(words in shown for words in ("“P003住院了，获知时间昨晚9点”", "“P003是心梗”", "肌钙蛋白"))
    await bot.ask(CRC, f"#{second} 重新打开")
    assert await running(bot, "P003") == [first, second]


async def test_a_choice_counts_only_for_what_the_pi_was_shown(bot):
    await bot.ask(CRC, "P003住院了")
    (number,) = await running(bot, "P003")
    assert "只有 PI" in await bot.ask(CRC, f"#{number} 不是SAE")
    assert "还没有关闭" in await bot.ask(PI, f"#{number} 不是SAE")
    await bot.ask(CRC, "他体温40度")
    assert "体温40度" in await bot.ask(PI, "4")
    await bot.ask(PI, "入组")
    await bot.ask(PI, "4")
    assert await running(bot, "P003")
    assert "已由张明远关闭" in await bot.ask(PI, f"#{number} 不是SAE")
    await bot.ask(CRC, f"#{number} 重新打开")
    assert (await bot.at("2027-01-04 11:05"))[PI].count("次提醒\n❗P003") == 1


async def test_the_three_reports_are_tracked_apart(bot):
    assert "申办方已报，请立即上报伦理" in await bot.close_sae("P016", "2")
    await bot.at("2027-01-04 10:05")  # the first step, which tells only those who have not been told
    assert "请立即上报伦理" in (await bot.at("2027-01-04 12:00"))[PI]
    assert "#1 伦理已报" in await bot.ask(CRC, "P016的SAE伦理也报了")
    assert "只有查看权限" in await bot.ask(CRA, "#1 伦理已报")
    assert "等 PI 关闭" in await bot.ask(CRC, "#1 伦理已报")
    await bot.close_sae("P016")
    assert "随访报告未报" in await bot.ask(CRC, "SAE")
    assert "随访报告提醒" in (await bot.at("2027-01-11 13:00"))[PI]
    await bot.ask(CRC, "#1 随访报告已报")
    assert "随访报告提醒" not in (await bot.at("2027-01-18 14:00"))[PI]
    assert "请立即上报伦理" in await bot.ask(CRC, "#1 伦理未报")


@pytest.mark.parametrize(
    "text", ["今天办住院打C2D1化疗", "明天住院输液，常规的", "下周三按方案入院", "不是SAE，是计划内住院化疗"]
)
def test_a_plainly_planned_stay(text):
    assert is_plainly_planned(text)


@pytest.mark.parametrize(
    "text",
    [
        "化疗后住院",
        "非计划住院",
        "常规化疗，住院了",
        "今天化疗，下午住院",
        "住院化疗，发烧",
        "明天住院",
        "不是计划内住院",
        "常规住院, 住院",
    ],
)
def test_a_stay_in_doubt(text):
    assert not is_plainly_planned(text)


async def test_a_planned_stay_starts_no_clock_until_the_button_is_pressed(bot):
    assert "没有开始 SAE 计时" in await bot.ask(CRC, "P015今天办住院打C2D1化疗")
    assert not await running(bot, "P015") and "P015" not in heard(bot)
    assert "已开始计时" in await bot.ask(CRC, "P015 开始计时")
    assert "P015今天办住院打C2D1化疗" in heard(bot)
    assert "没有新开计时" in await bot.ask(CRC, "P015不是SAE，是计划内住院化疗")
    assert "是计划内住院化疗" in heard(bot) and len(await running(bot, "P015")) == 1


async def test_picking_one_of_two_participants_passes_the_words_on(start_trial, export):
    other = export.study.with_name("other.toml")
    other.write_text(export.study.read_text("utf-8").replace("XL01", "XL02"), "utf-8")
    both = Caller("both", "孙丽", (Grant(Role.CRC, "XL01"), Grant(Role.CRC, "XL02")))
    bot = await start_trial(both, trial={"studies": [export.study, other]}, model=None)
    await bot.ask("both", "P003高烧住院了")
    assert "已开始计时" in await bot.ask("both", "1")
    assert "P003高烧住院了" in heard(bot)


async def test_words_about_two_sites_show_each_site_only_its_own_codes(bot):
    await bot.ask(CRA, "P003和P046都住院了")
    await bot.ask(CRA, "P003退烧了，P046还在发烧")
    assert "退烧了" in heard(bot, CRC) and "P046" not in heard(bot, CRC) + await bot.ask(CRC, "#2")
    assert "P046还在发烧" in heard(bot) and "P003退烧了" in heard(bot)


async def test_a_turn_that_is_run_again_repeats_nothing(bot):
    for text, turn_id in [("P003住院了", 900), ("P003体温39度", 901)]:
        for _ in range(2):
            await think(await open_turn(bot.engine, CRC, Request("test", text), turn_id))
    await bot.work()
    assert len(await running(bot, "P003")) == 1 and heard(bot).count("体温39度") == 1


async def test_the_draft_and_the_export_are_filled_by_code(trial):
    await trial.ask(CRC, "P016在家晕倒，=头部缝了三针")
    trial.model.script(model.call("read_sae_record", id="P016", draft=True), "")
    draft = await trial.ask(CRC, "P016的SAE首次报告帮我起草一下")
    assert all(
        words in draft for words in ("事件名称：晕厥", "获知时间：2027-01-03 21:10", "缝了三针", "判断）：【待填】")
    )
    assert not re.search("安慰剂|试验组", draft) and await running(trial, "P016") == [1]
    await trial.ask("lijing", "P046住院了")
    assert "没有这条" in await trial.ask(CRC, "#2 首次报告")
    await trial.ask(CRC, "导出SAE")
    ((name, content),) = trial.wecom.files(CRC).items()
    cells = str([sheet.rows for sheet in sheets_in(content, name)])
    assert "=头部缝了三针" in cells and "P046" not in cells


async def test_an_outsider_is_warned_and_learns_nothing(bot):
    replies = {await bot.ask("chenli", f"我们组的受试者{code}昨晚住院了") for code in ("P003", "P999")}
    assert len(replies) == 1 and "没有通知任何人" in replies.pop()
    assert "SAE" not in await bot.ask("chenli", "患者心梗了能用布洛芬吗")


async def test_reminders_go_on_after_the_time_was_wrong(bot):
    await bot.at("2027-02-04 10:00")
    assert "时间跳变" in (await bot.at("2027-01-04 10:05"))[ADMIN]
    assert "P016 疑似SAE" in (await bot.at("2027-01-04 14:10"))[PI]


async def test_admins_hear_of_an_open_clock_whose_study_is_gone(bot):
    bot.engine.service(Studies).studies.clear()
    bot.clock.advance(hours=2)
    await eventually(lambda: "设置里没有这项研究" in heard(bot, ADMIN))
