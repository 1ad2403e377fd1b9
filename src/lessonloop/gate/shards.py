"""How a change's work is divided among shards. Each works that out alone, from the lessons and cases."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from lessonloop.core.config import PAYING_SHARDS
from lessonloop.core.files import is_within
from lessonloop.gate.edits import direct_edits
from lessonloop.lessons.case import Basis
from lessonloop.lessons.change import Change

MOST_SHARDS = 16
REPLAYS_ALWAYS_RUN = 500
THE_GATE_ITSELF = (".github/lessonloop", ".github/workflows/lessonloop-gate.yml")

_PROOF = 6
"""The runs of a proof that goes well. The judge's reading counts as one more."""

_A_SHARD: dict[Basis, int] = {"agent": 12, "repro": 40, "replay": 500}
"""How many runs of each kind are worth a runner. One proof with five related cases needs no second."""


@dataclass(frozen=True)
class Workload:
    """About how much a change's gate has to run, as far as that is known without any check."""

    change: Change

    @cached_property
    def lessons(self) -> dict[str, int]:
        """The lessons that differ from the base's, each with the paid runs that it may need."""
        old, new, found = self.change.old, self.change.new, {}
        for name, lesson in sorted(new.lessons.items()):
            if (lesson, new.cases.get(name)) != (old.lessons.get(name), old.cases.get(name)):
                by_agent = sum(case.basis == "agent" for case in new.cases.get(name, []))
                found[name] = _PROOF + by_agent if by_agent else 1
        return found

    @cached_property
    def related(self) -> int:
        """At most how many related cases there are."""
        change = self.change
        if self.lessons or change.old.lessons.keys() - change.new.lessons.keys() or direct_edits(change):
            return min(change.rules.config.gate.related_cases, self.cases("agent"))
        return 0

    def cases(self, basis: Basis) -> int:
        new = self.change.new
        return sum(case.basis == basis for name in new.lessons for case in new.cases.get(name, []))

    @property
    def skips_replays(self) -> bool:
        """Whether the replay cases are many, and the change is to code alone, which none of them reads."""
        change = self.change
        is_upgrade = any(is_within(path, *THE_GATE_ITSELF) for path in change.touched)
        is_to_code = bool(change.touched) and change.keeps_team_files and not is_upgrade
        return is_to_code and self.cases("replay") > REPLAYS_ALWAYS_RUN

    @property
    def shards(self) -> int:
        paying = math.ceil((sum(self.lessons.values()) + self.related) / _A_SHARD["agent"])
        replays = 0 if self.skips_replays else self.cases("replay")
        free = math.ceil(self.cases("repro") / _A_SHARD["repro"] + replays / _A_SHARD["replay"])
        return max(1, min(paying, PAYING_SHARDS, len(self.lessons) + self.related), min(free, MOST_SHARDS))


@dataclass(frozen=True)
class Shard:
    """One of a gate's parts, numbered from 1."""

    index: int
    total: int
    workload: Workload
    lessons: dict[str, int]
    """The shard of each changed lesson."""
    related: list[int]
    """The shard of each related case, by its rank."""
    share: float
    """This shard's part of the paid runs, and so of the budget."""

    @classmethod
    def of(cls, change: Change, index: int, total: int) -> Self:
        """Lessons are dealt first, so that shards agree on them even if the base's settings change."""
        workload, loads = Workload(change), [0] * min(total, PAYING_SHARDS)

        def deal(runs: int) -> int:
            lightest = loads.index(min(loads))
            loads[lightest] += runs
            return lightest + 1

        lessons = {name: deal(runs) for name, runs in sorted(workload.lessons.items(), key=lambda x: -x[1])}
        related = [deal(1) for _ in range(workload.related)]
        share = loads[index - 1] / sum(loads) if index <= len(loads) and any(loads) else 0
        return cls(index, total, workload, lessons, related, share)

    def has_lesson(self, lesson_id: str) -> bool:
        return self.lessons.get(lesson_id, 1) == self.index

    def has_related(self, rank: int) -> bool:
        return self.related[rank] == self.index

    @property
    def proofs(self) -> list[str]:
        """Its lessons that have an agent case."""
        return [name for name, runs in self.workload.lessons.items() if runs > 1 and self.has_lesson(name)]
