"""A drug's card, and browsing the rules."""

import asyncio
from collections import Counter
from itertools import permutations

from aiohttp import web

from bot.console.access import Pages, Viewer, download
from engine.errors import UserError
from engine.queues.outbox import File
from skills.medication import packs
from skills.medication.card import card
from skills.medication.check import judging
from skills.medication.checker import CHECKER, Checker
from skills.medication.concepts import KIND_NAMES, ROUTE_NAMES, SEVERITIES, SEVERITY_NAMES, Rule
from skills.medication.rules import hospital, loader

MAX_QUERY_CHARS = 60
QUALIFIERS = {"active": "仅限现患", "history": "仅限既往", "any_route": "局部用药也适用", "ask": "不明时会追问"}

pages = Pages()


@pages.get("/medication/drug")
async def drug(viewer: Viewer) -> web.Response:
    checker, query = await CHECKER.current(), viewer.field("q")[:MAX_QUERY_CHARS]
    try:
        return viewer.render("drug", query=query, card=query and card(checker, query), problem="")
    except UserError as error:
        return viewer.render("drug", query=query, card=None, problem=error)


@pages.get("/medication/rules")
async def rules(viewer: Viewer) -> web.Response:
    checker, query = await CHECKER.current(), viewer.field("q")[:MAX_QUERY_CHARS]
    found = _rules_about(checker, query)
    chosen = [rule for rule in found if viewer.field("severity") in ("", _grade(rule))]
    chosen.sort(key=lambda rule: SEVERITIES.index(rule.severity))
    shown, paging = viewer.paged(chosen[viewer.offset :])
    return viewer.render(
        "rules",
        query=query,
        rules=[(rule, _limits(rule), judging.sources(checker.graph, rule)) for rule in shown],
        paging=paging,
        counts=Counter(map(_grade, found)),
        severities=SEVERITY_NAMES | {"closed": "已关闭"},
        kinds=KIND_NAMES,
    )


@pages.get("/medication/rules.xlsx")
async def workbook(_: Viewer) -> web.Response:
    content = await asyncio.to_thread(lambda: hospital.workbook(loader.load(), packs.RULES.read()))
    return download(File("用药规则.xlsx", content))


def _grade(rule: Rule) -> str:
    return "closed" if rule.closed else rule.severity


def _rules_about(checker: Checker, query: str) -> list[Rule]:
    """Those between the things that the query names, through their classes too. For one, also those that mention it."""
    if own := [rule for rule in checker.knowledge.rules if rule.id == query]:
        return own
    entities = checker.read(query).entities
    about = {
        each.name: checker.graph.rules_about(each.name) for each in entities if each.name in checker.knowledge.concepts
    }
    if len(about) > 1:
        between = (
            rule
            for (one, rules), (other, others) in permutations(about.items(), 2)
            for rule in rules
            if rule in others and checker.kinds(one) & {*rule.a.names} and checker.kinds(other) & {*rule.b.names}
        )
        return list(dict.fromkeys(between))
    applying = [rule for rules in about.values() for rule in rules]
    words = query.casefold()
    mentioning = [
        rule
        for rule in checker.knowledge.rules
        if words in f"{rule.id} {rule.a.text} {rule.b.text} {rule.mechanism} {rule.advice}".casefold()
    ]
    return list(dict.fromkeys([*applying, *mentioning]))


def _limits(rule: Rule) -> list[str]:
    """When a rule applies, beyond what its two sides name."""
    limits = [words for qualifier, words in QUALIFIERS.items() if qualifier in rule.when]
    for side, name in ((rule.a, "前者"), (rule.b, "后者")):
        limits += [f"{name}不含{'、'.join(sorted(side.excluded))}"] if side.excluded else []
        limits += [f"{name}限{'、'.join(ROUTE_NAMES[route] for route in sorted(side.routes))}"] if side.routes else []
    limits += ["写明途径时才适用"] if "typed" in rule.when else []
    limits += [f"有{'、'.join(sorted(rule.unless))}时只作提示"] if rule.unless else []
    return limits + ([f"前者停药后 {rule.washout_days} 天内仍适用"] if rule.washout_days else [])
