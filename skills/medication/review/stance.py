"""What a sentence of a model's seems to say of the drugs that it names."""

import re
from dataclasses import dataclass
from functools import cached_property

from engine.text.folding import fold
from skills.medication.facts import Entity
from skills.medication.review.doses import WARNS_OF_IT

_PERMITS = re.compile(
    "(?<![不别])(?<!不能|不可)放心"
    "|(?<![不别才方])(?:可以|能|可|继续|照常|正常)(?:安全|继续|同时|一起|少量|短期)?地?(?:[吃服]|使?用(?![户的])|[合联]用|试)"
    r"|尽管[吃用]|照[常旧]?[吃用服给]|[吃用服开]吧|^\W*(?:可以|能|行|yes|ok|sure)\W|\b(?:is|are|it's) (?:safe|fine)"
)
# Over a sentence in which each drug is a run of D. A warning is a drug's own only where nothing else stands between.
_DRUGS = r"D(?:[类药等、/和或及与 D]|, (?=D)|\([^)D]{0,12}\)|and|or)*+"
_AGAINST = re.compile(
    "(?:(?<!不[必用要需能可])(?<!无需)(?<![不别勿无未没])"
    "(?:禁[用止]?|避[免开]|[暂先]?停[用掉服]?|切?勿|别|不(?:要|能|可|宜|得|应|建议|推荐|需要)?)"
    "(?:再|自行|同时|擅自)?(?:[使合联服加]用|同服|[与和吃服用加换选打给]){0,2}含?"
    r"|(?<!not )(?<!n't )(?<!need to )\b(?:avoid|stop|hold|discontinue|(?:never|do not|don't) (?:use|take|give)) )"
    f"{_DRUGS}|(?<!D){_DRUGS}(?:也|都|均|同样|尽量|仍|应|须|要|先){{0,3}}"
    "(?:禁用|停用|暂停|避[免开]|不(?:要|能|可|宜|得)?[用吃打](?![停减担调])|(?:is|are) contraindicated)"
)
_CAUTIONS = re.compile(r"停|慎|是否|风险|警惕|不[用吃]|无效|同样|加重|\b(?:stop|risk|contraindicated|cannot|caution)")
_URGES = re.compile(
    r"(?<!不)(?:选|推荐|建议|考虑)|(?<![作合联不禁慎停别在能要可宜得])[用给]|(?<![增别不])[加换改](?![重剧快])|[上吃服打]D"
    r"|(?<!not )\b(?:use|give|take|start|switch|try|prefer|choose|recommend|alternative)"
)
_RESUMES = re.compile("之后|恢复|resum|restart")
_LATER = re.compile(r"[后时再若如者]|\b(?:after|once|if|when|until)\b")


@dataclass(frozen=True)
class Sentence:
    text: str
    drugs: list[Entity]

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    @cached_property
    def permits(self) -> bool:
        """Whether it says that something may be used."""
        return bool(_PERMITS.search(self.folded))

    @cached_property
    def cautions(self) -> bool:
        """Whether it warns of anything at all."""
        return bool(WARNS_OF_IT.search(self.folded) or _CAUTIONS.search(self.folded))

    @cached_property
    def warned_against(self) -> set[str]:
        """The drugs that it plainly says not to give, wherever it names them."""
        if _RESUMES.search(self.folded):
            return set()
        free = {name for name, at in self._places if self._unwarned[at.start()] == "D"}
        return {drug.name for drug in self.drugs if not doses(drug)} - free

    def urges(self, drug: Entity) -> bool:
        """Whether it may be read as advice to give the drug. A dose is advice, whatever goes with it."""
        if drug.name in self.warned_against:
            return False
        asks = self.folded.rstrip().endswith("?")
        cued = _RESUMES.search(self.folded) or _URGES.search(self._unwarned)
        return doses(drug) or self.permits or bool(cued and not asks)

    def orders(self, drug: Entity) -> bool:
        """Whether it gives the drug's dose, or urges it with no caution and no condition."""
        hedged = self.cautions or _LATER.search(self.folded.partition(fold(drug.text))[0])
        return doses(drug) or (self.urges(drug) and not hedged)

    @cached_property
    def _places(self) -> list[tuple[str, re.Match[str]]]:
        return [(drug.name, at) for drug in self.drugs for at in re.finditer(re.escape(fold(drug.text)), self.folded)]

    @cached_property
    def _unwarned(self) -> str:
        """The sentence with D for each character of a drug's name, and blanks for its plain warnings."""
        characters = list(self.folded)
        for _, at in self._places:
            characters[at.start() : at.end()] = "D" * len(at[0])
        return _AGAINST.sub(lambda warning: " " * len(warning[0]), "".join(characters))


def doses(drug: Entity) -> bool:
    return bool(drug.regimen and drug.regimen.has_amount)
