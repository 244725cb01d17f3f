"""What is said about serious events, lost data and prohibited drugs, in one place for a clinician to review."""

# A clock
CLOCK = "❗{id} 疑似SAE：{what}。{aware}。{duty}（#{number}）"
AWARE = {
    "stated": "{moment}获知",
    "day": "{day}获知（按0点算）",
    "unknown": "获知时间不详，暂从{moment}算，实际期限可能更早",
}
REPORT_NOW = "{sent}请立即上报{to}，最迟{deadline}（{left}）"
AWAITS_PI = "申办方和伦理都记为已报，等 PI 关闭"
AWAITS_FOLLOW_UP = "{id} SAE #{number}（{what}）：首次报告记为已报，随访报告未报"
REPORTS = {"sponsor": "申办方", "ethics": "伦理", "follow_up": "随访报告"}
VERDICTS = {"reported": "申办方和伦理已报", "not_serious": "不是SAE", "exempt": "方案豁免"}
DUTY = "GCP（2026）第二十六条：获知后立即书面报告申办方和伦理，随后交随访报告。{hours:g}小时是本研究设的最迟期限。"
HOW_TO_CLOSE = "杏林不会代为上报。报申办方和伦理后，由 PI 回复“关闭SAE {id}”再选结果。"

# What follows a record's number, typed or on a button: #12 申办方已报
SHOW, DRAFT, CLOSE, KEEP_OPEN, REOPEN = "记录", "首次报告", "关闭", "先不关闭", "重新打开"
SENT, NOT_SENT, SAME_AS = "{report}已报", "{report}未报", "就是#{number}"
PLANNED, IS_NEW = "计划内住院", "是新的严重事件"
START = "开始计时"

# In chat, when an event is told of
STARTED = "已开始计时"
MENTIONED, IN_THE_CHAT, BY_HAND = "{name}提到“{words}”", "对话中提到的严重事件", "疑似SAE"
NO_CLOCK = "⚠️这可能是 SAE，请立即告知 PI 并上报。还没有开始计时："
NAME_IN_FULL = "请带上完整编号再说一次。"
NAME_THEM = "请带上受试者编号再说一次。"
IF_A_PARTICIPANT = "⚠️如果说的是受试者，这可能是 SAE，请立即告知 PI 并上报。带上编号再说一次，杏林才会开始计时。"
OUTSIDER = (
    "⚠️如果说的是临床试验的受试者，这可能是 SAE，请立即电话告知该研究的 PI 或 CRC。"
    "你不在研究团队里，杏林没有计时，也没有通知任何人。"
)
READ_AS_PLANNED = "{id} 读作计划内住院，没有开始 SAE 计时。若因不良事件住院或延长住院，请立即上报，并回复“{button}”。"
STILL_RUNNING = "没有新开计时；原有的计时还在继续。"
IF_NEW = "没有新开计时。若是新的事件，请立即上报，并回复“{id} 新SAE”。"
KEPT = "原话已记入 SAE #{number}。"
ELSEWHERE = "〔别处的受试者〕"
PASSED_ON = "原话已记入 SAE #{number}，并转给研究团队。"
PI_IS_TOLD = "原话已转给 PI {names}，会一直提醒到关闭。"
NO_PI = "⚠️名单里没有 PI，请电话告知。"
ASK_WHEN_LEARNED = "团队最早是什么时候得知的？请回复如“昨晚9点”，或“{id} 获知时间 昨晚9点”。"
ASK_IF_SAME = "和之前的是同一件事吗？没有回答就按新事件算。"
ASK_IF_PLANNED = "是事先计划好的住院吗？计时先继续。"
BY_NUMBER, BY_WORDS = "请点按钮或回复序号：", "请回复其中一句："

# To the team
FIRST_NOTICE, REMINDER, NEWS, FOLLOW_UP_DUE = "安全提醒", "仍未关闭，第{count}次提醒", "SAE 有新情况", "随访报告提醒"
EARLIER_ENTRIES = "之前还有 {count} 条，回复“{button}”查看。"
WHEN_SENT = "交了请回复“{button}”。"
NOBODY_CLOSES = "❗【{study}】有一例疑似SAE（计时 #{number}）无人关闭。{plea}。"
CALL_PI, ADD_PI = "请电话联系 PI", "人员名单里没有这项研究的 PI，请补上并电话联系"
NO_STUDY = "❗研究 {study} 有未关闭的 SAE 计时，但设置里没有这项研究，提醒发不出。请把研究的 id 改回去，并电话联系 PI。"
TIME_JUMPED = "⚠️服务器的时间跳变过，SAE 提醒已重新排定。请核对服务器时间，其他定时消息可能提前发出或漏发。"

# Steps in a record
FROM_DATA = "研究数据"
DIED = "状态改为死亡"
ENTERED, CORRECTED = "录入了{event}，已并入这条记录。若是另一件事，请回复“{id} 新SAE”", "{before} 改为 {after}"
LEARNED = "已记下获知时间：{at:%Y-%m-%d %H:%M}"
MARKED = "记为{state}"
CLOSED = "已由{name}关闭：{verdict}"
MERGED = "#{number} 和 #{other} 是同一事件，已合并，期限按较早的算"
SAID_TO_BE = "认为{claim}，等 PI 决定"
CONFIRMED_NEW = "确认是新的严重事件"
REOPENED = "重新打开，继续计时"
FOLLOW_UP_NEXT = "随访报告每 7 天提醒一次，交了请回复“{button}”。"
HOW_TO_UNDO = "弄错了请回复“{button}”。"

# Changing or closing a clock
NO_RECORD = "在你负责的范围内没有这条 SAE 记录。"
NONE_OPEN, NONE_AT_ALL = "{id} 没有未关闭的 SAE 计时。", "{id} 没有 SAE 记录。"
WHICH_RECORD = "没有关闭。{id} 有几条计时，是哪一条？"
CHOOSE = "还没有关闭。请看完以上全部内容再选。只报了一方的，计时继续。"
IF_A_DUPLICATE = "若与 #{other}（{what}）重复，请回复“{button}”。"
NOT_SEEN = "没有关闭：记录有了新内容，请看完再选。"
ALREADY_CLOSED = "这条记录已经关闭。"
LEFT_OPEN = "没有关闭，提醒会继续。"
READ_ONLY = "没有记录：你对这位受试者只有查看权限。"
NOT_YET = "没有记录：{moment} 还没到。"
ONLY_PI_POSTPONES = "没有记录：把获知时间往后改会推迟期限，只有 PI 可以改。"
ONLY_PI_CLOSES = "没有关闭：只有 PI 能关闭 SAE 计时，提醒会继续。"
CANNOT_MERGE = "没有合并：只能并入同一位受试者的另一条记录。"

# The draft of a first report
DRAFT_HEADING = "SAE 首次报告草稿（#{number}）\n由记录和研究数据填成，没有上报。请 PI 核对、补全并签字。"
BLANK = "【待填】"
FOR_THE_PI = ("试验用药及采取的措施", "与试验用药的关系（研究者判断）", "处理经过", "报告人和日期")

# Data that a read has lost
LOSSES = {
    "participant": "整个人不见了，不再有访视提醒",
    "site": "不再属于原来的中心",
    "visit": "已做的访视 {label} 不见了",
    "exit": "“{label}”的状态不见了",
    "event": "不良事件 {label} 不见了",
    "seriousness": "{label} 不再是严重事件",
}
LOST = "⚠️研究数据比之前少了以下内容，访视提醒和统计已按现在的数据算。"
CONFIRM_LOSS = "确认缺失 #{number}"
HOW_TO_CONFIRM = "误删的请在数据源里恢复；确属更正请回复“{button}”。此前每天提醒。"
LOSS_CONFIRMED = "已确认 {count} 项，不再提醒。"
NOTHING_LOST = "没有待确认的数据缺失。"

# Drugs
NO_LIST = "研究配置里没有禁用药清单，未核对，请查方案。"
PROHIBITED = "⛔ {drug}属于方案禁用药“{entry}”。{note}"
MAYBE_PROHIBITED = "❓ {drug}可能属于方案禁用药“{entry}”。{note}"
UNKNOWN_DRUG = "❓ 不认识“{drug}”，未能核对禁用药。"
NOT_LISTED = "{drug}未对上禁用药清单（不等于可以用）。"
DOCTOR_DECIDES = "用不用由研究医生决定；已经用了的请记入合并用药。"
