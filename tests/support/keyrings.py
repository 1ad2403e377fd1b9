"""A keyring for tests: the real library, with its Secret Service back end turned to a folder."""

import os

from tests.support.environment import choose_keyring

_MODULE = """
import time
from pathlib import Path

from keyring.backends.SecretService import Keyring
from keyring.errors import KeyringLocked, PasswordDeleteError, PasswordSetError

HERE = Path(__file__).parent


def file(service):
    state = (HERE / "state").read_text()
    if state == "waiting":
        time.sleep(600)
    if state == "locked":
        raise KeyringLocked
    return HERE / f"{service}.entry"


def set_password(self, service, username, password):
    if (HERE / "state").read_text() == "full":
        raise PasswordSetError(f"No room for {password}")
    file(service).write_text(password)


def delete_password(self, service, username):
    if not file(service).exists():
        raise PasswordDeleteError
    file(service).unlink()


Keyring.priority, Keyring.set_password, Keyring.delete_password = 5, set_password, delete_password
Keyring.get_password = lambda self, service, _: file(service).read_text() if file(service).exists() else None
"""


class FakeKeyring:
    def __init__(self, home, folder):
        self.folder = folder
        (folder / "fake_keyring.py").write_text(_MODULE)
        self.becomes("open")
        choose_keyring(home, "fake_keyring.Keyring", folder)
        del os.environ["PYTHON_KEYRING_BACKEND"]
        if os.name == "nt":  # where the library looks for its settings elsewhere
            os.environ |= {"PYTHON_KEYRING_BACKEND": "fake_keyring.Keyring", "PYTHONPATH": str(folder)}

    def becomes(self, state):
        """`open`, `locked`, `full`, or `waiting` for a person to answer a dialog."""
        (self.folder / "state").write_text(state)

    @property
    def entries(self):
        return list(self.folder.glob("*.entry"))

    @property
    def text(self):
        return "".join(entry.read_text() for entry in self.entries)
