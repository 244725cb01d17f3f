"""Whether a tracker has the columns that its study needs. Without one, all visits might look overdue."""

from collections.abc import Iterator

from engine.errors import UserError
from engine.text.folding import label_key
from skills.trial.sources.tracker import headings
from skills.trial.sources.tracker.layout import Layout
from skills.trial.study.config import Study
from skills.trial.study.records import Unchecked


def verify_columns(study: Study, layouts: list[Layout], file: str) -> None:
    for fault in (*_absent_fields(study, layouts), *_absent_visits(study, layouts)):
        raise UserError(f"{file}: {fault}")


def unread_columns(layouts: list[Layout]) -> Iterator[Unchecked]:
    for layout in layouts:
        for column in layout.visits:
            if column.label and (not column.visit or column.kind == "unclear"):
                reason = "分不清是计划还是实际日期" if column.visit else "像是访视，但研究中没有这个访视"
                where = layout.where(layout.header[0], column.place)
                yield Unchecked(where, f"「{layout.headings[column.place]}」{reason}，未读取")


def _absent_fields(study: Study, layouts: list[Layout]) -> Iterator[str]:
    present = {label_key(heading) for layout in layouts for heading in layout.headings}
    if any(layout.responses for layout in layouts):
        present.add(label_key(study.fields.response))
    else:
        present.discard(label_key(study.fields.response))
    for role, names in study.fields.roles().items():
        if names and present.isdisjoint(map(label_key, names)):
            yield f"没有 fields.{role} 所写的「{names[0]}」列"


def _absent_visits(study: Study, layouts: list[Layout]) -> Iterator[str]:
    """A repeating visit goes on past its last column, but may lack none before that."""
    roles = {role for layout in layouts for role in layout.roles}
    actual = [column for layout in layouts for column in layout.visits if column.kind == "actual"]
    has_rows = any(not column.label for column in actual)
    covered = {column.visit for column in actual}
    mentioned = {column.visit for layout in layouts for column in layout.visits}
    last = {plan.series: plan.number for plan in study.plans.values() if plan.id in mentioned}
    for plan in study.plans.values():
        if plan.id not in covered and plan.number <= last.get(plan.series, 1) and not has_rows:
            yield f"找不到访视 {plan.id} 的实际日期列，请在它的 date_field 中写明列名"
        if plan.is_timed and plan.anchor not in study.plans and not study.has_date(plan.anchor, roles):
            yield f"找不到{headings.title(f'dates.{plan.anchor}')}列，请在 fields.dates 中写明列名"
