"""Models write Markdown whatever they are told, and most channels would show its marks."""

import re

_MARKS = re.compile(r"^ {0,3}#{1,6} +|^```\w*\n?|\*\*(?=\S)(.+?)(?<=\S)\*\*", re.MULTILINE)


def plain(text: str) -> str:
    return _MARKS.sub(lambda mark: mark[1] or "", text).strip()
