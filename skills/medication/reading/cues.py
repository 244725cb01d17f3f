"""The wording that denies a mention, stops a drug, marks an allergy, or gives a disease to someone else.

The patterns run over a skeleton of the message, in which each mention is one capital letter: D a drug with its dose,
U an unknown name, C a disease, R one that may be a reaction to a drug, P a population, F a food or allergen, G a gene
and V a value. Each alternative of a pattern has one named group, which holds the mentions that it is about.
"""

import re

from engine.text.denial import ANY, FOUND, FOUND_LATER, NOT, NOT_QUITE
from skills.medication.reading.numbers import TIME


def _one_of(*alternatives: str) -> str:
    """Left for `re` to compile on first use, since compiling them all would slow every start."""
    return "|".join(alternatives)


_AND = "(?: ?(?:[、/+&]|以及|和|及|与|或者?|跟) ?| (?:and|or) )"
_IN_CLAUSE = r"[^,。;!?\n]"
_DRUGS = f"[DU](?:{_AND}[DU]){{0,30}}"
_DISEASES = f"[CRG](?:{_AND}[CRG]){{0,30}}"
_TAKE = "(?:吃|服用?|使?用|口服|应用|[合联]用|打|输|注射)"
_STILL_TAKEN = "照[常旧吃]|还?在[吃用服]|继续|没停"

# Most messages need few of these patterns. Each MAY_ one is a quick test of whether to try a group of them.
MAY_DENY = re.compile(r"[无没否未不非除阴戒正纠禁避]|\(-|no|deni|without|never|negative")

# Allergy

_ALLERGEN = rf"[DUF](?:\({_IN_CLAUSE}{{0,12}}?\))?"
_ALLERGENS = f"{_ALLERGEN}(?:{_AND}?{_ALLERGEN}){{0,30}}"
_HEADING = (
    "(?<![无认])(?<!无 )"
    "(?:过敏(?:史|的?药物?|原|源)(?:[:为是有 (】\n]|包括){1,3}|过敏: ?|allerg(?:ic to|y to|ies:|y:) ?)"
)
_ALLERGIC = (
    "(?:等(?:[一-鿿]{0,6}?[DU药])?|类|药|物|也|都|均|有|曾经?|以前|严重|高度|会|是|的|后|过|时|就|出现|发生| ){0,5}"
    r"(?:过敏(?!性[鼻紫皮结咳]|[吗么]|试验|的话|风险)"
    r"|皮试(?:结果)?[:是为呈 ]?(?:[强弱]?阳性?|\(?\+|过敏|[没未]通?过)|\(\+\)|allerg)"
)
_RASH = (
    "(?:[起出长得]了?过?|一身|满身|以?后,|(?:出现|发生|引起|导致|诱发)过?|全身|浑身|身上|严重|就|会|曾|以?后|时){0,4}"
    "(?:皮疹|药疹|红[疹斑点]|疹子|风团|R|喘憋)"
)
MAY_BE_ALLERGY = re.compile(r"敏|皮试|allerg|[R疹喘斑]|红点|风团|\(\+")
ALLERGY = _one_of(
    f"{_HEADING}(?P<spaced>[DUF](?: [DUF]){{1,9}})(?=[,。;\n].{{0,30}}[DU])",
    f"{_HEADING}(?P<commas>[DUF](?:[,、][DUF]){{1,9}})(?=[。;\n].{{0,30}}[DU])",
    f"{_HEADING}(?P<listed>{_ALLERGENS})",
    f"(?<![吃用服着DUF、和+/])(?P<all>{_ALLERGENS})(?={_ALLERGIC})",
    f"(?P<each>{_ALLERGENS})(?=[都均]{_ALLERGIC})",
    f"(?P<last>[DUF])(?={_ALLERGIC}|过敏吗\\?(?:过敏|是的?|有)[,。])",
    f"(?<=过)(?P<once>[DU])(?=,(?:结果)?就?[起出]了{_RASH})",
    f"(?P<reacted>[DU])(?=(?:{_TAKE}[了完]|(?=[以后时就曾起出长得引导诱发全浑])){_RASH}(?!吗|的话|.?[好消退缓减]))",
)
POSSIBLE_ALLERGY = _one_of(
    f"(?P<after>{_ALLERGENS})(?:有没有|是否|是不是|过不|会不会|可能|好像|也许)有?过敏",
    f"(?:有没有|是否|是不是|可能|好像|怀疑|疑似|不排除)[有是]?对?(?P<before>{_ALLERGENS})过敏",
    "(?P<earlier>D)[^DU。;]{0,10}(?:可能|好像)(?:会|有点)?过敏",
)
NO_ALLERGY = _one_of(
    f"(?:not|n't|no) (?:known )?allerg(?:ic|y) to (?P<english>{_ALLERGENS})",
    f"{NOT}对?(?P<before>{_ALLERGENS})等?(?:药物)?的?(?:过敏|allerg)",
    f"对(?P<after>{_ALLERGENS})[都均也并]?(?:不|没有?|无)过敏",
    "(?P<single>[DUF])(?:[都均也并]?(?:不|没有?|无)过敏|过敏史?[: ]?(?:无|没有|否认|阴性)(?![一-鿿A-Z]))",
)

# Drugs that are not taken

NOT_TAKEN = _one_of(
    f"(?<![还尚暂天早晚])(?<!忘了|什么|为啥)(?!不{_TAKE}[DU][^,。;、和或也了\n])"
    f"{NOT}(?:在|再|同时)?{_TAKE}过?(?:任何|其他)?(?P<before>{_DRUGS})(?!就|不行|的话|会|可以|行|之?前|时|{_STILL_TAKEN})",
    f"(?:避免|禁|不能|不敢)使?用(?P<avoided>{_DRUGS})(?=,(?:所以|故)?(?:[予改选换]|就?用)[^,。;]{{0,3}}D)",
    "(?<!是)不是(?P<mistaken>[DU])(?=,?而?是D)",
    f"(?<![a-z])(?:not (?:on|taking)|no) (?P<english>{_DRUGS})",
    f"(?P<after>[DU])(?:从来?)?(?:没有?|未)[在敢]?{_TAKE}过?(?<!没用)(?<!没有用)(?=[,。;]|$)",
)
TAKEN_FOR = re.compile(f"(?<![不停]){_TAKE}了{TIME}")
_ADVERBS = f"(?:{TIME}(?:以?前)?|已经?|就|都|均|也|刚刚?|才|自行|自己|现在?|目前|是|给|于|早|疗程| ){{0,6}}"
_STOP = "(?:停(?:用|药|服|掉)?+|不[吃用](?=了)|[吃用输]完|结束)"
_HAS_STOPPED = (
    f"(?:(?<=[已经刚]停)|(?<=[已经刚]停.)|(?<=[已经].[完束])|(?=[了的有快]|{TIME}))[了的有快已经]{{0,3}}+(?:{TIME})?+"
)
_NOT_ASKED = f"(?!{_IN_CLAUSE}{{0,2}}(?:[吗么]|会|的话|行不|好不)|不|后|再|多久|几天)"
MAY_BE_STOPPED = re.compile("[停完过束]|不[吃用]了|stopped|discontinued")
STOPPED = _one_of(
    f"(?:(?P<all>{_DRUGS})(?=,?[^,DU]{{0,6}}[都均])|(?P<last>[DU]))"
    f"(?:{TAKEN_FOR.pattern}|[^,。;DU]{{1,10}}?(?=,已)|[因由是吃用服(][^,。;DU]{{0,10}}?(?=已)|\\()?,?但?{_ADVERBS}{_STOP}{_HAS_STOPPED}(?![DU]){_NOT_ASKED}",
    f"(?:{TIME}(?:以?前)?)?[已经刚就]{{0,3}}停[用服掉了]{{0,2}}:?"
    f"(?P<named>{_DRUGS})(?!{_STILL_TAKEN})(?:已经?|有|快)?(?:{TIME})?+{_NOT_ASKED}",
    f"(?:曾经?|以前|既往|{TIME}以?前(?<![天日周时]前)|去年|前年){_TAKE}过(?P<once>{_DRUGS})"
    f"(?!{_IN_CLAUSE}{{0,4}}(?:至今|到现在))",
    f"{_TAKE}过(?P<tolerated>{_DRUGS})[都也,]?(?:没事|没问题|没反应|能耐受)(?![吧吗])",
    f"(?:stopped|discontinued) (?P<english>{_DRUGS})(?: {TIME})?",
    f"(?P<passive>[DU]) (?:was |has been )?(?:stopped|discontinued)(?! [DU])(?: {TIME})?",
    f"(?P<on>[DU])已?于{TIME}以?前?停",
)
# What stands before a stop that has not happened.
NOT_YET = re.compile(
    "(?:(?:如果|要是|假如|若|万一|[让叫劝嘱]|建议|计划|打算|准备|拟|考虑|是否|下周|下个?月|[明后]天|拒绝)[^,。;\n]{0,5}"
    "|(?:[不没未要能需想该别]|可以|无法)[^,。;\n]?|(?:not|never|n't) )$"
)
SWITCHED = _one_of(
    "(?<![和与跟、+])(?P<old>[DU])[想要能可以否不准备打算直接先]{0,4}(?<![^能要可]不)(?:[换改][成为用]|替?换|过渡到)了?(?=[DU])"
)
REPLACED = re.compile("D[^DU。;\n]{0,16}?(?<=[D,])[现在目前今天已经想就故予要准备打算]{0,4}[换改][成为用吃]?了?(?=D)")
RESUMED = re.compile(
    "(?:恢复(?![得良正好期])|重启|复[用服]|重新[吃用开加]|加回|续[方药开]|(?<![没未不])再[吃用开配]|(?:接着|继续|[还仍]在?)[吃用服]"
    "|又(?:开始|[吃用服][上了起]))(?![^,。;]{0,3}[DU])|[他她但并还]没停|不听|拒绝"
)
AGAIN = re.compile(
    "(?:还能|还可以|能再|可以再|继续|接着)[吃用服输打]?[吗么不]|[能想要]再[吃用服输打](?![^,。;]{0,3}[DU])"
)
# 退烧药用布洛芬 names one drug.
EXPLAINED = _one_of(
    r"(?<![着了和、+])(?<!在吃)(?P<before>U)(?:[选用是吃开就想给:(]|准备|打算){1,4}(?=D)",
    "D(?:等[一-鿿]{0,4}|[这那][个种类]|作为|当)(?P<after>U)",
)
ASKS = re.compile("[吗么呢?]|能不能|可不可以|行不行|多久|几天")

# The part that a drug plays

MAY_STAND_IN = re.compile("[换改过(是即叫含有代或皮耐敏]")
ASIDE = _one_of(
    r"(?<=D)(?: ?\(|,?(?:就是|即|也叫|又叫|[里中]面?[含有]{1,2}|含有?|的?成分是))(?P<explained>D)",
    "(?:[换改][成为用]?|替换成?|代替|替代|还是|或者?)(?:口服|静脉)?(?P<instead>D)",
    "(?P<tested>D)(?:皮试|耐药|不敏感)",
)
ROLE = _one_of(
    f"(?:(?:在|一直|长期|目前|平时|每[天日晚]|规律|现){_TAKE}着?|{_TAKE}着|^(?:患者|病人)?(?:吃|服用?))了?:?(?P<taken>{_DRUGS})",
    f"(?:[想能要拟]|可以|打算|准备|考虑)再?(?:{_TAKE}|[加开上给换]用?)[点个些]?(?P<wanted>[DU])",
    "(?:加[用个上点]?|[换改][成用为]|^那么?)(?P<added>[DU])",
    "(?<![和与跟、+])(?P<asked>[DU])(?:还?(?:能|可以)(?:不能)?[吃用吗不么]|行[吗不么]|怎么样|呢)",
)

# Conditions

_DEGREE = f"(?:{ANY}|严重|重度|活动性|急性|慢性|相关|已知|基础|先天性|既往|近期)的?"
_ILLNESS = f"(?:{_DEGREE}){{0,2}}[CRGPF](?:等?(?:疾病|病|症)?史|病|症)?"
# A word that we do not know may stand in a list without ending it.
_OTHER = f"(?:(?![有伴患但现因服吃用想诱])[一-鿿]){{2,7}}?{_AND}"
_ILLNESSES = f"{_ILLNESS}(?:(?:{_AND}(?:{_OTHER}){{0,3}}|(?<=C)(?=C)){_ILLNESS}(?!{TIME})){{0,30}}"
_HAVE = f"[: ]?(?:[得患有犯]过?|{FOUND}|考虑|合并|伴|在|处于|再|[喝吃])?"
_NOT_A_DENIAL = "(?![前时]|的话|家族史|发作|加重|复发|有(?:[,。; ]|$))"
NO_ILLNESS = _one_of(
    rf"否认(?P<history>{_ILLNESS}(?:[,、]{_ILLNESS}){{1,30}})(?<=史)(?!\d)",
    f"(?:无|没有|否认)(?P<and_so_on>{_ILLNESS}(?:[,、]{_ILLNESS}){{1,30}})(?=等)",
    f"{NOT}{_HAVE}(?P<habits>[PF](?:{_AND}?[PF]){{0,9}})(?![前时后]|的话)",
    f"{NOT}{_HAVE}(?P<illnesses>{_ILLNESSES}){_NOT_A_DENIAL}",
    f"(?:(?<!有)无|(?<!有)没有|否认)(?:{_OTHER}){{1,3}}(?P<after_others>{_ILLNESSES})(?=等|病?史|[,。;]|$)",
    "(?P<tested>[CRGP])(?:基因|检测|筛查|检查|试验|结果|史|酶|活性){0,3}(?:[:是为? ]|倒是?)?"
    r"(?:阴性|\(-\)|negative|已经?(?:排除|纠正)|排除了|(?:无|没有|否)(?=的?[,。;\n]|$)|(?<! )(?:无|没有|否)(?= ))",
    f"(?P<none>{_DISEASES})(?:这些|什么的)?[都均](?:没有|无|阴性|否认)(?=[,。; ]|$)",
    "(?P<normal>G)(?:酶|活性|检测)?正常",
    "(?:已经?|早就)戒了?(?P<quit>F)|(?P<given_up>F)(?:已经?|早就)戒",
)
SUPPOSED_AWAY = _one_of(f"(?:如果|要是|假如|假设|若|就当)[他她]?{NOT}{_HAVE}(?P<illnesses>{_ILLNESSES})")
HYPOTHETICAL = _one_of(
    f"(?:(?<![就常总])会|容易(?![出发])|是否|可能|担心|怕)(?:引起|导致|造成|诱发|出现|发生)(?P<caused>{_DISEASES})",
    f"(?:(?<![一体机开就常总也还])会|预防|防止|以免|避免)(?P<feared>{_DISEASES})(?![加复再发])",
    "(?:[禁忌]止?|避免|不要|别|勿)(?P<told>F)(?![吗么吧])",
    "(?P<risk>[CR])的?(?:风险|预防)(?![很较]?高)",
)
SUSPECTED = _one_of(
    "(?:(?:不|不能|未|没|无法|难以)(?:排除|除外)|疑似|怀疑|可疑|可能|也许|好像|是否|是不是|有没有|有无)[是有]?"
    "(?P<before>[CRPG])(?![:?](?:否|无|没有|是|有))",
    f"{NOT_QUITE}(?:没有?|无|不是)(?P<twice>[CRPG])",
    "(?:不是说?|难道没|没)有?(?P<rhetorical>[CRPG])了?[吗么嘛]",
    f"[没无]有?(?P<until>[CRP]){FOUND_LATER}(?![A-Z])",
    "(?:rule out|possible|possibly|suspected|maybe) (?P<english>[CRPG])",
    "(?P<after>[CRPG])(?:待排|待查|不除外|不能排除|可能(?![用吃])|与否|还?没有?查|未[查测]|不详|未知)",
)
MAY_BE_PAST = re.compile("[既曾前过小年史已早后]|history")
PAST = _one_of(
    f"(?:既往史?|曾经?|以前|过去|小时候|{TIME}以?前|去年|前年|history of )[:因 ]?"
    f"(?:[得患有犯]过?|出现过?|发生过?)?(?P<once>{_ILLNESSES})",
    f"[得患有犯出生现]过(?P<had>{_ILLNESSES})",
    f"(?P<history>{_DISEASES})等?病?史",
)
# Someone who has had no attack lately has the disease.
QUIESCENT = _one_of(
    f"(?:{TIME}|最近|近期)[来都也]?(?:没有?|未)(?:再?[犯发]过?(?P<attack>[CR])|(?P<since>[CR])(?=了))",
    "(?:没有?|未)再(?:[犯发]|出现|发生)?过?(?P<again>[CR])",
)
EARLIER_PREGNANCY = _one_of("(?:年以?前|上一胎|以前|既往)(?P<then>P)(?=时|期间)")
OPERATED = _one_of(f"(?P<after>C)(?:手?术)?后(?:已经?|有|快)?{TIME}", f"{TIME}以?前做[过的了]{{1,2}}(?P<before>C)")
HEALED = _one_of(
    f"(?P<healed>[CR])(?:病?史)?,?(?:现在?|目前)?(?:{TIME}前)?(?:已经?|早就|早已)(?:治愈|痊愈|愈合|治好|好了|根治)"
)

# Other people

_RELATIVE = (
    "父母亲?|[父母]亲|爸爸?|妈妈?|(?<!老)爷爷|(?<!老)奶奶|外[公婆]|姥[姥爷]|祖[父母]|哥哥|(?<![大老])哥|姐姐|弟弟|妹妹|兄弟|姐妹"
    "|丈夫|妻子|老[公婆伴]|爱人|配偶|儿子|女儿|家里?人|邻居|同事|室友|朋友|舅舅|叔叔|姑姑|姨妈|(?<=其)[父母兄姐]"
    "|(?:father|mother|brother|sister) (?=ha[sd])"
)
FAMILY_HISTORY = _one_of(
    "家族史[:有 ](?!无)(?P<after>[^。;\n,:]*)",
    f"(?P<before>{_DISEASES})的?家族史",
    f"家族[中里]?有(?P<among>{_ILLNESSES})",
)
RELATIVE_S_CLAUSE = re.compile(
    f"(?P<whose>患者|病人|其|我|[他她])?的?(?:{_RELATIVE})"
    "(?=[也都均曾有患得因死对吃服 :CRPVh]|一直|长期|[以生]前|最近|[去今]年|正?在[吃服用]|是[CRP])"
    f"(?P<clause>(?:(?!本人|自己|患者|病人|[他她我]){_IN_CLAUSE}){{1,40}})"
)
PATIENT_BEFORE = re.compile("V|[男女]|患者|病人|male")
PATIENT_AFTER = re.compile("本人|患者|病人|自己.{0,3}(?:没有|没事|无)")
I_AM_THE_PATIENT = re.compile("我(?:自己|本人|[也现在想能不可以]{0,4}[吃用服]|[也没]{0,2}有)")
LIKE_THE_PATIENT = re.compile("[和跟与像同][他她其我]?的?$")
SO_DOES_THE_PATIENT = re.compile("(?:患者|病人|本人|自己|[他她我])也(?:有|是|一样)(?![A-Z])")
FOR_THE_RELATIVE = re.compile("[给帮替][他她]")
FOR_THE_CHILD = re.compile("[给喂][他她PV]|他[^,。;]{0,4}D")
CHILD_TAKES = re.compile("[PV][^,。;我妈母自PV]{0,6}[吃用服喝打]D")
FOR_THE_PARENT = re.compile("(?:妈妈?|母亲|我|自己|本人)[^,。;给喂]{0,8}D")
ANOTHER_PATIENT = re.compile(
    "(?<![^,。;:\n ])"
    r"(?:\d{1,3}床|(?:另外?一|第[二三四]|还有一)[个位名](?:病人|患者)|(?:病人|患者)[甲乙丙])(?!的D|一样)"
)
ALL_PATIENTS = re.compile("都|均|[他她]们|[俩转搬]|两[个位人]")
WANTS_A_DRUG = re.compile("[想能要可开给].{0,4}[DU]|[DU].{0,3}[能可行]")
