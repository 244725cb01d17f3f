"""Calculators in chat, and as one tool for the model."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field

from engine.errors import UserError
from engine.text.numerals import DECIMAL
from engine.turn.answer import Part, Receipt
from engine.turn.commands import Command, Words
from engine.turn.skill import Skill
from engine.turn.tools import Tool, cued_in_studies
from engine.turn.turn import Turn
from skills.medication.calculators import drugs, patient
from skills.medication.check.body import Body
from skills.medication.check.dosing import steps_of
from skills.medication.check.gross import areas
from skills.medication.check.regimens import Step
from skills.medication.interface import CALCULATED, Checker, Entity, Facts, Medication

Name = Literal["kidney", "bsa", "qtc", "child_pugh", "cha2ds2_vasc", "calcium", "ml", "pump", "equivalent", "calvert"]

MAX_CHARS = 400
_OF_THE_PATIENT = {
    "kidney": patient.kidney,
    "bsa": patient.surface,
    "qtc": patient.qtc,
    "child_pugh": patient.liver,
    "cha2ds2_vasc": patient.stroke_risk,
    "calcium": patient.calcium,
}
_OF_DRUGS = {"pump": drugs.pump, "ml": drugs.volume, "equivalent": drugs.equivalents, "calvert": drugs.carboplatin}
# A name with a number after it gives a value; without one it asks for it.
_ASKED_FOR = {
    "kidney": "(?:肌酐)?清除率|肾小球滤过率|crcl|ccr|egfr|ckd-epi|cockcroft",
    "bsa": "体表面积|bsa",
    "qtc": "qtc",
    "child_pugh": "child(?:[- ]?pugh)?+|肝功能分级",
    "cha2ds2_vasc": "cha2?ds2?[- ]?vasc",
    "calcium": "[校纠]正后?的?血?钙|血?钙[校纠]正",
    "calvert": "auc",
    "pump": "泵速|泵(?:多少|几)(?:ml|毫升)|多少(?:ml|毫升)(?:/h|每小时)|每小时泵?多少|多少[μu]g/kg",
    "ml": "(?:多少|几)(?:ml|毫升)",
    "equivalent": "换算|等效|当量|相当于|折合",
}
_NAMED = {
    name: re.compile(f"(?:{words})(?![ :为是]{{0,2}}(?:\\d++(?!岁|kg)|[abc](?![a-z])))")
    for name, words in _ASKED_FOR.items()
    if name != "calvert"  # which is asked for by giving an AUC
}
_ASKS_MORE = re.compile(r"怎[么样](?!算)|什么|啥|哪|吗|([一-鿿])不\1")
_ASKS = "算|多少|几|评分|分级|泵速|等效|当量|相当于|折合"


def calculate(checker: Checker, name: str, facts: Facts) -> str:
    body = Body(checker.graph, facts)
    if name in _OF_THE_PATIENT:
        return "\n".join(_OF_THE_PATIENT[name](body))
    if facts.unknown:
        raise UserError(f"“{facts.unknown[0].text}”没有认出是哪种药，没有计算。")
    high, low = (
        _OF_DRUGS[name](_steps(checker, body, each)) for each in (facts.drugs, map(drugs.low_end, facts.drugs))
    )
    return "\n".join(high if high == low else _both_ends(low, high))


def _steps(checker: Checker, body: Body, ordered: Iterable[Entity]) -> list[Step]:
    """Each drug's first step. One with no dose gets its table too, since it may be what another is converted to."""
    first = (steps_of(checker.graph, body, drug)[0] for drug in ordered if drug.regimen)
    return [Step(each.drug, each.regimen, checker.graph.doses.of(each.drug.name), body, each.tags) for each in first]


def _both_ends(low: list[str], high: list[str]) -> list[str]:
    lines: list[str] = []
    for same, run in groupby(zip(low, high, strict=True), lambda pair: pair[0] == pair[1]):
        lows, highs = zip(*run, strict=True)
        lines += lows if same else ["按下限：", *lows, "按上限：", *highs]
    return lines


class CalculatorsSkill(Skill):
    name = "formulas"

    def __init__(self, medication: Medication) -> None:
        self._medication = medication
        needed = cued_in_studies("算", "剂量", "mg", "ml", "肌酐", "体表", "评分", "qtc", "泵")
        self.tools = [Tool.from_function(self.calculate, needed=needed, activity="正在计算…")]
        pattern = f"(?=.{{0,{MAX_CHARS}}}$)(?=.*\\d)(?=.*(?:{_ASKS}))(?=.*(?:{'|'.join(_ASKED_FOR.values())})).*"
        examples = "算肌酐清除率 男 78岁 55kg 肌酐120", "泼尼松30mg换算成甲泼尼龙"
        self.commands = [Command(pattern, self._answer, "剂量和评分", examples)]

    async def calculate(
        self,
        turn: Turn,
        what: Name,
        values: Annotated[str, Field(max_length=MAX_CHARS, description="用户给的数值和医嘱，如 男 78岁 55kg 肌酐120")],
    ) -> Part | str:
        """临床计算。ml：按体重折成毫升；pump：泵速；equivalent：激素或阿片等效剂量；calcium：校正钙；calvert：卡铂按AUC。"""
        checker = await self._medication.current()
        try:
            working = calculate(checker, what, checker.read(values))
        except UserError as error:
            return str(error)
        said = set(re.findall(DECIMAL, turn.sources))
        if own := [number for number in dict.fromkeys(re.findall(DECIMAL, values)) if number not in said]:
            working += f"\n（其中 {'、'.join(own)} 是模型给的数，请核对）"
        # One drug may need several amounts, such as a bolus and a maximum. A patient has one clearance.
        return Receipt(working, key=f"{self.name}:{what}:{values if what in ('ml', 'pump') else ''}")

    async def _answer(self, turn: Turn, words: Words) -> Part | None:
        checker = await self._medication.current()
        facts = checker.read(words[0])
        wanted = [name for name, pattern in _NAMED.items() if pattern.search(words.match[0])]
        if facts.names_drugs:
            # A verdict shows the patient's values by itself.
            by_area = any(areas(drug) and not (drug.regimen and drug.regimen.has_amount) for drug in facts.drugs)
            wanted = ["calvert"] if by_area else [name for name in wanted if name in _OF_DRUGS][:1]
        else:
            wanted = [name for name in wanted if name in _OF_THE_PATIENT and facts]
        dosed = any(areas(drug) or (drug.regimen and drug.regimen.has_amount) for drug in facts.drugs)
        if not wanted or (facts.names_drugs and not dosed):
            return None
        try:
            text = "\n".join(calculate(checker, name, facts) for name in wanted)
        except UserError:
            if turn.engine.model and facts.names_drugs:  # it may find in an order what code did not
                return None
            raise
        if not facts.names_drugs:
            self._medication.set_patient(turn, facts)
        elif wanted != ["equivalent"] or any(
            f.kind not in ("duplicate", "drug_drug") for f in checker.judge(facts).alerts
        ):
            await self._medication.check_with(turn, Facts(), is_the_answer=False)
        asks_more = _ASKS_MORE.search(words.match[0]) or (wanted == ["calvert"] and facts.drugs[1:])
        if not (turn.engine.model and asks_more):
            if not turn.answer.safety:
                turn.advise()
            return Receipt(text)
        turn.answer.add(Receipt(text, key=CALCULATED))
        return None  # the rest of the question is the model's
