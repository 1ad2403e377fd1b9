"""Turns what happens in a session into moments, whichever agent's transcript it is read from."""

import msgspec
from msgspec.structs import replace

from lessonloop.core.text import head, start_and_end
from lessonloop.evidence import detours, failures
from lessonloop.evidence.claude_memory import memory_moment, notes_written
from lessonloop.evidence.detours import Trail
from lessonloop.evidence.diagnosis import MAX_ERROR
from lessonloop.evidence.episodes import Episodes, Step, tries_again
from lessonloop.evidence.moment import (
    Call,
    IssuedCall,
    Kind,
    Moment,
    Reading,
    Session,
    Success,
    Via,
    call_key,
    text_key,
)
from lessonloop.evidence.review_comments import comments_in

MAX_CONTEXT = 600
MAX_REMEMBERED = 50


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
        self._episodes = Episodes(with_endings=with_successes)

    def place(self, session: str | None, cwd: str | None, time: str | None) -> Session:
        """Say where and when the next things happen. What is left out stays as it was."""
        state = self.state
        state.session, state.cwd, state.time = session or state.session, cwd or state.cwd, time or state.time
        if state.session not in self._sessions:
            self._sessions[state.session] = Session(state.session, state.time, state.cwd, attended=False)
        return self._sessions[state.session]

    def called(self, call_id: str, tool: str, tool_input: msgspec.Raw) -> None:
        state = self.state
        if not self._episodes.has_turn:
            self.began_unprompted(call_id)
        state.issued += 1
        state.last_call = state.open_calls[call_id] = IssuedCall(tool, tool_input, state.issued)

    def said(self, text: str) -> None:
        """Record a message of the agent's."""
        if not text.isspace():
            self._episodes.add(Step(text.strip()))

    def began_unprompted(self, mark: str) -> None:
        """Record that the agent set to work with no words of a person's, at the row or call `mark`."""
        key = f"discovery:{call_key(self.state.session, mark)}"
        self._episodes.begin_turn(self._moment("discovery", "", [key]))

    def fetched_review(self, output: str) -> None:
        """Record review comments that a call printed. They count if the agent then edits something."""
        if comments := comments_in(output):
            text = "\n".join(comments)
            self._episodes.follow_review(self._moment("review", text, [text_key(text)]))

    def heard(self, text: str, via: Via, row_id: str | None, pasted: list[str]) -> None:
        """Record a person's words."""
        state = self.state
        if state.attended:
            self.reading.moments.append(moment := self.human_moment(text, via, row_id, pasted))
            self._episodes.begin_turn(moment)
        state.interrupted = False
        state.task = task_after(state.task, text, via)

    def human_moment(self, text: str, via: Via, row_id: str | None, pasted: list[str]) -> Moment:
        state = self.state
        # A resumed history can come back with new row ids and the same times.
        keys = [text_key(mark + text) for mark in (row_id, state.time or state.session) if mark]
        return replace(
            self._moment("human", text, keys),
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
            self._episodes.add(Step(call=issued, size=len(issued.input) + len(error)))
        moment = failure_moment(self._moment("failure", "", [call_key(state.session, call_id)]), call, error)
        moment.call_id = call_id
        self.reading.moments.append(moment)
        if not moment.noise:
            self._episodes.follow_failure(moment)
        if not moment.routine:  # a copy, since the cursor keeps it and should not keep its ending
            state.trails = [*state.trails[-detours.WINDOW :], Trail(replace(moment), state.issued)]

    def still_fails(self, issued: IssuedCall, output: str) -> bool:
        """Whether a call that exited 0 runs one that has just failed again, and prints the same error."""
        return any(
            failure.call
            and failures.telling_line(failure.text) in output
            and tries_again(failure.call, issued.decoded())
            for failure in (trail.failure for trail in self.state.trails)
        )

    def worked(self, call_id: str, issued: IssuedCall, output_bytes: int) -> None:
        state = self.state
        self._episodes.add(Step("", issued, len(issued.input) + output_bytes, True))
        if not (self.with_successes or state.trails):
            return
        call = issued.decoded()
        self.reading.moments += detours.follow(state.trails, call, issued.number, worked=True)
        if self.with_successes:
            self.reading.successes.append(Success(state.session, call_id, state.time, call))
            notes = notes_written(call) and notes_written(issued.decoded(len(issued.input)))
            self.reading.moments += [
                memory_moment(note, state.session, state.time, state.cwd) for note in notes
            ]

    def finish(self) -> None:
        """Complete the reading, and cut the state down to what is worth storing."""
        state, reading = self.state, self.reading
        self._episodes.finish()
        reading.moments += [*detours.unfinished(state.trails), *self._episodes.found]
        failed = {moment.call_id: moment for moment in reading.moments if moment.kind == "failure"}
        for detour in (one for one in reading.moments if one.kind == "detour" and one.call_id in failed):
            detour.ending, detour.cost = failed[detour.call_id].ending, failed[detour.call_id].cost
        reading.moments.sort(key=lambda moment: moment.time)
        reading.sessions = list(self._sessions.values())
        recent = list(state.open_calls.items())[-MAX_REMEMBERED:]
        state.open_calls = {call_id: call.shortened() for call_id, call in recent}
        state.last_call = state.last_call and state.last_call.shortened()
        state.said = state.said_briefly()

    def _moment(self, kind: Kind, text: str, keys: list[str]) -> Moment:
        state = self.state
        return Moment(
            state.session, kind, text, state.time, keys, state.cwd, attended=state.attended, task=state.task
        )


def failure_moment(moment: Moment, call: Call, error: str) -> Moment:
    """`moment`, which says where and when, as this call's failure."""
    text = start_and_end(error, MAX_ERROR)
    noise = failures.is_noise(call, text)
    return replace(
        moment,
        text=text,
        call=call,
        signature=failures.signature(call, text),
        routine=noise or failures.is_routine(call, text),
        noise=noise,
    )


def task_after(task: str, text: str, via: Via | None) -> str:
    """The request at hand, once the person has said `text`."""
    return head(text, MAX_CONTEXT) if is_request(task, text, via) else task


def is_request(task: str, text: str, via: Via | None) -> bool:
    """Whether a person's words take the place of `task`, the request until then."""
    is_bare_reply = task and text.isascii() and len(text.split(maxsplit=1)) == 1  # "yes", or a password
    return via in ("prompt", "after-interrupt", "command") and not is_bare_reply
