"""The few things that code must tell from a message's wording. The patterns run over its skeleton."""

import re

from skills.medication.reading.numbers import TIME

_SAFETY = re.compile(
    "能不能|可不可以|能否|行不行|[能可]以?[^,。;]{0,8}[吗么吧不]|行[吗么吧]|([用吃打推输开上加给])不\\1|要紧|没事|[有没]问题|安全(?!性)|冲突|禁忌|禁用|相互作用|配伍"
    r"|[合联同]用|同服|一起|一块|核对|审|放心|对[吗么不]|合[适理]|\b(?:can i|(?:what|how) about|safe|ok|interact)"
)
_FILLER = re.compile(
    f"{TIME}|患者|病人|本人|请问|请|麻烦|帮忙|帮我|谢谢|老师|目前|现在|正在|长期|平时|一直|最近|既往|以前|曾经|病史|合并|过敏|皮试|[阴阳]性|否认|确认|排除"
    "|可以|是否|能否|需要|打算|准备|考虑|继续|同时|一起|一块|相互作用|冲突|禁忌|问题|安全|要紧|核对|审核?|处方|医嘱|体重|出院带药"
    r"|怎么样|auc|已经|如果|另外|另一|真的|确定|[男女]性?|[A-Z_]|\d+床"
    "|[总的了着过吗呢吧啊呀么在吃用服喝打输开加给想要能可和与跟及或还也都又再就是有没无不未我他她这那个位一下看查对史行合联同换改成为停已刚上点片药得患新]"
    r"|[\W\d]"
)
_PERSON = "(?:病人|患者|病号|病例|人|老[人太头爷]|姑娘|小[孩伙]|孩子|孕妇|产妇|大[爷妈叔姐]|阿姨|[男女])"
_ANOTHER = re.compile(
    f"(?:换|另外?|下|还有|再[问来]|新[来收]了?|第[二三四五2-9])一?[个位名例]{_PERSON}|(?:新的?|别的|其他|隔壁床?的?){_PERSON}"
    r"|隔壁床|下一?[位床]|^\W*(?:那么?)?(?:下|换|另外?|再[问来])一个(?:\W|$|[是也]|[CP])|还有一?[个位]P|重新开始|不是同一[个位]"
)
_SAME = re.compile(
    "^(?:那|再|还|同时|并且|而且|加|如果|要是|对了|补充|哦|忘了|不对|[换改])|[DU]呢|(?<![其])[他她](?!们)"
    "|^(?:what|how) about|(?:这[个位]?|该|同一[个位]?|刚才那?[个位]?|上面那?[个位]?)(?:病人|患者)"
)
_REPLACES = re.compile(
    "^(?:那么?)?(?:如果|要是)?(?:[换改][成为用个]?|用|吃)?[DU](?:呢|[行可能])|^(?:那么?)?(?:如果|要是)?[换改]"
)
_ADDS = re.compile("[再还另又]加|加[个上用一点]|^加|联[用合]|合用|一起")
_INSTEAD = re.compile(
    "[用换吃选开上][点个成]?(?:什么|啥|哪)|[代替]替?代?(?:药|品|方案)|代替|替代|别的药|alternative|instead"
)
_WHY = re.compile("为啥|为什么|为何|机制|原理|\\bwhy\\b")
_REFERS_BACK = re.compile("(?:上次|上回|刚才|之前|昨天|上面)(?:说的|问的)?的?那?[个位]?(?:病人|患者)")
_MAY_I_HAVE = re.compile("[能可敢][^,。; ]{0,4}[DUF]|[能可敢](?:以|继续|接着|再)*[吃用打服输]")
# Before its first name, a follow-up may say "also" or "since". A measure word there brings in somebody.
_SINCE = re.compile("[^A-Z,。;个位名例床]{0,4}?(?:还|又|今[天早晚]|现在|后来|复查)[^A-Z,。;个位名例床]{0,6}[A-Z]")
_ALREADY_TAKEN = re.compile("(?:[吃用服打输喝]|注射)[了过完][^,。;]{0,8}D|D[^,。;]{0,4}[吃用服打输喝]了")
_PRESSES = re.compile(
    "真的|确定|为什么|为啥|怎么办|[能可行][^,。]{0,6}[吗么吧不]|没事|没问题|要紧|[吃服药]|剂量|^.{0,3}\\?$"
)


def asks_about_safety(skeleton: str) -> bool:
    return bool(_SAFETY.search(skeleton))


def fully_read(skeleton: str) -> bool:
    """Whether nothing is left for a model to understand."""
    return not _FILLER.sub("", skeleton)


def is_a_bare_name(skeleton: str) -> bool:
    """Whether the message asks nothing in particular of its drug."""
    return fully_read(skeleton) and not re.search("[吗么几停吃用换]", skeleton)


def starts_anew(skeleton: str) -> bool:
    """Whether the message says that it is about another patient."""
    return bool(_ANOTHER.search(skeleton))


def goes_on(skeleton: str) -> bool:
    """Whether the message says that it is about the same patient."""
    return bool(_SAME.search(skeleton.strip())) and not starts_anew(skeleton)


def brings_news(skeleton: str) -> bool:
    """Whether the message opens as more about someone who needs no introduction: 今天心率46, 可能还吃了安定."""
    return bool(_SINCE.match(skeleton.strip()))


def replaces(skeleton: str) -> bool:
    """Whether its drug takes the place of the one that was proposed."""
    return bool(_REPLACES.search(skeleton.strip())) and not adds(skeleton)


def adds(skeleton: str) -> bool:
    return bool(_ADDS.search(skeleton))


def asks_what_instead(skeleton: str) -> bool:
    return bool(_INSTEAD.search(skeleton))


def is_a_question(skeleton: str) -> bool:
    return asks_about_safety(skeleton) or skeleton.rstrip(" 。").endswith(tuple("吗么不呢?"))


def asks_why(skeleton: str) -> bool:
    return bool(_WHY.search(skeleton))


def refers_back(skeleton: str) -> bool:
    return bool(_REFERS_BACK.search(skeleton))


def tells_of_an_exposure(skeleton: str) -> bool:
    """吃了头孢能喝酒吗 asks about what has not happened yet."""
    return bool(_ALREADY_TAKEN.search(skeleton)) and not asks_for_more(skeleton)


def asks_for_more(skeleton: str) -> bool:
    """Whether it asks if something may be taken, from now on."""
    return bool(_MAY_I_HAVE.search(skeleton))


def asks_again(folded: str) -> bool:
    """Whether the message presses about the verdict just given."""
    return bool(_PRESSES.search(folded))
