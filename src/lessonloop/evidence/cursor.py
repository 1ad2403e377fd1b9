"""A cursor: how far a file has been read, and the session's state there. It is stored as JSON."""

import zlib
from contextlib import suppress
from typing import BinaryIO, TypeVar

import msgspec

from lessonloop.evidence.recorder import SessionState

S = TypeVar("S", bound=SessionState)


class _Cursor(msgspec.Struct):
    offset: int
    checksum: int
    """A checksum of the bytes just before `offset`. A rewritten file is read again from its start."""
    memory: msgspec.Raw


def go_to(file: BinaryIO, cursor: bytes, kind: type[S]) -> S | None:
    """Move to where the last reading stopped, and return its state; or to the start, and return None."""
    with suppress(ValueError):  # there is none yet, or it is damaged
        earlier = msgspec.json.decode(cursor, type=_Cursor)
        if earlier.checksum == _checksum(file, earlier.offset):
            state = msgspec.json.decode(earlier.memory, type=kind)
            file.seek(earlier.offset)
            return state
    file.seek(0)
    return None


def cursor_at(file: BinaryIO, offset: int, state: SessionState) -> bytes:
    memory = msgspec.Raw(msgspec.json.encode(state))
    return msgspec.json.encode(_Cursor(offset, _checksum(file, offset), memory))


def _checksum(file: BinaryIO, offset: int) -> int:
    start = file.seek(max(0, offset - 1024))
    return zlib.crc32(file.read(offset - start))
