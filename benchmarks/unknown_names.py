"""How well the reader notices drugs that it does not know: python -m benchmarks.unknown_names [-v] TEXTS.txt

The file holds real messages, one a line. A third of our drugs' names is hidden in turn, and each is looked for in
the first message that has it. Herbs and classes are left alone.
-v prints the names missed, and the messages with an unknown name.
"""

import sys
import zlib
from dataclasses import replace
from pathlib import Path

from benchmarks.medication import share
from skills.medication.checker import Checker
from skills.medication.concepts import Knowledge
from skills.medication.reading.vague import names_no_drug
from skills.medication.rules import loader

FOLDS = 3


def may_be_hidden(knowledge: Knowledge, name: str) -> bool:
    concept = knowledge.concepts[name]
    return concept.is_drug and concept.kind != "class" and "中药材" not in concept.parents


def fold_of(name: str) -> int:
    return zlib.crc32(name.encode()) % FOLDS


def without(knowledge: Knowledge, fold: int) -> Checker:
    """A checker that knows no name of the drugs in this fold."""
    names = {
        name: [each for each in meanings if fold_of(each.concept) != fold or not may_be_hidden(knowledge, each.concept)]
        for name, meanings in knowledge.names.items()
    }
    return Checker(replace(knowledge, names=names))


def is_noticed(checker: Checker, name: str, text: str) -> bool:
    return any(each.text in name or name in each.text for each in checker.read(text).unknown)


def main() -> None:
    texts = Path(sys.argv[-1]).read_text(encoding="utf-8").splitlines()
    knowledge = loader.load()
    whole = Checker(knowledge)
    facts = {text: whole.read(text) for text in texts}
    first_uses: dict[str, tuple[int, str]] = {}
    for text, found in facts.items():
        for drug in found.drugs:
            if not drug.uncertain and may_be_hidden(knowledge, drug.name):
                first_uses.setdefault(drug.text, (fold_of(drug.name), text))
    checkers = [without(knowledge, fold) for fold in range(FOLDS)]
    noticed = {(name, text): is_noticed(checkers[fold], name, text) for name, (fold, text) in first_uses.items()}
    share("hidden names called unknown", noticed)
    asked = {text: any(not names_no_drug(each.text) for each in found.unknown) for text, found in facts.items()}
    share("messages with an unknown name, none hidden", asked, wanted=False)


if __name__ == "__main__":
    main()
