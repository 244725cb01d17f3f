"""控制台 or 登录 in chat gets a sign-in link, in private."""

from bot.accounts import keys
from bot.channels import web
from engine.turn.answer import Receipt
from engine.turn.commands import Command, Words
from engine.turn.skill import Skill
from engine.turn.turn import Turn

ASK = "(?:打开|登[录陆]|进入)?(?:控制台|后台)|登[录陆]"


class ConsoleSkill(Skill):
    name = "console"

    def __init__(self, public_url: str | None) -> None:
        self._public_url = public_url
        self.commands = [Command(ASK, self._give_link, "网页", ["控制台"] if public_url else [])]

    async def _give_link(self, turn: Turn, _: Words) -> Receipt:
        # Neither a session nor an API token may be turned into a further session.
        if turn.request.origin is None or turn.request.origin.channel == web.NAME:
            return Receipt("登录链接只发到微信或企业微信，请在那里发“控制台”。")
        if not self._public_url:
            return Receipt("控制台还没有对外地址。请管理员在设置的 [server] 下填写 public_url。")
        key, turn.answer.secret = keys.new_key(), True
        turn.effects.append(lambda db: keys.store_key(db, "link", key, turn.caller.id, turn.now))
        link = keys.link_to(self._public_url, key)
        return Receipt(f"控制台登录链接，{keys.LINK_MINUTES} 分钟内有效，只能用一次，请勿转发：\n{link}")
