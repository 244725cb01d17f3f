"""What code's own lines say first, and that they do not read as the answer to another question."""

import pytest

from engine.turn.answer import LABEL
from tests.support.fakes.model import call

BLOCK, WARN, PASS = "存在禁忌", "有用药风险", "未查到已收录的冲突"
WORDS = "这是回答。"


@pytest.fixture
def say(bot):
    """Says each message about a new patient, and returns the whole of the last reply."""
    bot.model.otherwise = WORDS

    async def say(*messages):
        for message in ("换个病人", *messages):
            await bot.ask("doc", message)
        return await bot.db.fetchval("SELECT reply FROM turn ORDER BY id DESC LIMIT 1")

    return say


async def test_a_pass_stands_first_only_where_it_is_the_answer(say):
    reply = await say("哈乐和保列治能合用吧")
    assert reply.startswith(PASS) and WORDS in reply
    for message in ("二甲双胍缓释片能掰开吃吗", "奥美拉唑能长期吃吗", "万古霉素1g q12h 谷浓度28 怎么调"):
        assert (await say(message)).startswith(LABEL), message


async def test_with_no_model_a_pass_says_that_it_read_only_a_part(deploy):
    reply = await (await deploy(model=None)).ask("doc", "二甲双胍缓释片能掰开吃吗")
    assert reply.startswith("规则只读懂了一部分")


async def test_a_lone_drug_that_is_wrongly_given_gets_its_verdict(say):
    assert (await say("硝苯地平控释片碾碎鼻饲")).startswith("⛔")


async def test_a_stopped_drug_that_is_still_at_work_gets_its_verdict(say):
    assert (await say("吃阿维A停了半年 能怀孕不")).startswith("⛔")
    assert (await say("阿莫西林停了半年 能怀孕不")).startswith(LABEL)


async def test_a_question_beside_the_warning_goes_to_the_model(say):
    assert WORDS in await say("孕6周 吃骁悉和羟氯喹", "羟氯喹也停吗")
    assert "哪一种" not in await say("细菌性脑膜炎地米为啥要赶在抗生素前")


async def test_the_first_line_is_never_the_milder_one(say):
    assert (await say("10%氯化钾30ml加到250ml生理盐水里外周静滴，1小时滴完可以吗")).startswith("⛔")
    reply = await say("在吃华法林和布洛芬，能加氨溴索吗")
    assert reply.startswith("⚠️ 华法林、布洛芬：") and f"氨溴索：{PASS}" in reply


async def test_an_obvious_follow_up_is_not_asked_whose_it_is(say):
    for *messages, finding in (
        ("女79 维拉帕米缓释片240mg qd", "今天心率46 先停哪个", "维拉帕米缓释片 + 心率46"),
        ("女81岁 45kg 肌酐150 清除率多少", "带状疱疹 伐昔洛韦要减到多少", "伐昔洛韦 + 肌酐150"),
        ("丙戊酸和美罗培南能合用吗", "为什么？加大丙戊酸剂量能不能抵消", "丙戊酸 + 美罗培南"),
        ("吞了一瓶阿米替林", "可能还吃了安定 氟马西尼推不推", "氟马西尼 + 阿米替林"),
    ):
        reply = await say(*messages)
        assert finding in reply and "若仍是上一位" not in reply and "沿用上文" in reply


async def test_a_likely_follow_up_inherits_no_reassurance(say):
    assert "是否怀孕" in await say("28岁女，没怀孕，用阿莫西林", "今天痘痘烂得厉害想用异维A酸")


async def test_a_class_is_answered_for_each_member(say):
    reply = await say("波立维能和PPI一起吃吗")
    assert "严重：奥美拉唑、艾司奥美拉唑\n" in reply and "泮托拉唑" in reply and "请问" not in reply
    reply = await say("吃了头孢能喝酒吗")
    assert reply.startswith(f"⚠️ {WARN}") and "头孢哌酮" in reply and "停药后7天" in reply and WORDS in reply


async def test_an_overdose_gets_no_advice_on_prescribing_and_no_ban_later(say):
    message = "孩子2岁把奶奶的格列本脲吃了好几片 现在看着没事"
    assert "改用胰岛素" not in await say(message)
    reply = await say(message, "能不能先在家观察")
    assert reply.startswith("🚨") and BLOCK not in reply


async def test_asking_for_the_next_dose_gets_the_ban(say):
    message = "不知道怀孕吃了一个月异维A酸"
    assert "已经发生的用药" in await say(message)
    assert (await say(message, "还能接着吃吗")).startswith("⛔")


async def test_an_antidote_s_dose_is_checked_in_an_overdose(say):
    reply = await say("吗啡过量，纳洛酮400mg iv")
    assert reply.startswith("🚨") and "纳洛酮 400mg" in reply and "已经发生" not in reply


async def test_a_history_of_shock_is_no_emergency_and_an_order_in_one_is_no_doubt(bot, say):
    assert (await say("青霉素过敏性休克，能用哌拉西林他唑巴坦吗")).startswith("⛔")
    bot.model.script(call("raise_concern", concern="先推钙剂"), "")
    reply = await say("血钾6.8 T波高尖 胰岛素咋配")
    assert "立即处理：先推钙剂" in reply and "疑问" not in reply


async def test_a_forbidden_drug_gets_no_smaller_dose(say):
    reply = await say("女，82岁，45kg，肌酐180，房颤，达比加群150mg bid可以吗")
    assert "换用其他抗凝药" in reply and "常用每次" not in reply and "剂量已核对" not in reply


async def test_an_english_question_gets_its_heading_and_grade_in_english(say):
    reply = await say("Patient on phenelzine, adding fluoxetine")
    assert "Contraindicated" in reply.partition("\n")[0] and "【禁忌 Contraindicated】" in reply


async def test_doses_that_only_warned_or_passed(say):
    for message, heading in {
        "2岁 12kg 对乙酰氨基酚500mg q4h 有问题吗": BLOCK,
        "卡铂AUC 10 q3w 可以吗": WARN,
        "卡铂AUC5 700mg ivgtt，CrCl 40": "Calvert",
    }.items():
        assert heading in await say(message), message
    assert WARN not in await say("卡铂AUC5 q3w 可以吗")
