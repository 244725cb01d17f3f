"""Templates, and how they word things. Every value is escaped."""

import hashlib
from datetime import datetime
from pathlib import Path

import jinja2
import orjson
from aiohttp import web
from jinja2.runtime import Context

from engine.people.staff import STUDY_ROLES, Caller, Grant, Role

STATIC = Path(__file__).with_name("static")
TEMPLATES = list(Path(__file__).parents[1].glob("**/templates/*.html"))  # the console's and each feature's

ROLES = {Role.DOCTOR: "医生", Role.PI: "PI", Role.CRC: "CRC", Role.CRA: "CRA", Role.ADMIN: "管理员"}


def role_name(grant: Grant) -> str:
    """Says how far the role reaches in fact."""
    if grant.role not in STUDY_ROLES:
        return f"{ROLES[grant.role]} {grant.study}".strip()
    sites = "全部" if grant.role is Role.PI or not grant.sites else "、".join(grant.sites)
    return f"{ROLES[grant.role]} {grant.study} {sites}中心" if grant.study else f"{ROLES[grant.role]}（没有研究）"


def roles_of(person: Caller) -> list[str]:
    return list(map(role_name, person.grants))


@jinja2.pass_context
def when(context: Context, at: datetime) -> str:
    now: datetime = context["now"]
    local = at.astimezone(now.tzinfo)
    day = {-1: "昨天", 0: "今天", 1: "明天"}.get((local.date() - now.date()).days, f"{local:%F}")
    return f"{day} {local:%R}"


def span(seconds: float) -> str:
    hours, minutes = divmod(int(abs(seconds)) // 60, 60)
    if hours >= 48:
        return f"{hours // 24} 天"
    return f"{hours} 小时 {minutes} 分" if hours else f"{minutes or '不到 1'} 分钟"


def indented(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


# Read at import, so that no request waits for the disk.
_pages = jinja2.Environment(
    loader=jinja2.DictLoader({file.stem: file.read_text("utf-8") for file in TEMPLATES}),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.filters.update(role=role_name, roles=roles_of, when=when, span=span, indented=indented, thousands="{:,}".format)
_pages.globals["release"] = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(STATIC.iterdir())))).hexdigest()[:8]


def render(template: str, *, status: int = 200, **values: object) -> web.Response:
    return web.Response(text=_pages.get_template(template).render(values), status=status, content_type="text/html")
