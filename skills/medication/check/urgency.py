"""Telling an emergency from a prescription, since an emergency must never get a PASS."""

import re
from dataclasses import replace

from skills.medication import words
from skills.medication.check.verdict import Question, Verdict
from skills.medication.concepts import INJECTED
from skills.medication.facts import Entity
from skills.medication.reading.reader import Message
from skills.medication.rules.graph import ConflictGraph

_EMERGENCIES = frozenset(words.listed("emergencies"))
_CRITICAL_POTASSIUM = 6.5  # mmol/L
_CRITICAL_PRESSURE = 80  # mmHg, systolic
_MANY_TABLETS = re.compile(r"(?<![*x×/\d共])(?:[2-9]\d|\d{3}|[二三四五六七八九几]十.?)多?[片粒颗]")
_SWALLOWED = re.compile(
    "误[服吃食]|一[次下口]子?气?[吃服吞喝]了|吞[了下]|(?<![片粒水])吞服|整[瓶盒]|自杀|轻生|[DU][吃喝打]多了(?![会有的])|吃多了[DU]"
    f"|[吃服]了(?:{_MANY_TABLETS.pattern}|[一半大]+[瓶把][DU药])"
    r"|(?:took|swallowed) (?:[1-9]\d+ (?:tablets|pills)|a (?:whole )?bottle)"
    "|D给?[吃吞喝]了(?:好[几多]|很多|不少)(?![年月天日周次回久个])|把[^,。;]{1,6}的[DU药]给?[吃吞喝]了|[一半整大]瓶[DU]给?[吃吞喝]了|偷吃了?[^,。;]{0,6}[DU药]"
)
_TOO_MUCH = re.compile(f"过量(?![会的史])|中毒(?![剂量性史])|解毒|overdose|{_SWALLOWED.pattern}")
_CRISIS = re.compile("抢救|急救|紧急(?!避孕)|不省人事|叫不醒|止不住|喘不[上过]|意识[不丧]|心跳骤?停|心肺复苏")
_JUST_NOW = re.compile("刚|现在|正在|突然|今|[发出][生现]|后")
_DENIED = re.compile("(?:(?<![^,。; ])无(?![法力]|明?显?[诱原]因)|否认)[^,。; ]*")
_ALREADY_TAKEN = re.compile("[吃服喝打用输]了[^,。;]{0,4}D|D[以之]?后")
_ENDS_IN_AN_ORDER = re.compile("[,;。:\n ][^,;。:\n D]*D[^D]*$")

_ASK_OVERDOSE = Question("可能是过量或中毒，请先联系急诊。用了什么药、多少、在什么时候？", "急症")
_ASK_CRISIS = Question("可能是急症，请先联系急诊或抢救团队。要用什么药、多大剂量、什么途径？", "急症")
_ONLY_THE_ORDER = "这是急症用药，核对不能代替现场判断"


def is_overdose(message: Message) -> bool:
    poisoned = any(
        "中毒" in e.text[-2:] and "酸" not in e.text for e in message.facts.entities if e.status == "present"
    )
    counted = "吃了D" in message.skeleton and any(_MANY_TABLETS.search(drug.order) for drug in message.facts.drugs)
    said = _TOO_MUCH.search(message.skeleton) and (message.facts.names_drugs or "药" in message.skeleton)
    return poisoned or counted or bool(said)


def is_urgent(graph: ConflictGraph, message: Message) -> bool:
    present = (e for e in message.facts.entities if e.status == "present" and e.kind != "drug")
    if _is_an_allergy_history(graph, message):
        present = (entity for entity in present if entity.name != "过敏性休克")
    in_crisis = any(entity.name in _EMERGENCIES or _is_critical(entity) for entity in present)
    return (
        in_crisis or is_overdose(message) or bool(message.facts and _CRISIS.search(_DENIED.sub("", message.skeleton)))
    )


def _is_an_allergy_history(graph: ConflictGraph, message: Message) -> bool:
    """Nobody in shock is choosing the next antibiotic: 青霉素过敏性休克，能用头孢吗."""
    drugs = message.facts.drugs
    choosing = bool(drugs) and all(drug.asked_about and _is_an_antibiotic(graph, drug) for drug in drugs)
    return choosing and not _JUST_NOW.search(message.skeleton)


def _is_an_antibiotic(graph: ConflictGraph, drug: Entity) -> bool:
    concept = graph.knowledge.concepts.get(drug.name)
    return any("抗菌药" in graph.tags(name) for name in (concept.ingredients or [drug.name] if concept else ()))


def _is_critical(entity: Entity) -> bool:
    if entity.name == "子痫前期":  # the rules know eclampsia by that name too
        return entity.text == "子痫"
    if entity.name == "sbp":
        return entity.value is not None and entity.value.high < _CRITICAL_PRESSURE
    return entity.name == "potassium" and entity.value is not None and entity.value.low >= _CRITICAL_POTASSIUM


def heed(graph: ConflictGraph, message: Message, verdict: Verdict) -> Verdict:
    """A verdict that stands alone asks about an emergency. Where its treatment is ordered with a dose, it says so."""
    if not is_urgent(graph, message):
        return verdict
    overdose = is_overdose(message)
    if remedy(message, verdict) if overdose else _has_an_order(message, verdict):
        return replace(verdict, precautions=[_ONLY_THE_ORDER, *verdict.precautions])
    question = _ASK_OVERDOSE if overdose else _ASK_CRISIS
    return replace(verdict, questions=[question, *verdict.questions], urgent="overdose" if overdose else "crisis")


def _has_an_order(message: Message, verdict: Verdict) -> bool:
    """A dose that was taken already may be the cause: 吃了安定2片，叫不醒."""
    dosed = sum(bool(order.dose or order.checked) for order in verdict.orders)
    return dosed > len(_ALREADY_TAKEN.findall(message.skeleton))


def remedy(message: Message, verdict: Verdict) -> Entity | None:
    """The last drug, if its dose is a remedy's, as in 吗啡过量，纳洛酮0.4mg iv, and not the poison's."""
    if not (_has_an_order(message, verdict) or len(verdict.orders) > 1) or not verdict.orders[-1].dose:
        return None
    sign = _TOO_MUCH.search(message.skeleton)
    follows = "D" not in message.skeleton or _ENDS_IN_AN_ORDER.search(message.skeleton, sign.end() if sign else 0)
    injected = verdict.facts.drugs[-1].route in INJECTED
    taken = _SWALLOWED.search(message.skeleton) or _ALREADY_TAKEN.search(message.skeleton)
    return verdict.facts.drugs[-1] if follows and (injected or not taken) else None
