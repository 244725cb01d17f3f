"""控制台 or 登录 in chat gets a sign-in link, in private."""

import re
from collections.abc import Sequence

from bot.accounts import keys
from bot.channels import web
from engine.people.staff import Caller
from engine.turn.skill import Reading, Skill
from engine.turn.turn import Turn

ASKS = re.compile(r"/?(?:(?:打开|登[录陆錄]|进入)?(?:控制[台臺]|后台)|登[录陆錄])[\s。!！?？]*")


class ConsoleSkill(Skill):
    name = "console"

    def __init__(self, public_url: str | None) -> None:
        self._public_url = public_url

    def help(self, caller: Caller) -> Sequence[str]:
        return ["网页：发“控制台”获取登录链接"] if self._public_url else []

    async def read(self, turn: Turn) -> Reading | None:
        if not ASKS.fullmatch(turn.text.strip()):
            return None
        # Neither a session nor an API token may be turned into a further session.
        if turn.origin is None or turn.origin.channel == web.NAME:
            return Reading("登录链接只发到微信或企业微信，请在那里发“控制台”。", complete=True)
        if not self._public_url:
            return Reading("控制台还没有对外地址。请管理员在设置的 [server] 下填写 public_url。", complete=True)
        key, turn.secret = keys.new_key(), True
        turn.effects.append(lambda db: keys.store_key(db, "link", key, turn.caller.id, turn.now))
        link = keys.link_to(self._public_url, key)
        return Reading(f"控制台登录链接，{keys.LINK_MINUTES} 分钟内有效，只能用一次，请勿转发：\n{link}", complete=True)
