"""Turns what happens in a session into moments, whichever agent's transcript it is read from."""

import hashlib
from typing import Any

import msgspec

from lessonloop.core.text import head
from lessonloop.evidence import detours, failures
from lessonloop.evidence.detours import Trail
from lessonloop.evidence.moment import Call, Moment, Reading, Session, Success, Via, call_key, call_of

MAX_CONTEXT = 600
MAX_REMEMBERED = 50
MAX_ERROR = 12_000
_OBJECT_DECODER = msgspec.json.Decoder(dict[str, Any])


class IssuedCall(msgspec.Struct, gc=False):
    """A tool call that the agent made. Its input stays undecoded until it matters."""

    tool: str
    input: msgspec.Raw
    number: int

    def decoded(self) -> Call:
        return call_of(self.tool, object_of(self.input))

    def shortened(self) -> "IssuedCall":
        return IssuedCall(self.tool, msgspec.Raw(msgspec.json.encode(self.decoded().input)), self.number)


class SessionState(msgspec.Struct, omit_defaults=True):
    """Where a session stands. It is stored in the cursor, so that a later reading can go on from it."""

    session: str = ""
    cwd: str = ""
    time: str = ""
    attended: bool = True
    """Whether a person is there; False in a headless run."""
    interrupted: bool = False
    """Whether the person has stopped the agent, and has not spoken since."""
    task: str = ""
    """The person's latest request."""
    said: str = ""
    """The agent's latest message."""
    issued: int = 0
    """How many calls the agent has made."""
    last_call: IssuedCall | None = None
    open_calls: dict[str, IssuedCall] = {}
    """Calls with no result yet, by id."""
    trails: list[Trail] = []

    def said_briefly(self) -> str:
        if len(self.said) <= MAX_CONTEXT:
            return self.said
        start, _, last_line = self.said.rstrip().rpartition("\n")
        return "\n".join(head(part, MAX_CONTEXT // 2 - 2) for part in (start, last_line) if part)


class Recorder:
    """Builds a `Reading`. A source calls its methods for what happened in a session, in order."""

    def __init__(self, state: SessionState, reading: Reading, with_successes: bool) -> None:
        self.state, self.reading, self.with_successes = state, reading, with_successes
        self._sessions: dict[str, Session] = {}

    def place(self, session: str | None, cwd: str | None, time: str | None) -> Session:
        """Say where and when the next things happen. What is left out stays as it was."""
        state = self.state
        state.session, state.cwd, state.time = session or state.session, cwd or state.cwd, time or state.time
        if state.session not in self._sessions:
            self._sessions[state.session] = Session(state.session, state.time, state.cwd, attended=False)
        return self._sessions[state.session]

    def called(self, call_id: str, tool: str, tool_input: msgspec.Raw) -> None:
        state = self.state
        state.issued += 1
        state.last_call = state.open_calls[call_id] = IssuedCall(tool, tool_input, state.issued)

    def heard(self, text: str, via: Via, row_id: str | None, pasted: list[str]) -> None:
        """Record a person's words."""
        state = self.state
        if state.attended:
            self.reading.moments.append(self.human_moment(text, via, row_id, pasted))
        state.interrupted = False
        is_bare_reply = state.task and text.isascii() and len(text.split(maxsplit=1)) == 1
        if via in ("prompt", "after-interrupt", "command") and not is_bare_reply:  # "yes", or a password
            state.task = head(text, MAX_CONTEXT)

    def human_moment(self, text: str, via: Via, row_id: str | None, pasted: list[str]) -> Moment:
        state = self.state
        return Moment(
            session=state.session,
            kind="human",
            text=text,
            time=state.time,
            # A resumed history can come back with new row ids and the same times.
            keys=[text_key(mark + text) for mark in (row_id, state.time or state.session) if mark],
            cwd=state.cwd,
            task=state.task,
            via=via,
            pasted=pasted,
            said_before=state.said_briefly(),
            call=state.last_call.decoded() if state.last_call else None,
        )

    def failed(self, call_id: str, issued: IssuedCall | None, error: str) -> None:
        state = self.state
        call = issued.decoded() if issued else Call("unknown", {})
        if issued:
            self.reading.moments += detours.follow(state.trails, call, issued.number, worked=False)
        if failures.is_routine(call, error):
            return
        moment = Moment(
            session=state.session,
            kind="failure",
            text=head(error, MAX_ERROR),
            time=state.time,
            keys=[call_key(state.session, call_id)],
            cwd=state.cwd,
            attended=state.attended,
            task=state.task,
            call=call,
            call_id=call_id,
            signature=failures.signature(call, error),
        )
        self.reading.moments.append(moment)
        state.trails = [*state.trails[-detours.WINDOW :], Trail(moment, state.issued)]

    def worked(self, call_id: str, issued: IssuedCall) -> None:
        state = self.state
        if not (self.with_successes or state.trails):
            return
        call = issued.decoded()
        self.reading.moments += detours.follow(state.trails, call, issued.number, worked=True)
        if self.with_successes:
            self.reading.successes.append(Success(state.session, call_id, state.time, call, state.task))

    def finish(self) -> None:
        """Complete the reading, and cut the state down to what is worth storing."""
        state, reading = self.state, self.reading
        reading.moments += detours.unfinished(state.trails)
        reading.moments.sort(key=lambda moment: moment.time)
        reading.sessions = list(self._sessions.values())
        recent = list(state.open_calls.items())[-MAX_REMEMBERED:]
        state.open_calls = {call_id: call.shortened() for call_id, call in recent}
        state.last_call = state.last_call and state.last_call.shortened()
        state.said = state.said_briefly()


def text_key(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def object_of(value: msgspec.Raw) -> dict[str, Any]:
    """Raw JSON as a dict; empty where it is not an object."""
    try:
        return _OBJECT_DECODER.decode(value)
    except ValueError:
        return {}
