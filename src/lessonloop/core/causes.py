"""Why a draft can fail, and the settings that each cause depends on. When one changes, it is tried again."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Literal

from lessonloop.core.config import Config
from lessonloop.core.formats import fingerprint

Cause = Literal["drafter", "private-text", "over-tokens", "reading", "case", "agent", "case-too-dear"]
"""`case` is any case that failed its trial, and `agent` comes with it where an agent ran."""

Settings = dict[str, float | str]
"""By each setting's name, its value if it is a limit, and otherwise a hash of its value."""

_SETTINGS: dict[Cause, tuple[str, ...]] = {
    "drafter": ("models.drafter", "propose.redrafts"),
    "private-text": ("redaction.private_names", "redaction.keep"),
    "over-tokens": ("gate.always_loaded_tokens",),
    "reading": ("models.judge",),
    "case": ("gate.setup",),
    "agent": ("models.agent", "models.judge", "gate.claude_version"),
    "case-too-dear": ("budget.run", "models.agent", "models.prices"),
}
_LIMITS = ("propose.redrafts", "gate.always_loaded_tokens", "budget.run")


def settings_behind(config: Config, causes: Iterable[Cause] = _SETTINGS) -> Settings:
    values = {name: attrgetter(name)(config) for cause in causes for name in _SETTINGS[cause]}
    return {name: value if name in _LIMITS else _hash(value) for name, value in sorted(values.items())}


def changed_since(then: Mapping[str, float | str], config: Config) -> set[str]:
    """The names among `then` whose change could mend a failure. A limit that was lowered cannot."""
    now = settings_behind(config)
    return {name for name in then.keys() & now.keys() if _could_mend(then[name], now[name])}


def _could_mend(then: float | str, now: float | str) -> bool:
    return now != then if isinstance(then, str) or isinstance(now, str) else now > then


def _hash(value: object) -> str:
    """The order of a list of names means nothing."""
    return fingerprint(sorted(set(value)) if isinstance(value, tuple) else value)[:12]
