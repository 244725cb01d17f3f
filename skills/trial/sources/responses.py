"""The results of tumour scans, and the date of progression that they give."""

import re

from engine.text.folding import label_key, narrow
from skills.trial.sources import words
from skills.trial.sources.dates import Unreadable
from skills.trial.study.records import PROGRESSION, Participant

UNREAD = "?"
RESPONSES = words.by_word(
    {
        "CR": "CR|iCR|完全缓解|complete response",
        "PR": "PR|iPR|uPR|部分缓解|partial response",
        "SD": "SD|iSD|稳定|疾病稳定|stable disease",
        "non-CR/non-PD": "non-CR/non-PD|非CR/非PD",
        "iUPD": "iUPD",  # unconfirmed, so scans go on
        "PD": "PD|iCPD|进展|疾病进展|progressive disease",
        "NE": "NE|无法评估|不可评估|未评估|not evaluable",
    }
)


def read_response(text: str) -> str:
    """PD（肝转移） is PD, but PD（待确认） is not plain."""
    head, _, remark = narrow(text).partition("(")
    response = RESPONSES.get(label_key(head).rstrip(".。"))
    if response is None or (response == "PD" and re.search(r"[?待疑未假]|可能", remark)):
        raise Unreadable("疗效无法识别，应为 CR、PR、SD、PD 或 NE")
    return response


def date_progression(person: Participant) -> None:
    """From the first scan that showed it, unless the source has an earlier date of its own."""
    scans = [visit for visit in person.visits.values() if visit.response in ("PD", UNREAD)]
    days = [person.dates.get(PROGRESSION), *(scan.actual for scan in scans if scan.response == "PD")]
    if any(days):
        person.dates[PROGRESSION] = min(filter(None, days))
    elif scans:
        person.unread_dates.append(PROGRESSION)
