"""`lessonloop note`: a correction added by hand."""

import os
from datetime import UTC, datetime

from lessonloop.core.config import Redaction
from lessonloop.core.errors import WrongUsage
from lessonloop.core.marks import NOTES_OF
from lessonloop.core.state import Enrolment
from lessonloop.core.text import clip, one_line
from lessonloop.evidence.moment import Moment
from lessonloop.redaction.redactor import Redactor
from lessonloop.store.database import iso_day, open_store
from lessonloop.store.moments import LABEL_LENGTH, Moments

_MAX_LENGTH = 2000
_IN_ANOTHER_AGENT = ("CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI", "CURSOR_AGENT")
"""Variables that these set for the commands that they run."""


def add_note(enrolment: Enrolment, text: str) -> bool:
    """Store a note. Return False if the same one was taken in this session, or outside one today."""
    text = text.encode(errors="replace").decode("utf-8-sig").replace("\r\n", "\n").strip()
    if not text:
        raise WrongUsage("The note is empty.", "Say what went wrong, and what should happen instead.")
    if len(text) > _MAX_LENGTH:
        raise WrongUsage(
            f"The note is over the limit of {_MAX_LENGTH:,} characters.", "Note one correction at a time."
        )
    agent_session = os.environ.get("CLAUDE_CODE_SESSION_ID")
    session = agent_session or NOTES_OF + iso_day()
    moment = Moment(
        session=session,
        kind="human",
        text=text,
        time=datetime.now(UTC).isoformat(),
        keys=[f"note:{session}:{text}"],
        cwd=os.getcwd(),
        # An agent may have been talked into it by what it read.
        attended=not (agent_session or any(map(os.environ.get, _IN_ANOTHER_AGENT))),
    )
    # What `status` shows until the next run. Without the settings, since a fault in them must lose no note.
    label = Redactor(enrolment.repo, Redaction()).for_model(text)
    with open_store(enrolment) as store:
        return Moments(store).add("note", moment, clip(one_line(label), LABEL_LENGTH))
