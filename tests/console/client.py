"""Someone at the console, as far as HTTP goes."""

import html
import io
import re
import zipfile
from dataclasses import dataclass

import aiohttp

from bot.console.access import COOKIE

PUBLIC_URL = "https://xinglin.example.org"
MARKUP = "<img src=x id=injected>\"'{{7*7}}"


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def text(self):
        """Of a workbook, the XML inside: its compressed bytes hide what it says, and spell words by chance."""
        if self.body.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(self.body)) as book:
                parts = [name for name in book.namelist() if "sharedStrings" in name or "worksheets/" in name]
                return "".join(book.read(name).decode() for name in parts)
        return self.body.decode(errors="replace")

    @property
    def words(self):
        """What a reader sees."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.text)).split())

    def value(self, name):
        return re.search(rf'name="{name}" value="([^"]*)"', self.text)[1]


class Client:
    def __init__(self, bot):
        self.bot, self.session, self.csrf = bot, "", ""

    async def request(self, method, path, headers=(), **options):
        sent = {"Cookie": f"{COOKIE}={self.session}" if self.session else "", **dict(headers)}
        url = self.bot.url + path
        async with self.bot.http.request(method, url, headers=sent, allow_redirects=False, **options) as response:
            return Answer(response.status, response.headers, await response.read())

    async def get(self, page):
        return await self.request("GET", f"/console/{page}")

    async def post(self, page, file=None, **fields):
        form = aiohttp.FormData({"csrf": self.csrf} | fields, quote_fields=False)
        if file:
            form.add_field("file", file[1], filename=file[0])
        return await self.request("POST", f"/console/{page}", data=form)

    async def confirm(self, page, file=None, **fields):
        """Posts for the preview, and then accepts it."""
        preview = await self.post(page, file, **fields)
        return await self.post(page, file, confirm=preview.value("confirm"), **fields)

    async def use(self, key, nonce=""):
        answer = await self.post("sign-in", key=key, nonce=nonce)
        if answer.status == 303:
            self.session = re.search(rf"{COOKIE}=(\w+)", answer.headers["Set-Cookie"])[1]
            self.csrf = (await self.get("medication")).value("csrf")
        return answer

    async def ask(self, text):
        assert (await self.post("chat", text=text)).status == 204
        await self.bot.settle()
        return await self.get("chat/thread")


async def ask_for_key(bot, staff_id):
    reply = await bot.ask(staff_id, "控制台")
    return re.search(rf"{PUBLIC_URL}/console/sign-in\?key=(\w+)", reply)[1]


async def sign_in(bot, staff_id):
    client = Client(bot)
    assert (await client.use(await ask_for_key(bot, staff_id))).status == 303
    return client
