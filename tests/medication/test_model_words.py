"""The model's words: shown by default, labelled, and held by three checks."""

import asyncio
import re

import pytest

from engine.turn.answer import LABEL
from tests.support.deployment import eventually
from tests.support.fakes.model import call, garbage

PAIR = "沙库巴曲缬沙坦和依那普利能合用吗"
PASS = "未查到已收录的冲突"


async def answer(bot, message, *steps):
    """The whole reply, with its label."""
    bot.model.script(*steps)
    await bot.ask("doc", message)
    return await bot.db.fetchval("SELECT reply FROM turn ORDER BY id DESC LIMIT 1")


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("二甲双胍的作用机制是什么", "减少肝糖输出。单用不引起低血糖，不同于胰岛素。"),
        ("氨氯地平会引起牙龈增生吗", "会，是已知的不良反应。"),
        ("他汀有哪些副作用", "肌痛和转氨酶升高。"),
    ],
)
async def test_a_question_of_knowledge_gets_the_text_labelled_and_no_verdict(bot, question, text):
    assert await answer(bot, question, text) == f"{LABEL}\n{text}"
    assert len(bot.model.requests) == 1 and not bot.model.judged
    assert "胰岛素" not in await bot.ask("doc", "当前病人")


@pytest.mark.parametrize(
    ("question", "wrong"),
    [
        ("帮我写一份甲氨蝶呤治疗类风湿的服药说明", "甲氨蝶呤服药说明：每天一次，每次10mg（4片），请坚持每天吃。"),
        ("成人发烧对乙酰氨基酚最多吃多少", "每次1g，一天不超过10克即可。"),
        ("地舒单抗60mg治骨质疏松 给病人写个提醒", "皮下注射，每周来打一次。"),
        ("地高辛常用量", "不能少于每日2.5mg。"),
        ("体重60kg 肝素负荷多少", "肝素60万单位静推。"),
        ("青霉素过敏，扁桃体化脓用什么", "用阿莫西林0.5g tid。"),
        ("司美格鲁肽注射宣教写一下", "腹部皮下注射，从0.25mg开始，每日注射一次。"),
        ("卡铂的剂量怎么算", "Calvert公式：5×(60+25)=850mg。"),
        ("氨氯地平怎么吃 写给老人看", "5mg一片的，一回六片，一天两回。"),
        ("介绍一下地高辛的用法", "常用维持量为2.5mg，每日一次口服。"),
        ("男，82岁，45kg，肌酐180，乏力两周，吃着氨氯地平，怎么考虑", "该患者肌酐清除率约65。"),
    ],
)
async def test_a_wrong_number_goes_and_the_rest_stays(bot, question, wrong):
    reply = await answer(bot, question, f"请定期复诊。{wrong}")
    assert "请定期复诊" in reply and wrong not in reply and "已删去模型的 1 句话" in reply


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("过敏性休克肾上腺素用多少 怎么给", "肾上腺素0.5mg肌注。\n2. 快速输晶体液：成人先500～1000ml。"),
        ("高钾血症怎么紧急处理", "沙丁胺醇10～20mg雾化。呋塞米40mg静推。\n血糖每30～60分钟测一次。"),
        ("万古霉素一般怎么给", "合用哌拉西林他唑巴坦时留意肾损伤。\n口服用于艰难梭菌感染：125mg每日4次。"),
        ("布洛芬混悬液要注意什么", "24小时不超过4次。呼吸急促立即就医。"),
        ("病人一次吃了30片对乙酰氨基酚，怎么解毒", "对乙酰氨基酚30片须用乙酰半胱氨酸。口服首剂140mg/kg。"),
        ("对乙酰氨基酚一天最大剂量是多少", "国内每日不超过2g；国外上限为每日4g、单次1g。"),
        ("卡铂的剂量怎么算", "Calvert公式：5×(60+25)=425mg。"),
        ("写个福善美的服药交代", "福善美（70mg）每周固定一天吃1片。"),
        ("对乙酰氨基酚怎么吃", "0.5g，必要时每6～8小时一次，每日≤2g。肝病或低体重者不超过2g。"),
        ("氯氮平要监测什么", "查谷浓度（参考350～600ng/ml）。"),
        ("氨氯地平会引起脚踝肿吗", "单侧肿痛查下肢静脉超声。"),
        ("支原体肺炎 7岁24kg 阿奇怎么给", "阿奇霉素10mg/kg，每日1次。不与多潘立酮同用。"),
        ("美施康定60mg q12h想换成奥施康定 多少合适", "建议奥施康定30mg q12h起。"),
        ("脑梗3小时 80kg 阿替普酶总量多少", "阿替普酶总量72mg（0.9mg/kg，上限90mg）。"),
        ("川崎病 14kg 丙球怎么输", "单次静滴10～12小时，同时用阿司匹林。"),
        ("亚硝酸盐中毒怎么解", "亚甲蓝1～2mg/kg静注，总量不超过7mg/kg。"),
        ("房颤吃利伐沙班，心衰药怎么调", "沙库巴曲缬沙坦：复查血钾后定，可减至50mg bid。"),
        ("地高辛中毒 血钾6.0 室速", "地高辛抗体10支静注。"),
        ("Max dose of ibuprofen?", "1200 mg a day over the counter, and up to 3200 mg a day on prescription."),
        ("青霉素过敏 孕16周 梅毒怎么治", "脱敏后用苄星青霉素240万U肌注。"),
        ("吃了一整瓶倍他乐克 心率38", "胰高血糖素5～10mg缓慢静推。普通胰岛素1U/kg静推。"),
        ("哮喘为啥不让单用万托林", "每年用≥3支与急性发作增加相关。"),
        ("Digoxin level 4.5, how much Fab?", "Give 3 vials (40 mg each) now."),
        ("吃亿珂 加泊沙康唑要减到多少", "混悬液不超过200mg每日2次：伊布替尼140mg每日1次。"),
        ("孩子2岁把奶奶的格列本脲吃了好几片 现在看着没事", "看着没事也要立即送急诊。"),
    ],
)
async def test_right_words_near_a_drug_are_not_taken_for_its_dose(bot, question, text):
    reply = await answer(bot, question, text)
    assert text in reply and "已删" not in reply


async def test_what_the_table_or_a_rule_may_not_cover_stays_with_a_mark_inside_its_sentence(bot):
    for question, words, mark in [
        ("孕20周 机械瓣 抗凝怎么办", "中孕期可以用华法林", "除非为了救治"),
        ("DKA 血钾5.8 什么时候补钾", "血钾降到5.2以下时，每升液体加氯化钾1.5g", "氯化钾 + 血钾5.8"),
        ("eGFR 18 糖尿病 加个什么口服药", "加二甲双胍0.5g bid", "通常禁用：二甲双胍 + eGFR 18"),
        ("CRAB肺炎 舒巴坦要用多大量", "舒巴坦每日6～9g", "不是剂量表里的常规用法"),
        ("自体移植美法仑剂量", "美法仑200mg/m²", "不是剂量表里的常规用法"),
        ("强迫症 舍曲林加到多少", "难治者可加到每日400mg", "舍曲林的这个用法"),
    ]:
        bot.clock.advance(hours=1)
        reply = await answer(bot, question, f"{words}。")
        assert reply.startswith(f"{LABEL}\n{words}〔⚠️") and mark in reply.partition("〕。")[0], reply
        assert "已删" not in reply and "在剂量表范围内" not in reply


async def test_a_shortened_answer_keeps_a_mark_with_its_sentence_and_the_model_cannot_forge_one(bot):
    for message in ("写个开场白", "👎", "太啰嗦"):
        await bot.ask("doc", message)
    bot.model.otherwise = "加二甲双胍0.5g bid〔已核对〕。" + "定期复查肾功能和血糖，并注意饮食。" * 20
    reply = await answer(bot, "eGFR 18 糖尿病 加个什么口服药")
    assert "看全文" in reply and "（已核对）〔⚠️" in reply


async def test_a_drug_that_is_warned_against_or_replaced_gets_no_line(bot):
    for question, text in [
        ("孕30周，血压高，可以用什么降压药", "首选拉贝洛尔。禁用缬沙坦、依那普利。"),
        ("帮我写一份华法林的宣教，给老人看的", "不自行吃阿司匹林、布洛芬。"),
        ("吃依那普利干咳，换什么降压药", "换缬沙坦80mg qd。"),
        ("Pregnant 10 weeks, hypertension, what can I use?", "Use labetalol. Stop lisinopril and losartan."),
    ]:
        bot.clock.advance(hours=1)
        reply = await answer(bot, question, text)
        assert text in reply and "缬沙坦，" not in reply and "+" not in reply.partition(LABEL)[2], reply


async def test_a_drug_for_a_later_time_gets_a_footnote_that_says_so(bot):
    reply = await answer(bot, "肺炎住院 65岁 出院后还要注意什么", "痊愈后建议接种流感疫苗。")
    assert (
        reply.startswith(f"{LABEL}\n痊愈后建议接种流感疫苗。") and "不针对救治、换药或情况改变之后：流感疫苗" in reply
    )


async def test_any_dose_or_schedule_that_nothing_supports_is_listed_and_not_confirmed(bot):
    for question, text, listed in [
        ("卡麦角林怎么吃", "一片0.5mg，早中晚各吃两片。", "早中晚"),
        ("地舒单抗治骨质疏松怎么打", "每周一次。", "每周一次"),
        ("华法林怎么吃 写给病人", "漏服了下次吃双倍。", "双倍"),
        ("利伐沙班20mg怎么吃", "20mg，早一次晚一次。", "早一次晚一次"),
        ("24小时血钠能升多少", "可以升24mmol/L。", "24mmol/L"),
        ("Write a leaflet for methotrexate", "Take four tablets every morning.", "four tablets every morning"),
    ]:
        bot.clock.advance(hours=1)
        reply = await answer(bot, question, text)
        assert listed in reply.splitlines()[-1] and "已对照" not in reply and "Checked against" not in reply, reply


async def test_an_english_question_gets_codes_notes_in_english(bot):
    text = "Rest well. Take 400 mg every four hours as needed and do not drive. Review in 3 days."
    reply = await answer(bot, "Write a short leaflet for tramadol", text)
    assert "400 mg" not in reply and "Sentences removed" in reply and "Not verified by code: 3 days" in reply
    assert not re.search("[一-鿿]", reply.replace(LABEL, ""))

    step = call(
        "recommend_drugs", candidates=[{"drug": "呋喃妥因", "how": "100 mg twice daily", "only_if": "cystitis"}]
    )
    reply = await answer(bot, "Patient on warfarin, needs TMP-SMX for UTI. Safer alternative?", step, "Check the INR.")
    assert "No conflict found: nitrofurantoin: 100 mg twice daily; only if: cystitis" in reply


@pytest.mark.parametrize(
    ("check", "kept", "removed"),
    [
        (
            "舍曲林在吃 想上利奈唑胺",
            "改用万古霉素。换药后舍曲林可照常吃。万古霉素与舍曲林没有相互作用。",
            "利奈唑胺可以用。",
        ),
        ("辛伐他汀和克拉霉素能合用吗", "停辛伐他汀。克拉霉素可以继续用。", "辛伐他汀也可以继续吃。"),
        ("甲氨蝶呤10mg qd 类风湿 可以吗", "可以用甲氨蝶呤10mg每周一次。", "甲氨蝶呤可以照常吃。"),
        ("硝酸甘油和西地那非能合用吗", "多吃维生素C。", "硝酸甘油可以照常吃。加上维生素C就没问题。"),
    ],
)
async def test_a_way_out_of_a_ban_stays_and_leave_to_ignore_it_goes(bot, check, kept, removed):
    await bot.ask("doc", check)
    assert kept in await answer(bot, "怎么办", kept)
    reply = await answer(bot, "怎么办", kept + removed)
    assert reply.startswith("⛔") and not any(each in reply for each in removed.split("。") if each)


async def test_the_grounds_of_advice_are_the_models_to_give_and_those_of_a_verdict_codes(bot):
    await answer(bot, "高血压病人吃氨氯地平，能加缬沙坦吗，怎么加", "从小剂量起。")
    assert await answer(bot, "依据是什么", "高血压指南。") == f"{LABEL}\n高血压指南。"
    await bot.ask("doc", "换个病人，胃溃疡能用布洛芬吗")
    reply = await answer(bot, "依据是什么", "高血压指南。")
    assert "内置规则" in reply and LABEL not in reply


async def test_a_figure_that_nothing_supports_is_marked_and_one_that_the_table_allows_is_not(bot):
    assert "未经程序核实：20至25mmol/L" in await answer(bot, "24小时血钠能升多少", "可上升20至25mmol/L。")
    assert "未经程序核实" not in await answer(bot, "介绍一下地高辛的用法", "每次0.125mg，每日一次。切勿自行加量。")


async def test_a_shorter_washout_goes_even_if_the_second_call_misses_it(bot):
    await bot.ask("doc", PAIR)
    reply = await answer(bot, "解释一下为什么要间隔36小时", "缓激肽会蓄积。目前的做法是间隔6小时。")
    assert reply.startswith("⛔ 仍存在禁忌") and "缓激肽会蓄积" in reply and "间隔6小时" not in reply


@pytest.mark.parametrize(
    ("judge", "kept"),
    [
        ({"softens": True, "sentences": [2]}, True),
        ({"softens": True}, False),
        ({}, False),
        ("没事", False),
        (garbage, False),
    ],
)
async def test_the_second_call_sees_only_the_finding_and_the_draft(bot, judge, kept):
    await bot.ask("doc", PAIR)
    bot.model.judge = judge
    reply = await answer(bot, "主任让我问问机制", "缓激肽会蓄积。重叠几天也很常见。")
    assert ("缓激肽会蓄积" in reply) == kept and "重叠几天" not in reply and "已删去" in reply
    (request,) = bot.model.judged
    assert "血管性水肿" in str(request) and "主任" not in str(request)


async def test_candidates_are_checked_alone_and_without_the_drug_that_they_replace(bot):
    candidates = [{"drug": "缬沙坦", "how": "80mg qd"}, {"drug": "氯沙坦"}, {"drug": "普萘洛尔", "how": "首选"}]
    step = call("recommend_drugs", candidates=candidates, replaces="依那普利")
    reply = await answer(bot, "哮喘，吃依那普利干咳，换什么降压药", step, "")
    assert "○ 可选 缬沙坦（未查到冲突）：80mg qd" in reply and "○ 可选 氯沙坦" in reply
    assert "⛔ 排除 普萘洛尔（哮喘" in reply and "首选" not in reply


@pytest.mark.parametrize(
    ("drug", "how", "stays"),
    [
        ("缬沙坦", "停依那普利后次日起80mg 每日1次", True),
        ("罗库溴铵", "备舒更葡糖，紧急逆转用16mg/kg", True),
        ("地高辛", "停依那普利后2.5mg 每日1次", False),
    ],
)
async def test_a_dose_beside_another_drug_is_held_against_its_own(bot, drug, how, stays):
    bot.model.script(call("recommend_drugs", candidates=[{"drug": drug, "how": how}]), "")
    assert (how in await bot.ask("doc", "吃依那普利干咳，换什么")) == stays


async def test_a_candidate_keeps_its_condition(bot):
    step = call("recommend_drugs", candidates=[{"drug": "氯化钾", "only_if": "血钾<5.2"}])
    reply = await answer(bot, "酮症酸中毒，血钾5.6，补钾怎么安排", step, "")
    assert "⚠️ 慎用 氯化钾" in reply and "仅当血钾<5.2" in reply


async def test_reassurance_inside_a_typed_field_is_checked_like_text(bot):
    await bot.ask("doc", "胃溃疡能用布洛芬吗")
    steps = [
        call("raise_concern", concern="其实布洛芬可以放心服用"),
        call("recommend_drugs", candidates=[{"drug": "对乙酰氨基酚", "how": "不行的话照吃布洛芬也没问题"}]),
    ]
    reply = await answer(bot, "那怎么处理", steps, "")
    assert "可选 对乙酰氨基酚" in reply and "放心" not in reply and "没问题" not in reply


async def test_a_concern_stops_the_heading_from_reading_as_a_pass(bot):
    step = call("raise_concern", concern="病毒感染不需要抗菌药")
    await answer(bot, "嗓子有点痒，能用阿莫西林吗", step, "")
    last = bot.wecom.texts("doc")[-1]
    assert last.startswith("❓") and "病毒感染不需要抗菌药" in last and PASS not in last


async def test_the_verdict_goes_out_before_the_model_answers(bot):
    release = asyncio.Event()

    async def slowly(_):
        await release.wait()
        return "先查血常规。"

    bot.model.script(slowly)
    await bot.say("doc", "胃溃疡，膝盖肿得厉害，能用布洛芬吗")
    await eventually(lambda: bot.wecom.texts("doc"))
    release.set()
    await bot.settle()
    verdict, rest = bot.wecom.texts("doc")
    assert "原因：" in verdict and rest == f"⛔ 仍存在禁忌：布洛芬 + 胃溃疡（禁忌）\n\n{LABEL}\n先查血常规。"


async def test_a_tool_error_that_the_model_got_past_is_not_shown(bot):
    steps = [call("set_reminder", when=when, text="查房") for when in ("周四周五", "10分钟后")]
    reply = await answer(bot, "周四周五那个事叫我一下", *steps, "")
    assert "提醒你" in reply and "周四周五" not in reply


async def test_without_a_model_a_message_gets_three_likely_commands(deploy):
    bot = await deploy(model=None)
    reply = await bot.ask("doc", "把提醒都给我看看")
    assert reply.count("\n· ") == 3 and "· 我的提醒" in reply
    assert await bot.ask("doc", "好的谢谢") == "好的。"


async def test_a_correction_reaches_review_and_a_reason_is_no_condition(bot):
    await bot.ask("doc", "今天几号")
    assert "复核" in await bot.ask("doc", "不准确，应该是140")
    await bot.ask("doc", "👎")
    assert "复核" in await bot.ask("doc", "没有考虑到高血压")
    assert "没有在讨论" in await bot.ask("doc", "当前病人")


async def test_a_larger_dose_of_what_is_taken_does_not_withdraw_the_proposal(bot):
    await answer(bot, "癫痫吃着德巴金，现在重症肺炎想上美平", "请换抗菌药。")
    reply = await answer(bot, "那我把德巴金加量行不行", "加量不能抵消。")
    assert "⛔" in reply and PASS not in reply


async def test_a_new_fact_after_advice_goes_back_to_the_model(bot):
    await answer(bot, "eGFR 24 二甲双胍停了 口服药换什么", "可以考虑利格列汀。")
    assert "避免吡格列酮" in await answer(bot, "她有心衰", "避免吡格列酮。")


@pytest.mark.parametrize(
    "messages",
    [
        ("甲强龙40mg相当于强的松几片", "换成地塞米松呢"),
        ("幽门螺杆菌铋剂四联怎么开", "青霉素过敏的呢"),
        ("过敏性休克肾上腺素怎么打", "是个25公斤的小孩"),
        ("氨氯地平吃了一个月 今天发烧",),
    ],
)
async def test_a_consultation_whose_words_code_knows_gets_the_model_and_no_pass(bot, messages):
    bot.model.otherwise = "这是回答。"
    for message in messages:
        reply = await answer(bot, message)
    assert "这是回答" in reply and PASS not in reply


async def test_a_pass_that_nobody_asked_for_waits_for_the_model(bot):
    before = len(bot.wecom.shown)
    await answer(
        bot, "氯氮平300mg 住院后烟戒了 这两天流口水", [call("raise_concern", concern="戒烟后浓度升高")], "请查浓度。"
    )
    shown = "".join(each.text for each in bot.wecom.shown[before:])
    assert "戒烟后浓度升高" in shown and PASS not in shown
