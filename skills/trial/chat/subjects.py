"""Which participant is meant. Only those in the asker's reach exist, for matches and for suggestions alike."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

from engine.errors import Ambiguous, UserError
from engine.people.staff import Scope
from engine.text.codes import spelling
from engine.text.folding import narrow
from engine.text.numerals import whole_number
from engine.turn.turn import Turn
from skills.trial.chat.state import LastSubject, TrialState
from skills.trial.store.studies import Studies
from skills.trial.store.view import View, views_of
from skills.trial.study.records import Participant

Id = Annotated[str, Field(max_length=80, description="受试者编号，照用户原话，如 P001、p5、5号；说“他”就写 他")]

PRONOUNS = ("他", "她", "这个人", "这位", "该受试者", "该患者")
SOMEONE_ELSE = re.compile("[有一换]一?[个位名]|另|其他|别的|岁|床")
_PERSON = "(?:病人|患者|受试者|参与者)"
_CALLED = re.compile(rf"{_PERSON}?\s*#?(.+?)\s*号?\s*{_PERSON}?")
_CODE = re.compile(r"(?:[A-Za-z] (?=[0-9]))?[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_NAMED_BEFORE, _NAMED_AFTER = re.compile(rf"(?:{_PERSON}|编号|筛选号)\s*$"), re.compile(rf"\s*号?\s*{_PERSON}")
_OPENING = re.compile(r"\s*(?:那么?|查一?下|看一?下|[今昨][天晚早])?\s*")
_NEW_CLAUSE = re.compile(r"(?:[\s,。;:!]|说|[和跟与及、]|还有)(?:[今昨][天晚早])?$")
_AND = re.compile(r"号?\s*(?:[和跟与及、]|还有)\s*")
_SPELT_OUT = re.compile(r"(?<![周期月第十])(?:[二三四五六七八九]?十[一二三四五六七八九]?|[一二三四五六七八九])(?=号)")
_A_QUANTITY = re.compile(
    r"[.:/%]|\s*(?:[个位例名人次天周月年日点时分岁床片粒克毫中]|小时|(?i:[mkuμ]?g|ml|i?u|mmol|h)(?![a-zA-Z]))"
)
_SPOKEN = re.compile("(?:(?<![A-Za-z])[A-Za-z]{1,8}|(?=[零〇]))[零〇幺一二三四五六七八九杠-]{2,}")
_SPOKEN_DIGITS = str.maketrans("零〇幺一二三四五六七八九杠", "001123456789-")
_LOOK_ALIKES = str.maketrans("OIL", "011")


class Subject(NamedTuple):
    view: View
    person: Participant

    @property
    def scope(self) -> Scope:
        return Scope(self.view.study.id, self.person.site)

    @property
    def code(self) -> str:
        """Names the participant in any study."""
        return f"{self.view.study.id}/{self.person.id}"


class Mention(NamedTuple):
    """Several subjects when a number is ambiguous; none when it looks like a code and is nobody's in reach."""

    start: int
    end: int
    text: str
    subjects: list[Subject]

    @property
    def may_be_a_date(self) -> bool:
        return not self.text.isascii() or (self.text.isdecimal() and len(self.text) < 3)


def normal(text: str) -> str:
    return narrow(text).strip()


def in_digits(views: Sequence[View], text: str) -> str:
    """Dictated codes as they are written: P零零三 is P003. Only in an id's own shape, as P零零一三天前 is not P013."""

    def written(spoken: re.Match[str]) -> str:
        code = spoken[0].translate(_SPOKEN_DIGITS)
        return code if looks_like_a_code(views, code) else spoken[0]

    return _SPOKEN.sub(written, text)


def candidates(views: Sequence[View], code: str) -> list[Subject]:
    """An exact id is never ambiguous within its study. XL01/P005 names the study too."""
    study, _, rest = code.partition("/")
    if (spelt := _SPELT_OUT.match(f"{code}号")) and spelt[0] == code:
        code = str(whole_number(code))
    if named := [view for view in views if rest and view.study.id.casefold() == study.casefold()]:
        views, code = named, rest
    found = []
    for view in views:
        data = view.data
        people = [*data.by_spelling.get(spelling(code), ())]
        people += data.by_number.get(int(code), ()) if code.isdecimal() and len(code) < 20 else ()
        visible = {person.id: person for person in people if view.shows(person.site)}
        found += [Subject(view, person) for person in ([visible[code]] if code in visible else visible.values())]
    return found


def mentions(views: Sequence[View], text: str) -> list[Mention]:
    """The participants that a normalised message names.

    A small number may be a date. It counts where it opens the message or, with 号, a clause; and beside a full code,
    only if the two are joined: P003和5号.
    """
    found, loose = list[Mention](), list[Mention]()
    for token in sorted([*_tokens(views, text), *_SPELT_OUT.finditer(text)], key=re.Match.start):
        start, end = token.span()
        start -= next((len(v.study.id) + 1 for v in views if text.endswith(f"{v.study.id}/", 0, start)), 0)
        code = text[start:end]
        subjects = candidates(views, code)
        mention, near = Mention(start, end, code, subjects), max(start - 6, 0)
        called = _NAMED_BEFORE.search(text, near, start) or _NAMED_AFTER.match(text, end)
        if token[0].isascii() and not code.isdecimal():
            found += [mention] if subjects or looks_like_a_code(views, code) else []
        elif _A_QUANTITY.match(text, end):
            continue
        elif called or (len(code) > 3 and (subjects or looks_like_a_code(views, code))):
            found.append(mention)
        elif subjects and (
            _OPENING.fullmatch(text, 0, start) or (text.startswith("号", end) and _NEW_CLAUSE.search(text, near, start))
        ):
            loose.append(mention)
    return sorted([*found, *_joined_to(found, loose, text)], key=lambda mention: mention.start) if found else loose


def _joined_to(found: list[Mention], loose: list[Mention], text: str) -> list[Mention]:
    """Those of the loose mentions that 和 or the like joins to a sure one."""
    joined = {each.end + len(word[0]) for each in found if (word := _AND.match(text, each.end))}
    starts = {each.start for each in found}
    return [
        each
        for each in loose
        if each.start in joined or ((word := _AND.match(text, each.end)) and word.end() in starts)
    ]


def looks_like_a_code(views: Sequence[View], code: str) -> bool:
    """Whether it has the shape of the ids in reach."""
    shapes = {re.sub(r"\d", "0", view.data.by_site[site][0].id.upper()) for view in views for site in view.sites}
    return not shapes.isdisjoint(re.sub(r"\d", "0", each) for each in (code.upper(), _corrected(code)))


def choose(views: Sequence[View], code: str) -> Subject:
    """Raises a UserError that asks, unless exactly one participant fits."""
    found = candidates(views, code)
    if len(found) == 1:
        return found[0]
    if found:
        names = [(f"{view.study.id}/" if len(views) > 1 else "") + person.id for view, person in found[:8]]
        raise Ambiguous(f"“{code}”对得上 {len(found)} 位：{'、'.join(names)}。是哪一位？", code, names)
    if similar := candidates(views, _corrected(code)):
        raise UserError(f"没有编号“{code}”。是 {similar[0].person.id} 吗？")
    if not any(map(str.isdecimal, code)):
        raise UserError("请用受试者编号来查。杏林不保存姓名和电话，这些请查本中心的鉴认代码表。")
    if not all(view.source.read_at for view in views):
        raise UserError(f"研究数据还没有同步，暂时查不到“{code}”。")
    raise UserError(f"在你负责的范围内没找到“{code}”，请核对编号。")


def last_subject(turn: Turn, views: Sequence[View]) -> Subject | None:
    """The one last spoken of in this conversation."""
    last = turn.conversation.recall(TrialState).subject
    for view in views:
        person = view.data.people.get(last.id) if view.study.id == last.study else None
        if person and view.shows(person.site):
            return Subject(view, person)
    return None


def turn_to(turn: Turn, subject: Subject) -> Subject:
    """Records that the conversation is now about this participant."""
    study = subject.view.study.id
    turn.saw(study, [subject.person.site], [subject.person.id])
    earlier = turn.conversation.recall(TrialState).subject
    turn.conversation.update(TrialState, subject=LastSubject(study=study, id=subject.person.id, turn=turn.id))
    if earlier.id not in ("", subject.person.id):  # one participant's drugs must not carry over to the next
        turn.engine.service(Studies).medication.forget_patient(turn)
    return subject


async def find_subject(turn: Turn, called: str) -> Subject:
    views = await views_of(turn)
    called = in_digits(views, normal(called))
    if called in PRONOUNS:
        if subject := last_subject(turn, views):
            return turn_to(turn, subject)
        raise UserError("是哪一位受试者？请告诉我编号。")
    code = found[1] if (found := _CALLED.fullmatch(called)) else called
    for subject in candidates(views, code) or candidates(views, _corrected(code)):  # a question names them too
        turn.saw(subject.view.study.id, [subject.person.site])
    return turn_to(turn, choose(views, code))


async def find_to_record(turn: Turn, called: str) -> Subject:
    subject = await find_subject(turn, called)
    if not turn.caller.may_record(subject.scope):
        raise UserError("没有记录：你对这位受试者只有查看权限。")
    return subject


def _tokens(views: Sequence[View], text: str) -> Iterator[re.Match[str]]:
    """Runs of letters and digits. One that is no code as a whole, such as P003SAE or P005-V2, is tried in parts."""
    for token in _CODE.finditer(text):
        if any(map(str.isdecimal, token[0])):
            whole = candidates(views, token[0]) or looks_like_a_code(views, token[0])
            yield from [token] if whole else re.compile("[A-Za-z]*[0-9]+").finditer(text, *token.span())


def _corrected(code: str) -> str:
    return code[:1].upper() + code[1:].upper().translate(_LOOK_ALIKES)
