"""The environment that tests and benchmarks run in: built from nothing, around a scratch home."""

import importlib.util
import os
import sys
from pathlib import Path
from unittest import mock

PROJECT = Path(__file__).parents[2]
SHARED = PROJECT.parent / "shared"
"""Outside data. A test that reads it skips where it is absent."""

CLAUDE = Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
"""The pinned client."""

LIVE = {
    name.removeprefix("LESSONLOOP_LIVE_"): value
    for name, value in os.environ.items()
    if name.startswith("LESSONLOOP_LIVE_")
}
"""Keys for opt-in runs against the real services, such as LESSONLOOP_LIVE_ANTHROPIC_API_KEY."""

DUMMY_KEY = "dummy-key-for-a-loopback-stand-in"
NOWHERE = "http://127.0.0.1:9"

_FOR_WINDOWS = ("SYSTEMROOT", "PATHEXT")
_FOR_LIVE_RUNS = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE") if LIVE else ()
_PASSED_ON = {name: os.environ[name] for name in (*_FOR_WINDOWS, *_FOR_LIVE_RUNS) if name in os.environ}
_NO_SCHEDULERS = PROJECT / "tests" / "support" / "no_schedulers"  # so that no test reaches a real one
_TOOL_FOLDERS = [
    PROJECT / ".cache" / "tools" / "bin",
    "/usr/local/bin",
    "/opt/homebrew/bin",
    "/usr/bin",
    "/bin",
]
_SEARCH_PATH = os.environ["PATH"].split(os.pathsep) if os.name == "nt" else _TOOL_FOLDERS


_PYTEST_OWN = ("PYTEST_CURRENT_TEST", "PYTEST_XDIST_", "PYTEST_VERSION")
_NO_KEYRING = "keyring.backends.fail.Keyring"


def choose_keyring(home, backend, folder=""):
    """The library's own settings file, which also binds a scheduled job that gets nothing but HOME."""
    file = home / ".config" / "python_keyring" / "keyringrc.cfg"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"[backend]\ndefault-keyring = {backend}\n" + f"keyring-path = {folder}\n" * bool(folder))


def scratch_environment(home):
    """No key, no keyring, no client and no GitHub until a test adds the stand-ins."""
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text(
        "[user]\nname = Test Author\nemail = author@example.com\n[init]\ndefaultBranch = main\n"
        '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n[gc]\nauto = 0\n'
        "[maintenance]\nauto = false\n[receive]\nautogc = false\n"  # each would start one more git
    )
    choose_keyring(home, _NO_KEYRING)
    return {
        **_PASSED_ON,
        # The stand-ins need no certificate, and each HTTP client would parse all of the system's.
        **({} if LIVE else {"SSL_CERT_DIR": str(home / "no-certificates")}),
        "PYTHON_KEYRING_BACKEND": _NO_KEYRING,
        "PATH": os.pathsep.join(map(str, [_NO_SCHEDULERS, Path(sys.executable).parent, *_SEARCH_PATH])),
        "HOME": str(home),
        "USERPROFILE": str(home),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        "GIT_CONFIG_NOSYSTEM": "1",
        "LESSONLOOP_HOME": str(home / "state"),
        "LESSONLOOP_CACHE": str(PROJECT / ".cache" / "downloads"),
        "LESSONLOOP_CLAUDE": str(home / "no-claude-here"),
        "LESSONLOOP_MANAGED_SETTINGS": str(home / "managed"),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ANTHROPIC_BASE_URL": NOWHERE,
        "GITHUB_API_URL": NOWHERE,
    }


def replaced_environment(home):
    """A context in which this process has the scratch environment."""
    pytest_own = {name: value for name, value in os.environ.items() if name.startswith(_PYTEST_OWN)}
    return mock.patch.dict(os.environ, scratch_environment(home) | pytest_own, clear=True)


def model_environment(api):
    """Points the SDK and the pinned client at the stand-in."""
    return {"ANTHROPIC_API_KEY": DUMMY_KEY, "ANTHROPIC_BASE_URL": api.url, "LESSONLOOP_CLAUDE": str(CLAUDE)}
