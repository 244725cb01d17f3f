"""`python -m skills.medication.validate [FOLDER]` lists every problem in a rule base."""

import sys
from collections import Counter
from pathlib import Path

from skills.medication.rules import loader
from skills.medication.rules.dose_table import DoseTable


def main(folder: Path) -> int:
    knowledge, problems = loader.read(folder)
    doses = DoseTable(knowledge, folder)
    problems += doses.problems()
    for problem in problems:
        print(problem)
    counts = Counter(concept.kind for concept in knowledge.concepts.values())
    summary = ", ".join(f"{kind} {count}" for kind, count in counts.items())
    summary += f"; dose table: {sum(map(len, doses.lines.values()))} rows on {len(doses.lines)} drugs"
    print(f"{len(problems)} problems; {len(knowledge.rules)} rules; {len(knowledge.names)} names; {summary}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else loader.BUILTIN))
