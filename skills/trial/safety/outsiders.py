"""A warning for someone outside every study who tells of a participant's serious event."""

import re

from engine.people.staff import Caller
from engine.turn.answer import Alert
from engine.turn.skill import Skill
from engine.turn.turn import Turn
from skills.trial.safety import wording
from skills.trial.safety.noticing import signs
from skills.trial.store.studies import Studies

# Only the words decide, never the data, so the reply cannot show who is in a study.
_A_PARTICIPANT = re.compile(r"受试者|参与者|临床试验|入组|^\s*(?:[a-z]{1,2}\d{3,5}|\d{2,3}-\d{3,4})(?![\d.a-z])")


class Outsiders(Skill):
    name = "trial_outsiders"

    def __init__(self, studies: Studies) -> None:
        self._studies = studies

    def serves(self, caller: Caller) -> bool:
        return bool(self._studies.studies) and not self._studies.studies_of(caller)

    async def watch(self, turn: Turn) -> None:
        text = turn.request.folded
        if _A_PARTICIPANT.search(text) and any(not sign.denied for sign in signs(text)):
            turn.answer.add(Alert(wording.OUTSIDER))
