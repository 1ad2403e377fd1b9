"""Review comments in a session: which calls fetch them, and what the reviewers wrote."""

import json
import re
from contextlib import suppress

from lessonloop.core.text import head, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.moment import IssuedCall

_FETCHES = re.compile(
    rb"gh api [^|;&]{0,200}?pulls/[^ ]{0,40}?(?:comments|reviews)|gh api graphql.{0,600}?reviewThreads"
    rb"|gh pr view [^|;&]{0,200}?(?:--comments|--json [\w,]*(?:comments|reviews))"
    rb"|glab mr view [^|;&]{0,80}?-c"
)
_WRITES = re.compile(rb"/replies|body=|mutation|(?:-X|--method) ?(?:POST|PATCH|PUT|DELETE)")
_MCP_FETCHES = re.compile(r"mcp__.*(?:get|list|read).*(?:pull|merge)_request.*(?:comments|reviews)")
_BODY = re.compile(r'"\w*body\w*": ?("(?:[^"\\]|\\.)*)')
_DECORATION = re.compile(
    r"<!--.*?(?:-->|\Z)|<details>.*?(?:</details>|\Z)|</?\w[^<>\n]{0,300}>|https?://\S+|\*\*|#{1,6} ",
    re.DOTALL,
)
_SHORTEST, _MAX_COMMENT, _MOST_COMMENTS, _MAX_OUTPUT = 40, 1500, 12, 200_000


def fetches_comments(call: IssuedCall) -> bool:
    if call.tool != BASH:
        return bool(_MCP_FETCHES.match(call.tool))
    command = bytes(call.input)
    return (
        (b"gh " in command or b"glab " in command)
        and bool(_FETCHES.search(command))
        and not _WRITES.search(command)
    )


def comments_in(output: str) -> list[str]:
    """The bodies in the host's JSON; or all of the output, where the agent had it printed as text."""
    output, bodies = output[:_MAX_OUTPUT], []
    for quoted in _BODY.findall(output):
        with suppress(ValueError):
            bodies.append(
                json.loads(quoted + '"').encode(errors="replace").decode()
            )  # it may be cut in an emoji
    plain = (
        one_line(_DECORATION.sub(" ", body)) for body in bodies or re.split(r"\n-{2,}\n|\n={3,}", output)
    )
    comments = dict.fromkeys(head(text, _MAX_COMMENT) for text in plain if len(text) >= _SHORTEST)
    return list(comments)[-_MOST_COMMENTS:]
