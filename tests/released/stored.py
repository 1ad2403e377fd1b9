"""The files that release 0.1.0 wrote, and the git plumbing that puts them back."""

import json
import subprocess
from datetime import UTC, datetime
from pathlib import Path

PLAIN = Path(__file__).parent / "0.1.0" / "plain"
GITHUB = Path(__file__).parent / "0.1.0" / "github"
NOW = datetime(2027, 1, 2, 18, tzinfo=UTC)
"""Just after the last of it was written, so that nothing is old enough to be pruned."""
LEDGER = "refs/lessonloop/ledger"


def import_branches(project, team):
    """The commits get their old hashes, by which the requests name them."""
    _fast_import(project, (team / "branches.fast-export").read_bytes())


def import_refs(project, team):
    """Each folder of files below `refs/` becomes one commit in the ref of that name."""
    stream = b""
    for folder in {file.parent for file in (team / "refs").rglob("*.json")}:
        ref = folder.relative_to(team).as_posix()
        stream += f"commit {ref}\ncommitter lessonloop <lessonloop@invalid> 0 +0000\ndata 0\n".encode()
        for file in folder.iterdir():
            content = file.read_bytes()
            stream += f"M 100644 inline {file.name}\ndata {len(content)}\n".encode() + content + b"\n"
    _fast_import(project, stream)


def _fast_import(project, stream):
    subprocess.run(["git", "fast-import", "--quiet", "--force"], cwd=project.root, input=stream, check=True)


def released(file):
    return json.loads(file.read_bytes())


def in_ref(remote, ref, name):
    return json.loads(remote.git("show", f"{ref}:{name}"))


def losses(old, new, path=""):
    """What `new` holds instead, by path, wherever it lacks a value of `old`. It may hold more."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if old == new else {path: new}
    inner = (losses(value, new.get(name), f"{path}/{name}") for name, value in old.items())
    return {place: value for found in inner for place, value in found.items()}
