"""The marks that show the team which inboxes are one person's.

Each is keyed with something random that the team cannot see, since a hash of a name or an address could be
traced by trying the team's. They differ between repositories, so that lists of members cannot be compared.
"""

import hmac
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from lessonloop.core.files import read_or_empty, write_atomically
from lessonloop.core.state import private_folder
from lessonloop.counts import MAX_PERSON_MARKS
from lessonloop.hosts.remote import Remote

KEY_FILE = "person"
_IN_THE_CLONE = "lessonloop-person"


class _ClaudeLogin(msgspec.Struct, rename="camel"):
    account_uuid: str = ""


class _ClientState(msgspec.Struct, rename="camel"):
    oauth_account: _ClaudeLogin | None = None


def person_marks(remote: Remote) -> tuple[str, ...]:
    """Those that this clone has had stay, so that a wiped state folder or a new address makes nobody new."""
    url = (remote.push_urls or [""])[0]
    repository = re.split(r"[/:\\]", url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    # With the address, people who share a machine's account or a subscription stay apart.
    about = os.fsencode(f"{repository}\n{remote.git.maybe('config', 'user.email') or ''}".lower())
    file = remote.repo.git_folder / _IN_THE_CLONE
    earlier = re.findall(r"(?m)^[0-9a-f]{12}$", read_or_empty(file).decode(errors="replace"))
    marks = {*earlier[-MAX_PERSON_MARKS:]}
    if new := [one for key in _keys() if (one := hmac.digest(key, about, "sha256").hex()[:12]) not in marks]:
        write_atomically(file, "".join(f"{one}\n" for one in (*earlier, *new)).encode())
    return tuple(sorted([*earlier, *new][-MAX_PERSON_MARKS:]))


def _keys() -> Iterator[bytes]:
    """One for all clones on this laptop, and the random id of a Claude login, for all laptops."""
    file = private_folder() / KEY_FILE
    if len(read_or_empty(file).strip()) < 32:
        write_atomically(file, secrets.token_hex(32).encode())
    yield file.read_bytes().strip()
    with suppress(OSError, ValueError, RecursionError):
        state = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json").read_bytes()
        account = msgspec.json.decode(state, type=_ClientState).oauth_account
        if account and len(account.account_uuid) >= 32:
            yield account.account_uuid.encode()
