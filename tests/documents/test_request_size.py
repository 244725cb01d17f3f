"""What a coordinator's first message costs with every skill in play, a protocol included."""

import orjson


def tokens(request):
    """An estimate, fitted from above to Qwen's tokenizer on these requests."""
    text = orjson.dumps([request["messages"], request["tools"]]).decode()
    wide = sum(not character.isascii() for character in text)
    return round(0.68 * wide + 0.38 * (len(text) - wide))


async def test_a_coordinators_first_request_stays_small(team):
    bot, sizes = await team(), {}
    for text in (
        "你好呀",
        "入组的65岁以上女性有几个",
        "查一下P008下次什么时候来，帮我约上，再告诉张主任",
        "P008上周漏做了心电图，帮我记一个方案偏离",
        "以后每天早上帮我查一下ALT超过3倍上限的受试者，有就告诉我",
        "P002 V6延到1月6号了，后面的访视帮我重新排一下",
    ):
        await bot.db.execute("DELETE FROM conversation")
        bot.clock.advance(hours=1)
        bot.model.script("好的。")
        before = len(bot.model.requests)
        await bot.ask("wangfang", text)
        sizes[text] = tokens(bot.model.requests[before])
    assert max(sizes.values()) < 3000, sizes
