"""Cumulative enrolment by week: as bars of text, which every channel shows without a tap, and as an Excel chart."""

import io
from bisect import bisect_right
from datetime import date, timedelta

from engine.queues.outbox import File
from skills.trial.reports.figures import target_of
from skills.trial.store.view import View
from skills.trial.study.counts import enrolled_between
from skills.trial.study.records import ENROLLED
from skills.trial.wording import title

BAR_WEEKS = 8
BAR_WIDTH = 10  # a line must not wrap on a phone
CHART_WEEKS = 520
SHEET = "入组"


def weekly_totals(view: View, last_sunday: date, weeks: int) -> list[tuple[date, int]]:
    """Each Sunday with the number enrolled by then, from the first week that has anyone."""
    days = sorted(person.dates[ENROLLED] for person in enrolled_between(view.people, date.min, last_sunday))
    sundays = (last_sunday - timedelta(weeks=back) for back in reversed(range(weeks)))
    return [(sunday, total) for sunday in sundays if (total := bisect_right(days, sunday))]


def bars(view: View, last_sunday: date) -> list[str]:
    if not (totals := weekly_totals(view, last_sunday, BAR_WEEKS)):
        return []
    full = max(target_of(view) or 0, totals[-1][1])
    lines = [f"累计入组（满格 {full} 人）："]
    for sunday, total in totals:
        whole, eighths = divmod(total * BAR_WIDTH * 8 // full, 8)
        lines.append(f"{sunday:%m/%d} {'█' * whole}{' ▏▎▍▌▋▊▉'[eighths].strip()} {total}")
    return lines


def workbook(view: View, last_sunday: date) -> File | None:
    """None before anyone is enrolled. It blocks."""
    import xlsxwriter

    if not (totals := weekly_totals(view, last_sunday, CHART_WEEKS)):
        return None
    target, output = target_of(view), io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet, chart = book.add_worksheet(SHEET), book.add_chart({"type": "line"})
        for number, row in enumerate([("截至", "累计入组", "目标"), *((*each, target) for each in totals)]):
            sheet.write_row(number, 0, row)
        for column in (1, 2) if target else (1,):
            cells = {name: [SHEET, 1, at, len(totals), at] for name, at in {"categories": 0, "values": column}.items()}
            chart.add_series({"name": [SHEET, 0, column], **cells})
        chart.set_title({"name": f"{title(view)}累计入组"})
        chart.set_legend({"position": "bottom"})
        sheet.set_column(0, 0, 12)
        sheet.insert_chart("E1", chart)
    return File(f"{view.study.id}-入组曲线-{last_sunday}.xlsx", output.getvalue())
