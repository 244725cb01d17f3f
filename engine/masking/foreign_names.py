"""Names in Chinese characters that have no Han surname: foreign ones, and those of China's minorities."""

import re
from collections.abc import Container, Iterator

from engine.masking import name_cues as cues
from engine.masking import name_words as words
from engine.masking.dictionary import holds_word, is_person, is_word
from engine.masking.kinds import Hit, Kind
from engine.masking.name_context import ENOUGH, HAN, PERSON_POINTS, break_strength, is_han, points_after

SOUNDS = re.compile(f"[{words.SOUND_CHARACTERS}]{{2,9}}")
MINORITY_PART = re.compile(words.MINORITY_PARTS)
DOTTED = re.compile(rf"{HAN}{{1,8}}(?:[·•・‧.]{HAN}{{1,8}})??[·•・‧](?P<last>{HAN}{{1,8}})")


def dotted_name(text: str, start: int) -> Hit | None:
    if not (dotted := DOTTED.match(text, start)):
        return None
    last = dotted.start("last")
    ends = range(last + 2, min(dotted.end(), last + 6) + 1)
    return Hit(start, next((end for end in ends if _ends_foreign_name(text, end)), dotted.end()), Kind.NAME)


def minority_names(text: str, cued: Container[int]) -> Iterator[Hit]:
    """`cued` holds the places where a name is expected."""
    position = 0
    for part in MINORITY_PART.finditer(text):
        if part.start() >= position and (hit := _minority_name_around(text, part, cued)):
            position = hit.end
            yield hit


def foreign_name(text: str, cue: re.Match[str], before: int) -> Hit | None:
    """A name spelt by its sound. Drugs are spelt so too, so after 患者 the dictionary must know it."""
    start, of_relative = cue.end(), cues.IS_RELATIVE.match(cue[0])
    sounds = SOUNDS.match(text, start)
    for end in range(sounds.end(), start + 1, -1) if sounds else ():
        ends = not is_han(text[end : end + 1]) or cues.AFTER_NAME.match(text, end)
        name = text[start:end]
        likely = is_person(name) or (of_relative and len(name) > 2 and not holds_word(name))
        if ends and likely and not cues.EPONYM.match(text, end):
            enough = before + points_after(text, end) + min(end - start - 1, 2) >= ENOUGH
            return Hit(start, end, Kind.NAME, guess=True) if enough else None
    return None


def _minority_name_around(text: str, part: re.Match[str], cued: Container[int]) -> Hit | None:
    """Two parts make a name, and so does one where a name is expected."""
    start = part.start()
    while start > max(0, part.start() - 4) and start not in cued and text[start - 1] in words.SOUND_CHARACTERS:
        if start > 1 and text[start - 2] not in words.SOUND_CHARACTERS and is_word(text[start - 2 : start]):
            break
        start -= 1
    end = part.end()
    while end < start + 20 and not (text[end : end + 1] not in ("·", "•") and _ends_foreign_name(text, end)):
        following = MINORITY_PART.match(text, end)
        end = following.end() if following else end + 1
    points = PERSON_POINTS * ((start in cued) + len(MINORITY_PART.findall(text, start, end))) + points_after(text, end)
    if points < ENOUGH or cues.EPONYM.match(text, end) or not break_strength(text, end):
        return None
    return Hit(start, end, Kind.NAME, guess=True)


def _ends_foreign_name(text: str, at: int) -> bool:
    if not is_han(text[at : at + 1]):
        return True
    if MINORITY_PART.match(text, at):
        return False
    if text[at] != "因" and SOUNDS.fullmatch(text, at, at + 2) and not is_word(text[at : at + 2]):
        return False
    if text[at] in words.SOUND_CHARACTERS and not cues.AFTER_NAME.match(text, at):
        return break_strength(text, at) > break_strength(text, at + 1)
    return bool(break_strength(text, at)) or text[at] in words.NOT_IN_NAMES or text[at - 1] not in "·•"
