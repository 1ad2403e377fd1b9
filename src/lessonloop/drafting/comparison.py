"""The question whether lessons say the same, contradict each other or differ, and its answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import msgspec

MAX_KNOWN = 500
BATCH = 50


class Match(msgspec.Struct):
    item: str
    relation: Literal["same", "contradicts", "different"]
    other: str


class Matches(msgspec.Struct):
    matches: list[Match]


@dataclass(frozen=True)
class Comparison:
    """One question. Both mappings give a line by its key."""

    known: Mapping[str, str]
    new: Mapping[str, str]

    @property
    def keys(self) -> dict[str, str]:
        """By label, in the order shown."""
        lists = (("K", self.known), ("N", self.new))
        return {f"{letter}{number}": key for letter, keys in lists for number, key in enumerate(keys, 1)}

    @property
    def text(self) -> str:
        known = "".join(f"K{number} {line}\n" for number, line in enumerate(self.known.values(), 1))
        new = "".join(f"N{number} {line}\n" for number, line in enumerate(self.new.values(), 1))
        return f"Known:\n{known}\nNew:\n{new}"

    def decisions(self, answer: Matches) -> dict[str, tuple[str, str]]:
        """The relation and the other's key, for each new key. A match that names no line is left out."""
        keys = self.keys
        matches = {keys.get(match.item.strip().upper()): match for match in answer.matches}
        decided: dict[str, tuple[str, str]] = {}
        for key in (key for key in self.new if key in matches):
            relation, other = matches[key].relation, keys.get(matches[key].other.strip().upper(), key)
            if relation == "different" or other != key:
                decided[key] = (relation, other)
        return decided
