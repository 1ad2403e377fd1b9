"""The few paths and passages of the repository that bear on an assignment, redacted."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from lessonloop.core.files import holds_secrets
from lessonloop.core.git import Blob
from lessonloop.core.repo import GENERATED_FOLDERS
from lessonloop.core.shortlist import Shortlist
from lessonloop.core.terminal import printable
from lessonloop.core.text import clip
from lessonloop.drafting.team import Team

_LISTED_PATHS = 30
_INSTRUCTIONS = 6
_NAMED_FILES, _RELATED_FILES = 4, 4
_PASSAGES, _PASSAGE_CHARACTERS = 8, 600
_READABLE_BYTES = 200_000
_MANIFESTS = (
    *("pyproject.toml", "package.json", "go.mod", "Cargo.toml", "Gemfile"),
    *("Makefile", "justfile", "mise.toml", "Taskfile.yml"),
)


class Excerpts:
    """Picks what shares rare words with a text, which each method calls `about`."""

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
    def _by_path(self) -> Shortlist:
        return Shortlist.of({path: path for path in self.blobs})

    @cached_property
    def _by_instruction(self) -> Shortlist:
        return Shortlist.of({key: one.text for key, one in self.team.instructions.items()})

    def paths(self, about: str) -> str:
        """List the most related paths, one a line."""
        chosen = sorted(self._by_path.choose([about], _LISTED_PATHS))
        more = len(self.blobs) - len(chosen)
        return self._shown("\n".join([*chosen, f"(and {more:,} more)"] if more else chosen))

    def instructions(self, about: str) -> str:
        """List the most related passages of what the agent loads, each after its file."""
        chosen = (self.team.instructions[key] for key in self._by_instruction.choose([about], _INSTRUCTIONS))
        return self._shown("\n".join(f"{one.path}: {one.text}" for one in chosen))

    def files(self, about: str, named: Sequence[str]) -> dict[str, str]:
        """Return passages by path: the best of each file that is named, then the best of any likely file."""
        mentioned = (word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./-]+", about))
        certain = list(filter(self._is_readable, dict.fromkeys((*named, *mentioned))))[:_NAMED_FILES]
        likely = filter(self._is_readable, (*_MANIFESTS, *self._by_path.nearest(about, _RELATED_FILES)))
        passages = {path: list(_passages(text)) for path, text in self._read([*certain, *likely]).items()}
        best = [place for path in certain for place in _ranked({path: passages.get(path, [])}, about)[:1]]
        chosen = list(dict.fromkeys([*best, *_ranked(passages, about)]))[:_PASSAGES]
        shown = {
            path: [text if (path, number) in chosen else "…" for number, text in enumerate(passages[path])]
            for path, _ in chosen
        }
        return {
            self._shown(path): re.sub(r"(?m)^…(\n…$)+", "…", "\n".join(parts))
            for path, parts in shown.items()
        }

    def _read(self, paths: Sequence[str]) -> dict[str, str]:
        """Read files and redact them whole, since a secret that is cut in two may not be recognised."""
        contents = self.team.remote.git.read({path: self.blobs[path] for path in paths})
        return {
            path: self.team.redactor.for_model(content.decode(errors="replace"))
            for path, content in contents.items()
            if b"\0" not in content
        }

    def _is_readable(self, path: str) -> bool:
        small = path in self.blobs and self.blobs[path].size <= _READABLE_BYTES
        return small and not holds_secrets(path)

    def _shown(self, text: str) -> str:
        return self.team.redactor.for_model(printable(text))


def _passages(text: str) -> Iterator[str]:
    """Cut a text between lines, and at a blank one where the passage is half full."""
    passage = ""
    for line in text.splitlines():
        room = _PASSAGE_CHARACTERS if line.strip() else _PASSAGE_CHARACTERS // 2
        if passage and len(passage) + len(line) > room:
            yield passage.strip("\n")
            passage = ""
        passage += clip(line, _PASSAGE_CHARACTERS) + "\n"
    if passage.strip():
        yield passage.strip("\n")


def _ranked(passages: dict[str, list[str]], about: str) -> list[tuple[str, int]]:
    """Return the path and number of the most related passages, and after them those of each file's first."""
    places = [(path, number) for path in passages for number in range(len(passages[path]))]
    shortlist = Shortlist.of({str(key): passages[path][number] for key, (path, number) in enumerate(places)})
    related = [places[int(key)] for key in shortlist.nearest(about, _PASSAGES)]
    return related + [(path, 0) for path in passages if passages[path]]
