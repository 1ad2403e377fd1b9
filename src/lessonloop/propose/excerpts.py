"""What the drafter reads of the repository. Code chooses it, from one commit, and all of it is redacted."""

import re
from collections.abc import Sequence
from functools import cached_property

from lessonloop.core.git import Blob
from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES
from lessonloop.core.terminal import printable
from lessonloop.core.text import clip
from lessonloop.propose.shortlist import Shortlist
from lessonloop.propose.team import Team

_LISTED_PATHS = 150
_FILES = 8
_FILE_CHARACTERS = 4000
_READABLE_BYTES = 200_000
_MANIFESTS = ("pyproject.toml", "package.json", "Makefile", "justfile", "go.mod", "Cargo.toml", "Gemfile")
_HOLDS_SECRETS = re.compile(r"(^|/)\.(env|npmrc|netrc|pypirc)|\.(pem|key|p12|tfvars)$", re.IGNORECASE)


class Excerpts:
    def __init__(self, team: Team) -> None:
        self.team = team

    @cached_property
    def blobs(self) -> dict[str, Blob]:
        """The team's own files, shallowest first: a case's workspace holds no lessons or cases."""
        layout = self.team.base.layout
        ours = (*layout.lesson_folders, layout.evals, layout.path("extractor"), *GENERATED_FOLDERS)
        hidden = tuple(f"{folder}/" for folder in ours)
        found = self.team.remote.git.blobs(self.team.commit)
        paths = sorted(
            (path for path in found if not path.startswith(hidden)), key=lambda path: path.count("/")
        )
        return {path: found[path] for path in paths}

    @cached_property
    def shortlist(self) -> Shortlist:
        shortlist = Shortlist()
        for path in self.blobs:
            shortlist.add(path, path)
        return shortlist

    def paths(self, about: str) -> str:
        chosen = sorted(self.shortlist.choose([about], _LISTED_PATHS))
        more = len(self.blobs) - len(chosen)
        return printable("\n".join([*chosen, f"(and {more:,} more)"] if more else chosen))

    def files(self, about: str, named: Sequence[str]) -> dict[str, str]:
        """Files that `about` names, then those that say how the project is built, then those nearby."""
        mentioned = (word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./-]+", about))
        wanted = (*INSTRUCTION_FILES, *named, *mentioned, *_MANIFESTS, *self.shortlist.nearest(about, _FILES))
        chosen = list(filter(self._is_readable, dict.fromkeys(wanted)))[:_FILES]
        contents = self.team.remote.git.read({path: self.blobs[path] for path in chosen})
        return {
            printable(path): clip(
                self.team.redactor.for_model(content.decode(errors="replace")), _FILE_CHARACTERS
            )
            for path, content in contents.items()
            if b"\0" not in content
        }

    def _is_readable(self, path: str) -> bool:
        small = path in self.blobs and self.blobs[path].size <= _READABLE_BYTES
        return small and not _HOLDS_SECRETS.search(path)
