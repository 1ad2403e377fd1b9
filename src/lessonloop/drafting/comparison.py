"""The question whether lessons say the same, contradict each other or differ, and its answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import msgspec

MAX_KNOWN = 500
BATCH = 50
"""The most new lines in one question, as `MAX_KNOWN` is the most known ones."""


# The model's answer. These classes' names, and any docstrings, are sent to it as the schema.
class Match(msgspec.Struct):
    item: str
    relation: Literal["same", "contradicts", "different"]
    other: str


class Matches(msgspec.Struct):
    matches: list[Match]


@dataclass(frozen=True)
class Comparison:
    """One question, which compares new lines with known ones. Both mappings give a line by its key."""

    known: Mapping[str, str]
    new: Mapping[str, str]

    @property
    def keys(self) -> dict[str, str]:
        """The key behind each label, such as `K1` or `N2`, in the order shown."""
        lists = (("K", self.known), ("N", self.new))
        return {f"{letter}{number}": key for letter, keys in lists for number, key in enumerate(keys, 1)}

    @property
    def text(self) -> str:
        known = "".join(f"K{number} {line}\n" for number, line in enumerate(self.known.values(), 1))
        new = "".join(f"N{number} {line}\n" for number, line in enumerate(self.new.values(), 1))
        return f"Known:\n{known}\nNew:\n{new}"

    def decisions(self, answer: Matches) -> dict[str, tuple[str, str]]:
        """Return the relation and the other's key, by new key. A match that names no line is left out."""
        keys = self.keys
        matches = {keys.get(match.item.strip().upper()): match for match in answer.matches}
        decided: dict[str, tuple[str, str]] = {}
        for key in (key for key in self.new if key in matches):
            relation, other = matches[key].relation, keys.get(matches[key].other.strip().upper(), key)
            if relation == "different" or other != key:
                decided[key] = (relation, other)
        return decided
