"""What a pass over a transcript remembers, so that a later pass can go on."""

import msgspec

from lessonloop.transcripts.calls import Issued, head
from lessonloop.transcripts.detours import Trail

MAX_CONTEXT = 600
MAX_REMEMBERED = 50


class Memory(msgspec.Struct, omit_defaults=True):
    session: str = ""
    cwd: str = ""
    time: str = ""
    attended: bool = True
    only_guessed: bool = False
    """That nobody attends, where the rows do not say."""
    started: bool = False
    began_queued: bool = False
    in_ide: bool = False
    interrupted: bool = False
    task: str = ""
    said: str = ""
    issued: int = 0
    last_call: Issued | None = None
    open_calls: dict[str, Issued] = {}
    trails: list[Trail] = []
    reported_queued: list[str] = []

    def shrink(self) -> None:
        recent = list(self.open_calls.items())[-MAX_REMEMBERED:]
        self.open_calls = {call_id: call.shortened() for call_id, call in recent}
        self.last_call = self.last_call and self.last_call.shortened()
        self.reported_queued = self.reported_queued[-MAX_REMEMBERED:]
        self.said = self.said_briefly()

    def said_briefly(self) -> str:
        if len(self.said) <= MAX_CONTEXT:
            return self.said
        start, _, last_line = self.said.rstrip().rpartition("\n")
        return "\n".join(head(part, MAX_CONTEXT // 2 - 2) for part in (start, last_line) if part)
