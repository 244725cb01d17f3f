"""The model's words against the conflict graph. No stage shows a string that has not been through here.

Any mention of a drug counts as a recommendation, whatever the wording, with four exceptions: a clause that only says
to avoid or stop it, a drug named as a cause, an allergy or a stopped drug that the doctor reported, and the class of a
drug that has passed.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic

from engine.text.clauses import clauses, map_clauses, sentences
from engine.text.folding import fold
from engine.text.markdown import plain
from skills.case.workup.patient import as_facts, worded
from skills.case.workup.state import Case, DrugCheck, Risk
from skills.case.workup.work import AnyDraft, Work, map_text
from skills.medication.interface import Entity, Facts, Finding, Verdict, names_no_drug, reassures

_SPLIT_WORD = re.compile(r"(?<=[一-鿿])[ *_·-]+(?=[一-鿿])")
# These two run over a clause with each name replaced by §.
_ONLY_AVOIDS = re.compile(
    r"\W*(?:应当?|需要?|须|建议|立即|请|暂时?|严格|患者)*(?:避免|禁[用止]|忌用|停用?|暂停|勿|不[要宜可应]|avoid|stop|discontinue|hold)"
    r"(?:再|自行|同时|[使服合联]?用)*(?:[§、/（）()和及或与等类药物 ]|其[他它]|and|or)+(?:加重§+)?",
    re.IGNORECASE,
)
_CAUSE = re.compile(
    r"§类?药?物?(?=相关|所致|导致|引起|诱[发导]|过量|中毒|[- ](?:induced|associated|related|toxicity|overdose))"
)
_PRESCRIBES = re.compile(
    r"\d ?(?:mg|g|ml|iu|毫克|克|片|粒)|[qbt]i?d\b|每[日天]|继续|恢复|重启|再用|改用|首选|resum|restart|continu",
    re.IGNORECASE,
)
_OF_DRUGS = re.compile("[药服]|继续|照常|放心|安全|冲突|禁忌|相互作用|[合联]用|safe", re.IGNORECASE)
_ASKS = re.compile("[？?吗]|是否|有无|有没有|请(?:补充|提供|说明|确认)")
_HISTORY = re.compile(
    "过敏|[吃用服]过|在[吃用服]|曾|既往|近期|最近|长期|史|(?:是否|有无|有没有)[服使]用|allerg|history|taking|taken",
    re.IGNORECASE,
)
_SUGGESTS = re.compile("建议|考虑|可[以否]|能否|[先试加换改]用|给予|start|give|try|consider", re.IGNORECASE)
_CITES = re.compile(
    r"https?:|www\.|\bdoi\b|pmid|et al|《[^》]*》|\[\d+\]|指南|共识|文献|guideline|uptodate|cochrane|nejm|lancet|jama",
    re.IGNORECASE,
)
_ATTRIBUTION = re.compile(r"^(?:根据|依据|参考|参照|按照?|per |according to )[^，,]*[，,] ?", re.IGNORECASE)
_CODE = re.compile(
    r"[（(]? ?(?:(?:ICD(?:-?\d+)?(?:-CM)?(?:-3)?|(?:MS-|CHS-)?DRGs?|编码)[ :：为是组]*[A-Z]{0,2}\d[\dA-Z.]*"
    r"|(?<![\dA-Z.])(?:[A-Z](?P<number>\d\d\.[\dX]+)[A-Z]?|\d\d\.\d[\dX]{3,}))(?: ?[）)])?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Passed(Generic[AnyDraft]):
    """A draft with what may not be shown left out, and the drugs that it named on either side."""

    draft: AnyDraft
    shown: Facts
    stopped: list[Finding]
    withheld: int


class Screen:
    def __init__(self, case: Case, work: Work, risks: Sequence[Risk]) -> None:
        self._checker = work.checker
        # The graph lets the doctor's 既往胃溃疡 outrank a model's 胃溃疡, but a relapse is what is being treated.
        past = {entity.name for entity in work.facts.entities if entity.status == "past"}
        self._facts = work.facts + as_facts(risk for risk in risks if risk.diagnosed and risk.name in past)
        self._risks = as_facts(risks)
        self._own_words = case.own_words
        self._reported = {(e.name, e.status) for e in work.facts.entities if e.status != "present"}
        self._reported |= {(risk.name, risk.status) for risk in risks if risk.status == "allergy"}

    def judge(self, proposed: Facts) -> Verdict:
        """The patient with these drugs. A route that the model gave can add a finding, and takes none away."""
        names = {drug.name for drug in proposed.drugs}
        # To go on with a drug is not to take it twice.
        others = [e for e in self._facts.entities if not (e.name in names and e in self._facts.drugs)]
        patient = Facts(others, self._facts.unknown)
        unrouted = Facts(list({d.name: replace(d, route="") for d in proposed.drugs}.values()), proposed.unknown)
        verdict = self._checker.judge(patient + unrouted, self._risks)
        routed = [drug for drug in (*self._facts.drugs, *proposed.drugs) if drug.route and drug.name in names]
        if routed:
            rest = [drug for drug in unrouted.drugs if all(drug.name != other.name for other in routed)]
            both = Facts([*rest, *(replace(drug, text=drug.name) for drug in routed)])
            verdict = verdict.keeping(self._checker.judge(patient + both, self._risks))
        return verdict

    def check(self, proposed: Facts) -> DrugCheck | None:
        return worded(self.judge(proposed)) if proposed.names_drugs else None

    def passed(self, draft: AnyDraft, beside: Facts | None = None) -> Passed[AnyDraft]:
        """`beside` holds the drugs that are recommended with this text."""
        beside = beside or Facts()
        named: dict[str, Facts] = {}

        def read(text: str) -> str:
            if (text := self.tidy(text)) not in named:
                named[text] = self._recommended(text, beside)
            return text

        draft = map_text(draft, read)
        brought_up = sum(named.values(), Facts())
        verdict = self.judge(beside + Facts([replace(d, aside=True) for d in brought_up.drugs]))
        stopped, withheld = list[Finding](), set[str]()
        for text, facts in named.items():
            alerts = about(verdict.alerts, facts.drugs)
            forbidding = [finding for finding in alerts if finding.severity == "contraindicated"]
            at_stake = alerts if facts.drugs else verdict.alerts and _OF_DRUGS.search(text)
            if forbidding or (at_stake and reassures(text)):
                stopped += (forbidding or alerts)[:1]
                withheld.add(text)
        return Passed(
            map_text(draft, lambda text: "" if text in withheld else text),
            sum((facts for text, facts in named.items() if text not in withheld), Facts()),
            list(dict.fromkeys(stopped)),
            len(withheld),
        )

    def question(self, text: str) -> str:
        """A question may ask about the past use of any drug. Whatever else it says of one must pass like other text."""
        text = self.tidy(text)
        only_asks = not (_SUGGESTS.search(text) or _PRESCRIBES.search(text) or reassures(text))
        kept = []
        for sentence in sentences(text):
            asks = only_asks and _ASKS.search(sentence)
            rest = "，".join(each for each in clauses(sentence) if not (asks and _HISTORY.search(each)))
            drugs = self._recommended(rest, Facts())
            verdict = self.judge(drugs)
            doubtful = drugs.names_drugs and verdict.action != "PASS"
            if not (doubtful or (verdict.alerts and reassures(sentence))):
                kept.append(sentence)
        return "".join(kept).strip()

    def tidy(self, text: str) -> str:
        """One line, so that it cannot pose as a finding, and without the model's own codes and citations."""
        text = " ".join("".join(char for char in plain(text) if unicodedata.category(char) != "Cf").split())
        if _CITES.search(text):
            unattributed = (_ATTRIBUTION.sub("", sentence) for sentence in sentences(text))
            text = "".join(sentence for sentence in unattributed if not _CITES.search(sentence)).strip()
        # T38.9 is a temperature when the doctor gave that number.
        return _CODE.sub(lambda code: code[0] if code["number"] and code["number"] in self._own_words else "", text)

    def _recommended(self, text: str, beside: Facts) -> Facts:
        text = rejoined(text)
        if not self._checker.reader.may_be_medical(text):
            return Facts()
        describes = not (reassures(text) or _PRESCRIBES.search(text))
        found = self._checker.read(map_clauses(text, self._unless_harmless) if describes else text)
        drugs = [
            proposal(entity)
            for entity in found.entities
            if entity.kind == "drug" and not (describes and (entity.name, entity.status) in self._reported)
        ]
        if describes and not _SUGGESTS.search(text):
            # Beside 莫西沙星, the words 喹诺酮类 and 抗生素 mean that drug.
            restated = {kind for drug in beside.drugs for kind in self._checker.kinds(drug.name)}
            drugs = [d for d in drugs if d.name not in restated or self._checker.ingredients(d.name) == [d.name]]
        return Facts(drugs, [name for name in found.unknown if not names_no_drug(fold(name.text))])

    def _unless_harmless(self, clause: str) -> str:
        spans = self._checker.spans(clause)
        outline = clause
        for start, end in spans:
            outline = outline[:start] + "§" * (end - start) + outline[end:]
        if _ONLY_AVOIDS.fullmatch(outline):
            return ""
        for start, end in reversed(spans):
            if _CAUSE.match(outline, end - 1):
                clause = clause[:start] + clause[end:]
        return clause


def rejoined(text: str) -> str:
    """阿 莫 西 林 is one word."""
    return _SPLIT_WORD.sub("", text)


def proposal(drug: Entity, route: str = "") -> Entity:
    """As a drug to be taken, under the rule base's name for it."""
    return Entity(drug.name, drug.name, "drug", route=drug.route or route)


def about(findings: Iterable[Finding], drugs: Iterable[Entity]) -> list[Finding]:
    names = {drug.name for drug in drugs}
    return [finding for finding in findings if any(subject.text in names for subject in finding.subjects)]


def refusal(findings: Iterable[Finding]) -> DrugCheck | None:
    ordered = sorted(dict.fromkeys(findings), key=Finding.order)
    return worded(Verdict(Facts(), ordered)) if ordered else None
