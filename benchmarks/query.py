"""Typed queries on a large study, from the query to its text: python -m benchmarks.query [PARTICIPANTS]

Each participant has 20 visits with two results at each, and two adverse events. The asker sees all 20 sites.
"""

import asyncio
import gc
import random
import statistics
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.trial import SITES, STUDY, TODAY, VISITS, WEEKS_APART
from skills.trial.query.run import run_query
from skills.trial.query.schema import Query
from skills.trial.query.wording import result_lines
from skills.trial.store.studies import Dataset
from skills.trial.store.syncs import Source
from skills.trial.store.view import View
from skills.trial.study.config import parse_study
from skills.trial.study.records import AdverseEvent, Lab, Participant, Visit
from tests.support.deployment import person

LABS = ', labs = { ALT = { field = "alt", high = 40 }, weight = { field = "weight" } } }\n'
QUERIES = {
    "women over 65, by site": ("受试者", ["性别 = 女", "年龄 >= 65"], {"group_by": ["中心"]}),
    "mean of the latest ALT": ("受试者", [], {"summarise": ["ALT"]}),
    "events of grade 3, related": ("不良事件", ["分级 >= 3", "药物相关 = 是"], {"group_by": ["名称"]}),
    "change at one visit": ("检查", ["项目 = weight", "访视 = v3"], {"summarise": ["结果", "较基线变化"]}),
    "ALT above 3 times the limit": ("检查", ["项目 = ALT", "上限倍数 > 3"], {}),
    "visits held last month": ("访视", ["日期 期间 上个月"], {"group_by": ["中心"]}),
    "mean of every result, by visit": ("检查", [], {"group_by": ["访视"], "summarise": ["结果"]}),
}


def participant(number, chance):
    enrolled = TODAY - timedelta(weeks=(VISITS - 1) * WEEKS_APART) + timedelta(chance.randrange(-28, 28))
    one = Participant(f"P{number:05}", f"S{number % SITES}", status="active", dates={"enrolled": enrolled})
    one.age, one.sex = chance.randint(30, 85), chance.choice(["male", "female"])
    for visit in range(VISITS):
        if (day := enrolled + timedelta(weeks=visit * WEEKS_APART)) < TODAY:
            one.visits[f"v{visit}"] = Visit(actual=day)
            one.labs.append(Lab("ALT", str(int(chance.expovariate(1 / 20))), high=40, on=day, visit=f"v{visit}"))
            one.labs.append(Lab("weight", str(chance.randint(500, 900) / 10), on=day, visit=f"v{visit}"))
    for key in "12":
        term, grade = f"事件{chance.randrange(50)}", chance.choice("11223")
        one.adverse_events.append(
            AdverseEvent(key, term, severity=grade, causality=chance.choice(["可能有关", "无关"]))
        )
    return one


async def main(participants):
    visits = "".join(f'[[visits]]\nid = "v{n}"\nweek = {n * WEEKS_APART}\nwindow = 3\n' for n in range(VISITS))
    study, chance = parse_study(STUDY.removesuffix(" }\n") + LABS + visits, "study.toml", Path()), random.Random(1)
    people = {each.id: each for each in (participant(number, chance) for number in range(participants))}
    now = datetime.combine(TODAY, datetime.min.time(), UTC)
    view = View(None, person("pi", "林岚", "pi", "BIG"), now, Source(), Dataset(study, 1, people), None, [{}])
    await view.agendas()
    gc.collect()
    for name, (table, conditions, more) in QUERIES.items():
        where = [dict(zip(("field", "op", "value"), each.split(), strict=True)) for each in conditions]
        query, times = Query(table=table, where=where, **more), []
        for _ in range(5):
            started = time.process_time()
            result_lines(await run_query(view, query))
            times.append((time.process_time() - started) * 1000)
        print(f"{name:<36}{times[0]:>8.0f} ms of CPU at first{statistics.median(times):>8.0f} ms median", flush=True)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
