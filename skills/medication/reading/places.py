"""The places in a sentence where a drug's name would stand."""

from skills.medication.reading.tokens import Token

_AMOUNTS = ("mg", "ug", "μg", "u", "毫克", "微克", "单位", "片", "粒", "id", "qd", "qn")
_IN_AN_ITEM = "word latin dose number route form open close"


def is_dosed(last: Token) -> bool:
    """Whether a dose follows. Grams may as well weigh a stool, and U/L is a test's."""
    dose = last.next
    if not dose("dose") or (dose.next.text == "/" and dose.next.next("latin")):
        return False
    in_an_order = dose.next("dose route") or dose.next.text == "+" or last.before("drug", over=f"{_IN_AN_ITEM} and")
    return dose.text.endswith(_AMOUNTS) or (dose.text.endswith(("g", "克")) and bool(in_an_order))


def is_taken(first: Token) -> bool:
    """Whether a verb of taking stands before it. Some verbs are that only in company: 开了, 加点."""
    verb = first.before("take add switch stop", over="ongoing done once filler colon time choose")
    return bool(verb) and (not verb("weak") or verb.next("done") or verb.previous("add take wish can"))


def is_asked_about(last: Token) -> bool:
    """Whether what follows is said only of a medicine: 有什么副作用, 能吃吗, 怎么吃."""
    if last.after("property", over="done have what whether choose"):
        return True
    how = last.next("can") or last.next.text in ("怎么", "如何")
    return how and last.next.after("take", over="together ongoing").closes(over="ask")


def is_listed(first: Token, last: Token) -> bool:
    """Whether it is an item of a list that holds a known drug, or that is called a regimen."""
    if _is_beside_a_drug(first, last):
        return True
    opens = first.previous("and end pause take open colon given") or first.quoted
    closes = last.next("and end pause dose close regimen everyday") or last.next.quoted
    if not (opens and closes and (first.previous("and") or last.after("and", over="dose route"))):
        return False
    over = f"{_IN_AN_ITEM} and"
    return bool(first.before("drug", over) or last.after("drug regimen", over))


def follows_a_drug(first: Token) -> bool:
    return _joins(first.previous) and bool(first.previous.before("drug vague", over="dose number route and close"))


def precedes_a_drug(last: Token) -> bool:
    return _joins(last.next) and last.next.next("drug")


def _is_beside_a_drug(first: Token, last: Token) -> bool:
    if follows_a_drug(first):
        return last.next("and end pause together can dose take") or first.previous.text == "+"
    opens = first.previous("and end pause take") or first.quoted or first("latin") or last("form")
    return opens and _joins(last.next) and bool(last.next.after("drug vague", over="dose"))


def _joins(token: Token) -> bool:
    return token("and") or token.text in ("\n", ",", "加")
