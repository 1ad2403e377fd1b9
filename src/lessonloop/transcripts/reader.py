"""Reads what is new in one transcript."""

import zlib
from pathlib import Path
from typing import BinaryIO

import msgspec

from lessonloop.transcripts.conversation import Conversation
from lessonloop.transcripts.memory import Memory
from lessonloop.transcripts.moment import Reading
from lessonloop.transcripts.rows import RowStream


class _Cursor(msgspec.Struct):
    offset: int
    checksum: int
    """Of the bytes before `offset`. A file that was rewritten is read again from its start."""
    memory: Memory


def read_transcript(path: Path, cursor: bytes = b"", *, with_successes: bool = True) -> Reading:
    with path.open("rb", buffering=1 << 16) as file:
        earlier = msgspec.json.decode(cursor, type=_Cursor) if cursor else None
        if earlier is None or earlier.checksum != _checksum(file, earlier.offset):
            earlier = _Cursor(0, 0, Memory(session=path.stem))
        file.seek(earlier.offset)
        reading, stream = Reading(cursor), RowStream(file)
        conversation = Conversation(earlier.memory, reading, with_successes)
        for rows in stream:
            conversation.take(rows)
        conversation.finish()
        reading.cursor = msgspec.json.encode(
            _Cursor(stream.offset, _checksum(file, stream.offset), earlier.memory)
        )
    reading.bytes_read, reading.damaged = stream.offset - earlier.offset, stream.damaged
    return reading


def _checksum(file: BinaryIO, offset: int) -> int:
    start = file.seek(max(0, offset - 1024))
    return zlib.crc32(file.read(offset - start))
