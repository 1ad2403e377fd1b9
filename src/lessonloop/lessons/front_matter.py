"""Front matter as Claude Code reads it, which is far more forgiving than YAML."""

import re
from typing import Any

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.text import clip
from lessonloop.core.tools import SKILL

# Claude Code ends it at the first `---` anywhere. Where a line starts so, all above that is kept together.
_ENDINGS = [re.compile(rf"---[ \t]*\n(.*?){end}---[ \t]*\n?", re.DOTALL | re.MULTILINE) for end in ("^", "")]
_ENTRY = re.compile(r"^([a-zA-Z_-]+):[ \t]+(\S.*?)[ \t]*$", re.MULTILINE)
_SPECIAL = re.compile(r"[{}\[\]*&#!|>%@`]|: ")


def split_as_loaded(text: str) -> tuple[str, str]:
    """The front matter, which is empty where Claude Code sees none, and the body."""
    for ending in _ENDINGS:
        if found := ending.match(text):
            return re.sub(r"(?<=.)\Z", "\n", found[1]), text[found.end() :]
    return "", text


def loaded_keys(front_matter: str) -> dict[str, Any]:
    """What Claude Code makes of it. It tries again with the values quoted, and then goes without."""
    front_matter = front_matter.partition("---")[0]
    spaced = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), front_matter)
    for text in (front_matter, _ENTRY.sub(_quoted, spaced)):
        if (keys := _parsed(text)) is not None:
            return keys
    return {}


def loaded_paths(keys: dict[str, Any]) -> tuple[str, ...]:
    paths = keys.get("paths")
    return tuple(one for one in (paths if isinstance(paths, list) else [paths]) if isinstance(one, str))


def loaded_description(keys: dict[str, Any], body: str) -> str:
    """A skill with no description is listed with the first line of its body."""
    if isinstance(description := keys.get("description"), str) and description.strip():
        return description
    return clip(re.sub(r"^#+\s+", "", body.strip().partition("\n")[0]), 100) or SKILL


def take_key(front_matter: str, key: str) -> tuple[str, str]:
    """The lines of the last top-level `key`, and the front matter without them."""
    found = list(re.finditer(rf"^{key}:.*\n(?:\n*[ \t].*\n)*", front_matter, re.MULTILINE))
    if not found:
        return "", front_matter
    return found[-1][0], front_matter[: found[-1].start()] + front_matter[found[-1].end() :]


def _quoted(entry: re.Match[str]) -> str:
    key, value = entry.groups()
    is_quoted = value[0] == value[-1] and value[0] in "'\""
    is_list = value[0] == "[" and _parsed(entry[0]) is not None
    if is_quoted or is_list or not _SPECIAL.search(value):
        return entry[0]
    return f"{key}: '" + value.replace("'", "''") + "'"


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return yamlfile.decode("", text, dict[str, Any], last_key_wins=True)
    except BadFile:
        return None
