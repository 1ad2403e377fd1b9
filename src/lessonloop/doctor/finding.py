"""What a check can say."""

from collections.abc import Collection
from dataclasses import dataclass

from lessonloop.core.errors import Failure

_NAMED = 5


@dataclass(frozen=True)
class Finding:
    problem: str
    remedy: str
    certain: bool = True
    """False where the check could not be made."""

    @classmethod
    def of(cls, failure: Failure, certain: bool = True) -> "Finding":
        return cls(failure.cause, failure.remedy, certain)


class NotNeeded(Exception):
    """The check does not apply here, for the reason given."""


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(list(names)[:_NAMED]) + more
