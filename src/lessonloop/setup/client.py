"""Fetches Claude Code for a workflow, and uses it only if it has the expected checksum."""

import base64
import hashlib
import io
import os
import platform
import shutil
import tarfile
from pathlib import Path

import httpx2

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Snapshot

CHECKSUMS = {
    "2.1.358": (
        "sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==",
        "sha512-Ygp6cwBQruDgABJMGuNqU9vzBke06TY2XnS6TWr+7LgQfiKSBwqrrTFmKCICdVQRZIw1+Z8OToxAMqvUq+caEg==",
    ),
}
"""npm's `dist.integrity` for x64 and arm64, of each version that has been the default."""


def install_client(team: Snapshot, folder: Path) -> Path:
    """Put the team's version of `claude` in `folder`, and return the program."""
    version, own = team.config.gate.claude_version, team.config.gate.claude_checksum
    name = f"claude-code-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
    remedy = (
        f"In {team.layout.config} on the default branch, set `gate.claude_checksum` to what "
        f"`npm view @anthropic-ai/{name}@{version} dist.integrity` prints."
    )
    if not (expected := (own,) if own else CHECKSUMS.get(version)):
        raise CouldNotRun(f"lessonloop has no checksum for Claude Code {version}.", remedy)
    archive = _download(f"@anthropic-ai/{name}/-/{name}-{version}.tgz")
    if f"sha512-{base64.b64encode(hashlib.sha512(archive).digest()).decode()}" not in expected:
        raise CouldNotRun(f"The download of Claude Code {version} has another checksum.", remedy)
    folder.mkdir(exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(archive)) as package, open(folder / "claude", "wb") as program:
        shutil.copyfileobj(package.extractfile("package/claude") or io.BytesIO(), program)
    (folder / "claude").chmod(0o755)
    return folder / "claude"


def _download(path: str) -> bytes:
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or "https://registry.npmjs.org"
    for _ in range(3):
        try:
            answer = httpx2.get(f"{registry.rstrip('/')}/{path}", follow_redirects=True, timeout=60)
        except httpx2.HTTPError as error:
            problem = type(error).__name__
            continue
        if answer.is_success:
            return answer.content
        problem = f"status {answer.status_code}"
    raise CouldNotRun(
        f"{path} could not be downloaded from npm ({problem}).",
        "Check `gate.claude_version`, or run the job again. NPM_CONFIG_REGISTRY names a mirror.",
    )
