"""Enrolment and safety in words. Groups are never compared."""

import math
from collections import Counter
from datetime import date, timedelta

from engine.people.staff import ALL_SITES
from engine.text.dates import Span
from skills.trial.store.view import View
from skills.trial.study.counts import enrolled_between, may_have_enrolled, safety, undated
from skills.trial.study.records import ENROLLED, span
from skills.trial.wording import event_of, section, short, site_name

RATE_WEEKS = 8
ENROLMENT_BASIS = "按人计数。入组指有入组（随机）日期或状态为在组、停药、完成，且不是筛选失败；之后退出的仍算入组。"
SAFETY_BASIS = "每条不良事件记录算一例。SAE 按数据库的标记；符合任一严重性标准而未标记的另列。重度不等于严重。"


def target_of(view: View) -> int | None:
    """The study's, or for someone who sees some sites, the sum of theirs."""
    if view.shows(ALL_SITES):
        return view.study.target
    targets = [site.target for site in view.study.sites if view.shows(site.id)]
    return sum(filter(None, targets)) if targets and all(targets) else None


def headline(view: View) -> list[str]:
    count, target = view.enrolment(), target_of(view)
    goal = f"/{target} 人（{count.enrolled * 100 // target}%）" if target else " 人"
    unclear = sum(map(may_have_enrolled, view.people))
    return [
        f"已入组 {count.enrolled}{goal}：在组 {count.active}，完成 {count.completed}，提前退出 {count.left_early}",
        f"共筛选 {count.screened} 人，筛选失败 {count.screen_failed}",
        *([f"另有 {unclear} 人已退出，没有入组日期，不知是否算入组"] if unclear else []),
    ]


def pace(view: View) -> list[str]:
    """By site, slowest first, and when the target would be reached."""
    if unknown := undated(view.people):
        return [f"入组速度不详：{unknown} 人没有入组日期"]
    period = Span(view.today - timedelta(weeks=RATE_WEEKS) + timedelta(1), view.today)
    enrolled = [p for p in view.people if p.enrolled and p.dates.get(ENROLLED, date.min) <= view.today]
    total, recent = Counter(p.site for p in enrolled), Counter(p.site for p in enrolled_between(enrolled, *period))
    targets = {site.id: site.target for site in view.study.sites if view.shows(site.id)}
    sites = sorted({*view.sites, *targets}, key=lambda site: (recent[site], total[site], site))

    def word(site: str) -> str:
        goal = f"/{targets[site]}" if targets.get(site) else ""
        return f"{site_name(view.study, site)} 新入 {recent[site]}，累计 {total[site]}{goal}"

    # A study younger than the period has not had all of it to enrol in.
    began = min((p.dates[ENROLLED] for p in enrolled if ENROLLED in p.dates), default=period.first)
    days = (view.today - max(began, period.first)).days + 1
    lines = [f"近{RATE_WEEKS}周（{period.first} 至 {period.last}）入组 {recent.total()} 人"]
    lines += section("各中心，按这段时间的入组数从慢到快", sites, word) if len(sites) > 1 else []
    if (left := (target_of(view) or 0) - len(enrolled)) > 0:
        if rate := recent.total() / days:
            finish = view.today + timedelta(min(math.ceil(left / rate), 36_500))
            lines.append(f"按每周 {rate * 7:.1f} 人估算，还差的 {left} 人约在 {finish.year}年{finish.month}月入完")
        else:
            lines.append(f"还差 {left} 人；这段时间没有入组，无法估算何时入完")
    return lines


def safety_lines(view: View, period: Span) -> list[str]:
    """Serious events first, and those that look serious but are not flagged."""
    found = safety(view.people)
    starts = (span(event.start) for person in view.people for event in person.adverse_events)
    recent = sum(period.holds(days[0]) and period.holds(days[1]) for days in starts if days)
    newest = [sorted(pairs, key=lambda pair: pair[1].start, reverse=True) for pairs in (found.serious, found.unflagged)]
    return [
        *(section("SAE", newest[0], event_of, 10) or ["没有标记为 SAE 的事件"]),
        *section("符合严重性标准但未标记", newest[1], event_of, 10),
        f"不良事件累计 {found.events} 例，涉及 {found.people} 人，重度 {found.severe} 例",
        f"其中 {short(period.first)}–{short(period.last)} 发生 {recent} 例",
    ]


def allocation_lines(view: View) -> list[str]:
    if view.study.blinded:
        contact = view.study.blinding.contact
        how = f"请联系：{contact}" if contact else "请立即找 PI，按方案的揭盲流程办"
        return [f"这是盲法研究，杏林没有分组信息，也不能按组统计。紧急揭盲{how}。"]
    lines = []
    for arm in sorted({person.arm for person in view.people if person.enrolled}):
        members = [person for person in view.people if person.enrolled and person.arm == arm]
        found = safety(members)
        lines.append(f"{arm or '未填分组'}：{len(members)} 人，不良事件 {found.events} 例，SAE {len(found.serious)} 例")
    return lines
