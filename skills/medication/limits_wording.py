"""The dose table's limits in Chinese, for findings and for a drug's card."""

from collections.abc import Iterator

from skills.medication.concepts import ROUTE_NAMES
from skills.medication.limits import DILUENT_NAMES, ONCE, Dosing, Infusion, Limit
from skills.medication.orders import Amount, figure

_WHOLE = {"no_crush": "不可碾碎或嚼碎", "no_split": "须整片（粒）吞服"}


def frequency(per_day: float) -> str:
    if per_day == ONCE:
        return "单次"
    if per_day > 0.999:
        return f"每日{figure(per_day)}次"
    for days, period in ((365, "年"), (30, "个月"), (7, "周")):
        if (count := round(1 / per_day / days, 3)).is_integer():
            return f"每{period[-1] if count == 1 else f'{count:g}{period}'}1次"
    return f"每周{per_day * 7:.0f}次" if round(per_day * 7, 3).is_integer() else f"每{figure(1 / per_day)}天1次"


def usual(limit: Limit) -> str:
    least, most = limit.usual
    return str(most) if least == most else f"{least if '万' in f'{least}{most}' else figure(least.value)}～{most}"


def usual_line(row: Limit) -> str:
    """A herb's row has only a daily ceiling, which is the top of its usual range: that range is a day's."""
    daily = row.usual and not row.max_single and row.usual[1] in row.max_daily
    return f"常用{'每日' if daily else '每次'}{usual(row)}"


def card_lines(dosing: Dosing) -> list[str]:
    """A line for each regimen, infusion and form that must stay whole. None for a drug that the table lacks."""
    infusions = (f"{_heading(row)}：{'；'.join(parts)}" for row in dosing.infusions if (parts := list(_infusion(row))))
    limits = (
        f"{_heading(row, row.patients)}：{'；'.join(parts)}" for row in dosing.limits if (parts := list(_limit(row)))
    )
    return [*limits, *infusions, *(f"{form.name}：{_WHOLE[form.whole]}" for form in dosing.forms if form.whole)]


def _heading(row: Limit | Infusion, patients: str = "") -> str:
    routes = "/".join(ROUTE_NAMES[route] for route in row.routes)
    return "，".join(filter(None, (routes, "/".join(row.form), "、".join(row.uses), patients)))


def _ceiling(amounts: tuple[Amount, ...]) -> str:
    return "且".join(f"≤{amount}" for amount in amounts)


def _limit(row: Limit) -> Iterator[str]:
    parts = (
        row.usual and usual_line(row),
        row.max_single and f"每次{_ceiling(row.max_single)}",
        row.max_daily and f"每日{_ceiling(row.max_daily)}",
        row.most_often is not None and f"最多{frequency(row.most_often)}",
        row.per_cycle and "分几天给时合计不超过单次上限",
        row.least_often and f"至少{frequency(row.least_often)}",
        row.max_days and f"疗程≤{figure(row.max_days)}天",
        row.note,
    )
    return (str(part) for part in parts if part)


def _infusion(row: Infusion) -> Iterator[str]:
    parts = (
        row.diluents and f"溶媒用{'或'.join(DILUENT_NAMES[each] for each in row.diluents)}",
        row.not_diluents and f"不用{'、'.join(DILUENT_NAMES[each] for each in row.not_diluents)}",
        row.max_concentration and f"浓度≤{row.max_concentration}",
        row.max_rates and f"速度{'且'.join(f'≤{rate}' for rate in row.max_rates)}",
        row.min_minutes and f"不少于{figure(row.min_minutes)}分钟",
        row.not_with and f"不与{'、'.join(row.not_with)}同瓶",
        row.note,
    )
    return (str(part) for part in parts if part)
