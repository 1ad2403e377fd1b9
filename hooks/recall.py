"""Gives the agent the team's known fix at the moment that its failure happens, once per session.

Since it sees each result, it also records the steps that guards require.
"""

import sys

if __name__ == "__main__":  # `python3 -I` leaves the script's folder off the path
    sys.path.append(__file__.removesuffix("recall.py"))

import hook_base

RESULT = b'"tool_response"'
MAX_RESULT_BYTES = 64 * 1024
"""By default Claude Code cuts a command's output to 30,000 characters. Only a file's text is longer."""


def recall(clone: hook_base.Clone, payload: bytes) -> hook_base.Json:
    if guards := hook_base.guards_with_steps(clone, payload):
        from hook_rules import record_steps

        record_steps(clone, guards, payload)
    # A failed edit and a red run that exits 0 fire no failure event. They show only in their batch's results.
    if b'"tool_calls"' not in payload:
        start = b'"error"'
    else:
        start = RESULT if hook_base.runs_a_shell(payload) else b"<tool_use_error>"
    is_long = start == RESULT and len(payload) > MAX_RESULT_BYTES
    searched = _without_long_green_results(payload) if is_long else payload
    if names := hook_base.candidates(clone, "known-cases", searched, start):
        from hook_rules import remind

        return remind(clone, names, payload)
    return {}


def _without_long_green_results(payload: bytes) -> bytes:
    kept, *parts = payload.split(RESULT)
    for part in parts:
        result, name, next_call = part.partition(b'"tool_name"')
        ends = (result[:1024] + b" " + result[-3072:]).lower()
        if len(result) <= MAX_RESULT_BYTES or b"fail" in ends:
            kept += RESULT + result
        elif b"error" in ends or b"panic" in ends:
            kept += RESULT + ends
        kept += name + next_call
    return kept


def main() -> None:
    hook_base.run("recall", recall)


if __name__ == "__main__":
    main()
