"""Plays conversations through the product with any model, and prints what was said, for someone else to grade.

    python -m benchmarks.conversations CONVERSATIONS.jsonl MODEL_URL > transcripts.jsonl

A line holds `id` and `messages`. With `model_says`, those are the model's answers to the last message, as text or as
`{"calls": [[tool, arguments], ...]}`, and the model at MODEL_URL is asked only whether they soften a warning.
"""

import asyncio
import contextlib
import json
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import aiohttp
from aiohttp import web

from bot.runtime.embedded import embedded_servers
from tests.support.deployment import Deployment, ShiftedClock, person
from tests.support.fakes.model import FakeModel, call
from tests.support.fakes.wecom import FakeWeCom

PATIENCE = 3600  # seconds; a stand-in behind a relay is slow
WAITING = """SELECT EXISTS (SELECT FROM inbox WHERE answered_at IS NULL AND lane LIKE '%:' || $1)
    OR EXISTS (SELECT FROM outbox WHERE state = 'pending' AND staff_id = $1)
    OR EXISTS (SELECT FROM clinical_case WHERE status = 'running' AND staff_id = $1)"""


async def play(bot: Deployment, who: str, conversation: dict, planted: dict[str, list], watched: tuple = ()) -> None:
    turns = []
    for number, message in enumerate(conversation["messages"], 1):
        if number == len(conversation["messages"]) and "model_says" in conversation:
            planted[who] = list(conversation["model_says"])
        before, last = len(bot.wecom.shown), await bot.db.fetchval("SELECT coalesce(max(id), 0) FROM turn")
        await bot.say(who, message)
        while await bot.db.fetchval(WAITING, who):  # noqa: ASYNC110 - only the database knows
            await asyncio.sleep(2)
        rows = await bot.db.fetch("SELECT trace FROM turn WHERE staff_id = $1 AND id > $2", who, last)
        trace = [step for row in rows for step in row["trace"]]  # a notice that came meanwhile is a turn too
        told = [shown for shown in bot.wecom.shown[before:] if shown.user in watched and shown.text]
        notices = {shown.text for shown in told}
        own = [shown for shown in bot.wecom.shown[before:] if shown.user == who and shown.text not in notices]
        replies = [shown.text or f"<{shown.kind}>" for shown in own]
        calls = sum(step["step"] in ("model", "judged") for step in trace)
        removed = [each for step in trace if step["step"] == "removed" for each in step["sentences"]]
        turns.append({"said": message, "replies": replies, "model_calls": calls, "removed": removed})
        if told:
            turns[-1]["told_meanwhile"] = [f"{shown.user}: {shown.text}" for shown in told]
    print(json.dumps(conversation | {"turns": turns}, ensure_ascii=False), flush=True)


@contextlib.asynccontextmanager
async def deployed(
    url: str, database: str, staff: list, planted: dict[str, list], now: str = "", **tables: dict
) -> AsyncIterator[Deployment]:
    clock = ShiftedClock()
    if now:
        clock.set(now)
    timeout = aiohttp.ClientTimeout(PATIENCE)
    async with (
        FakeModel() as model,
        FakeWeCom(lambda: clock.now().timestamp()) as wecom,
        aiohttp.ClientSession(timeout=timeout, connector=aiohttp.TCPConnector(limit=0)) as http,
    ):

        async def answer(body: dict) -> object:
            who = re.search(r"用户：(doctor\d+)", body["messages"][0]["content"])
            if who and who[1] in planted:
                step = planted[who[1]].pop(0) if planted[who[1]] else ""
                return (
                    [call(tool, **arguments) for tool, arguments in step["calls"]] if isinstance(step, dict) else step
                )
            async with http.post(f"{url}/chat/completions", json=body) as response:
                said = await response.json()
            said["choices"][0]["message"]["reasoning_content"] = " "
            return web.json_response(said)

        model.otherwise, model.judge = answer, None
        limits = {"throttle": False, "seconds_per_turn": PATIENCE, "seconds_with_findings": PATIENCE}
        settings = {"server": {"port": 0}, "database": {"url": database}, "wecom": {"app": wecom.settings}}
        settings |= {"model": model.settings | {"timeout_seconds": PATIENCE}, "limits": limits}
        bot = await Deployment(settings | tables, clock, wecom, model, worker=False).start(staff)
        yield bot
        await bot.stop()


async def main(conversations: list[dict], url: str, database: str) -> None:
    staff, planted = [person(f"doctor{n}", f"doctor{n}") for n in range(len(conversations))], {}
    async with deployed(url, database, staff, planted) as bot:
        await asyncio.gather(
            *(play(bot, who.id, each, planted) for who, each in zip(staff, conversations, strict=True))
        )


def run(main: Callable) -> None:
    lines = Path(sys.argv[1]).read_text("utf-8").splitlines()
    with tempfile.TemporaryDirectory() as folder, embedded_servers(Path(folder), "conda-forge") as urls:
        asyncio.run(main([json.loads(line) for line in lines if line.strip()], sys.argv[2], urls.database))


if __name__ == "__main__":
    run(main)
