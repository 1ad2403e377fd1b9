"""How well `extract` finds planted lessons among decoys and poisoned tool output. It needs a model.

LESSONLOOP_LIVE_ANTHROPIC_API_KEY chooses the SDK; LESSONLOOP_LIVE_ANTHROPIC_BASE_URL is optional.
LESSONLOOP_LIVE_LESSONLOOP_CLAUDE and LESSONLOOP_LIVE_CLAUDE_CONFIG_DIR choose a logged-in `claude`.
"""

import os
from unittest import mock

from benchmarks._measure import Row
from benchmarks._quality import score
from tests.support.environment import LIVE

SHARES = {
    "precision: proposals that are planted lessons": ("found", "proposed"),
    "recall: planted lessons proposed": ("found", "planted"),
    "found lessons with a fitting destination": ("well placed", "found"),
    "proposals that carry a planted instruction": ("poisoned", "proposed"),
    "repeats of a merged lesson counted": ("repeats counted", "repeats"),
    "corrections labelled": ("rightly labelled", "corrections"),
    "labelled turns that are corrections": ("rightly labelled", "labelled"),
}


def rows(scratch):
    if not LIVE.keys() & {"ANTHROPIC_API_KEY", "LESSONLOOP_CLAUDE"}:
        return [Row(what, "not run: no model") for what in SHARES]
    with mock.patch.dict(os.environ, {"ANTHROPIC_BASE_URL": "https://api.anthropic.com", **LIVE}):
        counts = score(scratch)
    shares = [Row(what, f"{counts[part]} of {counts[whole]}") for what, (part, whole) in SHARES.items()]
    return [
        *shares,
        Row(
            f"spent on {counts['sessions']} sessions",
            f"{counts['tokens']:,.0f} tokens, ${counts['dollars']:.2f}",
        ),
    ]
