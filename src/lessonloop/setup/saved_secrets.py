"""The daily run's secrets, as one entry in the system's keyring for each enrolled clone."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path

import msgspec

from lessonloop.setup.system_keyring import KeyringEntry, KeyringUnusable

IN_FILE = "--secrets-in-file"
TO_GET_SECRETS = (
    "Unlock the keyring, and run `lessonloop install` again. "
    f"Where a scheduled job cannot reach it, add `{IN_FILE}`."
)


class _StampedSecrets(msgspec.Struct):
    stamp: str
    secrets: dict[str, str]


def entry_name(folder: Path) -> str:
    return f"lessonloop-{folder.name}"


def save_secrets(folder: Path, secrets: Mapping[str, str], saved: Mapping[str, str], attended: bool) -> str:
    """Return the stamp that reads them back, so that no key is used with another `install`'s gateway."""
    stamp = uuid.uuid4().hex
    entry = KeyringEntry(entry_name(folder), saved, attended)
    entry.read()  # so that no marker is left where there is no keyring
    _marker(folder).parent.mkdir(mode=0o700, exist_ok=True)
    _marker(folder).touch()
    entry.write(json.dumps({"stamp": stamp, "secrets": secrets}))
    return stamp


def read_secrets(folder: Path, stamp: str, saved: Mapping[str, str], attended: bool) -> dict[str, str]:
    text = KeyringEntry(entry_name(folder), saved, attended).read()
    try:
        found = msgspec.json.decode(text or "", type=_StampedSecrets)
    except msgspec.DecodeError:
        found = None
    if not found or found.stamp != stamp:
        raise KeyringUnusable("the keyring no longer holds what `install` saved")
    return found.secrets


def delete_secrets(folder: Path, saved: Mapping[str, str]) -> None:
    """A keyring that was never written to is left alone, since it might ask to be unlocked."""
    if _marker(folder).exists():
        KeyringEntry(entry_name(folder), saved).delete()
        _marker(folder).unlink()


def _marker(folder: Path) -> Path:
    """An empty file that exists while the keyring may hold an entry, even after a killed `install`."""
    return folder / "daily" / "in-keyring"
