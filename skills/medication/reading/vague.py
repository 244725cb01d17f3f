"""Words that speak of a drug without naming it: 感冒药, 一种白色的药片, 什么沙星, 名字记不清."""

from collections.abc import Iterator

from skills.medication import words
from skills.medication.reading.tokens import EDGE, Token, tags

RARE = frozenset(words.listed("rare_characters")[0])
FOREIGN = RARE | frozenset(words.listed("common_characters")[0])
ENDINGS = tuple(words.listed("endings"))

_LAST_WORDS = tags("forgotten drug what name medicine done suffix")
_SIGNS = [word for tag in ("vague", "forgotten", "what", "medicine") for word in words.CUES[tag] if not word.isascii()]


def names_no_drug(text: str) -> bool:
    """Whether an unknown is a kind of drug, or an admission, rather than an attempt at a name."""
    return any(sign in text for sign in _SIGNS)


def find(tokens: list[Token]) -> Iterator[tuple[Token, Token]]:
    """The first and the last token of each such phrase."""
    for last in tokens:
        if "vague" in last.tags:
            yield last, last
        elif (not _LAST_WORDS.isdisjoint(last.tags) or "what" in last.previous.tags) and (first := _start(last)):
            yield first, last


def _start(last: Token) -> Token:
    if last("drug") and not last.text.endswith(("药", "抗生素")):
        return _half_a_name(last) if last.previous("what") else EDGE
    return _forgotten_name(last) or _half_a_name(last) or _some_medicine(last) or _described(last)


def _forgotten_name(token: Token) -> Token:
    """名字记不清, 不知道叫什么."""
    if token("forgotten"):
        return token.before("name", over="adverb all me pronoun")
    lost = token.before("forgotten", over="choose advice take done everyday") if token("what name") else EDGE
    asks_for_advice = token("what") and not lost.between(token, "advice done")
    return lost if lost and (token.next("medicine") or not asks_for_advice) else EDGE


def _half_a_name(token: Token) -> Token:
    """什么沙星, 地巴什么的. 什么降压药 is a question."""
    if token.previous("what") and token.previous.text[0] != "哪" and (token.text in ENDINGS or token.text in RARE):
        return token.previous
    if not token.text.startswith("什么"):
        return EDGE
    first = token.previous.previous if len(token.previous.text) == 1 else token.previous
    return first if first("word") and FOREIGN.issuperset(first.text + token.previous.text) else EDGE


def _is_medicine(token: Token) -> bool:
    """药, or a class such as 降压药, unless a name follows it."""
    return token("medicine drug") and not (token.next("drug colon have choose word") and token.next.touches)


def _some_medicine(token: Token) -> Token:
    """一种白色的药, 乙肝药, 和这个药, 有药物过敏史."""
    if token("medicine") and not token.next("drug colon") and (kind := _kind_before(token)):
        return token.earlier("some", until="end pause take drug") or kind
    if not _is_medicine(token):
        return EDGE
    if some := token.earlier("some", until="end pause take drug"):
        return some
    if token("drug"):
        return EDGE
    if token.next("allergic"):
        named = token.next.after("drug", over="open colon have history")
        return token if token.previous("have edge") and not (named or token.previous.previous("not")) else EDGE
    return (
        token.previous
        if token.previous("illness") or (token.previous("this") and token.previous.previous("and"))
        else EDGE
    )


def _kind_before(medicine: Token) -> Token:
    """感冒药 and 镇静类的药 are drugs, whatever words follow."""
    if medicine.text == "药" and medicine.touches and medicine.previous("illness"):
        return medicine.previous
    kind = medicine.before("suffix", over="done")
    return kind.previous if kind.text == "类" and kind.previous("word everyday") else EDGE


def _described(token: Token) -> Token:
    """吃着治心脏的药, 吃着抗排异的. 吃了一年的药 describes nothing."""
    of = token.before("done", over="this word everyday") if _is_medicine(token) else token
    if of.text != "的" or (of is token and not token.closes()):
        return EDGE
    verb = of.earlier("take", until="end pause drug what time number")
    first = verb.next.next if verb.next("ongoing done") else verb.next
    if verb.next("pronoun me"):
        return EDGE
    if not (verb.next("ongoing done") or verb.previous("ongoing")) or not verb.between(of, "word illness"):
        return EDGE
    return first if of is not token or first.text[:1] in ("抗", "治", "降") else EDGE
