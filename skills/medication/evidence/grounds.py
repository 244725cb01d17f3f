"""What a finding rests on, in words: its rule, who has reviewed it, the references that agree, and the insert."""

from collections.abc import Iterable, Iterator

from skills.medication.check.verdict import BUILTIN, Finding, Quote, Verdict
from skills.medication.concepts import SEVERITY_NAMES
from skills.medication.evidence.findings import INSERT
from skills.medication.evidence.insert import cited

MAX_FINDINGS = 10


def explain(verdict: Verdict) -> str:
    """The answer to 依据是什么."""
    if not verdict.findings:
        return "这次核对没有查到冲突，所以没有可列的依据。没有收录不等于安全。"
    paragraphs = ["\n".join(_grounds(n, each)) for n, each in enumerate(verdict.findings[:MAX_FINDINGS], 1)]
    if more := len(verdict.findings[MAX_FINDINGS:]):
        paragraphs.append(f"另有{more}条没有列出，请分批核对。")
    return "\n\n".join(paragraphs)


def unreviewed(findings: Iterable[Finding]) -> bool:
    """Whether any rests on a built-in rule that no pharmacist has marked as reviewed."""
    return any(BUILTIN in finding.sources and not finding.reviewer for finding in findings)


def evidence_lines(findings: Iterable[Finding]) -> list[str]:
    """What a reply adds under a group of findings: each quoted clause, and who has reviewed the rules."""
    findings = list(findings)
    lines = [_quoted(quote) for finding in findings for quote in finding.quotes]
    if all(finding.reviewer for finding in findings):
        lines += [_reviewed(finding) for finding in findings]
    return list(dict.fromkeys(lines))


def _grounds(number: int, finding: Finding) -> Iterator[str]:
    pair = " + ".join(subject.text for subject in finding.subjects)
    yield f"{number}.【{SEVERITY_NAMES[finding.severity]}】{pair}" + (
        f"（{finding.provided}）" * bool(finding.provided)
    )
    origin, *agreeing = finding.sources
    if origin != INSERT:
        yield f"{origin} {finding.rule}：{finding.mechanism}"
    if finding.reviewer:
        yield _reviewed(finding)
    elif origin == BUILTIN:
        yield "由模型编写，未经药师审核"
    if agreeing:
        yield f"大体一致的资料：{'、'.join(agreeing)}（比对的是整条规则，未必是这一对）"
    elif origin == BUILTIN and not finding.quotes:
        yield "暂无外部资料佐证"
    yield from map(_quoted, finding.quotes)


def _quoted(quote: Quote) -> str:
    return f"《{cited(quote.title)}》【{quote.section}】“{quote.text}”"


def _reviewed(finding: Finding) -> str:
    return f"已经本院药师审核（{finding.reviewer}）"
