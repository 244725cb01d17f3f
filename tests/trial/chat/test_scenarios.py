"""The forty chat lines of skills/trial/scenarios.json, with a scripted model."""

import json
from importlib.resources import files

from tests.support.fakes.model import call

SCENARIOS = json.loads(files("skills.trial").joinpath("scenarios.json").read_text("utf-8"))


async def faults_of(bot, who, turn):
    bot.model.script(*(call(each["tool"], **each["arguments"]) for each in turn["calls"]), turn.get("answer", "好的。"))
    before = len(bot.wecom.shown)
    reply = await bot.ask(who, turn["say"])
    await bot.work()
    shown = bot.wecom.shown[before:]
    faults = [f"lacks {text}" for text in turn["must"] if text not in reply]
    faults += [f"has {text}" for text in turn["must_not"] if text in reply]
    for other, text in turn.get("sends", {}).items():
        faults += (
            [] if sum(each.user == other and text in each.text for each in shown) == 1 else [f"{other} not told once"]
        )
    if turn.get("sends") == {} and any(each.user != who for each in shown):
        faults.append("somebody was told")
    if "file" in turn and not any(each.file and each.text.endswith(turn["file"]) for each in shown):
        faults.append("no file")
    return [f"{turn['say']}: {faults}\n{reply}"] if faults else []


async def test_the_forty_lines(start_trial):
    bot, faults = await start_trial(now=SCENARIOS["now"]), []
    assert [scenario["line"] for scenario in SCENARIOS["scenarios"]] == list(range(1, 41))
    for scenario in SCENARIOS["scenarios"]:
        bot.clock.set(SCENARIOS["now"])
        await bot.db.execute(
            """DELETE FROM conversation; DELETE FROM memory; DELETE FROM trial_note; DELETE FROM trial_handover;
               DELETE FROM trial_clock WHERE opened_by IS NOT NULL"""
        )
        for turn in scenario["turns"]:
            faults += await faults_of(bot, scenario["who"], turn)
    assert not faults, "\n\n".join(faults)
