"""Numbers and codes: those that follow a label, and those whose shape gives them away.

Every repetition is bounded, or cannot start again inside itself, so the time is linear in the text.
"""

import re
from collections.abc import Iterator

from engine.masking.kinds import Hit, Kind

NO = r" ?(?:号码?|编[号码]|(?i:id|no\.?)号?)"
ENGLISH_NO = r" ?(?:number|no\b\.?|#|id\b)"
LABELS = {
    Kind.FAX: (rf"传真{NO}?", r"fax"),
    Kind.PHONE: (
        rf"(?:电 {{0,2}}话|手 {{0,2}}机|座机|固话|分机|宅电|联系方式){NO}?|的号码|拨打|致电",
        rf"(?:tel|telephone|phone|ph|mob|mobile|cell|pager)(?:{ENGLISH_NO})?",
    ),
    Kind.ID_CARD: (rf"(?:身份证件?|公民身份){NO}?", rf"ssn|social security(?:{ENGLISH_NO})?|national id"),
    Kind.RECORD: (
        rf"(?:住院|门诊|急诊|病案|病历|病例|就诊|登记|档案|体检|入院|患者|病人)(?:流水)?{NO}|(?:就诊|诊疗|门诊)卡{NO}?",
        rf"mrn|(?:medical record|record|chart|hospital|patient|admission|encounter|mr){ENGLISH_NO}",
    ),
    Kind.HEALTH_PLAN: (
        rf"(?:医保|社保|社会保障|医疗保险|新?农合|合作医疗|保单|保险)(?:卡{NO}?|{NO})",
        rf"(?:insurance|member|policy|medicare|medicaid|health plan|subscriber|nhs){ENGLISH_NO}",
    ),
    Kind.ACCOUNT: (rf"(?:银行卡|信用卡|账户|帐户|支付宝){NO}?|[账帐卡]号", rf"(?:account|acct|card)(?:{ENGLISH_NO})?"),
    Kind.LICENCE: (
        r"(?:护照|驾照|(?:驾驶|军官|士兵|残疾人?|通行|居住|台胞|回乡|出生|学生|工作|低保|老年)证|证件|证书"
        rf"|医学证明){NO}?",
        rf"(?:passport|licen[cs]e|certificate)(?:{ENGLISH_NO})?",
    ),
    Kind.VEHICLE: (rf"(?:车牌|车架){NO}?", rf"vin|licen[cs]e plate(?:{ENGLISH_NO})?"),
    Kind.DEVICE: (rf"(?:序列|设备|器械|起搏器|植入物){NO}", rf"s/?n|udi|(?:serial|device){ENGLISH_NO}|serial"),
    Kind.ADDRESS: (r"邮编|邮政编码", r"zip(?: code)?|postcode|postal code"),
    Kind.OTHER: (
        r"(?:病理|影像|检查|检验|标本|样本|条码|放射|超声|胃镜|内镜|处方|发票|切片|申请单|报告单?|CT|MRI?|X线"
        rf"|[Xx]光片?){NO}",
        rf"(?:accession|specimen|pathology){ENGLISH_NO}|accession"
        r'|(?<![_"者])(?<!subject )(?<!participant )(?<!study )id号?',
    ),
}
SECTION = r"(?!10\.)(?:[12]\d|[1-9])(?:\.(?:1\d|[1-9])){3}(?!\d)"  # a protocol's 9.4.3.1 is no address
GAP = (
    r"""(?:\([一-鿿]{1,5}\)|[ \t:=#|"'“‘(\[【\]】]|是|为|改成|改为|换成|尾号|后[四六]位|is |.{0,2}字第"""
    r"""|(?<=[号:])[A-Z]{1,3} ){0,6}+"""
)
UNIT = (
    r" ?(?i:[mμu]?g|ml|i?u|mmol|copies|cfu|cells|/(?=[a-zμ升毫微])|%|单位|拷贝|毫|微[克升摩]|万|元|个(?!人)"
    r"|次(?![子女日])|例|年(?!龄)"
    r"|月(?!经)|岁)(?![A-Za-z]{2}|[一-鿿]{0,3}:)"
)
CODE = re.compile(
    r"[A-Za-z\d](?<![A-Za-z\d].)(?:(?<=\d)|(?=[A-Za-z\-]{0,10}\d))"
    r"(?:[A-Za-z\d]{0,7}(?:(?: | - |\.(?=\d+\.|\d{4}))\d{2,8}[Xx]?){1,5}(?![\-/]\d)"
    r"|[A-Za-z\d*_\-/]{2,38}[A-Za-z\d](?:\([\dA]\))?)"
    rf"(?<![\dmu]g)(?<!ml)(?![A-Za-z\d]|\.\d|{UNIT})"
)
LABEL_BEFORE = re.compile(
    "(?:" + "|".join(f"(?P<{kind.name}>{zh}|(?<![A-Za-z])(?i:{en}))" for kind, (zh, en) in LABELS.items()) + f"){GAP}$"
)
MAY_END_IN_LABEL = re.compile(f"[号码卡话机真式证照牌架编户宝份件书打电明A-Za-z#.]{GAP}$")
LONGEST_GAP, LONGEST_CHINESE_LABEL, LONGEST_ENGLISH_LABEL = 14, 7, 24
# Any other number is a person's too, unless it numbers a thing or is a participant's code.
SOME_LABEL_BEFORE = re.compile(rf"(?:号码?|编号){GAP}$")
THING_BEFORE = re.compile(
    "(?:批|批次|批件|文|型|序|货|版本|注册|登记|受理|专利|筛选|随机|入组|受试者|参与者|方案|项目|课题|研究"
    "|试验|中心|药物|药品|药盒|药"
    rf"|伦理|质疑|规则|问题|任务|提醒|标准|文件|记录|事件|[\d床信符括]) ?编?号码?{GAP}$"
)
SHORTEST_UNKNOWN_CODE = 6

BIRTH = r"(?:0\d|1[0-2])[0-3]\d"
START = r"(?<!\d)(?<!\d\.)"
SHAPES = {
    Kind.ID_CARD: rf"{START}(?:\d{{17}}[\dXx]"
    rf"|\d{{3}} ?\d{{3}}[ -]?(?:(?:19|20)\d\d[ -]?[01]\d[ -]?[0-3]\d|\*{{4,8}})[ -]?\d{{3}} ?[\dXx]"
    r"|\d{4}(?: \d{4}){3} \d[\dXx]"
    rf"|\d{{4,6}}\*{{6,10}}\d{{3}}[\dXx]|\d{{8}}{BIRTH}\d{{3}}|\d{{3}}-\d\d-\d{{4}})(?![\d])",
    Kind.PHONE: rf"{START}(?:(?:\(?(?:\+|00)?86\)?[ -]?)?1[3-9]\d"
    r"(?:[ .-]{0,3}[\d*xX]{4}[ .-]{0,3}\d{4}|\d[ -](?:\d{3}[ -]?\d{4}|\d{4}[ -]\d{3})|[ -]\d{3}[ -]\d{5})"
    r"|(?:\+86[ -]?0?[1-9]\d\d?[ -]|\(0[1-9]\d\d?\)[ -]?|0[1-9]\d\d?[ -]{0,3})[2-9]\d{2,3}[ -]?\d{4}(?:(?:-"
    r"|转)\d{1,5})?"
    r"|(?:\+?1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}"
    r"|\(?\+\d{1,3}\)?(?:[ -]?\(\d{1,4}\))?(?:[ -]?\d){7,11})(?!\d)",
    Kind.ACCOUNT: rf"{START}(?:[3-6]\d{{3}}(?:[ -]\d{{4}}){{3}}(?:[ -]\d{{1,3}})?|[3-6]\d{{15}}(?:\d{{3}})?)(?!\d)",
    Kind.RECORD: r"(?<![A-Za-z])(?:(?i:zy|mz|mrn)-?|ZY |MZ )\d{5,20}",
    Kind.LICENCE: r"(?<![A-Za-z\d])(?:[EG]\d{8}|E[A-Z]\d{7})(?!\d)",
    Kind.VEHICLE: r"[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼][A-HJ-Z][· .-]?"
    r"(?=[A-Z]{0,3}\d)[A-HJ-NP-Z\d]{5,6}(?![A-Za-z\d])",
    Kind.OTHER: rf"(?<![A-Za-z\d_])(?<!\d\.)\d{{9,}}+[Xx]?(?![A-Za-z]|\.\d|{UNIT})",
}
SHAPED = re.compile("|".join(f"(?P<{kind.name}>{shape})" for kind, shape in SHAPES.items()))
MAY_HOLD_SHAPE = re.compile(r"[\d+A-Z](?:\d{4}|[\d ).-]{7}|(?<=[一-鿿][A-Z])[· .-]?[A-Z\d]{5}|\d\d[ -]?\*)")

OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
# Each is tried only when its clue is in the text. Group 1 is the value.
CLUED = [
    (Kind.EMAIL, "@", r"(?:(?<=\\n)|(?<![\w.+\\-]))([\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})"),
    (Kind.URL, r"://|www\.", r"((?i:https?://|ftp://|www\.)[\w\-.~:/?#@!$&*+=%]*[\w/=])"),
    (Kind.IP, r"\.\d{1,3}\.\d{1,3}\.\d", rf"(?<![\d.])(?!{SECTION})((?:{OCTET}\.){{3}}{OCTET})(?!\.?\d)"),
    (Kind.IP, r":[\da-fA-F]{0,4}:[\da-fA-F]{0,4}:", r"(?<![\w:])([\da-fA-F]{4}(?::[\da-fA-F]{0,4}){3,7})"),
    (Kind.BED, "床", r"(?<![\w.])((?:[A-Z+]|加)?\d{1,3}(?:-\d{1,2})? ?号?床)(?![旁边头上位])"),
    (Kind.BED, "床位?号", rf"(床位?号{GAP}[A-Z+]?\d{{1,4}}(?:-\d{{1,2}})?)"),
    (
        Kind.OTHER,
        "微信|QQ|qq|VX|vx|Vx|WX|wx|WeChat|wechat|Wechat|openid|open_id|OpenID",
        rf"(?:微信|(?<![A-Za-z])(?i:qq|vx|wx|wechat|open_?id)(?!id_))(?: ?{NO})?{GAP}([A-Za-z\d][\w-]{{5,39}})",
    ),
    (Kind.PHONE, "[一幺][三四五六七八九]", "([一幺][三四五六七八九](?: ?[零〇幺一二三四五六七八九]){9})"),
    (Kind.OTHER, "wxid_", r"(wxid_\w{4,30})"),
]
CLUES = re.compile("|".join(clue for _, clue, _ in CLUED))
CLUED_PATTERNS = [(kind, re.compile(clue), re.compile(pattern, re.ASCII)) for kind, clue, pattern in CLUED]


def find_identifiers(text: str) -> Iterator[Hit]:
    for code in CODE.finditer(text):
        if kind := _labelled_kind(text, code):
            yield Hit(*code.span(), kind)
    if MAY_HOLD_SHAPE.search(text):
        for match in SHAPED.finditer(text):
            yield Hit(*match.span(), Kind[str(match.lastgroup)])
    if CLUES.search(text):
        for kind, clue, pattern in CLUED_PATTERNS:
            if clue.search(text):
                yield from (Hit(*match.span(1), kind) for match in pattern.finditer(text))


def _labelled_kind(text: str, code: re.Match[str]) -> Kind | None:
    end = code.start()
    last = MAY_END_IN_LABEL.search(text, max(0, end - LONGEST_GAP), end)
    if last is None:
        return None
    # Searching is slow, so it starts no further back than a label of that script can.
    start = max(0, last.start() - (LONGEST_ENGLISH_LABEL if last[0][0].isascii() else LONGEST_CHINESE_LABEL))
    if label := LABEL_BEFORE.search(text, start, end):
        return Kind[str(label.lastgroup)]
    if len(code[0]) >= SHORTEST_UNKNOWN_CODE and SOME_LABEL_BEFORE.search(text, start, end):
        return None if THING_BEFORE.search(text, start, end) else Kind.OTHER
    return None
