"""Records tool failures and session ends, in a clone that its owner enrolled with `lessonloop install`."""

import sys

if __name__ == "__main__":  # `python3 -I` leaves the script's folder off the path
    sys.path.append(__file__.removesuffix("capture.py"))

import hook_base
import hook_spool

MAX_BYTES = 256 * 1024


def capture(clone: hook_base.Clone, payload: bytes) -> None:
    if clone.state and (b'"PostToolUseFailure"' in payload or b'"SessionEnd"' in payload):
        if len(payload) > MAX_BYTES:
            from hook_payload import shortened

            payload = shortened(payload)[:MAX_BYTES]
        hook_spool.add(clone.state, "hook", payload)


def main() -> None:
    hook_base.run("capture", capture)


if __name__ == "__main__":
    main()
