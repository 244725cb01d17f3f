"""Plays a study team's conversations on the shared studies or documents, and prints them for someone else to grade.

    python -m benchmarks.coordinators CONVERSATIONS.jsonl MODEL_URL > transcripts.jsonl

A line holds `id`, `role` and `messages`. If lines name a `doc`, the team is that of the LZZT protocol, and any other
document is the hospital's. Otherwise it runs the oncology and diabetes studies. All share one database, and lines are
played in order. To save time, lines of one `round` are played at once, each `who` taking their own in order.
"""

import asyncio
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.conversations import deployed, play, run
from engine.people.staff import Caller, Grant, Role
from skills.documents import adding
from tests.support.deployment import Deployment

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
MONDAY = "2027-01-04 09:00"
COLLEAGUES = {"张伟": "pi", "李娜": "crc"}  # they ask nothing, and what they are told is recorded
PROTOCOL = "lzzt_protocol.pdf"
LZZT = 'id = "LZZT"\nname = "LZZT阿尔茨海默病研究"\n[source]\nkind = "tracker"\npath = "lzzt.csv"\n'


def write_studies(folder: Path, documents: list[str]) -> dict[str, Path]:
    if documents:
        (folder / "lzzt.csv").write_text("筛选号,知情日期,状态\nP001,2026-12-28,筛选中\n", "utf-8")
        (folder / "lzzt.toml").write_text(LZZT, "utf-8")
        return {"LZZT": folder / "lzzt.toml"}
    shutil.copy(SHARED / "trial/oncology/LC07跟踪表.xlsx", folder)
    oncology = Path(shutil.copy(ROOT / "docs/examples/oncology.toml", folder))
    return {"LC07": oncology, "DM02": SHARED / "trial/diabetes/study.toml"}


async def play_in_order(bot: Deployment, who: str, conversations: list[dict]) -> None:
    for each in conversations:
        await play(bot, who, each, {}, tuple(COLLEAGUES))


async def main(conversations: list[dict], url: str, database: str) -> None:
    roles, rounds = dict(COLLEAGUES), defaultdict(lambda: defaultdict(list))
    for number, each in enumerate(conversations):
        who = each.get("who", each["role"])
        roles[who] = each["role"]
        rounds[each.get("round", number)][who].append(each)
    documents = sorted({each["doc"] for each in conversations if "doc" in each})
    with tempfile.TemporaryDirectory() as folder:
        studies = write_studies(Path(folder), documents)
        staff = [Caller(who, who, tuple(Grant(Role(role), study) for study in studies)) for who, role in roles.items()]
        async with deployed(url, database, staff, {}, MONDAY, trial={"studies": list(studies.values())}) as bot:
            for name in documents:
                data, study = (SHARED / "documents/data" / name).read_bytes(), "LZZT" if name == PROTOCOL else ""
                await adding.add(bot.engine, await adding.prepare(bot.engine, data, name, study, "张伟"))
            for number in sorted(rounds):
                await bot.work()
                await asyncio.gather(*(play_in_order(bot, who, own) for who, own in rounds[number].items()))


if __name__ == "__main__":
    run(main)
