"""Finds the drugs that we do not know, among the words that the lexicon left over.

A stretch of words is taken for a drug by its spelling, by its dosage form, or by standing where a drug would.
"""

from collections.abc import Iterator

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import words
from skills.medication.facts import Entity, Unknown
from skills.medication.reading import forms
from skills.medication.reading.lexicon import Lexicon
from skills.medication.reading.tokens import EDGE, Token, link, tags

MAX_UNKNOWN = 100
MAX_OPTIONS = 4

_RARE = frozenset(words.listed("rare_characters")[0])
_FOREIGN = _RARE | frozenset(words.listed("common_characters")[0])
_BRAND = _FOREIGN | frozenset(words.listed("brand_characters")[0])
_ENDINGS = tuple(words.listed("endings"))
_LATIN_ENDINGS = tuple(words.listed("latin_endings"))
_LATIN_WORDS = frozenset(words.listed("latin_words"))
_WEAK_FORMS = tuple(words.listed("weak_forms"))
_FOODS = frozenset(words.listed("food_characters")[0])
_NOT_A_DRUG = tuple(words.listed("not_a_drug"))
_VAGUE = frozenset(["药", *words.CUES["vague"], *words.CUES["forgotten"], *words.CUES["what"]])
_LONGEST = 10  # characters

Stretch = tuple[Token, Token]  # its first and its last token


def find(lexicon: Lexicon, typed: str, tokens: list[Token]) -> list[Token]:
    """The tokens, with one for each unknown name in place of its parts."""
    found = [(*each, "drug unknown") for each in _names(lexicon, tokens)]
    found += [(first, token, "drug unknown vague") for token in tokens if (first := _vague_start(token))]
    if len(found) > MAX_UNKNOWN:
        raise UserError(f"认不出的药名超过 {MAX_UNKNOWN} 处，请分开核对")
    replaced: dict[Token, Token | None] = {}
    for first, last, kind in sorted(found, key=lambda each: (each[0].start, -each[1].end)):
        parts = [first] if first is last else [first, *first.up_to(last), last]
        if not any(part in replaced for part in parts):
            replaced |= dict.fromkeys(parts) | {first: _stand_in(lexicon, typed, parts, kind)}
    return link([kept for token in tokens if (kept := replaced.get(token, token))]) if replaced else tokens


def names_no_drug(text: str) -> bool:
    """Whether an unknown is a kind of drug, or an admission, rather than an attempt at a name."""
    return any(word in text for word in _VAGUE if not word.isascii())


def _stand_in(lexicon: Lexicon, typed: str, parts: list[Token], kind: str) -> Token:
    """A known name inside an unknown one is still checked, and so is the only near name; both only as a guess."""
    first, text = parts[0], typed[parts[0].start : parts[-1].end]
    token = Token(first.start, parts[-1].end, fold(text), tags(kind))
    token.spaced, token.section, token.line = first.spaced, first.section, first.line
    form = forms.form_of(token.text)
    options = [] if token("vague") else lexicon.similar(token.text.removesuffix(form))
    guesses = options if len(options) == 1 else [e.name for part in parts for e in part.entities if e.kind == "drug"]
    token.entities = [Entity(text, name, "drug", uncertain=True, aside=True) for name in dict.fromkeys(guesses or [""])]
    token.unknown = Unknown(text, tuple(options[:MAX_OPTIONS]))
    return token


def _names(lexicon: Lexicon, tokens: list[Token]) -> Iterator[Stretch]:
    covered = 0
    for token in tokens:
        if "latin" in token.tags and _is_a_latin_name(token):
            yield token, token.next if token.next("form") and not token.next.spaced else token
        elif token("form word") and (first := _start_of_a_product(token)):
            yield first, token
        if "word" in token.tags and token.start >= covered:
            run = _run_from(token)
            covered = run[-1].end
            if len(run) <= _LONGEST and _is_a_name_by_place(lexicon, run):
                yield run[0], run[-1]
            else:
                yield from _transliterations(run)


def _run_from(token: Token) -> list[Token]:
    """Words that touch. A cue such as 他 or 可 may be a syllable between them, and a capital may end them: 胃仙U."""
    run = [token]
    if token.previous.text in ("可", "他", "那") and not token.spaced and token.text[0] in _FOREIGN:
        run.insert(0, token.previous)
    while not (token := token.next).spaced and not token.quoted:
        syllable = token.text in ("他", "那", "可") and run[-1].text[-1] in _FOREIGN and token.next.text[:1] in _FOREIGN
        if not (token("word") or syllable or (token("latin") and len(token.text) == 1 and token.next("end pause and"))):
            break
        run.append(token)
    return run


def _is_odd(token: Token) -> bool:
    """Whether it is no ordinary word, but a loose character or a word spelt as drugs are."""
    return len(token.text) == 1 or _BRAND.issuperset(token.text) or token.text.endswith(_ENDINGS)


def _is_a_name_by_place(lexicon: Lexicon, run: list[Token]) -> bool:
    first, last, text = run[0], run[-1], "".join(token.text for token in run)
    if not 2 <= len(text) <= _LONGEST or not _is_closed(last) or text[-1] in _FOODS or text.endswith(_NOT_A_DRUG):
        return False
    if text in lexicon.beginnings and first.previous("take and add switch end"):
        return True  # doctors shorten 庆大霉素 to 庆大
    odd = sum(len(token.text) for token in run if _is_odd(token))
    spelt = sum(character in _BRAND or character.isascii() for character in text)
    if _is_dosed(last):
        return odd >= 2 and spelt >= 1 or spelt >= 2 or (first.previous("end and") and len(text) > 2 and odd >= 1)
    if _is_listed(first, last):
        return spelt >= 1 and odd >= 2 or spelt >= 2 and len(text) > 2
    return _is_taken(first) and len(text) > 2 and odd >= 2 and (spelt >= 2 or text[-1] in _BRAND)


def _is_closed(last: Token) -> bool:
    """Whether a name could end here."""
    return last.next.spaced or last.next.quoted or not last.next("condition value form medicine done latin history drug")


def _is_dosed(last: Token) -> bool:
    dose = last.next
    return dose("dose") and (dose.text.endswith(("mg", "ug", "μg", "u", "毫克", "单位", "片", "粒", "id", "qd")) or (dose.text.endswith(("g", "克")) and not dose.text.endswith("kg") and (_is_listed(last, dose) or dose.next("dose route"))))


def _is_taken(first: Token) -> bool:
    verb = first.before("take add switch", over="ongoing done once filler colon")
    return bool(verb) and verb.text not in ("点", "上", "给", "开", "再", "还", "又", "含", "打") or verb.next("done")


def _is_listed(first: Token, last: Token) -> bool:
    """Whether it is an item of a list that holds a known drug, or one of two things taken together."""
    opens, closes = first.previous("and end pause take") or first.quoted, last.next("and end pause together can")
    before = first.previous.before("drug", over="dose number route and close") if _joins(first.previous) else EDGE
    following = last.next.after("drug", over="dose") if _joins(last.next) else EDGE
    return bool(before and (closes or not first.previous("pause end"))) or bool(following and opens)


def _joins(token: Token) -> bool:
    return token("and") or token.text in ("\n", ",", "加")


def _transliterations(run: list[Token]) -> Iterator[Stretch]:
    """Syllables of the kind that drugs are spelt with, and the known name that they run into: 泽洛沙坦."""
    syllables: list[Token] = []
    for token in [*run, EDGE]:
        if token and (_FOREIGN.issuperset(token.text) or token.text.endswith(_ENDINGS)):
            syllables.append(token)
            continue
        if syllables and not syllables[-1].next.text.startswith(_NOT_A_DRUG):
            first, last, text = syllables[0], syllables[-1], "".join(each.text for each in syllables)
            weight = len(text) + (not _RARE.isdisjoint(text)) + text.endswith(_ENDINGS)
            before = first.previous if first.previous("drug") and not (first.spaced or first.quoted) else first
            after = last.next if last.next("drug") and not (last.next.spaced or last.next.quoted) else last
            short = min(len(before.text) if before is not first else 9, len(after.text) if after is not last else 9) <= 2
            if weight >= 4 or ((before, after) != (first, last) and (weight >= 2 or short) and len(first.text) == 1):
                yield before, after
        syllables = []


def _start_of_a_product(form: Token) -> Token:
    """Where the name begins that ends in this dosage form. 片 and 栓 end other words too, so they need a drug's place."""
    whole = form("word") and len(form.text) > 2
    sure = form("form") and forms.FORMS[form.text] != "any" and not form.text.endswith(_WEAK_FORMS) or form.text.endswith(("注射液", "口服液"))
    if not (sure or form.text in _WEAK_FORMS or (form("form") or whole) and form.text.endswith(_WEAK_FORMS)):
        return EDGE
    first = form
    while form.end - first.previous.start <= _LONGEST and not first.spaced and not first.quoted and _is_a_part(first.previous):
        first = first.previous
    if (form.start - first.start < 2 and not whole) or (first("drug") and first.next is form):
        return EDGE
    if sure or form.text[-2:] in ("颗粒", "胶囊") and not form.next("word"):
        return first
    placed = _is_taken(first) or first.quoted or _is_dosed(form) or _is_listed(first, form) or form.next("can together")
    a_food = not _FOODS.isdisjoint(form.previous.text + form.text[:-1]) and form.text[-1] in "汤片丸"
    return first if placed and not a_food and not (form.next("word") and not form.next.spaced) else EDGE


def _is_a_part(token: Token) -> bool:
    return token("word illness population everyday drug") or (token("latin") and len(token.text) < 3) or token.text in ("复方", "可", "消", "退", "好")


def _is_a_latin_name(token: Token) -> bool:
    text = token.text
    if text in _LATIN_WORDS or len(text) < 3 or token.previous.text in ("-", "_", "@", ".") or token.next.text in ("-", "_", "@"):
        return False
    code = text[-1].isdigit()
    if _is_dosed(token) or (token.next("form") and len(token.next.text) > 1 or token.next.text == "片") and len(text) > 3:
        return True
    if len(text) < 5 and not code:
        return token.next("skin_test")
    taken = _is_taken(token) and token.next("end pause and") and (len(text) > 5 or code)
    return text.endswith(_LATIN_ENDINGS) or taken or (_is_listed(token, token) and "," not in (token.previous.text, token.next.text))


def _vague_start(token: Token) -> Token:
    """Where the words begin that speak of a drug without naming it, if they end in this token."""
    if "vague" in token.tags:
        return token
    if "forgotten" in token.tags:
        return token.before("name", over="adverb all me pronoun")
    if "drug" in token.tags:
        half = token.previous("what") and token.text in _ENDINGS
        return token.previous if half else token.earlier("some", until="end pause take") if token.text.endswith("药") else EDGE
    if token("what name") and (lost := token.before("forgotten", over="choose advice take done everyday")):
        return lost if token("name") or token.next("medicine") or lost.between(token, "advice take") else EDGE
    if token("what suffix") and token.text.startswith("什么") and len(token.previous.text) <= 2:
        half = token.previous.previous if len(token.previous.text) == 1 else token.previous
        return half if half("word") and _FOREIGN.issuperset(half.text + token.previous.text) else EDGE
    return _start_of_some_medicine(token) if "medicine" in token.tags and not token.next("drug colon have choose word") else EDGE


def _start_of_some_medicine(medicine: Token) -> Token:
    """一种白色的药, 吃着治心脏的药, 乙肝药, 有药物过敏史."""
    if medicine.next("allergic"):
        return medicine if medicine.previous("have edge") or medicine.previous("some") else EDGE
    if some := medicine.earlier("some", until="end pause take drug"):
        return some
    if medicine.previous("this") and medicine.previous.previous("and") or medicine.previous("illness"):
        return medicine.previous
    verb = medicine.earlier("take", until="end pause drug what")
    described = medicine.before("done", over="this word everyday")
    taken = verb.next("ongoing done") or verb.previous("ongoing")
    return verb.next.next if verb and taken and described.text == "的" and described.start > verb.next.end else EDGE
