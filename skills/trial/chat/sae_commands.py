"""The fixed forms for SAE records and for data that have gone missing. Each button sends one of them."""

from engine.db.pool import transaction
from engine.errors import UserError
from engine.turn.answer import Footnote, Part, Receipt
from engine.turn.commands import Command, Words
from engine.turn.turn import Turn
from skills.trial.chat import sae, sae_records
from skills.trial.chat.sae_awareness import LEARNT, only_a_time, read_awareness, set_learned
from skills.trial.chat.study import get_study_figures
from skills.trial.chat.subjects import find_subject, mentions, normal
from skills.trial.safety import clocks, losses, papers, wording
from skills.trial.safety.clocks import SaeClock
from skills.trial.safety.noticing import signs
from skills.trial.store.view import View, views_of
from skills.trial.wording import title

CODE = r"(?P<code>[a-z0-9][a-z0-9_/.-]{0,79}+)号?"
NUMBER = r"#(?P<number>\d{1,15})"
RECORD = rf"(?:sae\s*)?{NUMBER}\s*"


async def _list(turn: Turn, _: Words) -> Part:
    lines = [(await get_study_figures(turn, "sae_clocks")).text]
    for view in await views_of(turn):
        waiting = _seen(turn, view, [clock for clock in await clocks.all_clocks(view) if clock.awaits_follow_up])
        lines += [title(view) + clock.describe(view.study, view.now) for clock in waiting]
    return Receipt("\n".join(lines))


async def _export(turn: Turn, _: Words) -> Part:
    lines = []
    for view in await views_of(turn):
        found = _seen(turn, view, await clocks.all_clocks(view))
        turn.answer.files.append(await papers.log_workbook(view, found))
        lines.append(f"{title(view)}SAE 记录 {len(found)} 条，见附件。")
    return Receipt("\n".join(lines))


def _seen(turn: Turn, view: View, found: list[SaeClock]) -> list[SaeClock]:
    turn.saw(view.study.id, [clock.site for clock in found], [clock.subject for clock in found])
    return found


async def _act(turn: Turn, words: Words) -> Part:
    act = sae_records.ACTS[words.match["act"] or wording.SHOW]
    return await act(turn, *await sae_records.find_record(turn, int(words["number"])))


async def _merge(turn: Turn, words: Words) -> Part:
    view, clock = await sae_records.find_record(turn, int(words["number"]))
    return await sae_records.merge(int(words["other"]), turn, view, clock)


async def _close(turn: Turn, words: Words) -> Part | None:
    """Leads to the choice. The words are kept; news of something worse, or of someone else, is watched instead."""
    told = {sign.criterion for sign in signs(words["outcome"]) if not (sign.denied or sign.is_the_term)}
    try:
        view, found = await _to_close(turn, words)
    except UserError as error:
        if not told:
            raise
        return _goes_on(turn, str(error))
    is_worse = told - {criterion for clock in found for criterion in clock.criteria} - {"hospitalisation"}
    if (words["code"] and is_worse) or (told and mentions(await views_of(turn), normal(words["outcome"]))):
        return _goes_on(turn, wording.LEFT_OPEN)
    if words["outcome"] and not view.is_pi:
        turn.answer.add(Footnote(await sae.keep_words(turn, view, found[-1])))
    elif words["outcome"] and not found[1:]:
        await sae.keep_words(turn, view, found[0], pass_on=False)
    if found[1:] and view.is_pi:
        return await sae_records.ask_which(turn, view, found)
    return await sae_records.offer_closing(turn, view, found[-1])


async def _to_close(turn: Turn, words: Words) -> tuple[View, list[SaeClock]]:
    if not words["code"]:
        view, clock = await sae_records.find_record(turn, int(words["number"]))
        return view, [clock]
    subject = await find_subject(turn, words["code"])
    found = [each for each in await sae_records.running(subject) if words["number"] in ("", str(each.id))]
    if not found:
        raise UserError(wording.NO_RECORD)
    return subject.view, found


def _goes_on(turn: Turn, text: str) -> Part | None:
    turn.answer.add(Receipt(text))
    return None


async def _start(turn: Turn, words: Words) -> Part:
    return await sae.start_after_all(turn, await find_subject(turn, words["code"]))


async def _learned(turn: Turn, words: Words) -> Part | None:
    if signs(words["when"]):
        return None
    subject = await find_subject(turn, words["code"])
    clock = (await sae_records.running(subject))[-1]
    return await set_learned(turn, subject.view, clock, read_awareness(words["when"], turn.now))


async def _learned_if_a_time(turn: Turn, words: Words) -> Part | None:
    return await _learned(turn, words) if only_a_time(words["when"], turn.now) else None


async def _losses(turn: Turn, _: Words) -> Part:
    texts = []
    for view in await views_of(turn):
        waiting = [loss for loss in await losses.unconfirmed(turn.engine.db, view.study) if view.shows(loss.site)]
        turn.saw(view.study.id, [loss.site for loss in waiting], [loss.subject for loss in waiting])
        if waiting:
            notice = await losses.notice(view.study, waiting)
            texts.append(notice.text)
            turn.answer.files += filter(None, [notice.file])
            turn.answer.choices = [*turn.answer.choices, notice.button]
    return Receipt("\n\n".join(texts) or wording.NOTHING_LOST)


async def _confirm_losses(turn: Turn, words: Words) -> Part:
    async with transaction(turn.engine.db) as db:
        count = 0
        for view in await views_of(turn):
            count += await losses.confirm(db, view, int(words["number"]))
    return Receipt(wording.LOSS_CONFIRMED.format(count=count)) if count else await _losses(turn, words)


COMMANDS = [
    Command("sae", _list, "SAE", ["SAE"], only_looks=True),
    Command(r"导出\s*sae", _export, "SAE", ["导出SAE"], only_looks=True),
    Command(
        rf"关闭\s*sae[\s:]*(?=[a-z0-9]|#\d)(?:{CODE})?\s*(?:{NUMBER})?[\s,:]*(?P<outcome>.*)",
        _close,
        "SAE",
        ["关闭SAE P001（PI）"],
    ),
    Command(f"{RECORD}(?P<act>{'|'.join(sae_records.ACTS)})?", _act),
    Command(RECORD + wording.SAME_AS.format(number=r"(?P<other>\d{1,15})"), _merge),
    Command(rf"{CODE}\s*{wording.START}", _start),
    Command(rf"{CODE}\s*的?获知时间[\s:是]*(?P<when>[^\n]+)", _learned),
    Command(rf"{CODE}[\s是]*(?P<when>[^\n,]{{2,16}}){LEARNT}", _learned_if_a_time),
    Command("数据缺失|确认缺失", _losses),
    Command(rf"确认缺失\s*{NUMBER}", _confirm_losses),
]
