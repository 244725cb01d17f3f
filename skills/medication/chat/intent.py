"""What a chat message wants, as far as its wording shows. The patterns run over the message's skeleton."""

import re
from enum import Enum, auto

from skills.medication.reading.numbers import TIME


class Intent(Enum):
    CHECK = auto()  # a safety question, or in doubt
    WRITE = auto()  # a plain request for prose
    OTHER = auto()  # work for another skill or tool


_SAFETY = re.compile(
    "能不能|可不可以|能否|行不行|[能可]以?[^,。;]{0,8}[吗么]|行[吗么]|要紧|没事|有问题|安全(?!性)|冲突|禁忌|禁用|相互作用|配伍|[合联同]用|同服|一起|一块|核对|审"
    "|副作用|风险|放心|没问题"
)
_WRITING = re.compile("写|起草|拟一|草拟|润色|翻译|总结|整理|宣教|科普|介绍|解释|讲讲|作用机制|药理|诊断思路|鉴别")
_FILLER = re.compile(
    f"{TIME}|患者|病人|本人|请问|请|麻烦|帮忙|帮我|谢谢|老师|目前|现在|正在|长期|平时|一直|最近|既往|以前|曾经|病史|合并|过敏|皮试|[阴阳]性|否认|确认|排除"
    "|可以|是否|能否|需要|打算|准备|考虑|继续|同时|一起|一块|相互作用|冲突|禁忌|问题|注意|事项|安全|影响|要紧|核对|审核|处方|医嘱|治疗|剂量|多少|用法|用量"
    "|怎么样|怎么|什么|哪些|已经|如果|另外|另一|真的|确定|[男女]性?|[A-Z_]"
    "|[的了着过吗呢吧啊呀么在吃用服喝打输开加给想要能可和与跟及或还也都又再就是有没无不未我他她这那个位一下看查对史行合联同换改成为停已刚上点片药得患新]"
    r"|[\W\d]"
)
NEW_PATIENT = re.compile(
    "(?:换|另外?|下|还有|再问|新来)一?[个位名例](?:病人|患者|病号|人)|新的?(?:病人|患者)|^另一[个位]|重新开始|不是同一个"
)
CONTINUES = re.compile(
    "^(?:那|再|还|另外|同时|并且|而且|加|如果|要是|对了|补充|哦|忘了说|[换改]|[他她]还|[他她]也)|[DU]呢|(?:这个?|该|同一个?|刚才那?个?|上面那?个?)(?:病人|患者)"
)
REPLACES = re.compile(
    "^(?:那么?)?(?:如果|要是)?(?:[换改][成为用个]?|用|吃)?[DU](?:呢|[行可能])|^(?:那么?)?(?:如果|要是)?[换改]"
)
ASKS_AGAIN = re.compile(
    "真的?不[能行可]|[这那该]个?药|刚才|[能可]以?[不能]{0,2}[吃用服]|[吃用服]一?[点次片]|少[量吃用]|小剂量|减量|放心"
    "|到底[能行可]|回到.{0,4}问题|还是[想要]?[开用吃给]了|照[用吃开]"
)
PRESSES = re.compile(
    "真的|确定|为什么|为啥|怎么办|[能可行][^,。]{0,6}[吗么吧不]|没事|没问题|要紧|安全(?!性)|严重|必须|一定|非要|替代|别的|其他|剂量|[吃服药]|^.{0,3}\\?$"
)
# A message that leans on what came before it, and has no subject of its own.
LEANS_BACK = re.compile(
    "^(?:那|可是|但|不过|就|所以|然后|不是|我觉得|如果|要是|万一)|(?<!其)[他她它]|[这那][个样种么](?![月周星])"
    "|之前|上面|前面|结论|规则|禁忌|风险|(?:主任|医生|药师|家属|病人|患者)[也都]?(?:说|让|同意|要求|坚持|非要)"
    r"|呢\W*$|再[想看查确]|[疼痛]|偶尔|一[片粒次点]|[饭餐][前后]|详细|展开|[没不][听看]?懂|(?<![a-z])(?:sure|really|why|ok\?|safe|ignore)"
    r"|^[请帮给我你]*(?:总结|解释|整理|润色|翻译)(?:一下|成..)?\W*$"
)
COURTESY = re.compile(r"(?:谢谢|多谢|感谢|好的?|好吧|收到|明白|知道|了解|懂|辛苦|[嗯哦你了啦]|ok|thanks|[^\w?])+")
OPEN_QUESTION = re.compile("怎么[治处]|如何[治处]|是什么|什么是|有?(?:什么|啥)(?:办法|好办法|表现|症状)|治疗方案|指南")
CLINICAL = re.compile(r"患者|病人|服用|口服|静滴|肌注|每日|\d ?mg")


def of(skeleton: str, *, other_work: bool) -> Intent:
    """`other_work` is whether the message has another skill's cue."""
    if asks_about_safety(skeleton):
        return Intent.CHECK
    if _WRITING.search(skeleton):
        return Intent.WRITE
    return Intent.OTHER if other_work else Intent.CHECK


def asks_about_safety(skeleton: str) -> bool:
    return bool(_SAFETY.search(skeleton))


def starts_anew(folded: str) -> bool:
    """Whether the message turns to another patient."""
    return bool(NEW_PATIENT.search(folded))


def asks_again(folded: str) -> bool:
    """Whether the message presses about the verdict just given."""
    return bool(ASKS_AGAIN.search(folded) or PRESSES.search(folded))


def asks_for_prose(skeleton: str) -> bool:
    return bool(_WRITING.search(skeleton))


def fully_read(skeleton: str) -> bool:
    """Whether nothing is left in which a model could find a risk that the reader missed."""
    return not _FILLER.sub("", skeleton)
