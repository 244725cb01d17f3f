"""The trial's tools. The model gets a tool in full if a message has one of its cues, and otherwise only its name."""

from collections.abc import Callable

from engine.people.staff import Caller
from engine.turn.skill import Skills
from engine.turn.tools import Tool, ToolFunction, cued
from engine.turn.turn import Turn
from skills.trial.chat import (
    booking,
    calendar_file,
    coordinating,
    drugs,
    participant,
    querying,
    records,
    sae,
    sae_records,
    study,
    visits,
    watches,
)
from skills.trial.chat.one_study import tool_with_study
from skills.trial.chat.state import TrialState
from skills.trial.store.studies import Studies

Cues = dict[ToolFunction, str]

LOOK_UPS: Cues = {
    visits.get_upcoming_visits: "谁 随访 随方 没约 这周 本周 下周",
    participant.read_clinical_data: "查 看 下次 下个 哪天 时候 窗口 状态 情况 空腹 准备 变化 怎么 为什么 呢",
    participant.where_to_correct: "改成 改为 更正 修改 录错 填错",
    booking.check_visit_date: "行不 行吗 可以吗 窗口 改到 想改",
    drugs.check_participant_drug: "能用 能吃 能打 在吃 禁用",
    study.get_study_figures: "入组情况 入了 入完 进度 中心 安全 sae 哪组 两组",
    study.list_problems: "超窗 超床 pd 没录 录入 核查 知情 监查",
    study.get_weekly_report: "周报",
    sae_records.read_sae_record: "sae 严重不良 报告",
    records.list_records: "质疑 query 记录 监查",
}
COUNTING = "多少 几个 几例 几次 几人 哪些 均 中位 基线 以上 以下 超过 低于 统计 比例 率 分布 orr 名单"
# These are of no use in a scheduled run.
PERSONAL_LOOK_UPS: Cues = {
    calendar_file.export_calendar: "日历",
    watches.list_watches: "关注",
}
# For every study role.
ACTS: Cues = {
    records.add_record: "偏离 质疑 query 记一 记个 记下 登记",
    records.update_query: "质疑 query",
    records.undo_record: "撤 记错",
    watches.watch_data: "告诉我 通知我 关注 盯",
    watches.cancel_watch: "关注",
}
# For those who may record.
RECORDS: Cues = {
    booking.book_visit: "约 改到",
    booking.change_visit: "延 推迟 暂停 取消 不做 跳过",
    booking.record_contact: "电话 没人接 联系 来了 来过 做了",
    coordinating.pause_reminders: "别提醒 别再 不做了 恢复提醒 暂停提醒",
    coordinating.hand_over: "休假 请假 转给 交给 交接",
}


_counts = cued(*COUNTING.split())
_asks_for_a_watch = cued("就告诉我", "就通知我")
_asks_for_a_deed = cued(*" ".join([*ACTS.values(), *RECORDS.values(), "提醒"]).split())


def _may_ask_of_the_data(turn: Turn) -> bool:
    """Such questions have no words in common, so the tool is there unless the message plainly needs its room."""
    if _counts(turn):
        return not _asks_for_a_watch(turn)
    about_one = turn.conversation.recall(TrialState).subject.turn == turn.id
    for_another_skill = turn.engine.service(Skills).wants_another("trial", turn.request.folded)
    is_clinical = turn.engine.service(Studies).medication.checker.reader.may_be_medical(turn.request.text)
    return not (about_one or for_another_skill or is_clinical or _asks_for_a_deed(turn))


def trial_tools(may_record: Callable[[Caller], bool]) -> list[Tool]:
    def made(make: Callable[..., Tool], cues: Cues, **options: object) -> list[Tool]:
        return [make(function, needed=cued(*words.split()), **options) for function, words in cues.items()]

    tools = [
        *made(Tool.from_function, LOOK_UPS),
        Tool.from_function(querying.query_data, needed=_may_ask_of_the_data),
        *made(Tool.from_function, PERSONAL_LOOK_UPS, in_scheduled_runs=False),
        *made(Tool.recording, ACTS),
        *made(Tool.recording, RECORDS, offered=may_record),
        Tool.recording(sae.report_possible_sae),  # always in full: it is for the events that no word gave away
    ]
    return [*map(tool_with_study, tools)]
