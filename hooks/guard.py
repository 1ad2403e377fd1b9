"""Denies a tool call that one of the team's guards matches, with the guard's text as the reason."""

import sys

if __name__ == "__main__":  # `python3 -I` leaves the script's folder off the path
    sys.path.append(__file__.removesuffix("guard.py"))

import hook_base


def guard(clone: hook_base.Clone, payload: bytes) -> hook_base.Json:
    if names := hook_base.candidates(clone, "guards", payload, b'"tool_input"'):
        from hook_rules import deny

        return deny(clone, names, payload)
    return {}


def main() -> None:
    hook_base.run("guard", guard)


if __name__ == "__main__":
    main()
