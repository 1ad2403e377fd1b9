"""The JSON that Claude Code gives a hook, and takes from it."""

import json
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]

MAX_TEXT = 4000
MAX_ITEMS = 40


def parse(payload: bytes) -> Json:
    """Empty for anything but an object."""
    try:
        value = json.loads(payload.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def shortened(payload: bytes) -> bytes:
    """With the middle of each long text left out."""
    return json.dumps(_short(parse(payload))).encode()


def _short(value: object) -> object:
    if isinstance(value, str) and len(value) > MAX_TEXT:
        # Cut between words, since the redactor would not know half a secret.
        start = value[: MAX_TEXT // 2].rsplit(maxsplit=1)[:-1]
        end = value[-MAX_TEXT // 2 :].split(maxsplit=1)[1:]
        return "\n".join([*start, "…", *end])
    if isinstance(value, list):
        return [_short(item) for item in value[:MAX_ITEMS]]
    if isinstance(value, dict):
        return {key: _short(item) for key, item in list(value.items())[:MAX_ITEMS]}
    return value


def answer(output: Json) -> None:
    """Past `sys.stdout`, whose encoding is the locale's and whose last flush can fail outside our care."""
    if output:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(json.dumps(output).encode() + b"\n")
