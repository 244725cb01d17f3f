"""Seeded damage to what the platforms send. Each is refused or ignored, and the next sound message is answered."""

import copy
import random

from tests.support.deployment import eventually
from tests.support.fakes import wecom
from tests.support.fakes.kf import OPEN_KFID
from tests.support.fakes.official import APP_ID

ROUNDS = 250
LONG = random.Random(0).randbytes(6000).hex()  # more than an index takes, even compressed
TEXTS = ["", " ", "0", "-1", "9" * 40, "\0", "&#0;", "&x;", "]]>", "<a>", "<a>" * 3000 + "</a>" * 3000, "😀", LONG]
VALUES = [None, True, -1, 1.5, 2**70, 1e308, [], [[]], {}, {"a": {}}, "\ud83d", *TEXTS]
BOM = b"\xef\xbb\xbf"
CALLBACKS = [
    {"MsgType": "text", "Content": "你好", "MsgId": "1"},
    {"MsgType": "voice", "Recognition": "你好"},
    {"MsgType": "event", "Event": "template_card_event", "EventKey": "好", "TaskId": "t"},
    {"MsgType": "event", "Event": "kf_msg_or_event", "Token": "t", "OpenKfId": OPEN_KFID},
]
TEXT = {"msgtype": "text", "text": {"content": "你好"}}
EVENTS = {
    "template_card_event": {"event_key": "好", "task_id": "t"},
    "feedback_event": {"id": "1", "type": 2, "content": "差", "inaccurate_reason_list": [1]},
    "enter_chat": {},
}
BODIES = [
    TEXT | {"quote": TEXT, "chattype": "group", "chatid": "g"},
    {"msgtype": "mixed", "mixed": {"msg_item": [TEXT]}},
    *({"msgtype": "event", "event": {"eventtype": kind, kind: details}} for kind, details in EVENTS.items()),
]


def damaged(value, dice):
    """With one part, at any depth, left out or replaced."""
    if not (value and isinstance(value, dict | list)) or dice.random() < 0.1:
        return dice.choice(VALUES)
    value = copy.copy(value)
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if dice.random() < 0.15:
        del value[key]
    else:
        value[key] = damaged(value[key], dice)
    return value


def damaged_callback(dice, receive_id):
    fields = {"FromUserName": "stranger"} | dice.choice(CALLBACKS)
    fields[dice.choice(list(fields))] = dice.choice(TEXTS)
    post = wecom.sealed(f"<xml>{''.join(f'<{tag}>{text}</{tag}>' for tag, text in fields.items())}</xml>", receive_id)
    match dice.randrange(8):
        case 0:  # signed, but not what was encrypted
            cut = wecom.seal("<xml/>", receive_id)[: dice.randrange(90)]
            post = {"params": wecom.signed_query(cut), "data": f"<xml><Encrypt>{cut}</Encrypt></xml>"}
        case 1:
            post["data"] = dice.choice([BOM, b"<xml>", b""]) + dice.randbytes(dice.randrange(200))
        case 2:
            post["headers"] = {"Content-Encoding": dice.choice(["gzip", "deflate"])}
    return post | {"params": post["params"] | {"encrypt_type": "aes"}}


async def test_damaged_callbacks(platforms):
    app, _, official = await platforms("app", "kf", "official")
    dice = random.Random(1)
    for _ in range(ROUNDS):
        for path, receive_id in (("/wecom/app", wecom.CORP_ID), ("/wechat/official", APP_ID)):
            post = damaged_callback(dice, receive_id)
            assert await app.bot.post(post, path) < 500, str(post)[:300]
    await official.admit("doc")
    assert await app.ask("doc", "你好") == await official.ask("doc", "你好") == "好的。"


async def test_damaged_items_from_kf(platforms):
    [kf] = await platforms("kf")
    await kf.admit("doc")
    dice, sound = random.Random(2), kf.fake.log[-1] | {"external_userid": "stranger"} | TEXT
    failure = {"event_type": "msg_send_fail", "external_userid": "stranger", "fail_msgid": "0_0_0", "fail_type": 4}
    for number in range(ROUNDS):
        item = dice.choice([sound, {"send_time": sound["send_time"], "origin": 4, "event": failure}])
        kf.fake.log.append(damaged(item | {"msgid": f"fuzz{number}"}, dice))
    assert await kf.ask("doc", "你好") == "好的。"


async def test_damaged_frames_from_the_robot(robot):
    dice = random.Random(3)
    for number in range(2 * ROUNDS):
        body = {"msgid": f"fuzz{number}", "from": {"userid": f"stranger{number}"}} | dice.choice(BODIES)
        frame = {"cmd": "aibot_msg_callback", "headers": {"req_id": f"fuzz{number}"}, "body": body}
        await robot.deliver(damaged(frame, dice))
    await robot.write("doc", "你好")
    await eventually(lambda: robot.texts("doc") == ["好的。"])
    assert robot.fake.subscriptions == 1
