"""Labelled messages, and whether a verdict meets its label. Those under cases/ are model-written and model-labelled."""

import json
from pathlib import Path

CASES = Path(__file__).with_name("cases")
ACTIONS = {"alert": ("BLOCK", "CLARIFY", "WARN"), "quiet": ("PASS", "CLARIFY"), "clarify": ("BLOCK", "CLARIFY", "WARN")}


def read_cases(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def _names(finding, part):
    return any(part in subject["text"] for subject in finding["subjects"])


def all_found(case, verdict):
    return all(any(_names(f, a) and _names(f, b) for f in verdict["findings"]) for a, b in case.get("pairs", ()))


def all_found_loosely(case, verdict):
    """By an alert whose two subjects overlap the label's words, for labels as long as 正在哺乳."""

    def names(finding, part):
        return any(part in subject["text"] or subject["text"] in part for subject in finding["subjects"])

    alerts = [finding for finding in verdict["findings"] if finding["severity"] != "minor"]
    return all(any(names(f, a) and names(f, b) for f in alerts) for a, b in case.get("pairs", ()))


def caught(case, verdict, kinds=None):
    """Whether a prescription's error raised an alert about its drug."""
    alerts = [f for f in verdict["findings"] if f["severity"] != "minor" and (not kinds or f["kind"] in kinds)]
    named = (part for f in alerts for subject in f["subjects"] for part in subject.values())
    drug = case.get("drug", "")
    return any(drug in part or (len(part) > 1 and part in drug) for part in named)


def meets(case, verdict):
    wrongly_named = any(_names(finding, part) for finding in verdict["findings"] for part in case.get("absent", ()))
    actions = [case["want_action"]] if "want_action" in case else ACTIONS[case["expect"]]
    return verdict["action_type"] in actions and all_found(case, verdict) and _read(case, verdict) and not wrongly_named


def _read(case, verdict):
    """Whether each drug was read or called unknown, and no word was wrongly taken for a disease."""
    named = [entity["text"] for entity in verdict["entities"]] + verdict["unrecognised"]
    had = {e["text"] for e in verdict["entities"] if (e["kind"], e["status"]) == ("condition", "present")}
    accounted_for = all(any(drug in text for text in named) for drug in case.get("must_read", ()))
    return accounted_for and had.isdisjoint(case.get("not_present", ()))
