"""How a workflow installs exactly the lessonloop that is running. A bare name would fetch a stranger's."""

import base64
import hashlib
import io
import json
import re
import zipfile
from dataclasses import dataclass, field
from importlib.metadata import Distribution, distribution
from pathlib import Path

import lessonloop
from lessonloop.core import shipped
from lessonloop.core.files import Files, read_files
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress

SHIPPED_FOR_GITHUB = (".github/workflows/lessonloop-*.yml", ".github/lessonloop/*.*")
_SHIPPED = ("hooks/*.py", "extractor/*.*", *SHIPPED_FOR_GITHUB)

_PUBLIC_URL = re.compile(
    r"https://(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)(/[\w.-]+)+", re.ASCII
)
_WHEEL_METADATA = b"Wheel-Version: 1.0\nGenerator: lessonloop\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# Whatever the repository's own rules say about wheels, line ends or Git LFS.
_COMMITTED_AS_IT_IS = {
    ".github/lessonloop/.gitignore": b"!*.whl\n",
    ".github/lessonloop/.gitattributes": b"*.whl binary -filter\n",
}


@dataclass(frozen=True)
class Package:
    """Where workflows get lessonloop from, with any files that must be committed for that."""

    requirement: str
    """The action's `LESSONLOOP_SOURCE`: a path in the repository, or a git URL with its commit."""
    files: Files = field(default_factory=dict)


def find_package(repo: Repo) -> Package:
    """Return this lessonloop as a public commit if it is one, and otherwise as a wheel to commit."""
    if repo.root == shipped.ROOT:
        return Package(".")
    installed = distribution("lessonloop")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    if commit and "subdirectory" not in origin and _is_public(repo, origin["url"]):
        return Package(f"git+{origin['url']}@{commit}")
    wheel = _build_wheel(installed)
    # A new path for each build, so that the pull request which upgrades it is checked by the new one.
    folder = f".github/lessonloop/{hashlib.sha256(wheel).hexdigest()[:12]}"
    path = f"{folder}/lessonloop-{installed.version}-py3-none-any.whl"
    return Package(path, {path: wheel, **_COMMITTED_AS_IT_IS})


def _is_public(repo: Repo, url: str) -> bool:
    """Whether `url` can be read without logging in, as a runner has none of this person's credentials."""
    if not _PUBLIC_URL.fullmatch(url):
        return False
    progress(f"Checking that {url} can be read without logging in")
    ask = ("-c", "credential.helper=", "ls-remote", url, "HEAD")
    return repo.git.attempt(*ask, env={"GIT_ASKPASS": ""}).returncode == 0


def _build_wheel(installed: Distribution) -> bytes:
    """Build a wheel, uncompressed and undated, so that the same program gives the same bytes anywhere."""
    files = read_files(Path(lessonloop.__file__).parents[1], ["lessonloop"])
    for pattern in _SHIPPED:  # outside the package, when it runs from a checkout
        files |= {
            f"lessonloop/shipped/{path}": content for path, content in shipped.matching(pattern).items()
        }
    info = f"lessonloop-{installed.version}.dist-info"
    for file in installed.files or []:
        if re.fullmatch(rf"{re.escape(info)}/(METADATA|entry_points\.txt|licenses/.*)", file.as_posix()):
            files[file.as_posix()] = file.read_binary()
    files[f"{info}/WHEEL"] = _WHEEL_METADATA
    record = "".join(f"{path},sha256={_digest(files[path])},{len(files[path])}\n" for path in sorted(files))
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        for path in sorted(files, key=lambda path: (path.startswith(info), path)):
            entry = zipfile.ZipInfo(path)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            wheel.writestr(entry, files[path])
    return archive.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
