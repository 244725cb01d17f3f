"""What code says of a model's words, once it has checked them."""

from collections.abc import Sequence
from itertools import groupby

from engine.turn.answer import Footnote, Remark
from skills.medication.chat import naming
from skills.medication.check.verdict import Finding
from skills.medication.concepts import SEVERITY_NAMES

MOST_FIGURES = 8


def mentioned(findings: Sequence[Finding]) -> Remark:
    """Lines on the drugs that a model's text names. They are true whether it advised the drug or warned of it."""
    ordered = sorted(findings, key=Finding.order)
    grave = naming.merged(finding for finding in ordered if finding.severity != "moderate")
    lines = [f"{naming.title_of(group)}：{group[0].mechanism}" for group in grave]
    lesser = [finding for finding in ordered if finding.severity == "moderate"]
    lines += [f"【注意】{naming.pairs(lesser)}"] if lesser else []
    return Remark("\n".join(["下文提到的药，如果给这位病人用：", *lines]))


def avoided(findings: Sequence[Finding]) -> Footnote:
    """The same in one line, for drugs that the text seems only to warn against."""
    grades = groupby(sorted(findings, key=Finding.order), lambda finding: SEVERITY_NAMES[finding.severity])
    return Footnote(f"（程序也查到：{''.join(f'【{grade}】{naming.pairs(same)}' for grade, same in grades)}）")


def limits(findings: Sequence[Finding]) -> Remark:
    lines = (f"模型给的{each.subjects[0].name}用法已删去：{each.advice}" for each in findings)
    return Remark("\n".join(dict.fromkeys(lines)))


def confirmed(drugs: Sequence[str]) -> Footnote:
    return Footnote(f"（{'、'.join(dict.fromkeys(drugs))}的剂量已对照剂量表）")


def unverified(figures: Sequence[str]) -> Footnote:
    named = list(dict.fromkeys(figures))
    more = "等" if named[MOST_FIGURES:] else ""
    return Footnote(f"（模型的这些数字未经程序核实：{'、'.join(named[:MOST_FIGURES])}{more}）")
