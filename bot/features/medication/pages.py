"""Checking a list of drugs, browsing the rules, and the packs."""

import asyncio
from collections import Counter

from aiohttp import web

from bot.console.access import MAX_UPLOAD_BYTES, Pages, Refusal, Viewer, admins, not_found
from bot.feature import packs_of
from bot.features.medication.chart import conflict_graph
from engine.db import audit
from engine.errors import UserError
from engine.files.packs import PackKind, Unconfirmed
from engine.turn.think import MAX_MESSAGE_CHARS
from skills.medication.card import card
from skills.medication.chat.wording import Framing, render
from skills.medication.check import judging
from skills.medication.checker import CHECKER, Checker
from skills.medication.concepts import KIND_NAMES, ROUTE_NAMES, SEVERITIES, SEVERITY_NAMES, Rule

MAX_QUERY_CHARS = 60
QUALIFIERS = {"active": "仅限现患", "history": "仅限既往", "any_route": "局部用药也适用", "ask": "不明时会追问"}

pages = Pages()


@pages.get("/medication")
async def form(viewer: Viewer) -> web.Response:
    return viewer.render("medication")


@pages.post("/medication")
async def check(viewer: Viewer) -> web.Response:
    """A POST, so that what is said of a patient stays out of addresses and a proxy's log."""
    text, checker = viewer.field("text"), await CHECKER.current()
    if len(text) > MAX_MESSAGE_CHARS:
        raise UserError(f"内容超过 {MAX_MESSAGE_CHARS} 字，没有核对。")
    verdict = await asyncio.to_thread(checker.check, text)
    if not (verdict.facts.unknown or any(entity.kind == "drug" for entity in verdict.facts.entities)):
        raise UserError("没有认出任何药名，所以没有核对。")
    # The words are those of chat, so that the page can never say less.
    headline, _, rest = render(verdict, Framing(whole=True)).partition("\n")
    return viewer.render(
        "verdict",
        action=verdict.action,
        headline=headline,
        paragraphs=[paragraph.splitlines() for paragraph in rest.strip().split("\n\n")],
        graph=conflict_graph(verdict),
        severities=SEVERITY_NAMES,
    )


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


def _grade(rule: Rule) -> str:
    return "closed" if rule.closed else rule.severity


def _rules_about(checker: Checker, query: str) -> list[Rule]:
    """Those that apply to what the query names, through its classes too, and those that mention it."""
    names = [entity.name for entity in checker.read(query).entities if entity.name in checker.knowledge.concepts]
    applying = [rule for name in names for rule in checker.graph.rules_about(name)]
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


@pages.get("/medication/packs")
async def packs(viewer: Viewer) -> web.Response:
    installed = await asyncio.to_thread(
        lambda: [(kind, kind.installed()) for kind in packs_of(viewer.process.features).values()]
    )
    return viewer.render("packs", packs=installed, max_mb=MAX_UPLOAD_BYTES // 2**20)


@pages.post("/medication/packs/{kind}", admins, MAX_UPLOAD_BYTES)
async def add_pack(viewer: Viewer) -> web.Response:
    kind = await _pack_kind(viewer)
    async with viewer.upload() as sent:
        try:
            await asyncio.to_thread(kind.add, sent, confirmed=viewer.field("confirm"))
        except Unconfirmed as unconfirmed:
            return viewer.render("losses", unconfirmed=unconfirmed)
    await audit.record(viewer.engine.db, viewer.caller.id, "pack.add", detail=kind.name)
    return viewer.go_to("medication", "packs", done="imported")


@pages.post("/medication/packs/{kind}/remove", admins)
async def remove_pack(viewer: Viewer) -> web.Response:
    kind = await _pack_kind(viewer)
    await asyncio.to_thread(kind.remove)
    await audit.record(viewer.engine.db, viewer.caller.id, "pack.remove", detail=kind.name)
    return viewer.go_to("medication", "packs", done="removed")


async def _pack_kind(viewer: Viewer) -> PackKind:
    if viewer.in_demo:  # it shares them with any real deployment on this machine
        raise Refusal(403, "演示里不能改数据包，请用 xinglin data 命令。")
    if kind := packs_of(viewer.process.features).get(viewer.path("kind")):
        return kind
    raise not_found()
