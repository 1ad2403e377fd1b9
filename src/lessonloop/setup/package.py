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
from lessonloop.core.git import NoAnswer
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress

SHIPPED_FOR_GITHUB = (".github/workflows/lessonloop-*.yml", ".github/lessonloop/[!.]*.*")
_SHIPPED = ("hooks/*.py", "extractor/*.*", *SHIPPED_FOR_GITHUB)

_PUBLIC_URL = re.compile(
    r"https://(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)(/[\w.-]+)+", re.ASCII
)
_WHEEL_METADATA = b"Wheel-Version: 1.0\nGenerator: lessonloop\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_FOLDER = ".github/lessonloop"
_LOCK = "requirements.txt"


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
    name = f"{hashlib.sha256(wheel).hexdigest()[:12]}/lessonloop-{installed.version}-py3-none-any.whl"
    return Package(f"{_FOLDER}/{name}", {f"{_FOLDER}/{name}": wheel, **_protection(repo, name)})


def _protection(repo: Repo, wheel: str) -> Files:
    """The files that make git commit the wheel and the lock as they are, where its rules would not."""
    # Asked of a folder beside ours, to which the files of an earlier `init` do not apply.
    wheel, lock = (f"{_FOLDER}-probe/{name}" for name in (wheel, _LOCK))
    files = {}
    if repo.git.maybe("--no-literal-pathspecs", "check-ignore", "--no-index", wheel, lock):
        files[f"{_FOLDER}/.gitignore"] = f"!*.whl\n!{_LOCK}\n".encode()
    of_wheel, of_lock = _attributes(repo, wheel), _attributes(repo, lock)
    is_text = of_wheel.get("text", "set" if "eol" in of_wheel else "") == "set"
    if is_text or of_wheel.keys() & {"filter", "ident", "working-tree-encoding"} or "filter" in of_lock:
        rules = f"*.whl binary -filter -ident !working-tree-encoding\n{_LOCK} -filter\n"
        files[f"{_FOLDER}/.gitattributes"] = rules.encode()
    return files


def _attributes(repo: Repo, path: str) -> dict[str, str]:
    fields = repo.git.entries("check-attr", "-z", "--all", "--", path)
    found = dict(zip(fields[1::3], fields[2::3], strict=True))
    return {name: value for name, value in found.items() if value != "unset" or name == "text"}


def _is_public(repo: Repo, url: str) -> bool:
    """Whether `url` can be read without logging in, as a runner has none of this person's credentials."""
    if not _PUBLIC_URL.fullmatch(url):
        return False
    progress(f"Checking that {url} can be read without logging in")
    ask = ("-c", "credential.helper=", "ls-remote", url, "HEAD")
    try:
        return repo.git.attempt(*ask, env={"GIT_ASKPASS": ""}).returncode == 0
    except NoAnswer:
        return False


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
