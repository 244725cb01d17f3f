"""A quoted answer still holds what it read, so it brings along the rights that it needed."""

import re

from engine.db.pool import Executor
from engine.people.staff import Scope
from engine.queues import outbox

# Only letters, digits and Chinese are compared, since a platform may quote the markup or what it displayed.
NOISE = "[^0-9A-Za-z\u4e00-\u9fff]"
PART_NUMBER = re.compile(r"\A\(\d+/\d+\)")
# A platform may shorten a quote, and a few characters are found in any answer.
PROBE_CHARS, MIN_PROBE_CHARS = 24, 8
MAX_PROBES = 20
INSIDE_THE_TEXT = re.compile(r"[「\"](?P<quote>.*)[」\"]\s*\n(?:- ?){4,}\n(?P<text>.*)", re.DOTALL)


def text_and_quote(text: str, quote: str) -> tuple[str, str]:
    """Takes out a quote that a WeChat client has put into the text, above a dashed line."""
    found = None if quote else INSIDE_THE_TEXT.fullmatch(text)
    return (found["text"], found["quote"]) if found else (text, quote)


async def scopes_of_quote(db: Executor, staff_id: str, quote: str) -> set[Scope]:
    """The scopes of every message to this person that the quote could be a piece of."""
    lines = [re.sub(NOISE, "", line) for line in PART_NUMBER.sub("", quote).splitlines()]
    probes = ["".join(lines), *(line for line in lines if len(line) >= MIN_PROBE_CHARS)]
    patterns = [f"%{probe[:PROBE_CHARS]}%" for probe in probes[:MAX_PROBES] if probe]
    return await outbox.scopes_of_matches(db, staff_id, NOISE, patterns)
