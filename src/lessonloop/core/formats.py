"""Typed records that people edit or that are stored with a format version, and their fingerprints."""

import hashlib
from typing import Annotated, TypeVar, dataclass_transform

import msgspec

from lessonloop.core.errors import CouldNotRun, Failure, check_format

T = TypeVar("T")

Positive = Annotated[int, msgspec.Meta(ge=1)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Dollars = Annotated[float, msgspec.Meta(ge=0)]
Text = Annotated[str, msgspec.Meta(min_length=1)]

Commit = Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{7,64})?$(?!\n)")]
"""A commit's hash, or nothing. It is safe as an argument of git's."""


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of every typed file that people edit or share: frozen, and strict about unknown keys."""


class Versioned(msgspec.Struct):
    """A stored record that states its format's version."""

    format: int


def encode(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def decode(name: str, content: bytes, kind: type[T], supported: int, damaged: Failure | None = None) -> T:
    """Read a stored JSON record, or raise `damaged`. The default error suits a file kept in a ref.

    Its format is looked at first, since a newer one's keys would seem to be damage.
    """
    try:
        check_format(name, msgspec.json.decode(content, type=Versioned).format, supported)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        in_a_ref = CouldNotRun(f"{name} is malformed: {error}.", "Restore it from its ref's history.")
        raise damaged or in_a_ref from None


def fingerprint(value: object) -> str:
    """A hash of `value`, to tell later whether it has changed without keeping it."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]
