"""What the laptop and the repository already know: who is private, and which words are tools."""

import contextlib
import getpass
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from lessonloop.core import state
from lessonloop.core.files import as_text
from lessonloop.core.repo import Repo
from lessonloop.redaction.accounts import is_generic_account
from lessonloop.redaction.patterns import either
from lessonloop.redaction.repeats import with_parts
from lessonloop.redaction.spans import Kind

PRIVATE_NAMES_VARIABLE = "LESSONLOOP_PRIVATE_NAMES"
_COMMITS_READ = 5000
_LEGAL_FORM = re.compile(r",? (?:inc|llc|ltd|limited|corp|corporation|co|gmbh|ag|plc|s\.?a|b\.?v)\.?$", re.I)
_MANIFEST = re.compile(
    either(r"""
        package\.json|pyproject\.toml|requirements.*\.(?:txt|in)|Pipfile|setup\.cfg|environment\.ya?ml
        go\.mod|Cargo\.toml|Gemfile|composer\.json|pom\.xml|build\.gradle(?:\.kts)?|build\.sbt|mix\.exs
        pubspec\.yaml|Package\.swift|Podfile|.*\.csproj|Dockerfile.*|(?:docker-)?compose.*\.ya?ml
        Makefile|[Jj]ustfile|Brewfile|\.tool-versions|\.?mise\.toml|\.pre-commit-config\.yaml
    """)
)
_MANIFESTS_READ, _LARGEST_MANIFEST = 200, 200_000
_NOT_A_DEPENDENCY = re.compile(
    r"(?im)^.*(?:author|maintainer|contributor|description|e-?mail).*$|(?:#|// ).*$"
)
_RUNS_OR_INSTALLS = r"npx|bunx|uvx|mix|(?:uv|pipx) run|(?:brew|pip|cargo|gem|npm|apt) install|(?:uv|yarn) add"
_COMMAND = re.compile(rf"(?:^\$|\b(?:{_RUNS_OR_INSTALLS})) ([a-z]{{3,30}})(?![\w./-])", re.MULTILINE)


def private_names_file() -> Path:
    return state.home() / "private-names.txt"


def listed_names(configured: tuple[str, ...]) -> Iterator[tuple[str, Kind]]:
    """From the settings, and from the two lists that stay out of the repository."""
    lines = os.environ.get(PRIVATE_NAMES_VARIABLE, "").splitlines()
    with contextlib.suppress(FileNotFoundError):
        lines += as_text(str(private_names_file()), private_names_file().read_bytes()).splitlines()
    for name in map(str.strip, [*configured, *(line for line in lines if not line.startswith("#"))]):
        yield name, "name"
        if not is_generic_account(stem := _LEGAL_FORM.sub("", name)):
            yield stem, "name"


def known_people(repo: Repo | None) -> Iterator[tuple[str, Kind]]:
    accounts = {Path.home().name}
    with contextlib.suppress(KeyError, OSError):  # A container may run as a user who has no name.
        accounts.add(getpass.getuser())
    for name, email in sorted(_authors(repo)) if repo else ():
        if "[bot]" not in name:
            yield from () if is_generic_account(name) else with_parts(name, "person")
            accounts.add(email.partition("@")[0].rpartition("+")[2])
    yield from ((name, "user") for name in sorted(accounts) if len(name) > 2 and not is_generic_account(name))


def _authors(repo: Repo) -> set[tuple[str, str]]:
    log = repo.git.maybe("log", f"-{_COMMITS_READ}", "--no-show-signature", "--format=%an%x00%ae%n%cn%x00%ce")
    own = f"{repo.git.maybe('config', 'user.name') or ''}\0{repo.git.maybe('config', 'user.email') or ''}"
    return {line.partition("\0")[::2] for line in [own, *(log or "").split("\n")]}


def own_tools(repo: Repo) -> set[str]:
    """The lower-case words of the repository's manifests: its dependencies, images, scripts and targets."""
    if not (commit := repo.git.commit_of("HEAD")):
        return set()
    blobs = repo.git.blobs(commit)
    paths = [path for path in blobs if _MANIFEST.fullmatch(PurePosixPath(path).name)]
    paths = sorted(paths, key=lambda path: path.count("/"))[:_MANIFESTS_READ]
    contents = repo.git.read({path: blobs[path] for path in paths if blobs[path].size < _LARGEST_MANIFEST})
    text = _NOT_A_DEPENDENCY.sub("", b"\n".join(contents.values()).decode(errors="replace"))
    return set(re.findall(r"(?<![A-Za-z])[a-z]{3,}", text))


def commands_in(texts: Iterable[str]) -> set[str]:
    """What a text runs or installs is a tool, however much it sounds like a person."""
    return {name for text in texts for name in _COMMAND.findall(text)}
