"""What a tracker's headings mean."""

import re
from functools import lru_cache
from typing import Literal

from engine.text.folding import label_key, narrow

Kind = Literal["planned", "booked", "actual", "unclear"]

# A role's headings, best first. The first is also the name under which the role is shown.
EVERY_SHEET = {
    "id": "受试者编号|筛选号|筛选编号|试验参与者编号|参与者编号|受试者号|受试者代码|受试者ID"
    "|患者编号|病例编号|研究编号|入组编号|编号"
    "|subject id|subject no|participant id|patient id|screening no|usubjid|subjid|record id|subject|id",
    "aliases.0": "随机号|随机编号|入组号|randomisation no|randomization no",
    "site": "中心|中心号|中心编号|研究中心|中心名称|分中心|site|site id|center|centre",
    "medications.name": "合并用药|合并用药名称|伴随用药|concomitant medication",
    "history.0": "既往史|病史|既往病史|合并症|合并疾病|medical history",
    "adverse_events.term": "不良事件|不良事件名称|AE名称|AE|adverse event",
    "adverse_events.serious": "是否SAE|是否为SAE|SAE|是否严重|是否严重不良事件|严重不良事件|serious",
}
ROSTER = {
    "dates.enrolled": "入组日期|随机日期|随机化日期|随机入组日期"
    "|enrolled|enrolment date|enrollment date|randomization date",
    "dates.consent": "知情同意日期|知情日期|签署知情日期|签署知情同意日期|知情同意书签署日期"
    "|签知情日期|ICF日期|consent date",
    "dates.first_dose": "首次给药日期|首次用药日期|首剂日期|first dose|first dose date",
    "dates.last_dose": "末次给药日期|末次用药日期|last dose|last dose date",
    "dates.surgery": "手术日期|surgery date",
    "dates.discharge": "出院日期|discharge date",
    "dates.progression": "进展日期|疾病进展日期|PD日期|progression date",
    "death_date": "死亡日期|date of death",
    "status": "状态|受试者状态|当前状态|目前状态|在组状态|随访状态|研究状态|status",
    "exit_date": "退出日期|出组日期|脱落日期|终止日期|研究结束日期|结束日期|exit date",
    "exit_reason": "退出原因|出组原因|脱落原因|终止原因|筛败原因|exit reason",
    "age": "年龄|age",
    "birth_date": "出生日期|date of birth|dob",
    "sex": "性别|sex|gender",
    "arm": "分组|组别|治疗组|随机分组|arm|group",
    "visit_name": "访视|访视名称|访视点|随访节点|visit",
}
# On a sheet of their own, events and medications have a row each, and 开始日期 is theirs.
ADVERSE_EVENTS = {
    "adverse_events.term": f"{EVERY_SHEET['adverse_events.term']}|事件名称|SAE名称",
    "adverse_events.start": "发生日期|开始日期|起始日期|start date|onset",
    "adverse_events.end": "结束日期|转归日期|end date",
    "adverse_events.severity": "严重程度|程度|分级|CTCAE分级|severity|grade",
    "adverse_events.causality": "与研究药物关系|与研究药物的关系|与试验药物关系|与药物关系|相关性|因果关系|causality",
    "adverse_events.outcome": "转归|结局|outcome",
    "adverse_events.aware": "获知日期|研究者获知日期|知晓日期",
    "adverse_events.reported": "上报日期|报告日期|首次报告日期",
    "criteria.death": "是否导致死亡|导致死亡|死亡",
    "criteria.life_threatening": "是否危及生命|危及生命",
    "criteria.hospitalisation": "是否住院|是否导致住院|导致住院|住院或延长住院|住院",
    "criteria.disability": "是否致残|致残|导致残疾",
    "criteria.birth_defect": "先天异常|出生缺陷|致畸",
    "criteria.other": "其他重要医学事件|重要医学事件",
    "adverse_events.seriousness": "严重性标准|SAE标准|SAE类型|SAE情况",
}
MEDICATIONS = {
    "medications.name": f"{EVERY_SHEET['medications.name']}|药物名称|药品名称|药名|medication|drug",
    "medications.ingredient": "通用名|成分",
    "medications.start": "开始日期|起始日期|用药开始日期|start date",
    "medications.end": "结束日期|停药日期|用药结束日期|end date",
    "medications.route": "给药途径|途径|route",
    "medications.dose": "剂量|单次剂量|用法用量|dose",
}

RESPONSES = ("疗效", "疗效评价", "疗效评估", "总体疗效", "response")

KINDS: dict[Kind, str] = {
    "planned": "计划|预计|预定|目标|理论|应访|应到|planned|target|expected",
    "booked": "预约|约定|booked|appointment",
    "actual": "实际|到访|实访|到院|完成|actual",
}
_COUNT = r"[0-9一二两三四五六七八九十半]+"
_SPAN = rf"第?{_COUNT}个?[周天日月年]"
_CODE = r"v\d+(?:\.\d+)?"
_VISIT = re.compile(
    rf"(?:{_CODE})?(?:(?:术后|出院后?|入组后|随机后|治疗后|给药后|停药后)?{_SPAN}|第{_COUNT}次|c\d+d\d+|(?:week|day|month|[wdm])\d+"
    r"|基线期?|筛选期|末次|eo[ts]|(?:肿评|肿瘤评估)(?:w?\d+)?|安全性|生存v?\d+)?"
)


@lru_cache(maxsize=4096)
def key(heading: str) -> str:
    """A heading without its remark in brackets, and with 时间 as 日期."""
    heading = re.sub(r"\([^()]*\)", "", narrow(heading[:200]))
    return label_key(heading).replace("时间", "日期").rstrip(".")


def role_of(heading: str, roles: dict[str, str]) -> tuple[str, int] | None:
    """The role, and how good a heading this is for it: 0 is best."""
    wanted = key(heading).removeprefix("实际")
    spellings = {wanted, re.sub(r"/\w+?(?=日期$|原因$)", "", wanted)}  # 入组/随机日期
    for role, headings in roles.items():
        for rank, known in enumerate(headings.split("|")):
            if key(known) in spellings:
                return role, rank
    return None


def split_visit(heading: str) -> tuple[str, Kind]:
    """访视2（4周）实际日期 is ("v2", "actual")."""
    plain = narrow(heading).casefold()
    found = [kind for kind, pattern in KINDS.items() if re.search(pattern, plain)]
    label = re.sub(r"(?:访视|随访|visit)(?=\d)", "v", key(heading))
    label = re.sub("|".join([*KINDS.values(), "访视|随访|复查|复诊|日期|visit|date"]), "", label)
    # 计划完成日期 is a plan. 计划/实际 could be either.
    return label, found[0] if found and not ("planned" in found and "实际" in plain) else "unclear"


def looks_like_visit(label: str) -> bool:
    return bool(label and _VISIT.fullmatch(label))


def visit_code(label: str) -> str:
    """v2 of v2第4周."""
    match = re.match(_CODE, label)
    return match[0] if match and looks_like_visit(label) else label


def title(role: str) -> str:
    for table, prefix in ((ADVERSE_EVENTS, "不良事件："), (MEDICATIONS, "合并用药："), (EVERY_SHEET | ROSTER, "")):
        if role in table:
            return prefix + table[role].partition("|")[0]
    return role.partition(".")[2] or role
