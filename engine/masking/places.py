"""Addresses and employers."""

import re
from collections.abc import Iterator
from itertools import count

from engine.masking.dictionary import names_a_place
from engine.masking.kinds import Hit, Kind

PROVINCES = (
    "北京|上海|天津|重庆|河北|山西|辽宁|吉林|黑龙江|江苏|浙江|安徽|福建|江西|山东|河南|湖北|湖南|广东|海南"
    "|四川|贵州|云南"
    "|陕西|甘肃|青海|台湾|内蒙古|广西|西藏|宁夏|新疆|香港|澳门"
)
CITIES = (
    "广州|深圳|杭州|南京|苏州|成都|武汉|西安|长沙|郑州|济南|青岛|沈阳|大连|哈尔滨|长春|合肥|福州|厦门|南昌"
    "|昆明|贵阳|南宁"
    "|太原|石家庄|兰州|西宁|银川|海口|拉萨|乌鲁木齐|呼和浩特|宁波|无锡|温州|佛山|东莞"
)
# Words that join an address to its sentence are blanked out first, and those that start another field become commas.
JOINING = re.compile(
    r"(?P<field>地址|电话|手机|联系|邮编|身份证|人(?<=[村市县区镇乡道旗州]人)(?![一-鿿])|[村居]民(?<=[村市县区镇]..)(?![小委]))"
    r"|[的了在到去是因从往住患址]|于(?<![省市州]于)|[近已现今昨有与](?<=[\d号室楼村组].)"
)
CHAR = r"[一-鿿A-Za-z\d#·-]"
AREA = "自治[区州县]|街道|[省市区县旗盟镇乡村屯]"
STREET = "大道|大街|胡同|[路街巷弄]"
ESTATE = "小区|花园|家园|公寓|大厦|新村|社区|[村居]委会|家属[院楼]|宿舍|广场|山庄|[苑湾府庭]"
LODGING = "饭店|宾馆|酒店|旅馆|[养敬]老院|福利院|农场|林场|牧场|嘎查|工地|平房|出租[屋房]|[庄寨]"
BESIDE = "[东南西北后前对][面边侧头]|[东南西北]门|旁边?|附近|隔壁|楼上|[路村巷]口"
NUMBER = r"(?:[A-Z甲乙丙附]?\d{1,5}(?:-\d{1,4}){0,3}|[A-Z]|[一二三四五六七八九十]{1,3})"
DOOR = rf"(?: ?{NUMBER} ?(?:号楼|号院|单元|房间|[号栋幢座楼层室组队社连弄期区排户房舍门#]))"
ROOM = r"(?: ?\d{1,3}(?:-\d{1,4}){1,3}|\d{3,4}|[A-Z]\d{0,4})(?![\d岁年A-Za-z])"
DOORS = rf"{DOOR}{{1,6}}(?:{ROOM})?"
LAST_PART = rf"(?:{DOORS}|(?:{AREA}|{STREET}|{ESTATE}|{LODGING}|{BESIDE})(?:{ROOM})?)"
# An address may go on after a space or a bracket, but then only to the end of a field.
FURTHER = rf"(?:[ (]{CHAR}{{0,14}}{LAST_PART}(?![一-鿿])\)?){{0,6}}"

CUE = re.compile(
    r"(?:住 {0,2}址|地 {0,2}址|籍 {0,2}贯|出生地|户籍(?:所在)?地?址?|户口(?:所在地|地址)?|居住地[址点]?"
    r"|常住地址?|现居地|现址|住所"
    r"|住处)(?P<label>)(?:\([一-鿿]{1,5}\))?[ \t:=|\"'是为在\]】]{0,4}"
    r"|(?:家住|现住|现居住?|居住|家在|老家是?|住在|暂住|租住|常住|定居|独居|久居)(?P<home>)(?![址处所]"
    r"|地[址点:])[在于]?:? ?"
    r"|(?:住(?![院进入])|来自|生(?<![发产寄]生)于|搬[到去至]|寄(?:[到往至]|(?=:))|送到"
    r"|系(?<![联关体]系)(?=[^,]{2,8}[省市县]))[在于]?:? ?"
)
STRUCTURED = re.compile(rf"{CHAR}{{1,40}}{LAST_PART}{FURTHER}")
CITY = re.compile(rf"{PROVINCES}|{CITIES}")
FIELD = re.compile(rf"{CHAR}{{2,50}}+(?=[,;。 \t\r\n\"|()]|$){FURTHER}")
# The rest of a sentence, as opposed to the rest of an address.
SENTENCE = re.compile(r"[\d多余几十]年|个月|期间|一[起直]|[很太较不没吗呢能可要]|[今昨明]天|最近|独居|生活|工作")
LONGEST_PLAIN_ENDING = 8
PROVINCE_ONLY = re.compile(rf"(?:{PROVINCES})[省市]?")
NOT_A_HOME = re.compile(
    "病区|病房|监护|ICU|医院$|科(?:$|\\d|室)|不详|同上|未知|地区$|[疫山牧灾郊市城]区$|^农村|通路|途径"
    "|^[我你他她这那哪]|^[本外当原][地市籍]"
    "|^附近$|^[养敬]老院$|^环境|^条件"
)
SURE_PLACE = re.compile(
    rf"{PROVINCES}|{CITIES}|.[市县镇乡村街巷]|小区|花园|公寓|大厦|路 ?\d|号楼|[栋幢]|\d(?:单元|座)"
    rf"|..(?:{LODGING})|[^士疗理查]{{2}}(?:{BESIDE})"
)
DIVISION = rf"(?:(?:{PROVINCES}|{CITIES})[省市]?|{CHAR}{{2,3}}(?<![肝肾脾病院社地术分])[市区县镇乡])"
UNCUED = re.compile(
    rf"(?:{DIVISION}{CHAR}{{0,14}}|{CHAR}{{2,4}})"
    rf"(?:(?:{STREET}) ?\d{{1,5}}[号弄](?!线){DOOR}{{0,5}}(?:{ROOM})?|(?:{ESTATE}|村){DOORS}|(?:{ESTATE}){ROOM}"
    rf"|(?=\d{{1,3}}(?:号楼|[栋幢])\d){DOORS})(?:{CHAR}{{0,8}}{DOORS})?"
    rf"|{DIVISION}{CHAR}{{2,10}}(?=\d{{1,4}}号(?![一-鿿])){DOORS}"
)
DIVISIONS = re.compile(
    rf"(?>(?:{PROVINCES}|{CITIES}){CHAR}{{0,8}}?[市州]{CHAR}{{1,4}}[县区旗市])"
    rf"(?:(?={CHAR}{{1,24}}+(?!{CHAR})){CHAR}{{1,20}}{LAST_PART})?(?![一-鿿]{{0,8}}(?:[院局站]|中心|医保|疾控))"
)
VILLAGE = re.compile(
    rf"(?:(?:{PROVINCES}){CHAR}{{0,8}})?{CHAR}{{2,3}}[县市区]{CHAR}{{1,4}}[镇乡]{CHAR}{{1,4}}村{DOOR}{{0,3}}"
)
# A clause is searched for an address without a cue only when it holds that pattern's anchor.
ANCHORED = {
    re.compile(
        r"[路街巷弄道同区园寓厦村院舍苑湾府庭场庄] ?[\dA-Z一二三四五六七八九十]|号楼|[栋幢]\d|\d号(?![一-鿿])"
    ): UNCUED,
    re.compile("[市州].{1,4}[县区旗市]"): DIVISIONS,
    re.compile("[镇乡].{1,4}村"): VILLAGE,
}
ANCHOR = re.compile("|".join(anchor.pattern for anchor in ANCHORED))
CLAUSE = re.compile(r"[^,;。、:|\n]{4,80}")
NATIVE = re.compile(rf"(?:{PROVINCES})省?[^\W的了在到去是住]{{2,3}}?(?<![病工老成])(?=人(?:[,;。 ]|$))")
EMPLOYER = re.compile(
    rf"(?:工作单位[ :是为]{{0,3}}|单位: ?|就职于|任职于|供职于|就读于)"
    rf"((?:(?![的了在到是因]){CHAR}){{2,24}}(?:公司|集团|银行|大学|学院|中学|小学|学校|医院|中心|[厂局所矿店站]))"
)
TOWN = r"[A-Z][a-z]{1,15}(?: [A-Z][a-z]{2,15}){0,2}"
ENGLISH = re.compile(
    r"\b(?:(?:Flat|Apt|Unit|Room) \w{1,5}, )?\d{1,5}[A-Z]? (?:[A-Z\d][\w.']{0,20} ){1,4}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Way|Place|Pl|Terrace|Close"
    r"|Crescent|Circle"
    r"|Parkway|Highway|Square|Gardens)\b(?: [NS][EW]\b)?"
    rf"(?:\.?,? (?:(?:Apt|Apartment|Suite|Unit)\.? ?|#)\w{{1,6}})?(?:\.?, {TOWN}){{0,2}}"
    r"(?:,? (?:[A-Z]{2,3} \d{4,5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]))?"
    rf"|(?:(?<=[Ll]ives in )|(?<=[Rr]esides in )|(?<=[Rr]esident of )){TOWN}"
    r"|(?<=[Aa]ddress: )[A-Z\d](?:[^\n;.:]|\.(?! [A-Z])){5,100}(?<!\.)(?=[\n;]|\.(?: |$)|$)",
    re.ASCII,
)
MAY_HOLD_CHINESE = re.compile(
    rf"[住址籍地居户搬寄送系]|来自|人(?<!病人)(?![一-鿿])|单位|[职读]于|生于|家[在是]|老家|{ANCHOR.pattern}"
)
MAY_HOLD_ENGLISH = re.compile(r" [A-Z][a-z]")


def find_places(text: str) -> Iterator[Hit]:
    if MAY_HOLD_CHINESE.search(text):
        yield from _chinese_places(text)
    if MAY_HOLD_ENGLISH.search(text):
        yield from (Hit(*found.span(), Kind.ADDRESS) for found in ENGLISH.finditer(text))


def _chinese_places(text: str) -> Iterator[Hit]:
    blanked = JOINING.sub(lambda word: ("," if word["field"] else "~") * len(word[0]), text)
    position, cued = 0, set[int]()
    for cue in CUE.finditer(text):
        if cue.end() >= position and (place := _place_after(blanked, cue)):
            position = cue.end() + len(place)
            cued.update(range(cue.start(), position))
            yield Hit(cue.end(), position, Kind.ADDRESS, guess=not place[-1].isdigit())
    for clause in CLAUSE.finditer(blanked):
        for anchor, pattern in ANCHORED.items():
            for found in pattern.finditer(blanked, *clause.span()) if anchor.search(clause[0]) else ():
                if (start := next(at for at in count(found.start()) if at not in cued)) < found.end():
                    yield Hit(start, found.end(), Kind.ADDRESS, guess=True)
    for found in NATIVE.finditer(text) if "人" in text else ():
        yield Hit(*found.span(), Kind.ADDRESS, guess=True)
    for employer in EMPLOYER.finditer(text):
        yield Hit(*employer.span(1), Kind.EMPLOYER)


def _place_after(text: str, cue: re.Match[str]) -> str | None:
    """As far as the last word that belongs in an address, or to the end of the field if little more follows."""
    start, labelled = cue.end(), cue["label"] is not None
    known = STRUCTURED.match(text, start) or CITY.match(text, start)
    place = known[0] if known else ""
    if (field := FIELD.match(text, start)) and len(rest := field[0][len(place) :]):
        short = len(rest) <= LONGEST_PLAIN_ENDING and not SENTENCE.search(rest)
        is_named = bool(place) or (cue.lastgroup is not None and names_a_place(rest))
        if (labelled and (place or ":" in cue[0])) or (short and is_named):
            place = field[0]
    if not place or place.isascii() or PROVINCE_ONLY.fullmatch(place):
        return None
    if NOT_A_HOME.search(place) and not ANCHOR.search(place):
        return None
    return place if cue.lastgroup or SURE_PLACE.search(place) else None
