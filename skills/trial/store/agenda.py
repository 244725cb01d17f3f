"""Where a group of participants' visits stand on one day."""

from dataclasses import dataclass, field
from datetime import date

from skills.trial.study.config import Study
from skills.trial.study.obstacles import Unschedulable, obstacle
from skills.trial.study.records import Participant
from skills.trial.study.visits import PENDING, Deviation, Window, deviations, first_on_hold, schedule


@dataclass(frozen=True)
class Agenda:
    pending: list[Window] = field(default_factory=list)
    held_today: list[Window] = field(default_factory=list)  # of those that have a window
    on_hold: list[Window] = field(default_factory=list)  # each person's first
    unschedulable: list[Unschedulable] = field(default_factory=list)
    deviations: list[Deviation] = field(default_factory=list)

    @classmethod
    def of(cls, study: Study, people: list[Participant], today: date, until: date = date.min) -> "Agenda":
        agenda = cls()
        for person in people:
            windows = schedule(study, person, today, until)
            agenda.pending.extend(window for window in windows if window.state in PENDING)
            agenda.held_today.extend(window for window in windows if window.actual == today and window.end)
            agenda.on_hold.extend(first_on_hold(windows))
            agenda.unschedulable.extend(filter(None, [obstacle(study, person, windows, today)]))
            agenda.deviations.extend(deviations(windows, today))
        return agenda

    def revised(self, study: Study, people: list[Participant], today: date, until: date) -> "Agenda":
        """A copy in which these people's visits are worked out anew."""
        codes, new = {person.id for person in people}, Agenda.of(study, people, today, until)
        return Agenda(
            [window for window in self.pending if window.subject not in codes] + new.pending,
            [window for window in self.held_today if window.subject not in codes] + new.held_today,
            [window for window in self.on_hold if window.subject not in codes] + new.on_hold,
            [each for each in self.unschedulable if each.subject not in codes] + new.unschedulable,
            [each for each in self.deviations if each.window.subject not in codes] + new.deviations,
        )
