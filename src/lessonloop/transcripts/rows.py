"""The few fields of a transcript's rows that we use. All else is the client's own, and is skipped."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
from msgspec import Raw

BLOCK_BYTES = 1 << 19
MAX_LINE_BYTES = 24 << 20
_ABSENT = Raw(b"null")


class _Part(msgspec.Struct, gc=False):
    """`Raw` fields are most of the bytes, and are decoded only where they turn out to matter."""


class Block(_Part):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = _ABSENT
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = _ABSENT


class Message(_Part):
    content: str | list[Block] | None = None


class Origin(_Part):
    kind: str = ""


class Attachment(_Part, rename="camel"):
    type: str = ""
    prompt: Raw = _ABSENT
    command_mode: str | None = None
    origin: Origin | None = None
    is_meta: bool | None = None
    files: Any = None
    names: Any = None


class Row(_Part, rename="camel"):
    type: str = ""
    uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    version: str | None = None
    entrypoint: str | None = None
    message: Message | str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: Origin | None = None
    prompt_source: str | None = None
    row_source: str | None = None
    user_feedback: str | None = None
    tool_denial_kind: str | None = None
    tool_use_result: Raw = _ABSENT
    attachment: Attachment | None = None
    operation: str | None = None
    content: Raw = _ABSENT


class _Typed(_Part):
    type: Any = None


_USED_TYPES = ("user", "assistant", "attachment", "queue-operation")
_rows = msgspec.json.Decoder(Row)
_object = msgspec.json.Decoder(dict[str, Any])
_content: msgspec.json.Decoder[str | list[Block] | None] = msgspec.json.Decoder(str | list[Block] | None)


def text_of(content: Raw) -> str:
    try:
        decoded = _content.decode(content) or ""
    except ValueError:
        return ""
    return decoded if isinstance(decoded, str) else "\n".join(block.text for block in decoded if block.text)


def object_of(value: Raw) -> dict[str, Any]:
    try:
        return _object.decode(value)
    except ValueError:
        return {}


class RowStream:
    """Batches of rows from the file's position on. `offset` stays before an unfinished last line."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.offset = file.tell()
        self.damaged = 0

    def __iter__(self) -> Iterator[list[Row]]:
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

    def _decode(self, block: bytes) -> list[Row]:
        self.offset += len(block)
        try:
            return _rows.decode_lines(block)
        except (ValueError, RecursionError):
            pass
        rows = []
        for line in block.splitlines(keepends=True):
            try:
                rows += _decode_line(line)
            except (ValueError, RecursionError):
                if line.endswith((b"\n", b"\r")):
                    self.damaged += 1
                else:
                    self.offset -= len(line)
        return rows


def _decode_line(line: bytes) -> list[Row]:
    try:
        return _rows.decode_lines(line)
    except msgspec.ValidationError:
        if msgspec.json.decode(line, type=_Typed).type in _USED_TYPES:
            raise
        return []
    except ValueError:
        # The client cuts text inside surrogate pairs, which only the standard library's decoder accepts.
        value = json.loads(line.decode("utf-8-sig", errors="replace"))
        return _rows.decode_lines(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
