"""Chinese names, from their shape and the words around them.

Each earns points, and a string with enough of them is a name. So the more it looks like one, the less context it
needs: 张建国 needs none, 王芳 a little, and 高平 a label.
"""

import re
from collections.abc import Iterator

from engine.masking import name_cues as cues
from engine.masking import name_words as words
from engine.masking.dictionary import ORDINARY_WORDS, holds_word, is_listed, is_word
from engine.masking.foreign_names import dotted_name, foreign_name, minority_names
from engine.masking.kinds import Hit, Kind
from engine.masking.name_context import (
    BOUNDARY_POINTS,
    DEMOGRAPHIC_POINTS,
    ENOUGH,
    HAN,
    LABEL_POINTS,
    NEXT_WORD,
    PERSON_POINTS,
    TOPIC_POINTS,
    break_strength,
    is_han,
    points_after,
)
from engine.text.segmenter import cut

SURE_POINTS = 3
SURNAME_POINTS = (
    dict.fromkeys([*words.SURE_SURNAMES, *words.DOUBLE_SURNAMES.split("|")], SURE_POINTS)
    | dict.fromkeys(words.PLAIN_SURNAMES, 2)
    | dict.fromkeys(words.WORDY_SURNAMES, 1)
    | dict.fromkeys(words.GRAMMAR_SURNAMES, 0)
    | dict.fromkeys(words.RARE_SURNAMES, -1)
)
TELLING_POINTS = 2
GIVEN_POINTS = dict.fromkeys(words.TELLING_CHARACTERS, TELLING_POINTS) | dict.fromkeys(words.WORDY_CHARACTERS, 1)
NO_WORD_POINTS = 2

NAME_CHARACTER = f"(?:(?![{words.NOT_IN_NAMES}]){HAN})"
NEVER_IN_NAMES = frozenset(words.NOT_IN_NAMES) - frozenset(words.SELDOM_IN_NAMES)
GIVEN, TELLING = f"[{''.join(GIVEN_POINTS)}]", f"[{words.TELLING_CHARACTERS}]"
LIKELY_SURNAME = f"[{words.SURE_SURNAMES}{words.PLAIN_SURNAMES}]"
SURNAME = f"(?:{words.DOUBLE_SURNAMES}|[{''.join(surname for surname in SURNAME_POINTS if len(surname) == 1)}])"
# Where a name may start without a cue. One character class comes first, which lets the regex engine skip to it.
CANDIDATE = re.compile(
    f"[{''.join(surname[0] for surname in SURNAME_POINTS)}]"
    f"(?:(?<={LIKELY_SURNAME})(?={NAME_CHARACTER})|(?:(?<=[{words.COMMON_SURNAMES}])|(?<=[、和与及].))(?={GIVEN})"
    f"|(?={NAME_CHARACTER}{TELLING}|{TELLING}{GIVEN})"
    f"|(?<=(?={words.DOUBLE_SURNAMES}).))"
)
# A married woman may bear two surnames (陈李淑仪), and so may a child.
PARTS = re.compile(
    f"({LIKELY_SURNAME}[{words.SURE_SURNAMES}](?={GIVEN}{TELLING})|{SURNAME})"
    f"((?:{NAME_CHARACTER}|[{words.SELDOM_IN_NAMES}](?:(?<={LIKELY_SURNAME}.)|(?={TELLING})))(?:{NAME_CHARACTER}"
    f"|[人年夫](?![龄员轻妻])|[{words.SELDOM_IN_NAMES}](?!{HAN}))?)"
)
LONGEST_NAME = 4
SUBJECT = re.compile(f"(?<!{HAN}){SURNAME}{GIVEN}{{1,2}}$")
WORD_BORNE_AS_NAME = re.compile(words.WORDS_BORNE_AS_NAMES)

# Names that are given away without looking like one: by a title, a label, or the sex and age that follow.
PARTIAL = re.compile(
    rf"(?![{words.RARE_SURNAMES}]){SURNAME}(?:某某?(?![些种个一])|[Xx×*]{{1,2}}(?![A-Za-z\d线光射]))"
    rf"|(?:(?<!{HAN})|(?![{words.GRAMMAR_SURNAMES}{words.RARE_SURNAMES}]))(?![和同老大小这]){SURNAME}"
    rf"(?P<title>{cues.TITLE})"
    rf"|[老小][王李张刘陈杨赵吴徐孙朱胡郭郑](?![力口子])"
)
MAY_HOLD_PARTIAL = re.compile(f"某|X|x|×|\\*|老|小|{cues.TITLE}")
FIELD = re.compile(rf"(?:{HAN}{{2,7}}?|{HAN} {{1,2}}{HAN})(?=[ \t\r\n,;。、()|/\]】」\"'”\d]|性别|年龄|$)")
BEFORE_SEX = re.compile(
    rf"(?:[^\W\dA-Za-z_{''.join(NEVER_IN_NAMES)}]{{2,4}}|{LIKELY_SURNAME}{HAN}{NAME_CHARACTER}?)"
    r"(?=[ \t,、(/|]{1,3}(?:(?:性别:?)?[男女]性?[ \t,、/|]{0,3}(?:年龄:?)?\d|\d{1,3}岁?[ \t,、/|]{1,3}[男女]))"
)
UNCUED_BEFORE_SEX = re.compile(
    rf"(?<!{HAN}){BEFORE_SEX.pattern}|(?={SURNAME}{GIVEN}{{2}}(?!{HAN})){BEFORE_SEX.pattern}"
)
NOT_A_NAME = re.compile(
    "性别|年龄|不详|未知|电话|手机|身份|住院|门诊|什么|角色|日期|时间|地址|[与及的吗了]|.和.{2}|信息|配偶"
    "|朋友|怎么|错误|已经|同意|确认"
    "|患者|家属|本人|同上|^[未无待拒]|保密|[老中青]年|[一-鿿]族$"
)


def find_names(text: str) -> Iterator[Hit]:
    cued = {cue.end(): cue for cue in cues.CUE.finditer(text)}
    candidates = set(map(re.Match.start, CANDIDATE.finditer(text)))
    if "周" in text:
        candidates -= set(map(re.Match.end, cues.WEEKS.finditer(text)))
    position = 0
    for start in sorted(candidates.union(cued)):
        if start >= position and (hit := _name_at(text, start, cued.get(start), position)):
            position = hit.end
            yield hit
    yield from minority_names(text, cued)
    yield from _subjects(text)
    if MAY_HOLD_PARTIAL.search(text):
        for name in PARTIAL.finditer(text):
            if not _inside_word(text, name.start()) and not _inside_word(text, name.end()):
                yield Hit(*name.span(), Kind.NAME, guess=name["title"] is None)
    if "男" in text or "女" in text:
        for name in UNCUED_BEFORE_SEX.finditer(text):
            if not (_is_no_name(name[0]) or _inside_word(text, name.start())):
                yield Hit(*name.span(), Kind.NAME)


def _subjects(text: str) -> Iterator[Hit]:
    """What opens a clause and then falls ill is a person, however unlikely the name: 时雨今天发烧."""
    for event in cues.BEFALLS_A_PERSON.finditer(text):
        subject = SUBJECT.search(text, max(event.start() - LONGEST_NAME, 0), event.start())
        # A word in common use, such as 朋友 or 居然, comes out of the segmenter whole.
        if subject and subject[0] not in ORDINARY_WORDS and len(cut(subject[0])) > 1:
            yield Hit(*subject.span(), Kind.NAME, guess=True)


def _name_at(text: str, start: int, cue: re.Match[str] | None, last_name_end: int) -> Hit | None:
    if cue:
        first, before = text[start : start + 1], _points_before(cue)
        if first not in SURNAME_POINTS and (not is_han(first) or first in NEVER_IN_NAMES or first == "有"):
            return None
        return _any_name(text, cue, before) or _han_name(text, start, before) or foreign_name(text, cue, before)
    previous = text[start - 1 : start] if start else ""
    if 0 < last_name_end == start - 1 and previous in "、和与及":
        return _han_name(text, start, PERSON_POINTS)
    if _inside_word(text, start):
        return None
    after_word = previous in cues.WORD_ENDINGS or not is_han(previous)
    return _han_name(text, start, BOUNDARY_POINTS if after_word else 0)


def _points_before(cue: re.Match[str]) -> int:
    gap = cue["gap"]
    if (gap and cues.IS_LABEL.match(cue[0])) or any(mark in cue[0][1:] for mark in ":=叫"):
        return LABEL_POINTS
    return PERSON_POINTS - ("," in gap or "的" in gap)


def _any_name(text: str, cue: re.Match[str], before: int) -> Hit | None:
    """A name of any shape, which its surroundings or its dot give away."""
    start = cue.end()
    if dotted := dotted_name(text, start):
        return dotted
    name = BEFORE_SEX.match(text, start) or FIELD.match(text, start)
    if name is None or _is_no_name(name[0], labelled=before == LABEL_POINTS):
        return None
    if name.re is BEFORE_SEX:
        return Hit(*name.span(), Kind.NAME)
    return _filled_field(name, before, labelled=before == LABEL_POINTS and bool(cues.IS_LABEL.match(cue[0])))


def _is_no_name(text: str, *, labelled: bool = False) -> bool:
    """Whether it is something else that stands where a name might: 01中心，女，66岁."""
    is_ordinary = not labelled and text[0] not in SURNAME_POINTS and (is_word(text) or text.endswith("中心"))
    return is_ordinary or bool(NOT_A_NAME.search(text) or cues.CUE.match(text))


def _filled_field(field: re.Match[str], before: int, *, labelled: bool) -> Hit | None:
    """A few characters between a cue and a separator."""
    name, after = field[0], points_after(field.string, field.end())
    has_surname, has_name_characters = name[0] in SURNAME_POINTS, NEVER_IN_NAMES.isdisjoint(name[1:])
    if labelled and len(name) <= 4 and (has_surname or has_name_characters):
        return Hit(*field.span(), Kind.NAME)
    if not has_name_characters or (before < LABEL_POINTS and after < DEMOGRAPHIC_POINTS):
        return None
    if has_surname and len(name) <= 3 and (before + after > ENOUGH or GIVEN_POINTS.keys() >= set(name[1:])):
        return Hit(*field.span(), Kind.NAME)
    qualifies_age = (
        not has_surname and before < LABEL_POINTS and field.string.startswith("年龄", field.end())
    )  # 中位年龄
    return None if qualifies_age or holds_word(name) else Hit(*field.span(), Kind.NAME, guess=True)


def _han_name(text: str, start: int, before: int) -> Hit | None:
    parts = PARTS.match(text, start)
    if parts is None:
        return None
    surname = parts[1]
    surname_points = SURNAME_POINTS.get(surname, TELLING_POINTS)
    if not before and surname_points + _given_points(parts[2]) + TOPIC_POINTS < ENOUGH:
        return None  # most of a text ends here, before the slower look at what follows
    end = _end(text, parts)
    given, after = text[parts.end(1) : end], points_after(text, end)
    shape = surname_points + _given_points(given)
    if not before:
        after = min(after, TOPIC_POINTS)
    clear_end = after >= TOPIC_POINTS or not is_han(text[end : end + 1])
    sure = after == DEMOGRAPHIC_POINTS or (before >= PERSON_POINTS and surname_points >= TELLING_POINTS and clear_end)
    name = Hit(start, end, Kind.NAME, guess=not sure)
    if before >= PERSON_POINTS and _stands_alone(text, start, given, end):
        return name
    given_is_word = given in ORDINARY_WORDS or (surname_points < 1 and is_word(given))
    if given_is_word and (before < PERSON_POINTS or surname_points < 1):
        shape = min(shape, surname_points + 1)
    begins_word = _begins_word(surname + given[0], surname_points)
    if begins_word:
        could_be_both = before >= PERSON_POINTS and after >= TOPIC_POINTS and GIVEN_POINTS.get(given) == TELLING_POINTS
        shape = min(shape, 2 * GIVEN_POINTS.get(given[1:], 0) - 1 - (given[0] not in GIVEN_POINTS) + 2 * could_be_both)
    elif before >= PERSON_POINTS and after and _could_be_given(given, surname_points, after):
        shape += NO_WORD_POINTS
    if not after and (
        begins_word or (surname_points < SURE_POINTS and given[-1] not in GIVEN_POINTS and not is_word(given))
    ):
        after = -1  # it may be the start of a longer word
    return name if shape + before + after >= ENOUGH and not cues.EPONYM.match(text, end) else None


def _given_points(given: str) -> int:
    return GIVEN_POINTS.get(given[0], 0) + GIVEN_POINTS.get(given[1:], 0)


def _stands_alone(text: str, start: int, given: str, end: int) -> bool:
    """Characters fit for a name, with a break after them, are one even if some of them make a word: 连战平."""
    if WORD_BORNE_AS_NAME.fullmatch(text, start, end):
        return break_strength(text, end) > 0
    if len(given) == 1:
        return given in GIVEN_POINTS and not is_han(text[end : end + 1]) and not is_word(text[start:end])
    if given[0] not in GIVEN_POINTS and text[start] not in words.COMMON_SURNAMES:
        return False
    if given[1] not in GIVEN_POINTS or is_word(text[start:end]) or cues.EPONYM.match(text, end):
        return False
    if GIVEN_POINTS[given[1]] < TELLING_POINTS and is_word(text[start : end - 1]):
        return False
    telling = any(GIVEN_POINTS.get(character) == TELLING_POINTS for character in given)
    plausible = telling or (text[start] in words.COMMON_SURNAMES and given not in ORDINARY_WORDS)
    return plausible and break_strength(text, end) >= NEXT_WORD and not is_word(text[end - 1 : end + 1])


def _begins_word(first_two: str, surname_points: int) -> bool:
    """The more two characters look like a name, the more ordinary a word it takes to explain them."""
    points = surname_points + GIVEN_POINTS.get(first_two[-1], 0)
    if points >= SURE_POINTS or (points == TELLING_POINTS and surname_points < TELLING_POINTS):
        return first_two in ORDINARY_WORDS
    return is_word(first_two) if surname_points > 0 else is_listed(first_two)


def _could_be_given(given: str, surname_points: int, after: int) -> bool:
    """The less the surname says, the more the given name must."""
    points = [GIVEN_POINTS.get(character, 0) for character in given]
    if surname_points > 0:
        return TELLING_POINTS in points or (not is_word(given) and (surname_points >= TELLING_POINTS or all(points)))
    if not all(points) or (is_word(given) and points != [TELLING_POINTS] * 2):
        return False
    return after >= TOPIC_POINTS or TELLING_POINTS in points


def _inside_word(text: str, at: int) -> bool:
    return at > 0 and text[at - 1 : at + 1] in ORDINARY_WORDS


def _end(text: str, parts: re.Match[str]) -> int:
    """Whether the given name has one character or two: where the rest of the sentence reads better."""
    short, long = parts.end(1) + 1, parts.end()
    if short == long:
        return long
    after_short, after_long = break_strength(text, short), break_strength(text, long)
    if after_short and text[short] not in GIVEN_POINTS and cues.AFTER_NAME.match(text[short]):
        return short
    if text[short] == "和" and cues.CUE.match(text, long):
        return short
    if after_long >= NEXT_WORD and after_long > after_short:
        return long
    if after_short < NEXT_WORD and is_listed(text[short - 1 : long]):
        return long
    if after_short > after_long:
        # 王建国诉 is no 王建 followed by 国诉, but 王芳夜里 is 王芳.
        return long if after_long and GIVEN_POINTS.get(text[short]) == TELLING_POINTS else short
    return long if text[short] in GIVEN_POINTS or (after_long and not after_short) else short
