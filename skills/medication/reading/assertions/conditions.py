"""Whether each condition is had, denied, suspected, past, or only feared and aimed at."""

from skills.medication import words
from skills.medication.facts import LONG_AGO_DAYS
from skills.medication.reading.numbers import days
from skills.medication.reading.tokens import EDGE, Token

_RECENT_DAYS = 14
_RECOVERY_DAYS = 90
_PURPOSES = words.listed("purposes")
_CARRY = "carry have degree past"


def mark(tokens: list[Token]) -> None:
    for name in tokens:
        if "condition" not in name.tags or not name.present:
            continue
        if _is_answered_no(name):
            name.mark("denied")
        elif not name("food") and _is_suspected(name):
            name.doubt()
        elif no := _denial(name):
            _deny(name, no)
        elif _is_supposed(name):
            name.mark("hypothetical")
        elif name("illness population"):
            _date(name)


def _is_answered_no(name: Token) -> bool:
    """哮喘:无, HLA-B*5801阴性, 哮喘、青光眼均否认, 酒早戒了."""
    if name("food") and (name.next("already") and name.next.next("quit") or name.previous("quit") and name.previous.previous("already")):
        return True
    over = "test history colon choose all suffix"
    no = name.last.after("answer negative normal", over=over)
    if no and name is not name.last and not name.last.between(no, "all"):
        return False
    no = no or (name.next.next if name.next.text == "?" and name.next.next("answer") else EDGE)
    if no("answer"):
        following = no.next.next if no.next.text == "的" else no.next
        return (following("end pause") and following.text != "?") or (following.spaced and not no.spaced)
    return no("negative") or (no("normal") and name("gene"))


def _is_suspected(name: Token) -> bool:
    if name.next("colon") and name.next.next("have choose"):
        return False
    undecided = name.next("undecided") or (name.next.text == "可能" and not name.next.next("take will cause"))
    word = name.before("maybe whether", over="have choose")
    return undecided or (bool(word) and not word("will"))


def _denial(name: Token) -> Token:
    """The word that denies a name, or the list that it is in."""
    first = name.first
    if name is not first and (name.next("time") or name.next("have") and name.next.next("end pause")):
        return EDGE
    no = first.before("not", over=f"{_CARRY} take" if name("food") else _CARRY) or _denial_of_the_list(first)
    if no.next.spaced and not no.text.isascii():
        return EDGE
    return EDGE if name.next("ago when then_what family") or (name("food") and name.next("then")) else no


def _denial_of_the_list(first: Token) -> Token:
    """无尿频、血尿 denies a list that begins with other words. 否认高血压，糖尿病病史 runs on over a comma."""
    joiner = first.before("and", over="degree")
    if joiner:
        no = joiner.before("formal", over="word everyday rash degree and illness")
        return EDGE if no.next("better") else no
    closing = first.last.after("history suffix", over="illness pause and")
    if first.previous("pause") and closing and not closing.next("time number"):
        no = first.before("formal", over="illness pause and")
        return no if no.text == "否认" or closing.text == "等" else EDGE
    return EDGE


def _deny(name: Token, no: Token) -> None:
    lately = no.before("time now", over="all adverb filler") and (no.between(name, "attack") or name.next("done"))
    if no.previous("not unsure") or name.after("ask", over="done history").text in ("吗", "么", "嘛") or _is_found_later(name):
        name.doubt()
    elif name("illness") and (lately or no.next.text == "再"):
        name.mark("past")  # someone who has had no attack lately has the disease
    elif no.before("if", over="pronoun"):
        name.mark("hypothetical")
    elif not name.next("flare"):
        name.mark("denied")


def _is_found_later(name: Token) -> bool:
    """以前没有哮喘，今年查出来了."""
    now = name.after("now then", over="pause adverb")
    found = now.later("have positive", until="end pause condition drug not")
    return bool(now and found) and found.after("end pause", over="done") is not EDGE


def _is_supposed(name: Token) -> bool:
    """Feared, prevented, asked about as an outcome, or forbidden."""
    if name.entities[0].name in _PURPOSES and name.previous("drug"):
        return True
    if name("food"):
        return bool(name.before("forbid", over="take")) and not name.later("ask") and not name.previous.previous("whether")
    if name.last.next("flare"):
        return False
    if name("illness") and name.after("risk", over="done") and not name.after("risk", over="done").next("word"):
        return True
    word = name.first.before("will avert fear maybe whether", over="cause have carry")
    if word("will"):
        habit = word.previous("often") or (word.text != "会" and word.next("have") and not word.next("cause"))
        asked = bool(name.later("ask")) or word("whether")
        return asked if name("population") else not habit or (asked and not word.previous("often"))
    return (word("avert") and name("illness")) or bool(word and word.between(name.first, "cause have") and not word("whether maybe") or word.next("cause"))


def _date(name: Token) -> None:
    if name("population"):
        if name.next("when") and name.previous("ago past"):
            name.mark("past")
        return
    healed = name.after("healed", over="history pause now time ago already")
    since = name.after("then", over="operation").after("time", over="already adverb")
    when = name.first.before("past ago time", over="have once colon adverb degree operation done")
    ago = days((when.previous if when("ago") else when).text)
    if healed and healed.previous("already"):
        name.mark("past", LONG_AGO_DAYS)
    elif since and (days(since.text) or 0) > _RECOVERY_DAYS:
        name.mark("past", days(since.text))
    elif (when("past") and ago is None) or ((when("ago") or when.text in ("去年", "前年")) and (ago or 0) > _RECENT_DAYS):
        name.mark("past", ago)
    elif name.first.previous("once") or name.last.after("history", over="suffix") or name.section == "past":
        name.mark("past")
