"""Runs `gate.setup` in a base, or takes its result from the cache."""

import os
import re
import sys
from pathlib import Path
from shlex import join, quote

from lessonloop.core.config import Gate
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import write_files
from lessonloop.core.layout import Layout
from lessonloop.core.terminal import progress
from lessonloop.runner.export import DATE
from lessonloop.runner.limits import OverLimit
from lessonloop.runner.processes import TimedOut
from lessonloop.runner.sandbox import Box, Sandbox
from lessonloop.runner.setup_cache import Platform, SetupCache
from lessonloop.runner.setup_inputs import PROBE

SETUP_SECONDS = 1800

_SWITCHES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY")
_SWITCHES_FOR_TRUST = ("NODE_USE_SYSTEM_CA", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS")
_CERTIFICATE_FILES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("GIT_SSL_CAINFO", "NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE", "DENO_CERT"),
)
_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----.*?-----END \1-----", re.DOTALL)

# Outside the project, so that no file of it runs, and a version manager installs nothing.
_TOOLS = """
    uname -sm; cat /etc/os-release || sw_vers
    for tool in node npm pnpm yarn bun deno python3 uv poetry go cargo ruby java php dotnet {words}; do
        found=$(command -v "$tool"); case $found in /*) wc -c "$found";; esac
    done
    cd /; node --version; python3 --version"""

# What `setup` changed joins the commit, and what it made is ignored. Git runs in the sandbox, since
# `setup` can configure it to run anything.
_SETTLE = rf"""
    set -e; export GIT_DIR=.git GIT_AUTHOR_DATE={DATE} GIT_COMMITTER_DATE={DATE}
    git ls-files -z --others --exclude-standard --directory --no-empty-directory | tr '\n\0' '?\n' |
        sed 's/[][*\\ ]/\\&/g; s,^,/,' >>.git/info/exclude
    git -c core.hooksPath=/dev/null add --update
    git diff --cached --quiet || git -c core.hooksPath=/dev/null commit -q --amend --no-edit --no-gpg-sign
    git reflog expire --expire=now --all"""


class SetupFailed(CouldNotRun):
    pass


def run_setup(gate: Gate, earlier: str | None, layout: Layout, sandbox: Sandbox, base: Path) -> None:
    """Bring a base to what `gate.setup` makes of it, and leave `git status` clean."""
    if not gate.setup.strip():
        return
    where = f" on {earlier[:12]}" if earlier else ""
    cache = None
    if gate.setup_cache and sys.platform != "win32":
        cache = SetupCache(gate.setup, _platform(gate.setup, sandbox, base), base)
    if cache and cache.restore():
        progress(f"Took the result of `gate.setup`{where} from the cache")
    else:
        progress(f"Running `gate.setup`{where}")
        with sandbox.in_base(base) as box:
            _run(gate.setup, box, f"Correct it in {layout.config}.")
        if cache:
            cache.keep()
    with sandbox.in_base(base) as box:
        box.shell.run(_SETTLE, "Tidying after `gate.setup`")


def _platform(command: str, sandbox: Sandbox, base: Path) -> Platform:
    with sandbox.in_base(base) as box:
        words = join(sorted(set(re.findall(r"\w[\w.+-]*", command))))
        tools = box.shell.run(_TOOLS.format(words=words), "Looking at the platform").output
        # A sandbox without mounts shows the base at a path of the machine's, which is new each time.
        place = os.path.dirname(box.project) if os.path.isdir(box.project) else ""
    return Platform(f"{type(sandbox).__name__}\n{tools.replace(place, '') if place else tools}", place)


def _run(command: str, box: Box, remedy: str) -> None:
    variables = join(f"{name}={value}" for name, value in _network_variables(box).items())
    script = f'{PROBE}; exec env {variables} "$(command -v bash || echo sh)" -ec {quote(command)}'
    try:
        done = box.shell.run(script, "`gate.setup`", SETUP_SECONDS)
    except (TimedOut, OverLimit) as stop:
        raise SetupFailed(stop.cause, stop.remedy) from None
    if done.code:
        raise SetupFailed(f"`gate.setup` failed ({done.ending}).", remedy)


def _network_variables(box: Box) -> dict[str, str]:
    """The proxy and CA variables, without which a registry may be out of reach.

    A proxy with a password is a secret, and is left out. The box gets copies of the certificates, which may
    lie where it cannot look, without any key that is in the same file.
    """
    variables, copies = {}, {}
    for name, value in os.environ.items():
        if name.upper() in (*_SWITCHES, *_SWITCHES_FOR_TRUST) and "@" not in value:
            variables[name] = value
        elif name.upper() in _CERTIFICATE_FILES and (certificates := _certificates(Path(value))):
            variables[name], copies[name] = f"{box.given}/{name}", certificates
        elif name == "SSL_CERT_DIR" and value:
            files = (file for folder in value.split(os.pathsep) for file in Path(folder).glob("*"))
            if found := {f"{name}/{file.name}": one for file in files if (one := _certificates(file))}:
                variables[name] = f"{box.given}/{name}"
                copies |= found
    write_files(box.given_from, copies)
    return variables


def _certificates(file: Path) -> bytes:
    try:
        return b"".join(found[0] + b"\n" for found in _CERTIFICATE.finditer(file.read_bytes()))
    except OSError:
        return b""
