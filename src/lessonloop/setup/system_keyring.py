"""The system's keyring, through the `keyring` library.

A locked keyring waits for a person without end, so each call is a process of its own with a time limit.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass

_BUS = "DBUS_SESSION_BUS_ADDRESS"
KEYRING_VARIABLES = (_BUS, "PYTHON_KEYRING_BACKEND")
"""They say where the keyring is. Cron gives its jobs no session bus, so `install` saves them."""

UNATTENDED_SECONDS = 15
ATTENDED_SECONDS = 60
"""Enough to type a password into the system's dialog."""

_SECURE = {
    f"keyring.backends.{name}" for name in ("macOS", "Windows", "SecretService", "libsecret", "kwallet")
}
"""Any other back end may write a plain file, or keep nothing."""
_ACCOUNT = "daily run"


class KeyringUnusable(Exception):
    """The message is the reason, as a clause."""


@dataclass(frozen=True)
class KeyringEntry:
    """One text in the keyring. Each method may raise `KeyringUnusable`."""

    name: str
    saved: Mapping[str, str]
    """Variables that were saved for the daily run, which lead to the keyring that `install` used."""
    attended: bool = True

    def read(self) -> str | None:
        return self._call("read")

    def write(self, text: str) -> None:
        if self._call("write", text) != text:
            raise KeyringUnusable("the keyring did not keep what it was given")

    def delete(self) -> None:
        self._call("delete")

    def _call(self, action: str, text: str = "") -> str | None:
        seconds = ATTENDED_SECONDS if self.attended else UNATTENDED_SECONDS
        own_bus = {_BUS: os.environ[_BUS]} if os.environ.get(_BUS) else {}  # a saved one may have ended
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-m", __name__, action, self.name],
                input=text.encode(),  # a command line is not private
                capture_output=True,
                env={**os.environ, **self.saved, **own_bus},
                timeout=seconds,
            )
            answer: dict[str, str] = json.loads(done.stdout)
        except subprocess.TimeoutExpired:
            raise KeyringUnusable(f"the keyring gave no answer in {seconds:g} s, and may be locked") from None
        except (OSError, ValueError):
            raise KeyringUnusable("the keyring library could not be run") from None
        if "error" in answer:
            raise KeyringUnusable(answer["error"])
        return answer["text"]


def _carry_out(action: str, name: str, text: str) -> str | None:
    """Return what the entry holds afterwards."""
    import keyring.core
    from keyring.errors import PasswordDeleteError

    def is_secure(backend: object) -> bool:
        return type(backend).__module__ in _SECURE

    keyring.core.init_backend(is_secure)  # a back end that the person has named gets past this limit
    if not is_secure(backend := keyring.core.get_keyring()):
        raise KeyringUnusable("no secure keyring was found")
    if action != "read":  # before a write too, since Windows would keep the old text under another name
        with contextlib.suppress(PasswordDeleteError):  # which is also how it says that there is none
            backend.delete_password(name, _ACCOUNT)
    if action == "write":
        backend.set_password(name, _ACCOUNT, text)
    held = backend.get_password(name, _ACCOUNT)
    if action == "delete" and held is not None:
        raise KeyringUnusable("the keyring refused to delete it")
    return held


def _answer(action: str, name: str) -> dict[str, str | None]:
    try:
        return {"text": _carry_out(action, name, sys.stdin.read())}
    except KeyringUnusable as reason:
        return {"error": str(reason)}
    except Exception as error:  # each back end has errors of its own, and their words may quote the text
        return {"error": f"the keyring is locked or out of reach ({type(error).__name__})"}


if __name__ == "__main__":
    print(json.dumps(_answer(*sys.argv[1:])))
