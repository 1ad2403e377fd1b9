"""A moment, which is one piece of evidence, and what else a source yields. Nothing here is redacted."""

import hashlib
from typing import Any, Literal

import msgspec

from lessonloop.core.agents import Agent
from lessonloop.core.formats import Natural, Record
from lessonloop.core.terminal import count
from lessonloop.core.text import head

Kind = Literal["human", "failure", "detour", "discovery", "review", "memory"]
Via = Literal["prompt", "after-interrupt", "queued", "declined", "comment", "answer", "command"]
"""How a person's words reached the agent."""

MAX_FIELD = 2000
_OBJECT_DECODER = msgspec.json.Decoder(dict[str, Any])
_TOKENS_PER_CALL, _CALLS_PER_TURN = 2000, 10


class Call(msgspec.Struct, omit_defaults=True):
    """One use of a tool by the agent."""

    tool: str
    input: dict[str, str]
    """The fields that say what the call did, such as `command`, `file_path` and `content`, each cut short."""

    @property
    def gist(self) -> str:
        """The command, or the file, or else all of the input."""
        return self.input.get("command") or self.input.get("file_path") or " ".join(self.input.values())

    @property
    def written(self) -> str:
        """What an edit wrote, without the lines that it only keeps as context."""
        new = self.input.get("new_string") or self.input.get("content", "")
        kept = set(old.split("\n")) if (old := self.input.get("old_string")) else set()
        return "\n".join(line for line in new.split("\n") if line not in kept)


class IssuedCall(msgspec.Struct, gc=False):
    """A tool call that the agent made. Its input stays undecoded until it matters."""

    tool: str
    input: msgspec.Raw
    number: int

    def decoded(self, limit: int = MAX_FIELD) -> Call:
        return call_of(self.tool, object_of(self.input), limit)

    def shortened(self) -> "IssuedCall":
        return IssuedCall(self.tool, msgspec.Raw(msgspec.json.encode(self.decoded().input)), self.number)


class Cost(Record):
    """What a miss cost: the agent's calls and tokens until it was put right, and a person's turns."""

    calls: Natural = 0
    tokens: Natural = 0
    """An estimate of what those calls added to the session, from their bytes."""
    turns: Natural = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.calls + other.calls, self.tokens + other.tokens, self.turns + other.turns)

    @property
    def effort(self) -> int:
        """All of it as a number of calls, for ranking."""
        return self.calls + self.tokens // _TOKENS_PER_CALL + self.turns * _CALLS_PER_TURN

    @property
    def is_worth_a_review(self) -> bool:
        """Whether it adds up to a person's turn. A slip that one call mends takes many sessions to."""
        return self.effort >= _CALLS_PER_TURN

    def __str__(self) -> str:
        amounts = {"call": self.calls, "token": self.tokens, "turn": self.turns}
        parts = [count(number, unit) for unit, number in amounts.items() if number]
        return ", ".join(parts) + " of a person" * bool(self.turns)


class Ending(msgspec.Struct, omit_defaults=True):
    """What the agent made of a moment."""

    said: list[str] = []
    """What it said that it found, in order. The last is its conclusion."""
    changes: list[Call] = []
    """Its edits, and the commands that changed something."""
    passed: Call | None = None
    """The call, like the one that had failed, that worked at last."""
    reply: str = ""
    """The person's next words."""
    search: Cost = Cost()
    """What it took the agent to reach the last thing that it found."""


class ReviewThread(msgspec.Struct, omit_defaults=True):
    """The thread that a review comment opened on a merged pull request, and what became of its lines."""

    pull: int
    comment: int
    by_bot: bool
    path: str
    code: str
    """The lines that it is on."""
    replies: list[str]
    change: str
    elsewhere: list[str]
    """Other files that it asks for and that were then changed: each one's path and new lines."""


class Moment(msgspec.Struct, omit_defaults=True):
    """One piece of evidence: a person's words, a failure, a detour, a discovery, a review or a memory."""

    session: str
    """A subagent's moments carry the session that started it."""
    kind: Kind
    text: str
    """A person's words, an error, the agent's conclusion or note, or review comments, one on each line."""
    time: str
    """ISO 8601, UTC."""
    keys: list[str]
    """Its ids. Two moments that share one are the same incident, seen again in a fork, a resume or a copy."""
    cwd: str = ""
    file: str = ""
    """The identity of the file that it was read from, once it is stored."""
    agent: Agent = "claude-code"
    attended: bool = True
    """Whether a person was there. False in a headless run, which has no human moments."""
    task: str = ""
    """The person's previous words, cut short."""
    # A person's words.
    via: Via | None = None
    pasted: list[str] = []
    """Parts of `text` that the person pasted and did not write."""
    said_before: str = ""
    """The agent's last message; of a long one, its start and its last line, which may ask something."""
    # The failed call; for a person's words, the agent's last call.
    call: Call | None = None
    call_id: str = ""
    signature: str = ""
    """The failure's telling line, without paths, ids and numbers."""
    routine: bool = False
    """A red test, a lint finding or a refused edit: nothing to learn, until another session has it too."""
    noise: bool = False
    """A routine failure that stays so however often it comes, such as an outage or a mistyped path."""
    # A detour. Its failure has been yielded before, with the same `call_id`.
    fix: list[Call] = []
    """What ran before the same call worked."""
    instead: Call | None = None
    """The changed call that worked."""
    calls_between: int = 0
    """How many calls came between the failure and the one that worked."""
    # A review comment that was read from the host, and not from a session. `task` is its pull request's.
    thread: ReviewThread | None = None
    commit: str = ""
    """The commit that the reviewed work began from."""
    # How it ended.
    ending: Ending | None = None
    cost: Cost = Cost()

    def is_routine(self, sessions: int) -> bool:
        """Whether there is nothing to learn from it, given how many sessions have had its signature."""
        return self.noise or (self.routine and sessions < 2)

    @property
    def sighting(self) -> "Sighting":
        return Sighting(
            self.session, self.time, self.cost, (str(self.thread.comment),) if self.thread else ()
        )


class Sighting(msgspec.Struct, frozen=True):
    """A session in which a mistake was made: when, and at what cost."""

    session: str
    time: str = ""
    cost: Cost = Cost()
    comments: tuple[str, ...] = ()
    """The review comments that show it: a thread's number, or the `quote_marks` of one a session read."""


class Success(msgspec.Struct):
    """A call that worked: the history that a guard is tried on, and that flows are found in."""

    session: str
    call_id: str
    time: str
    call: Call
    task: str = ""
    """The person's request that it served. The store does not keep it: `History` fills it in."""


class Session(msgspec.Struct):
    """One session of the agent, and what it started with."""

    id: str
    started: str
    cwd: str
    attended: bool
    loaded: list[str] = []
    """Paths of the instruction and rule files that it started with, where the client records them."""
    skills: list[str] = []
    """Names of the skills that it was offered."""
    agent: Agent = "claude-code"


class Reading(msgspec.Struct):
    """What one pass over the new part of one file found."""

    cursor: bytes
    """An opaque position. Given back to `read_transcript`, it goes on where this pass stopped."""
    sessions: list[Session] = []
    moments: list[Moment] = []
    successes: list[Success] = []
    bytes_read: int = 0
    rows: int = 0
    messages: int = 0
    """Rows that were understood as conversation. None among many rows means that the format changed."""
    damaged: int = 0


def call_of(tool: str, tool_input: dict[str, object], limit: int = MAX_FIELD) -> Call:
    said = {
        name: head(value, limit)
        for name, value in tool_input.items()
        if isinstance(value, str) and name != "description"
    }
    return Call(tool, said)


def call_key(session: str, call_id: str) -> str:
    """An id for a call that is unique across sessions.

    Anthropic's ids are so already, and survive a fork. Some gateways count from 1 in each session.
    """
    return call_id if len(call_id) >= 20 else f"{session}:{call_id}"


def object_of(value: msgspec.Raw) -> dict[str, Any]:
    """Raw JSON as a dict; empty where it is not an object."""
    try:
        return _OBJECT_DECODER.decode(value)
    except ValueError:
        return {}


def text_key(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()
