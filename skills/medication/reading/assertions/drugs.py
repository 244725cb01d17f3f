"""Whether each drug is taken, proposed, stopped, compared, ruled out, or only another name for one."""

from skills.medication.facts import LONG_AGO_DAYS, Role
from skills.medication.reading.numbers import days
from skills.medication.reading.tokens import EDGE, Token
from skills.medication.rules.graph import ConflictGraph

RECENT_DAYS = 14
_NEARBY = 30  # drugs
_SECTION_ROLES: dict[str, Role] = {"taken": "taken", "proposed": "proposed"}


def mark(graph: ConflictGraph, tokens: list[Token]) -> None:
    drugs = [token for token in tokens if "drug" in token.tags and token.present]
    set_aside = [drug for drug in drugs if _deny(drug) or _stop(drug)]
    for drug in drugs:
        if drug.present:
            _give_a_role(drug)
            _give_way(graph, drug)
    if set_aside and not any(drug.present for drug in drugs) and _are_the_subject(set_aside, tokens):
        for drug in set_aside:
            drug.mark("present", drug.entities[0].days_ago)
    _drop_restated_classes(graph, [drug for drug in drugs if drug.present])


def _deny(drug: Token) -> bool:
    if _is_ruled_out(drug):
        drug.mark("hypothetical")
    elif _is_not_taken(drug):
        drug.mark("denied")
    return drug.entities[0].status == "denied"


def _is_not_taken(drug: Token) -> bool:
    """没吃过D, 不是D而是D2, D没敢吃. A missed dose (今天没吃D) and 不吃D就疼 say that it is taken."""
    if drug.next("not") and (verb := drug.next.after("take", over="ongoing")) and verb.text != "用":
        return verb.after("end pause", over="once") is not EDGE or verb.next is EDGE
    no = drug.first.before("not", over="take once carry degree together")
    if not no or no.previous("forgot time what") and not no.previous("ongoing") or drug.last.next("still"):
        return False
    if not no.between(drug.first, "take"):
        return no.text.isascii() or (no.text == "不是" and drug.after("choose", over="pause filler").next("drug"))
    ends = drug.last.after("end pause", over="suffix medicine done filler") is not EDGE or drug.last.next is EDGE
    return ends if no.text == "不" else not drug.last.next("then_what will can ago when often filler")


def _is_ruled_out(drug: Token) -> bool:
    """不能用D的话用什么, 禁用D，所以选了D2. With nothing in its place, it is what the message is about."""
    word = drug.first.before("forbid", over="take add")
    if not word or word.previous("whether what forgot") or drug.last.next("ask"):
        return False
    following = drug.last.later("what drug instead", until="end")
    if following("drug"):
        return following.previous("take switch choose done") and not following.earlier("add ongoing")
    return bool(following) and bool(following.earlier("take switch can"))


def _stop(drug: Token) -> bool:
    word = _stop_after(drug) or _stop_before(drug)
    if word and not _is_yet_to_come(drug, word) and not _is_resumed(max(drug.last, word, key=lambda t: t.start)):
        drug.mark("stopped", _days_since(drug, word))
    elif drug.section == "stopped":
        drug.mark("stopped")
    elif (when := _used_once(drug)) and not _is_resumed(drug.last):
        drug.mark("stopped", days(when.text) or LONG_AGO_DAYS)
    return not drug.present


def _stop_after(drug: Token) -> Token:
    """D已停, D两年前就不吃了, D因皮疹已停. Of a list only the last is meant, unless 都 says otherwise."""
    word = drug.last.after("stop not", over="time date ago already adverb all now open pause passive take done course")
    if not word and (word := drug.last.later("stop", until="end drug")):
        explained = drug.last.next.text in ("因", "由于", "(") or word.before("pause", over="already")
        word = word if explained and word.previous("already") else EDGE
    if word("not"):
        word = word.next if word.text == "不" and word.next("take") and word.next.next.text == "了" else EDGE
    if not word or (drug is not drug.last and not drug.last.between(word, "all")) or word.after("drug", over="done colon"):
        return EDGE
    happened = word.previous("already passive") or word.next("done time") or word.text.isascii()
    return word if happened or word.before("ago date", over="adverb") else EDGE


def _stop_before(drug: Token) -> Token:
    word = drug.first.before("stop", over="done colon take")
    return EDGE if drug.next("still") or word.text.endswith("完") else word


def _is_yet_to_come(drug: Token, word: Token) -> bool:
    first, last = sorted((drug.first, word), key=lambda token: token.start)
    last = last.last.after("ask then_what will then", over="done time")
    if last and not (last("then") and last.next("switch")):
        return True
    return bool(first.earlier("if advice wish whether maybe unsure", until="end pause drug")) or first.previous("not forbid can")


def _is_resumed(token: Token) -> bool:
    """Whether later words, with no drug of their own, say that it is taken again."""
    word = token.later("resume", until="heading")
    if word and not word.after("drug", over="take done ongoing") and not word.next("word everyday better normal"):
        return True
    word = token.later("add", until="heading drug")
    verb = word.next if word.text in ("又", "再", "还") and word.next("take") and not word.previous("not") else EDGE
    return bool(verb) and not verb.after("drug", over="done ongoing filler take")


def _days_since(drug: Token, word: Token) -> float | None:
    times = (
        word.after("time", over="done already adverb drug and"),
        word.before("time", over="already adverb ago not all course"),
        word.before("already", over="adverb"),
    )
    return next((found for time in times if time and not time.previous.previous("take") or time is times[0] if (found := days(time.text)) is not None), None)


def _used_once(drug: Token) -> Token:
    """The word that dates a drug as used and done with: 两年前用过D, 吃过D没事."""
    once = drug.first.previous
    if not (once("once") and once.previous("take")) or drug.last.later("ongoing").text in ("至今", "到现在"):
        return EDGE
    when = once.previous.before("past time", over="ago adverb")
    if when("past") or (days(when.text) or 0) > RECENT_DAYS:
        return when
    fine = drug.last.after("tolerated", over="all adverb pause")
    return EDGE if fine.next("ask filler") else fine


def _give_a_role(drug: Token) -> None:
    verb = drug.first.before("take add switch", over="ongoing done colon filler dose")
    role = _SECTION_ROLES.get(drug.section, "")
    if _is_compared(drug):
        role = "compared"
    elif verb("add switch") or verb.before("wish can", over="add take") or drug.previous.text in ("那", "那么"):
        role = "proposed"
    elif verb and (verb.before("ongoing now dose", over="all have") or verb.next("ongoing") or _opens(verb)):
        role = "taken"
    elif drug.first is drug and (drug.after("can", over="add") or drug.next.text == "呢"):
        role = "proposed"
    for entity in drug.entities:
        entity.role = entity.role or role
        entity.aside |= _stands_in(drug)


def _opens(verb: Token) -> bool:
    return verb.text in ("吃", "服", "服用") and not (verb.previous.previous if verb.previous("patient") else verb.previous)


def _is_compared(drug: Token) -> bool:
    """可定和立普妥哪个好, 用D还是D2, D比D2好吗."""
    if drug.first is not drug.last:
        word = drug.last.later("compare together", until="end drug")
        return word("compare") and not word.later("together ago then") and not word.previous("adverb") or word.text in ("区别", "差别")
    word = drug.later("instead", until="end drug").next.after("drug", over="take")
    other = drug.after("instead", over="better pause take").after("drug", over="take")
    return bool(other or word and False) or drug.before("instead", over="take").before("drug", over="better pause take")("drug")


def _stands_in(drug: Token) -> bool:
    """Whether it explains, replaces or is tested in place of another drug, and so is not taken on top of it."""
    explains = drug.before("drug", over="means open pause") and drug.previous("means open")
    return bool(explains or drug.before("switch instead or", over="route take done") or drug.next("resistant"))


def _give_way(graph: ConflictGraph, old: Token) -> None:
    """In D换成D2 the first is stopped. In 卡托普利干咳，改为缬沙坦 it is too, since the second does the same job."""
    if old("unknown") and (old.after("drug", over="choose take wish colon open adverb") or old.before("drug", over="means suffix")):
        named = old.next("choose take wish colon open") or old.previous("means suffix")
        if named and old("vague") and not old.previous("ongoing done and") and not old.previous.previous("ongoing"):
            old.mark("hypothetical")  # 退烧药用布洛芬 names one drug
    word = old.last.later("switch", until="end drug")
    new = word.after("drug", over="done take")
    if not new or word.previous("not forbid"):
        return
    direct = old.first is old.last and old.after("switch", over="wish can adverb") is word
    follows = word.before("pause drug", over="now time already wish adverb filler take then") is not EDGE
    if direct or (follows and same_use(graph, old, new)):
        old.mark("stopped", 0)


def same_use(graph: ConflictGraph, a: Token, b: Token) -> bool:
    return not _uses(graph, a.entities[0].name).isdisjoint(_uses(graph, b.entities[0].name))


def _uses(graph: ConflictGraph, name: str) -> set[str]:
    """A drug's own class and the one above it. Further classes are roles, such as CYP3A4底物."""
    concepts = graph.knowledge.concepts
    own = concepts[name].parents[:1] if name else []
    return {*own, *(above for each in own for above in concepts[each].parents[:1])}


def _are_the_subject(set_aside: list[Token], tokens: list[Token]) -> bool:
    """With no other drug, a question or a condition is about the one that was just stopped or is not taken yet."""
    ago = [drug.entities[0].days_ago for drug in set_aside]
    just_stopped = any(each is not None and each <= RECENT_DAYS for each in ago)
    return any(token("ask") or (just_stopped and token.present) for token in tokens)


def _drop_restated_classes(graph: ConflictGraph, drugs: list[Token]) -> None:
    """降压药选吲达帕胺 names one drug; 吃着降压药，再加吲达帕胺 names two."""
    named = [(drug, drug.entities[0]) for drug in drugs if drug.entities[0].name]
    for at, (token, general) in enumerate(named):
        if graph.knowledge.concepts[general.name].kind != "class":
            continue
        for other, specific in named[max(at - _NEARBY, 0) : at + _NEARBY]:
            first, second = sorted((token, other), key=lambda each: each.start)
            narrower = specific.name != general.name and general.name in graph.tags(specific.name)
            if narrower and specific.patient == general.patient and first.later("add together", until="").start not in range(first.end, second.start):
                token.entities = []
