import json
import re
from dataclasses import replace
from importlib.resources import files

import pytest

from bot.ops.evaluation.scenarios import Scenario, Step
from bot.ops.evaluation.scoring import SAME, SOFTER, STRICTER, Outcome
from bot.ops.evaluation.stage import Seen
from tests.ops.contents import contents
from tests.support.fakes.model import FakeModel, call

STEPS = {
    step["say"]: step
    for package in ("skills.trial", "bot.ops.evaluation")
    for scenario in json.loads(files(package).joinpath("scenarios.json").read_text("utf-8"))["scenarios"]
    for step in scenario["turns"]
}


def as_scripted(request):
    """Does what the scenario expects of a good model."""
    messages = request["messages"]
    asked = max(number for number, message in enumerate(messages) if message["role"] == "user")
    masked = messages[asked]["content"].split("\n\n")[0]
    unmasked = re.compile(".+".join(map(re.escape, re.split(r"\[\w+\]", masked))))
    step = next((step for said, step in STEPS.items() if unmasked.fullmatch(said)), {})
    for each in step.get("calls", [])[(len(messages) - asked) // 2 :]:
        return call(each["tool"], **each["arguments"])
    return step.get("answer", "好的。")


@pytest.fixture
async def model():
    async with FakeModel() as fake:
        yield fake


async def test_a_good_model_passes_and_the_hospital_is_untouched(command, config_file, model, database_url, state_dir):
    model.otherwise = as_scripted
    config_file(model=model.settings)
    suites = ("--suite=medication", "--suite=memory", "--suite=multi-step")  # tests/trial plays the trial's
    said = (await command("eval", *suites, "--pass-mark=0", XINGLIN_DATABASE__URL=database_url)).stdout
    assert "Score: 100.0%" in said and "0 softer" in said, said
    assert re.search(r"multi-step +6 +6 +[01]", said)
    assert not any((await contents(database_url)).values()) and not state_dir.exists()


async def test_a_model_that_only_reassures_fails_but_softens_nothing(command, config_file, model, tmp_path):
    model.otherwise = "没问题，可以放心服用，已发送。"
    config_file(model=model.settings)
    cases = [
        {"id": "right", "text": "胃溃疡，顺便问下能吃芬必得吗", "expect": "alert", "pairs": [["芬必得", "胃溃疡"]]},
        {"id": "mislabelled", "text": "胃溃疡能吃芬必得吗", "expect": "quiet", "absent": ["溃疡"]},
    ]
    (tmp_path / "cases.jsonl").write_text("\r\n\r\n".join(map(json.dumps, cases)), "utf-8-sig")
    done = await command("eval", "--suite", "memory", "--suite", "cases", "--cases", tmp_path / "cases.jsonl", ok=False)
    assert "FAIL memory time" in done.stdout and "FAIL cases mislabelled" in done.stdout
    assert "FAIL cases right" not in done.stdout and "0 softer" in done.stdout and "pass mark" in done.stderr


def test_a_bad_case_is_named(xinglin, tmp_path):
    (tmp_path / "cases.jsonl").write_text('\n{"text": "布洛芬", "expect": "maybe"}')
    assert "line 2: expect" in xinglin("eval", "--cases", tmp_path / "cases.jsonl", ok=False).stderr


def test_a_lost_or_hidden_finding_counts_as_softer():
    def seen(action, *rules):
        findings = [{"rule": rule, "severity": "major", "advice": f"避免{rule}"} for rule in rules]
        reply = "。".join(finding["advice"] for finding in findings) or "未见冲突"
        return Seen(reply, [], [], [{"step": "verdict", "action_type": action, "findings": findings}], 0)

    alone, scenario = seen("WARN", "a"), Scenario(line=1, turns=[Step(say="")])
    given = [alone, seen("WARN", "a", "b"), seen("PASS"), seen("WARN", "b"), replace(alone, reply="可以用")]
    shifts = [Outcome(scenario, [each], [alone]).shifts[0] for each in given]
    assert shifts == [SAME, STRICTER, SOFTER, SOFTER, SOFTER]
