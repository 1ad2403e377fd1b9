"""Reads a file of JSON lines in batches. A damaged line costs only itself, and is counted."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, Generic, TypeVar

import msgspec

R = TypeVar("R")

BLOCK_BYTES = 1 << 19
MAX_LINE_BYTES = 24 << 20
_OBJECT_START = re.compile(r'\{ ?"[\w$]+" ?:')
_MOST_BROKEN_OBJECTS = 100


class _RowType(msgspec.Struct, gc=False):
    type: Any = None


class RowFormat(msgspec.Struct, Generic[R], frozen=True):
    decoder: "msgspec.json.Decoder[R]"
    is_record: Callable[[dict[str, Any]], bool]
    """Tells a row from an object that is nested in one."""
    is_used: Callable[[object], bool] = bool
    """Whether rows of a type matter. Others may have any shape."""

    def rows_of(self, value: object) -> list[R]:
        """The client cuts text inside surrogate pairs, which only the standard library's decoder accepts."""
        return self.decoder.decode_lines(json.dumps(value, ensure_ascii=False).encode(errors="replace"))

    def decode_line(self, line: bytes) -> list[R]:
        try:
            return self.decoder.decode_lines(line)
        except msgspec.ValidationError:
            if self.is_used(msgspec.json.decode(line, type=_RowType).type):
                raise
            return []
        except ValueError:
            return self.rows_of(json.loads(line.decode("utf-8-sig", errors="replace")))

    def whole_records_in(
        self, damaged: bytes, start: re.Pattern[str] = _OBJECT_START
    ) -> tuple[list[R], bool]:
        """The rows of damaged text that are whole, and whether it ends with one.

        After a crash, the client writes on behind half a record or a run of NUL bytes.
        """
        text, rows, at, end, failures = damaged.decode(errors="replace").rstrip(), [], 0, -1, 0
        while failures < _MOST_BROKEN_OBJECTS and (found := start.search(text, at)):
            at = found.start() + 1
            try:
                value, at = json.JSONDecoder().raw_decode(text, found.start())
                if self.is_record(value):
                    rows += self.rows_of(value)
                    end = at
            except (ValueError, RecursionError):
                failures += 1
        return rows, end == len(text)


class RowStream(Generic[R]):
    """Batches of rows from the file's position on. `offset` stays before an unfinished last line."""

    def __init__(self, file: BinaryIO, rows: RowFormat[R]) -> None:
        self._file, self._rows = file, rows
        self._start = self.offset = file.tell()
        self.damaged = 0

    @property
    def bytes_read(self) -> int:
        return self.offset - self._start

    def __iter__(self) -> Iterator[list[R]]:
        while block := self._file.read(BLOCK_BYTES):
            rest = self._file.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                yield self._decode(block[: block.rfind(b"\n") + 1])
                self._skip_line()
            else:
                yield self._decode(block + rest)
                if not (rest or block).endswith(b"\n"):
                    return

    def _skip_line(self) -> None:
        while (part := self._file.readline(BLOCK_BYTES)) and not part.endswith(b"\n"):
            pass
        self.offset = self._file.tell()
        self.damaged += 1

    def _decode(self, block: bytes) -> list[R]:
        self.offset += len(block)
        try:
            return self._rows.decoder.decode_lines(block)
        except (ValueError, RecursionError):
            pass
        rows = []
        for line in block.splitlines(keepends=True):
            try:
                rows += self._rows.decode_line(line)
            except (ValueError, RecursionError):
                whole, ends_whole = self._rows.whole_records_in(line)
                if ends_whole or line.endswith((b"\n", b"\r")):
                    rows += whole
                    self.damaged += 1
                else:
                    self.offset -= len(line)
        return rows
