"""Whether each condition is had, denied, suspected, past, or only feared and aimed at."""

from skills.medication import words
from skills.medication.facts import LONG_AGO_DAYS, RECENT_DAYS, RECOVERY_DAYS
from skills.medication.reading.numbers import days
from skills.medication.reading.tokens import EDGE, Token

_PURPOSES = words.listed("purposes")
_CARRY = "carry have degree past once"


def mark(tokens: list[Token]) -> None:
    for name in tokens:
        if not (name("condition value") and name.present):
            continue
        if name.previous("like"):
            name.mark("hypothetical")  # 子宫如孕2个月大
        elif name("value"):
            continue
        elif _is_answered_no(name):
            name.mark("denied")
        elif not name("food") and _is_suspected(name):
            name.doubt()
        elif no := _denial(name):
            _deny(name, no)
        elif _is_supposed(name):
            name.mark("hypothetical")
        else:
            _date(name)


def _is_answered_no(name: Token) -> bool:
    """哮喘:无, HLA-B*5801阴性, 哮喘、青光眼均否认, 酒早戒了."""
    if name("food") and (name.after("quit", over="already") or name.previous).before("already", over="quit"):
        return name.previous("quit") or name.next("already")
    no = name.last.after("answer negative normal", over="test history colon choose all suffix")
    if no and name is not name.last and not name.last.between(no, "all"):
        return False
    if name.next.text == "?":
        no = name.next.after("answer")
    if not no("answer"):
        return no("negative") or (no("normal") and name("gene"))
    following = no.next.next if no.next.text == "的" else no.next
    if no.spaced and following.spaced:
        return no.previous("colon")
    return following.spaced or (following("end pause") and following.text != "?")


def _is_suspected(name: Token) -> bool:
    if name.next("colon") and name.next.next("have choose"):
        return False
    undecided = name.next("undecided") or (name.next.text == "可能" and not name.next.next("take will cause"))
    word = name.before("maybe whether", over="have choose")
    return undecided or (bool(word) and not word("will"))


def _denial(name: Token) -> Token:
    """The word that denies a name, or the list that it is in. 无哮喘、胃溃疡3年 does not deny the second."""
    first = name.first
    if name is not first and (name.next("time") or (name.next("have") and name.next.closes())):
        return EDGE
    if name.next("ago when then_what family") or (name("food") and name.next("then")):
        return EDGE
    no = first.before("not", over=f"{_CARRY} take" if name("food") else _CARRY) or _denial_of_the_list(first)
    return EDGE if no.next.spaced and not no.text.isascii() else no


def _denial_of_the_list(first: Token) -> Token:
    """无尿频、血尿 denies a list that begins with other words. 否认高血压，糖尿病病史 runs on over a comma."""
    if joiner := first.before("and", over="degree"):
        return joiner.before("formal", over="word everyday rash degree and illness")
    if first.previous("body") and first.touches and first.previous.text.endswith(("痛", "闷", "胀", "晕", "吐")):
        return first.before("formal", over="body degree")
    closing = first.last.after("history suffix", over="illness pause and")
    if first.previous("pause") and closing and not closing.next("time number"):
        no = first.before("formal", over="illness pause and")
        return no if no.text == "否认" or closing.text == "等" else EDGE
    return EDGE


def _deny(name: Token, no: Token) -> None:
    rhetorical = name.after("ask", over="done history").text in ("吗", "么", "嘛")
    lately = no.before("time now", over="all adverb filler") and (no.between(name, "attack") or name.next("done"))
    if no.previous("not unsure") or rhetorical or _is_found_later(name):
        name.doubt()
    elif name("illness") and (lately or no.next("again")):
        name.mark("past")  # someone who has had no attack lately has the disease
    elif no.before("if", over="pronoun"):
        name.mark("hypothetical")
    elif not name.next("flare"):
        name.mark("denied")


def _is_found_later(name: Token) -> bool:
    """以前没有哮喘，今年查出来了."""
    now = name.after("now then", over="pause adverb")
    found = now.later("have positive", until="end pause condition drug not")
    return bool(found) and found.closes(over="done")


def _is_supposed(name: Token) -> bool:
    """Whether it is forbidden, prevented, feared, or asked about as an outcome."""
    if name.entities[0].name in _PURPOSES and name.previous("drug"):
        return True
    if name("food"):
        return bool(name.before("forbid", over="take")) and not (name.later("ask") or name.earlier("whether"))
    if name.last.next("flare"):
        return False
    if name.text in ("小孩", "孩子", "宝宝") and name.previous.text in ("生", "要"):
        return True
    if name.previous.text == "被" and name.next.text != "了" and name.later("ask maybe filler", until="end"):
        return True  # 会被感染吗
    if name.text == "感染" and (name.next.text in ("到", "给", "吗") or name.previous.text.endswith(("被", "不会"))):
        return "了" not in (name.next.text, name.next.next.text)  # the verb: 容易感染到乙肝
    a_diet = name.next.text == "饮食" and name.text.startswith(("低", "高")) and len(name.text) == 2
    if (
        a_diet
        or name.next.text == "疫苗"
        or (name.next("marker") and not name.later("positive condition", until="end"))
    ):
        return True  # 甲流疫苗, 低钾饮食, 乙肝抗体
    if name("illness") and name.last.after("seek_care", over="when then_what then"):
        return True  # 出血请来急诊
    risk = name.after("risk", over="done")
    if name("illness") and risk and not risk.after("degree word", over="filler compare"):
        return True
    if name.first.previous("cause") and name.first.previous.previous("can") and name.last.next("ask"):
        return True  # 能导致乳腺癌吗
    word = name.first.before("will avert fear maybe whether", over="cause have carry")
    if word("will"):
        return _is_foreseen(name, word)
    if word("fear") and word.between(name.first, "have"):
        return True
    return (word("avert") and not name.next("when")) or word.next("cause")


def _is_foreseen(name: Token, will: Token) -> bool:
    """还会怀孕吗 asks, and 会引起出血 warns. 一受凉就会哮喘 and 容易出现低血糖 say that it happens."""
    if will("whether") or name("population"):
        return will("whether") or bool(name.later("ask"))
    prone = will.text != "会" and not will.next("cause")
    return not will.previous("often") and (not prone or bool(name.later("ask")))


def _date(name: Token) -> None:
    if not name("illness"):
        if name("population") and name.next("when") and name.previous("ago past"):
            name.mark("past")
        return
    healed = name.after("healed", over="history pause now time ago already")
    since = days(name.after("then", over="operation").after("time", over="already adverb").text)
    when = name.first.before("past time", over="ago have once colon adverb degree operation done")
    ago = days(when.text) if when("time") and when.is_ago else None
    a_history = name.first.previous("once") or name.last.after("history", over="suffix") or _is_under_a_history(name)
    if healed.previous("already"):
        name.mark("past", LONG_AGO_DAYS)
    elif (since or 0) > RECOVERY_DAYS:
        name.mark("past", since)
    elif (ago or 0) > RECENT_DAYS:
        name.mark("past", ago)
    elif a_history or (when("past") and not when.previous("time")):
        name.mark("past")


def _is_under_a_history(name: Token) -> bool:
    """Under 既往史 or 过敏史, unless it has lasted, or the list has ended: 胃溃疡3年, 现胃溃疡."""
    listed = name.section in ("past", "allergy") and name.earlier("heading", until="answer now wish")
    return bool(listed) and not name.next("time") and (name.section == "past" or name.previous("open"))
