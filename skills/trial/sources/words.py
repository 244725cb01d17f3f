"""The words that sources use for yes and no, sex and status, and for what must not be kept."""

import re
from collections.abc import Mapping
from typing import Literal, TypeVar

from engine.text.folding import label_key, narrow
from skills.trial.study.records import Status

T = TypeVar("T")


def by_word(words: Mapping[T, str]) -> dict[str, T]:
    return {label_key(word): meaning for meaning, listed in words.items() for word in listed.split("|")}


NOTHING = {label_key(word) for word in ("-", "/", "\\", "—", "——", "–", ".", "na", "n/a", "#n/a", "null", "nan")}
UNKNOWN = {"nk", "uk", "unk", "u", "unknown", "nd", "不详", "未知"}
ONGOING = {"持续", "持续中", "至今", "继续", "仍在使用", "长期", "未结束", "ongoing"}
NONE = {"无", "否", "没有", "none", "no"}
FLAGS = by_word(
    {True: "1|y|yes|true|checked|是|有|√|✓|✔|sae|严重", False: "0|n|no|false|unchecked|否|无|×|不是|非严重"}
)
_SEXES: dict[Literal["male", "female"], str] = {"male": "男|男性|m|male", "female": "女|女性|f|female"}
SEXES = by_word(_SEXES)
_STATUSES: dict[Status, str] = {
    "screening": "筛选|筛选中|筛选期|待入组|待随机|未入组|screening",
    "active": "在组|入组|随机|在研|在访|随访|随访中|治疗中|进行中|正常|active|enrolled|randomized|randomised|ongoing",
    "on_hold": "暂停用药|暂停给药|暂停治疗|治疗暂停|on hold",
    "off_treatment": "停药|停药随访|终止治疗|结束治疗|退出治疗|完成治疗|治疗结束|生存随访|安全性随访|off treatment"
    "|治疗完成|生存随访中|安全性随访中|EOT",
    "screen_failed": "筛败|筛选失败|筛查失败|screen failure|screen failed",
    "completed": "完成|完成研究|完成试验|完成随访|研究完成|出组|PD出组|进展出组|结束|completed|complete",
    "withdrawn": "脱落|退出|剔除|退组|提前退出|中途退出|退出研究|退出试验|撤回知情|撤回知情同意|withdrawn|dropout",
    "lost": "失访|lost|lost to follow-up",
    "died": "死亡|去世|death|died|dead",
}
STATUSES = by_word(_STATUSES)

ARM_FIELDS = {"arm", "group", "treatment", "allocation", "rand_group", "rand_arm", "treatment_group", "study_arm"}
IDENTIFYING = re.compile(
    r"姓名|名字|缩写|电话(?!随访|访视)|手机|联系|地址|住址|身份证|证件|住院号|门诊号|病案号|病历号|邮箱|微信"
    r"|(?<![a-z])(?:(?:first|last|full|given|family|patient|subject|pt|sur)[ _]?name|name_(?:first|last)|^name$"
    r"|initials|(?:tele)?phone|mobile|tel|e-?mail|address|mrn|ssn|id_?card)(?![a-z])",
    re.IGNORECASE,
)
ALLOCATING = re.compile(
    r"分组|组别|治疗组|试验组|对照组|随机结果|治疗方案|药物编号|药品编号|药物号|药盒|剂量|药物浓度|血药|揭盲"
    r"|(?<![a-z])(?:(?:act)?arm(?:cd)?|group|grp|alloc[a-z]*|assign[a-z]*|treatment|trt|kit|dose|dosage|pk"
    r"|drug[ _]level|unblind[a-z]*|rand[a-z]*_result)(?![a-z])",
    re.IGNORECASE,
)


def status_of(text: str) -> Status | None:
    """Reads 已脱落（搬家） but not 拟退出 or 完成V2: a wrong exit would silence someone's reminders."""
    return STATUSES.get(_head(text))


def may_end_only_treatment(text: str) -> bool:
    """出组 is leaving the study or, in oncology, only its treatment."""
    return _head(text).endswith("出组") and status_of(text) is not None


def end_of_follow_up(text: str) -> Status | None:
    """The exit that a reason for 出组 names, if it leaves nobody to follow up."""
    parts = (part for part in re.split(r"[(),;:。\s]", narrow(text)) if label_key(part) not in ("退出", "脱落", "剔除"))
    return next((status for part in parts if (status := status_of(part)) in ("died", "lost", "withdrawn")), None)


def _head(text: str) -> str:
    return label_key(re.split(r"[(,;:。]|\s*(?=20\d\d)", narrow(text), maxsplit=1)[0]).removeprefix("已")
