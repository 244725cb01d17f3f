"""Whether each drug is taken, proposed, stopped, compared or ruled out."""

from skills.medication.facts import LONG_AGO_DAYS, RECENT_DAYS, Role
from skills.medication.reading.assertions.kinship import FAR, NEAR, same_use
from skills.medication.reading.numbers import days, days_since
from skills.medication.reading.tokens import EDGE, Token
from skills.medication.rules.graph import ConflictGraph

_BROAD = ("药", "药物", "抗生素")  # kinds whose members have little in common
_NOT_YET_GIVEN = ("约", "预约", "约好", "开", "买", "订", "到", "安排")
_COPULAS = ("是", "就是", "算", "算是", "属于")
_SECTION_ROLES: dict[str, Role] = {"taken": "taken", "proposed": "proposed"}


def mark(graph: ConflictGraph, tokens: list[Token]) -> None:
    drugs = [token for token in tokens if "drug" in token.tags and token.present]
    for drug in drugs:
        if drug.first.previous("end") and drug.last.next("end") and not drug.section:
            continue  # a plain line of orders
        if _is_ruled_out(drug) or _is_explained(drug) or (_is_sought(drug) and drug.text.endswith(_BROAD)):
            drug.mark("hypothetical")
        elif _is_not_taken(drug):
            drug.mark("denied")
        else:
            _mark_if_stopped(drug)
        if drug.present and _gives_way(graph, drug):
            drug.mark("stopped", 0)
        for entity in drug.entities:
            entity.role, entity.aside = entity.role or _role(graph, drug), entity.aside or _stands_in(drug)
    set_aside = [drug for drug in drugs if drug.entities[0].status in ("denied", "stopped")]
    if set_aside and not any(drug.present for drug in drugs) and _are_the_subject(set_aside, tokens):
        for drug in set_aside:
            drug.mark("present", drug.entities[0].days_ago)


def _is_ruled_out(drug: Token) -> bool:
    """不能用D的话用什么, 禁用D，所以选了D2. With nothing in its place, it is what the message is about."""
    word = drug.first.before("forbid", over="take add")
    if not word or word.previous("whether what forgot") or drug.last.next("ask"):
        return False
    following = drug.last.later("what drug instead", until="end")
    if following("drug"):
        return following.previous("take switch choose done") and not following.earlier("add ongoing")
    return bool(following.earlier("take switch can"))


def _is_sought(drug: Token) -> bool:
    """可以用什么降压药 asks for one, and names none that is taken."""
    asks = drug.previous("what") and not drug.previous.text.startswith(("某", "x"))
    verb = drug.previous.before("take switch add choose can") if asks else EDGE
    return bool(verb) and not verb.earlier("forgotten ongoing not", until="end pause") and not drug.later("forgotten")


def _is_explained(drug: Token) -> bool:
    """退烧药用布洛芬 and 布洛芬这类止痛药 name one drug."""
    if not drug("vague") or drug.before("ongoing done and", over="take"):
        return False
    named_after = drug.after("drug", over="choose take wish colon open adverb") and not drug.next("drug")
    return bool(
        named_after or (drug.previous("means suffix choose") and drug.before("drug", over="means suffix choose"))
    )


def _is_not_taken(drug: Token) -> bool:
    """没吃过D, 不是D而是D2, D没敢吃. A missed dose (今天没吃D) and 不吃D就疼 say that it is taken."""
    no = drug.after("not", over="adverb")
    if verb := no.after("take", over="carry"):
        useless = verb.text == "用" and not verb.next("once")
        return no.text != "不" and not useless and verb.closes(over="once")
    no = drug.first.before("not", over="take once carry degree together")
    if not no or no.previous("forgot time what") or drug.last.after("still take", over="ongoing add"):
        return False
    if not no.between(drug.first, "take"):
        return no.text.isascii() or (no.text == "不是" and drug.after("choose", over="pause filler").next("drug"))
    if no.text == "不":
        return drug.last.closes(over="suffix medicine done")
    return not drug.last.next("then_what will can ago when often filler")


def _mark_if_stopped(drug: Token) -> None:
    word = _stop_after(drug) or _stop_before(drug)
    if word and not _is_yet_to_come(drug, word) and not _is_resumed(max(drug.last, word, key=lambda t: t.start)):
        drug.mark("stopped", _days_since(word))
    elif drug.section == "stopped":
        drug.mark("stopped")
    elif (when := _used_once(drug)) and not _is_resumed(drug.last):
        drug.mark("stopped", days(when.text) or LONG_AGO_DAYS)


def _stop_after(drug: Token) -> Token:
    """D已停, D两年前就不吃了, D因皮疹已停. Of a list only the last is meant, unless 都 says otherwise."""
    last = drug.last
    word = last.after("stop not", over="time date ago already adverb all now open pause passive take done course")
    if word("not"):
        word = word.next if word.text == "不" and word.next("take") and word.next.next.text == "了" else EDGE
    elif not word and (word := last.later("stop", until="end drug")):
        explained = last.next("because open") or word.before("pause", over="already")
        word = word if explained and word.previous("already") else EDGE
    if not word or (drug is not last and not last.between(word, "all")) or word.after("drug", over="done colon"):
        return EDGE
    happened = word.previous("already passive") or word.next("done time") or word.text.isascii()
    return word if happened or word.before("ago date", over="adverb") else EDGE


def _stop_before(drug: Token) -> Token:
    word = drug.first.before("stop", over="done colon take")
    return EDGE if drug.next("still") or word.text.endswith("完") else word


def _is_yet_to_come(drug: Token, word: Token) -> bool:
    """Whether the stop is only planned, advised, refused or asked about."""
    first, last = sorted((drug.first, word), key=lambda token: token.start)
    sequel = last.last.after("ask then_what will then", over="done time")
    if sequel and not (sequel("then") and sequel.next("switch")):
        return True
    planned = first.earlier("if advice wish whether maybe unsure", until="end pause drug")
    return bool(planned) or first.previous("not forbid can")


def _is_resumed(token: Token) -> bool:
    """Whether later words, with no drug of their own, say that it is taken again."""
    word = token.later("resume", until="heading")
    if word:
        of_another = word.before("drug", over="add").start > token.start or word.after("drug", over="take done ongoing")
        if not of_another and not word.next("word everyday better normal"):
            return True
    again = token.later("again", until="heading drug")
    verb = again.after("take", over="ongoing") if not again.previous("not") else EDGE
    return bool(verb) and not verb.after("drug", over="done ongoing filler take")


def _days_since(stop: Token) -> float | None:
    """In 吃了三年已停 the three years are not since."""
    if date := stop.before("date", over="already adverb"):
        return days_since(date.text)
    before = stop.before("time", over="already adverb ago not all course")
    times = [stop.after("time", over="done already adverb drug and"), stop.before("already", over="adverb")]
    times.insert(1, EDGE if before.before("take", over="done") else before)
    return next((found for time in times if (found := days(time.text)) is not None), None)


def _used_once(drug: Token) -> Token:
    """The word that dates a drug as used and done with: 两年前用过D, 吃过D没事."""
    tried = drug.after("take", over="adverb all") if drug("vague") and drug.next("adverb all") else EDGE
    if tried.next("once") and tried.next.closes():
        return tried  # 中药也吃过. With 了 it was only just taken
    once = drug.first.previous
    if not (once("once") and once.previous("take")) or drug.last.later("until_now"):
        return EDGE
    when = once.previous.before("past time", over="ago adverb")
    if when("past") or (days(when.text) or 0) > RECENT_DAYS:
        return when
    fine = drug.last.after("tolerated", over="all adverb pause")
    return EDGE if fine.next("ask filler") else fine


def _gives_way(graph: ConflictGraph, old: Token) -> bool:
    """In D换成D2 the first is stopped. In 卡托普利干咳，改为缬沙坦 it is too, since the second does the same job."""
    word = old.last.later("switch", until="end drug")
    new = word.after("drug", over="done take")
    if not new or word.previous("not forbid"):
        return False
    if old.first is old.last and old.after("switch", over="wish can adverb") is word:
        return True
    # 止痛改用布洛芬 has a subject of its own.
    opens_its_clause = word.before("pause drug", over="now time ago already wish adverb filler take then")
    # While the change is only asked about, the old drug gives way only to a near one.
    levels = NEAR if word.earlier("wish can") or new.later("ask") else FAR
    return bool(opens_its_clause or word.earlier("because")) and same_use(graph, old, new, levels)


def _role(graph: ConflictGraph, drug: Token) -> Role:
    verb = drug.first.before("take add switch", over="ongoing done colon filler dose")
    if _is_compared(drug):
        return "compared"
    if _was_given(drug) and (drug.text.endswith(("苗", "预防针")) or "疫苗" in graph.tags(drug.entities[0].name)):
        return "given"
    if _is_sought(drug):
        return "proposed"
    if verb("add switch") or verb.before("wish can", over="add take") or drug.previous.text in ("那", "那么"):
        return "proposed"
    if verb.before("ongoing now dose", over="all have") or verb.next("ongoing") or _opens_the_message(verb):
        return "taken"
    if drug.first is drug and (drug.after("can", over="add") or drug.next.text == "呢"):
        return "proposed"
    return _SECTION_ROLES.get(drug.section, "")


def _was_given(drug: Token) -> bool:
    """打了D, 接种D和D2后. 约了D is yet to come."""
    ending = drug.first.previous
    had = (ending("done once") or ending.text == "完") and ending.previous.text not in _NOT_YET_GIVEN
    return had or drug.last.next("then")


def _opens_the_message(verb: Token) -> bool:
    return verb.text in ("吃", "服", "服用") and not (verb.previous if verb.previous("patient") else verb).previous


def _is_compared(drug: Token) -> bool:
    """可定和立普妥哪个好, 用D还是D2, D比D2好吗. 哪个先吃 takes both."""
    if drug.first is not drug.last:
        word = drug.last.later("compare together", until="end drug")
        return word("compare") and not word.later("together ago then") and word.next.text != "先"
    if _is_asked_to_be(drug) or _is_asked_to_be(drug.previous.previous) or _differs(drug) or _differs(drug.previous):
        return True
    between = "better pause take"
    following = drug.after("versus", over=between).after("drug", over="take")
    return bool(following or drug.before("versus", over="take").before("drug", over=between))


def _is_asked_to_be(first: Token) -> bool:
    """阿莫西林算青霉素吗 asks what one drug is."""
    second = first.next.next
    return first.next.text in _COPULAS and first("drug") and second("drug") and bool(second.after("ask", over="suffix"))


def _differs(first: Token) -> bool:
    """丁丙诺啡 芬太尼区别."""
    return first("drug") and first.next("drug") and first.next.after("compare", over="done have what").text == "区别"


def _stands_in(drug: Token) -> bool:
    """Whether it explains, replaces or is tested in place of another drug, and so is not taken on top of it."""
    explains = drug.previous("means open") and drug.before("drug", over="means open pause")
    return bool(explains or drug.before("switch instead or", over="route take done") or drug.next("resistant"))


def _are_the_subject(set_aside: list[Token], tokens: list[Token]) -> bool:
    """With no other drug, a question or a condition is about the one that was just stopped or is not taken yet."""
    ago = [drug.entities[0].days_ago for drug in set_aside]
    just_stopped = any(each is not None and each <= RECENT_DAYS for each in ago)
    return any(token("ask") or (just_stopped and token.present) for token in tokens)
