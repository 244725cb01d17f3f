"""Which of a model's words a person may see: not its thinking, and not a tool call written as text."""

import re
from functools import lru_cache

# Some servers leave out the opening tag; a reply that ran out of tokens lacks the closing one.
THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
# Each family of models has its own tags, but all name a tool or function, or are special tokens such as <|…|>.
CALL_TAG = r"</?\s?[|｜]|</?[a-z_:]{0,20}(?:tool|function|invoke)|\[TOOL_"
# JSON, a code block, or the unfinished start of a tag or of a tool's name.
MAY_OPEN_A_CALL = re.compile(r"\{|```|[<\[`][/\s]?[\w:]{0,40}\Z|`{1,2}\Z|\b[\w.]{1,80}\Z", re.ASCII)


def without_thinking(content: str) -> str:
    return THINKING.sub("", content).strip()


def thinks_unannounced(content: str) -> bool:
    """Whether thinking came with no opening tag, so that it looked like the answer until it ended."""
    return "</think>" in content and "<think>" not in content


def has_written_call(text: str, tools: tuple[str, ...]) -> bool:
    return bool(_written_call(tools).search(text))


def before_any_call(text: str, tools: tuple[str, ...]) -> str:
    """The start of an unfinished text that is prose, whatever may follow."""
    for pattern in (_tag_or_name(tools), MAY_OPEN_A_CALL):
        text = pattern.split(text, maxsplit=1)[0]
    return text.rstrip()


@lru_cache(maxsize=256)
def _written_call(tools: tuple[str, ...]) -> re.Pattern[str]:
    """A tag, a tool's name with its arguments after it, or the name as a value in JSON or as a tag."""
    if not tools:
        return re.compile(CALL_TAG)
    name = _any_name(tools)
    forms = [
        CALL_TAG,
        rf"{name}[\s`:：]{{0,8}}(?:json\s)?\{{",
        rf"{name}\(",
        rf"""["'<]{name}["'>]""",
        r'"arguments"\s?:',
        r"Action Input:",
    ]
    return re.compile("|".join(forms), re.ASCII)


@lru_cache(maxsize=256)
def _tag_or_name(tools: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(f"{CALL_TAG}|{_any_name(tools)}" if tools else CALL_TAG, re.ASCII)


def _any_name(tools: tuple[str, ...]) -> str:
    return rf"\b(?:{'|'.join(map(re.escape, tools))})\b"
