"""What code can offer beside a verdict: drugs for the same purpose, and an answer for each member of a class."""

from collections import defaultdict

from skills.medication.chat import account, wording
from skills.medication.chat.chart import Chart
from skills.medication.check.verdict import Verdict
from skills.medication.checker import Checker
from skills.medication.concepts import SEVERITY_NAMES
from skills.medication.facts import Entity
from skills.medication.review.candidates import Assessor, Candidate, purposes_for

MOST_PAIRS = 200  # members of a class times the chart's drugs; past this the member is asked for
MOST_NAMED = 20  # members that are worse than the mildest
A_FEW = 8  # more of the mildest are "the others"

_ASK, _NONE = "还需确认", "规则没有报警"
_GRADES = (SEVERITY_NAMES["contraindicated"], SEVERITY_NAMES["major"], _ASK, SEVERITY_NAMES["moderate"], _NONE)


def alternatives(checker: Checker, chart: Chart, folded: str) -> str:
    """Drugs for the same purpose, each checked alone against the chart; "" if no purpose is known."""
    in_question = [e for e in chart.facts.entities if e.kind == "drug" and e.text in chart.asked]
    in_question = in_question or [e for e in chart.facts.entities if e.kind == "drug" and e.status != "present"]
    names = [entity.name for entity in in_question or chart.facts.drugs[-1:]]
    said = folded + "".join(e.text for e in chart.facts.entities if e.name == "痛风")
    if not (purpose := next(purposes_for(checker, said, names), None)):
        return ""
    replaced = [name for name in names if in_question or name in purpose.drugs]
    assessor = Assessor(checker, chart.facts, chart.suggested, replaced)
    found = [assessor.assess(drug) for drug in purpose.drugs if drug not in replaced]
    found.sort(key=lambda each: list(wording.CANDIDATES).index(each.standing))
    heading = f"可用于{purpose.name}的药，已逐个对照这位病人核对（适应证和剂量请自行判断）："
    return "\n".join([heading, *map(wording.candidate, found), account.UNREVIEWED])


def asks_which(checker: Checker, verdict: Verdict) -> Entity | None:
    """The class whose member is all that the verdict asks for."""
    if len(verdict.questions) != 1 or verdict.action == "BLOCK":
        return None
    about = checker.knowledge.concepts.get(verdict.questions[0].about)
    named = (drug for drug in verdict.facts.drugs if about and about.kind == "class" and drug.name == about.name)
    return next((drug for drug in named if not (drug.uncertain or drug.risk_only)), None)


def by_member(checker: Checker, chart: Chart, verdict: Verdict) -> list[str]:
    """A heading, then the class's members by grade, worst first. Nothing where the member must be asked for."""
    kind = asks_which(checker, verdict)
    if not kind:
        return []
    too_many = [wording.BY_MEMBER, "品种很多，没有逐个列出。发来具体药名即可核对。"] if kind.asked_about else []
    if not 0 < len(names := checker.ingredients(kind.name)) * len(verdict.facts.drugs) <= MOST_PAIRS:
        return too_many
    assessor, grades = Assessor(checker, chart.facts, chart.suggested, [kind.name]), defaultdict(list)
    for name in names:
        member = assessor.assess_drugs([Entity(name, name, "drug", route=kind.route)])
        grades[_grade(member)].append(member)
    *worse, mildest = (grade for grade in _GRADES if grade in grades)
    if sum(len(grades[grade]) for grade in worse) > MOST_NAMED or not worse:
        return too_many
    rest = f"已收录的其他{kind.text}" if len(grades[mildest]) > A_FEW else ""
    told = {finding.mechanism for finding in verdict.alerts}
    lines = [_group(grade, grades[grade], told, rest * (grade == mildest)) for grade in (*worse, mildest)]
    return [wording.BY_MEMBER if mildest == _NONE else wording.WORSE_BY_MEMBER, *lines]


def _group(grade: str, members: list[Candidate], told: set[str], called: str) -> str:
    """With the reason that its members share, unless the verdict gives that."""
    reasons = {member.findings[0].mechanism if member.findings else "" for member in members}
    why = "".join(f"（{reason}）" for reason in reasons - told if reason and len(reasons) == 1)
    return f"{grade}：{called or '、'.join(member.name for member in members)}{why}"


def _grade(member: Candidate) -> str:
    found = [SEVERITY_NAMES[finding.severity] for finding in member.findings if not finding.provided]
    found += [_ASK] if member.questions or any(finding.provided for finding in member.findings) else []
    return min(found, key=_GRADES.index, default=_NONE)
