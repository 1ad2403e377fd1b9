"""Records tool failures and session ends, in a clone that its owner enrolled with `lessonloop install`."""

import sys

if __name__ == "__main__":  # `python3 -I` leaves the script's folder off the path
    sys.path.append(__file__.removesuffix("capture.py"))

import hook_base

MAX_BYTES = 256 * 1024
MAX_TEXT = 4000
MAX_ITEMS = 40


def capture(clone: hook_base.Clone, payload: bytes) -> None:
    if clone.state and (b'"PostToolUseFailure"' in payload or b'"SessionEnd"' in payload):
        if len(payload) > MAX_BYTES:
            payload = _shortened(payload)[:MAX_BYTES]
        hook_base.spool(clone.state, "hook", payload)


def _shortened(payload: bytes) -> bytes:
    """With the middle of each long text left out."""
    import json

    return json.dumps(_short(hook_base.parse(payload))).encode()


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


def main() -> None:
    hook_base.run("capture", capture)


if __name__ == "__main__":
    main()
