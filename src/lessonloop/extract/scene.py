"""The scene of a miss: what the person had asked, how things stood then, and on which code.

It tells of unpushed work only that there was some: no code, and no file's name.
"""

import re
from collections.abc import Iterator, Sequence

from lessonloop.core.shell import shell_commands
from lessonloop.core.terminal import count
from lessonloop.core.text import head, one_line
from lessonloop.core.tools import BASH, EDITS
from lessonloop.evidence.moment import Moment
from lessonloop.evidence.recorder import is_request
from lessonloop.extract.digest import Entry
from lessonloop.extract.extraction import Extraction
from lessonloop.extract.session_commit import pushed_commit_near
from lessonloop.extract.triage import redact_in_context
from lessonloop.proposal import Proposal, Scene
from lessonloop.store.moments import StoredMoment

_MAX_REQUEST, _MAX_QUOTED = 1200, 240
_STANDS_ALONE = 200
"""The length from which a request is taken to need none of what was said before it."""

_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^(?:diff --git|@@ -\d).*")
_LEFT_OUT = "[left out]"


def scene_of(extraction: Extraction, proposal: Proposal, entries: Sequence[Entry]) -> Scene | None:
    """Return the scene of the first of `entries` that followed a request, redacted for a model."""
    if (first := entries[0].moment).thread:
        path = first.thread.path or "a file"
        where = f"The scene is a pull request, in which a reviewer commented on {path}."
        return Scene(head(_words_only(first.task, ()), _MAX_REQUEST), where, first.commit)
    requests = (_request_behind(extraction, entry.moment, proposal.provenance.source) for entry in entries)
    if not (turn := next(filter(None, requests), None)):
        commit = pushed_commit_near(extraction, first)
        return Scene(commit=commit) if commit else None
    [redacted] = redact_in_context(extraction, [StoredMoment(0, "human", turn)])
    request = _words_only(redacted.moment.text, redacted.moment.pasted)
    context = [*(_said_before(redacted.moment) if len(request) < _STANDS_ALONE else ())]
    if files := _uncommitted_files(extraction, turn):
        context.append(f"Edits to {count(files, 'file')} lay uncommitted.")
    return Scene(head(request, _MAX_REQUEST), " ".join(context), pushed_commit_near(extraction, turn))


def _request_behind(extraction: Extraction, moment: Moment, source: str) -> Moment | None:
    """A correction follows its miss and gives the lesson away, so only a discovery's own words count."""
    own_words_count = moment.kind != "human" or source == "discovery"
    earlier = (
        one
        for one in reversed(extraction.history.of_session(moment.session))
        if one.kind == "human" and (one.time < moment.time or (one.time == moment.time and own_words_count))
    )
    return next((one for one in earlier if is_request(one.task, one.text, one.via)), None)


def _said_before(turn: Moment) -> Iterator[str]:
    for lead, text in (("Before, the person had asked", turn.task), ("The agent had said", turn.said_before)):
        if words := one_line(_words_only(text, ())):
            yield f'{lead}: "{head(words, _MAX_QUOTED)}"'


def _words_only(text: str, pasted: Sequence[str]) -> str:
    for part in filter(None, pasted):
        text = text.replace(part, _LEFT_OUT)
    return _CODE.sub(_LEFT_OUT, text).strip()


def _uncommitted_files(extraction: Extraction, turn: Moment) -> int:
    """Count the files that the agent had edited since its last commit."""
    edited: set[str] = set()
    for call in (one.call for one in extraction.sessions.successes(turn.session) if one.time < turn.time):
        if call.tool in EDITS and "/.claude/plans/" not in call.gist:
            edited.add(call.gist)
        elif call.tool == BASH and "commit" in call.gist and _commits(call.gist):
            edited.clear()
    return len(edited)


def _commits(line: str) -> bool:
    return any(one.program == "git" and "commit" in one.words for one in shell_commands(line))
