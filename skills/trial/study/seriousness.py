"""The words for a serious adverse event, in chat and in a study's data alike."""

import re
from collections.abc import Iterator

from engine.text.denial import is_denied
from engine.text.folding import fold
from skills.trial.study.records import Criterion

LATELY = r"(?:[今昨前]几?[天日晚早夜]|[上本这]个?(?:周|月|星期)|周.|[凌早][晨上]|[上中下]午|夜里|晚上|刚才?|已经?|突然)"
_A_WHILE = r"[一两二三四五六七八九十几半个多\d]{0,4}(?:[天周次晚月]|星期|礼拜)?多?"
_WARD = r"(?:[一-鿿]{1,4}(?<!检验|影像|放射|超声|药剂|病理)科|病房|病区|住院部|监护室|[医我外]院(?!附近|旁|对面|门))"
# Each criterion's first line is how forms name it. The rest is how people tell of it.
_WORDS: dict[Criterion, tuple[str, ...]] = {
    "death": (
        r"死亡|致死|去世|death|fatal|(?<![a-z])died",
        r"过世|离世|逝世|病逝|病故|身故|已故|亡故|身亡|猝死|死于|已死|死在|临终|咽气|断气|不在人世|不幸离开",
        r"(?<![烦急忙累气吓疼痛饿热冷笑愁困坏梗痒卡堵晕])死[掉]?了",
        rf"(?:人|[他她]|(?<=[\d号\s])|{LATELY})(?:已经|就|突然)?(?:没了|不在了)(?![一-鿿](?![一-鿿]))",
        r"(?:人已经?|前几?天|[夜晚][里上]?|凌晨|在家里?)走了|走了(?=.{0,2}家属)",
        r"(?:抢救|医治|救治)无效|没[能有]?(?:抢?救|[挺撑熬])[过回]来?|火化|下葬|葬礼|[丧后]事(?!件)|尸检",
        r"(?<![a-z])(?:dead|deceased|passed away)\b",
    ),
    "life_threatening": (
        r"[危威][及胁]到?生命|life.?threatening",
        r"生命(?:有?危险|垂危)|抢救|病危|病重|危重|休克|昏迷|不省人事|意识丧失|叫不醒|[人快]不行了",
        r"(?:心[脏跳搏]|呼吸)(?:骤停|停[止跳了]|都?没了)|心肺复苏|室颤|除颤|插了?管|上了?呼吸机|窒息|(?:呼吸|器官|脏器|肝|肾)(?:功能)?衰竭?",
        r"重症(?:监护|病房|医学科)|监护室|自杀|轻生|跳楼|割腕|服毒|(?<![a-z])(?:[cenpms]?icu|ccu|ecmo|cpr)(?![a-z])",
    ),
    "hospitalisation": (
        r"住院(?![号部楼总]|医[师生嘱]|处(?![理置]))|(?<![加录输进纳导转])入院|hospitali[sz]",
        rf"住[了的着上过]?\s?{_A_WHILE}的?医?院(?![号部医楼处总])|(?<![加录输进纳导转])入了?[我本外]?院|[出转留]了?院|收治|留观|办了?入住",
        rf"住[进到在入]?了?{_WARD}|住进|[收转][进入到住]了?{_WARD}|(?<![样本血药管料])(?:进|送[进去到往]?|拉[去到])了?医院|送医",
        rf"(?:还在|躺在|人在){_WARD}|在{_WARD}里?[住躺]|{_WARD}里?[住躺][下着了]|住下了|在住院部|(?<![a-z])(?:admitted|admission|inpatient)\b",
    ),
    "disability": (
        r"残疾|致残|功能丧失|disab",
        r"伤残|瘫痪|[偏截]瘫|瘫了|半身不遂|失明|失聪|截肢|植物人|丧失(?:劳动|自理|行动)|不能自理",
    ),
    "birth_defect": (r"畸形|出生缺陷|先天性?(?:异常|缺陷)|congenital|birth defect", "畸胎|致畸"),
    "other": (
        r"重要的?医学事件|medically important|important medical",
        r"心梗|(?:心肌|脑)梗[死塞]?|脑干?[出溢]血|颅内出血|蛛网膜下腔出血|中风|卒中|肺栓塞?|主动脉夹层|急性心衰|心衰(?:加重|发作)",
        r"大出血|消化道出血|[呕吐]血|穿孔|肠梗阻|脓毒|败血症|急性胰腺炎|喉头水肿|严重过敏|剥脱性皮炎|癫痫(?:大发作|持续)",
        r"骨折|摔断|透析|中毒|(?:药物?|服用)过量|(?<!\d)[45四五]级(?!医院)",
        r"(?:急诊|紧急|要做?)手术|(?:[做动]了|在做)[个台]?手术|[做动]手术了|开了刀|开刀了|[放装]了支架|[做了]搭桥",
        r"(?:[送进去到]|拉[去到]|送[进去到])了?急诊|救护车|(?:[叫打]了?|被)120(?!\d)|120[拉送接]|车祸",
        r"怀孕了|流产|死胎|胎停|宫外孕|(?:确诊|查出|诊断为?)了?[一-鿿]{0,4}(?:癌|恶性肿瘤|白血病)",
    ),
}
CRITERIA = {criterion: words[0] for criterion, words in _WORDS.items()}
_SERIOUS = {criterion: re.compile("|".join(words)) for criterion, words in _WORDS.items()}


def mentions(folded: str) -> Iterator[tuple[Criterion, re.Match[str], bool]]:
    """Each serious word in the text: its criterion, its place, and whether it is denied."""
    for criterion, words in _SERIOUS.items():
        for found in words.finditer(folded):
            # 还没出院 says that they are in hospital.
            yield criterion, found, is_denied(folded, *found.span()) and not found[0].startswith(("出院", "出了院"))


def criteria_in(cell: str) -> set[Criterion]:
    """The criteria that a cell of study data states."""
    return {criterion for criterion, _, denied in mentions(fold(cell)) if not denied}
