"""Finds the drugs that we do not know, among the words that the lexicon left over.

A stretch of words is taken for a drug by its spelling, by its dosage form, or by standing where a drug would.
What these rules leave is scored by likeness.py.
"""

from collections.abc import Iterator
from itertools import islice

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import words
from skills.medication.facts import Entity, Unknown
from skills.medication.reading import forms, likeness, places, vague
from skills.medication.reading.lexicon import Lexicon
from skills.medication.reading.tokens import EDGE, Token, link, tags
from skills.medication.reading.vague import ENDINGS, FOREIGN, RARE

MAX_UNKNOWN = 100
MAX_OPTIONS = 4

_BRAND = FOREIGN | frozenset(words.listed("brand_characters")[0])
_SYLLABLES = (_BRAND | {"和"}) - {"加"}
_BRAND_ENDINGS = frozenset(words.listed("brand_endings")[0])
_LAST_CHARACTERS = _BRAND_ENDINGS | FOREIGN
_LATIN_ENDINGS = tuple(words.listed("latin_endings"))
_LATIN_WORDS = frozenset(words.listed("latin_words"))
_WEAK_FORMS = tuple(words.listed("weak_forms"))
_FOODS = frozenset(words.listed("food_characters")[0])
_NOT_A_DRUG = tuple(words.listed("not_a_drug"))
_DISEASE_ENDINGS = tuple(words.listed("disease_endings"))
_NO_ORDERS = ("allergy", "past", "family", "findings")
_PARTS = tags("latin form word everyday")
_LONGEST, _LONGEST_BRAND = 12, 6  # characters

Stretch = tuple[Token, Token]  # its first and its last token


def find(lexicon: Lexicon, typed: str, tokens: list[Token]) -> list[Token]:
    """The tokens, with one for each unknown name in place of its parts."""
    found = [(first, last, "drug unknown vague") for first, last in vague.find(tokens)]
    found += [(first, last, "drug unknown") for first, last in _names(lexicon, tokens)]
    found.sort(key=lambda each: (each[0].start, -each[1].end))
    found += [(first, last, "drug unknown") for first, last in _likely_names(lexicon, tokens, found)]
    if len(found) > MAX_UNKNOWN:
        raise UserError(f"认不出的药名超过 {MAX_UNKNOWN} 处，请分开核对")
    replaced: dict[Token, Token | None] = {}
    for first, last, kind in found:
        parts = _parts(first, last)
        if not any(part in replaced for part in parts):
            replaced |= dict.fromkeys(parts) | {first: _stand_in(lexicon, typed, parts, kind)}
    return link([kept for token in tokens if (kept := replaced.get(token, token))]) if replaced else tokens


def _likely_names(lexicon: Lexicon, tokens: list[Token], found: list[tuple[Token, Token, str]]) -> Iterator[Stretch]:
    """Names by their score, in the words that the surer rules left."""
    claimed = {part for first, last, _ in found[:MAX_UNKNOWN] for part in _parts(first, last)}
    runs = islice(likeness.runs(tokens), likeness.MAX_RUNS)
    likely = (lexicon.likeness.name_in(run) for run in runs if claimed.isdisjoint(run))
    return ((parts[0], parts[-1]) for parts in likely if parts)


def _parts(first: Token, last: Token) -> list[Token]:
    return [first] if first is last else [first, *first.up_to(last), last]


def _stand_in(lexicon: Lexicon, typed: str, parts: list[Token], kind: str) -> Token:
    """A known name inside an unknown one is still checked, and so is the only near name; both only as a guess."""
    text = typed[parts[0].start : parts[-1].end]
    token = parts[0].through(parts[-1], fold(text), tags(kind))
    options = [] if token("vague") else lexicon.similar(token.text.removesuffix(forms.form_of(token.text)))
    guesses = options if len(options) == 1 else [e.name for part in parts for e in part.entities if e.kind == "drug"]
    token.entities = [Entity(text, name, "drug", uncertain=True, aside=True) for name in dict.fromkeys(guesses or [""])]
    token.unknown = Unknown(text, tuple(options[:MAX_OPTIONS]))
    return token


def _names(lexicon: Lexicon, tokens: list[Token]) -> Iterator[Stretch]:
    yield from _lines_of_orders(tokens)
    covered = 0
    for token in tokens:
        if token.text[-1:] in _LAST_CHARACTERS:
            yield from _brand_ending_in(lexicon, token)
        if _PARTS.isdisjoint(token.tags):
            continue
        if "latin" in token.tags and _is_a_latin_name(token):
            yield token, token.next if token.next("form") and not token.next.spaced else token
        elif (token("form") or token.text.endswith(_WEAK_FORMS)) and (first := _start_of_a_product(token)):
            yield first, token
        if token("word everyday") and token.start >= covered:
            run = _run_from(token)
            covered = run[-1].end
            if len(run) == 1 and _BRAND.isdisjoint(token.text) and not token.next("dose"):
                continue
            if _is_a_name_by_place(lexicon, run):
                yield run[0], run[-1]
            else:
                yield from _transliterations(run)


def _brand_ending_in(lexicon: Lexicon, last: Token) -> Iterator[Stretch]:
    """A brand (吃咳立停) or half a generic name (雷贝副作用), where a drug would stand, or else in talk of drugs."""
    if not last("word stop") or (last.next.touches and last.next("form drug")):
        return
    # The dictionary leaves the last character of a brand over, unless it has the whole of it.
    ends_a_brand = (
        last.text[-1] in _BRAND_ENDINGS and len(last.text) != 2 and (last("word") or _is_spelt(last.previous))
    )
    first, text, unplaced = last, last.text, EDGE
    while len(text) <= _LONGEST_BRAND:
        opens = not (first.touches and _is_a_syllable(first.previous))
        if (ends_a_brand and len(text) > 2) or (text in lexicon.halves and _BRAND.issuperset(text)):
            alone = opens and (places.is_asked_about(last) or places.is_listed(first, last))
            if alone or places.is_taken(first) or places.follows_a_drug(first):
                yield first, last
                return
            if len(text) == 3 and first is not last and sum(each in _BRAND for each in text) > 1:
                unplaced = first
        if opens:
            break
        first = first.previous
        text = first.text + text
    if unplaced and (last.earlier("drug take medicine", until="end") or last.later("drug take medicine", until="end")):
        yield unplaced, last


def _is_spelt(token: Token) -> bool:
    return token("word") and token.text in FOREIGN


def _is_a_syllable(token: Token) -> bool:
    return token("word everyday illness population") or token.text in _SYLLABLES - {"和", "能"}


def _lines_of_orders(tokens: list[Token]) -> Iterator[Stretch]:
    """In a list of orders a line that holds only a name is a drug, unless its words are those of the ward."""
    openers = [token for token in tokens if token.previous.text in ("\n", "") or token.previous("heading")]
    numbered = any(token.line and token("drug") for token in openers)
    below_a_drug = False
    for first in openers:
        in_the_list = first.line if numbered else below_a_drug and not first.previous("heading")
        last = _end_of_a_bare_name(first) if in_the_list and first.section not in _NO_ORDERS else EDGE
        below_a_drug = first("drug") or bool(last)
        if last:
            yield first, last


def _end_of_a_bare_name(first: Token) -> Token:
    if first("drug") and len(first.text) > 2:
        return EDGE
    item = [first]
    while item[-1].next.touches and item[-1].next("word drug illness form") and len(item) < _LONGEST:
        item.append(item[-1].next)
    last = item[-1]
    if not first("word drug illness") or not (last.next("end dose") or last.next.spaced) or last.end - first.start < 3:
        return EDGE
    known = any(token("drug") and len(token.text) > 2 for token in item) or not any(token("word") for token in item)
    a_remark = first("illness drug") and len(item) == 2 and len(last.text) > 1  # 胃溃疡多年
    unlike_a_name = not (first.line or last.next("dose")) and _BRAND.isdisjoint("".join(token.text for token in item))
    return EDGE if known or a_remark or unlike_a_name or last.text.endswith(_NOT_A_DRUG + _DISEASE_ENDINGS) else last


def _run_from(token: Token) -> list[Token]:
    """Words that touch. A cue such as 他 or 替 may be a syllable among them, and a capital may end them: 胃仙U."""
    run = [token]
    if token.previous.text in ("可", "他", "那", "替") and token.touches and token.text[0] in FOREIGN:
        run.insert(0, token.previous)
    while (token := token.next).touches:
        between_syllables = run[-1].text[-1] in _BRAND and token.next("word") and token.next.text[0] in _BRAND
        syllable = token.text in _BRAND - {"加"} and between_syllables
        capital = token("latin") and len(token.text) == 1 and token.next("end pause and")
        in_a_brand = token("everyday") and token.next.text in _BRAND and run[-1]("word")
        if not (token("word") or syllable or capital or in_a_brand) or run[0]("everyday"):
            break
        run.append(token)
    return run


def _is_a_name_by_place(lexicon: Lexicon, run: list[Token]) -> bool:
    """The surer the place, the less the words need look like a name."""
    first, last, text = run[0], run[-1], "".join(token.text for token in run)
    if not 2 <= len(text) <= _LONGEST or first("everyday") or text[-1] in _FOODS or text.endswith(_NOT_A_DRUG):
        return False
    if last.next.touches and last.next("condition value form medicine done latin history drug"):
        return False
    if text in lexicon.halves and (len(run) > 1 or FOREIGN.issuperset(text)):
        return first.previous("take and add switch end") or places.is_taken(first)
    # Characters that make no ordinary word, and characters that names are spelt with.
    loose = sum(len(t.text) for t in run if len(t.text) == 1 or _BRAND.issuperset(t.text) or t.text.endswith(ENDINGS))
    spelt = sum(character in _BRAND or character.isascii() for character in text)
    odd = (loose >= 2 and spelt >= 1) or (spelt >= 2 and len(text) > 2)
    if first.quoted and last.next.quoted and places.is_taken(first):
        return True
    if places.is_dosed(last):
        return odd or spelt >= 2 or (first.previous("end and") and len(text) > 2 and last.next.text[0] != "一")
    if places.is_listed(first, last):
        return odd or (loose == len(text) > 2 and "," not in (first.previous.text, last.next.text))
    return places.is_taken(first) and len(text) > 2 and loose >= 1 and text[-1] in _BRAND and (odd or len(text) > 3)


def _transliterations(run: list[Token]) -> Iterator[Stretch]:
    """Syllables of the kind that drugs are spelt with, and the known name that they run into: 泽洛沙坦."""
    syllables: list[Token] = []
    for token in [*run, EDGE]:
        if token and not token("everyday") and (FOREIGN.issuperset(token.text) or token.text.endswith(ENDINGS)):
            syllables.append(token)
            continue
        if syllables and not syllables[-1].next.text.startswith(_NOT_A_DRUG):
            yield from _with_what_it_touches(syllables)
        syllables = []


def _with_what_it_touches(syllables: list[Token]) -> Iterator[Stretch]:
    first, last, text = syllables[0], syllables[-1], "".join(token.text for token in syllables)
    weight = len(text) + (not RARE.isdisjoint(text)) + text.endswith(ENDINGS)
    known = [
        t for t, touches in ((first.previous, first.touches), (last.next, last.next.touches)) if touches and t("drug")
    ]
    if weight >= 4 or any(weight >= 2 or len(name.text) <= 2 for name in known):
        # Three syllables are a name of their own, and a whole name beside them is another drug.
        known = [name for name in known if len(name.text) <= 2 or len(text) <= 2]
        yield (first.previous if first.previous in known else first), (last.next if last.next in known else last)


def _start_of_a_product(form: Token) -> Token:
    """Where the name begins that ends in this form. 片 and 栓 end other words too, so they need a drug's place."""
    weak = form.text in _WEAK_FORMS or (form("word") and form.text.endswith(_WEAK_FORMS))
    if not weak and forms.FORMS.get(form.text, "any") == "any":
        return EDGE
    first = form
    while first.touches and form.end - first.previous.start <= _LONGEST and _is_a_part(first.previous):
        first = first.previous
    stem = form.start - first.start if form("form") else form.end - first.start - 1
    if stem < 2 or (first("drug") and first.next is form) or form.previous.text.endswith("几"):
        return EDGE
    if not weak:
        return first
    # Where the dictionary does not join a 片 or 丸 to what is before it, any talk of taking is place enough.
    talk = first.earlier("drug take", until="end") or form.later("drug take", until="end")
    after_a_brand = form("form") and form.previous.text[-1:] in _BRAND_ENDINGS and form.text in ("片", "丸", "颗粒")
    placed = (
        (talk and form.text in ("片", "丸", "丹"))
        or places.is_taken(first)
        or places.is_dosed(form)
        or places.is_listed(first, form)
        or places.is_asked_about(form)
        or first.text == "复方"
        or (form.text == "丸" and first.previous("edge"))
        or after_a_brand
    )
    a_dish = form.text[-1] in "汤片丸" and not _FOODS.isdisjoint(form.previous.text[-1:] + form.text)
    ends = not (form.next("word drug") and form.next.touches) or form.text in ("颗粒", "丸") or after_a_brand
    ends = ends or (form.text == "片" and first.previous("end pause and take") and form.next.text[:1] not in "状影灶")
    return first if (placed or first.quoted or form.next("can together")) and ends and not a_dish else EDGE


def _is_a_part(token: Token) -> bool:
    syllable = token.text in _SYLLABLES and token.touches and token.previous("word") and token.next("word")
    letter = token("latin") and len(token.text) < 3
    return (
        token("word illness population everyday drug")
        or syllable
        or letter
        or token.text in ("复方", "消", "退", "抗", "治", "粉", "油")
    )


def _is_a_latin_name(token: Token) -> bool:
    text, in_an_address = token.text, {token.previous.text, token.next.text} & {"_", "@"} or token.previous.text == "-"
    if (
        text in _LATIN_WORDS
        or text.startswith("auc")  # how carboplatin is ordered
        or len(text) < 2
        or in_an_address
        or (token.touches and token.previous("dose route number"))
    ):
        return False
    if (
        places.is_dosed(token)
        or token.next("skin_test alone")
        or (token.next("form") and token.next.closes(over="dose") and len(text) > 3)
    ):
        return True
    if (len(text) > 4 and text.endswith(_LATIN_ENDINGS)) or (token.next.text == "口服" and len(text) > 2):
        return True
    spelt_out = token.after("open", over="number regimen").later("drug", until="close end")
    if spelt_out or (token.after("regimen", over="number") and token.previous.text != "+"):
        return False  # the name of a regimen, which unread.py accounts for
    in_english = token.spaced and token.previous.text.isalpha() and token.previous.text.isascii()
    if in_english and (len(text) < 6 or not token.next("end pause and")):
        return False
    by_a_comma = "," in (token.previous.text, token.next.text) and not token.previous("and") and not token.next("and")
    return (places.is_taken(token) and (len(text) > 2 or not text.isalpha())) or (
        places.is_listed(token, token) and not by_a_comma
    )
