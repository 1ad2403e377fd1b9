"""Review comments: which calls of a session fetch them, what they say, and how one is recognised again."""

import hashlib
import json
import re
from contextlib import suppress
from itertools import accumulate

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
    r"(```.*?```|`[^`\n]*`)"  # code, which stays
    r"|<!--.*?(?:-->|\Z)|<details>.*?(?:</details>|\Z)|https?://\S+|(?<!\S)#{1,6} "
    r"|</?([a-z]\w*+)[^<>\n]{0,300}>|(?<!\w)\*\*(\S[^\n]{0,300}?)(?<=\S)\*\*(?!\w)",
    re.DOTALL,
)
_CLOSING_TAG = re.compile(r"</(\w+)>")
_SHORTEST, _MAX_COMMENT, _MOST_COMMENTS, _MAX_OUTPUT = 40, 1500, 12, 200_000
_LEFT_OUT = re.compile(r"<[A-Z]+_\d+>|\[someone\]|@[\w-]+")
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_MARKED_LETTERS, _MARKED_PLACES, _MARK_DIGITS = 16, 150, 6
_PLACES_IN_A_COPY = 3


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
    plain = map(plain_comment, bodies or re.split(r"\n-{2,}\n|\n={3,}", output))
    comments = dict.fromkeys(head(text, _MAX_COMMENT) for text in plain if len(text) >= _SHORTEST)
    return list(comments)[-_MOST_COMMENTS:]


def without_decoration(markdown: str) -> str:
    """Drop what is hidden or folded away, as bots' bulk is, and tags, addresses and emphasis."""
    markup = {"br", *_CLOSING_TAG.findall(markdown)}

    def kept(found: re.Match[str]) -> str:
        code, tag, bold = found.groups()
        if tag and tag not in markup and " src" not in found[0]:  # as in `Promise<void>`
            return found[0]
        return code or (_DECORATION.sub(kept, bold) if bold else " ")

    return _DECORATION.sub(kept, markdown)


def plain_comment(body: str) -> str:
    return one_line(without_decoration(body))


def quote_marks(quote: str, printed: str) -> tuple[str, ...]:
    """Short hashes of how a quote from a comment begins, or of the words around one that is too short.

    A session has a comment without its number, cut or wrapped by whatever printed it. Its words are the same.
    """
    quoted, words = "".join(_words(quote)), _words(printed)
    letters, marks = "".join(words), [_mark([quoted])]
    if len(quoted) < _MARKED_LETTERS and (found := letters.find(quoted)) >= 0:
        starts = list(accumulate(map(len, words), initial=0))
        # Either side may be something else that was printed.
        for latest in (found, max(0, found + len(quoted) - _MARKED_LETTERS)):
            marks.append(_mark([letters[max(at for at in starts if at <= latest) :]]))
    return tuple(dict.fromkeys(marks))


def comment_marks(comment: str) -> str:
    """The mark of each place near its start where a quote could begin, in one text."""
    words = _words(comment)
    return "".join(_mark(words[at : at + _MARKED_LETTERS]) for at in range(min(len(words), _MARKED_PLACES)))


def is_quoted_from(mark: str, marks: str) -> bool:
    return any(marks[at : at + _MARK_DIGITS] == mark for at in range(0, len(marks), _MARK_DIGITS))


def is_copied_from(quote: str, marks: str) -> bool:
    """Whether a person's words are a comment's. Two people may well begin alike, so one place is too few."""
    words = _words(quote)
    places = {"".join(words[at:])[:_MARKED_LETTERS] for at in range(len(words))}
    shared = [one for one in places if len(one) == _MARKED_LETTERS and is_quoted_from(_mark([one]), marks)]
    return len(shared) >= _PLACES_IN_A_COPY


def _words(text: str) -> list[str]:
    return _WORD.findall(_LEFT_OUT.sub(" ", text).casefold())


def _mark(words: list[str]) -> str:
    return hashlib.sha256("".join(words)[:_MARKED_LETTERS].encode()).hexdigest()[:_MARK_DIGITS]
