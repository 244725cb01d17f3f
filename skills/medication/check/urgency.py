"""Telling an emergency from a prescription, since an emergency must never get a PASS."""

import re

from skills.medication import words
from skills.medication.reading.reader import Message
from skills.medication.rules.graph import ConflictGraph

_EMERGENCIES = frozenset(words.listed("emergencies"))
_TOO_MUCH = re.compile(
    "过量(?![会的史])|中毒(?![剂量性史])|误[服吃食]|解毒|一[次下口]子?气?[吃服吞喝]了|吞[了下服]|整[瓶盒]|自杀|轻生|overdose"
)
_CRISIS = re.compile("抢救|急救|紧急(?!避孕)|不省人事|叫不醒|止不住|喘不[上过]|意识[不丧]")


def is_overdose(message: Message) -> bool:
    poisoned = any(
        "中毒" in e.text[-2:] and "酸" not in e.text for e in message.facts.entities if e.status == "present"
    )
    return poisoned or bool(
        _TOO_MUCH.search(message.skeleton) and (message.facts.names_drugs or "药" in message.skeleton)
    )


def is_urgent(graph: ConflictGraph, message: Message) -> bool:
    present = (e for e in message.facts.entities if e.status == "present" and e.kind != "drug")
    in_crisis = any(entity.name in _EMERGENCIES for entity in present)
    return in_crisis or is_overdose(message) or bool(message.facts and _CRISIS.search(message.skeleton))
