"""Marks: hashes by which the team tells sessions and people apart, without learning who they are."""

import hashlib
from typing import Annotated

import msgspec

Mark = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}\Z")]

NO_SESSION = "memory"
"""Stands in for the session of an auto-memory that names none."""
NOTES_OF = "notes of "
"""With a day, stands in for the session of notes that were taken outside one."""
_ANYONES = "0000"


def mark_of(session: str) -> str:
    """The same in every clone. A session's id is random, so only someone who has the id can trace it."""
    mark = hashlib.blake2b(session.encode(errors="replace"), digest_size=6, person=b"lessonloop").hexdigest()
    is_stand_in = session == NO_SESSION or session.startswith(NOTES_OF)
    return _ANYONES + mark[len(_ANYONES) :] if is_stand_in else mark


def is_one_persons(mark: str) -> bool:
    """False for what stands in for a session, since that has the same mark for everyone."""
    return not mark.startswith(_ANYONES)
