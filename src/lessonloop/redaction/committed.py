"""Which words the team can already read in its repository."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from ahocorasick_rs import BytesAhoCorasick

from lessonloop.core.git import Blob, Git, default_branch
from lessonloop.redaction.words import is_known

_LARGEST_FILE, _READ_AT_ONCE, _MOST_BYTES = 2**20, 2**24, 2**28
_WIDESPREAD = 10


class CommittedWords:
    """The words in the paths and texts of a pushed commit. Ask for many at once: each search reads it all."""

    def __init__(self, git: Git | None, remote: str) -> None:
        self._git, self._remote = git, remote
        self._files: Counter[str] = Counter()
        self._sought: set[str] = set()

    def has(self, word: str) -> bool:
        self.look_up([word])
        return self._files[word] > 0

    def is_widespread(self, word: str) -> bool:
        """Whether so many files have it that it is the project's own subject, as its product's name is."""
        self.look_up([word])
        return self._files[word] >= _WIDESPREAD

    def look_up(self, words: Iterable[str]) -> None:
        if not (new := sorted(set(words) - self._sought)) or not self._blobs:
            return
        self._sought.update(new)
        spellings = [word.encode(errors="replace") for word in new]
        finder = BytesAhoCorasick([spelling.lower() for spelling in spellings])
        # `Rose` is a name although the code has `rose`. An unknown word is the same in any case.
        is_exact = [is_known(word) and not word.islower() for word in new]
        for content in self._contents():
            found = set()
            for index, start, end in finder.find_matches_as_indexes(content.lower(), overlapping=True):
                is_spelt_so = not is_exact[index] or content[start:end] == spellings[index]
                if index not in found and is_spelt_so and _is_a_word(content, start, end):
                    found.add(index)
            self._files.update(new[index] for index in found)

    @cached_property
    def _blobs(self) -> dict[str, Blob]:
        return self._git.blobs_at_hand(commit) if self._git and (commit := self._pushed(self._git)) else {}

    def _pushed(self, git: Git) -> str | None:
        return default_branch(git, self._remote) or git.commit_of(
            "@{upstream}" if git.run("remote") else "HEAD"
        )

    def _contents(self) -> Iterator[bytes]:
        """The paths, then the files, those nearest to the top first."""
        assert self._git
        yield "\n".join(self._blobs).encode(errors="replace")
        small = [path for path, blob in self._blobs.items() if blob.size <= _LARGEST_FILE]
        batches: dict[int, dict[str, Blob]] = {}
        total = 0
        for path in sorted(small, key=lambda path: path.count("/")):
            if (total := total + self._blobs[path].size) <= _MOST_BYTES:
                batches.setdefault(total // _READ_AT_ONCE, {})[path] = self._blobs[path]
        for batch in batches.values():
            yield from (content for content in self._git.read(batch).values() if b"\0" not in content)


def _is_a_word(content: bytes, start: int, end: int) -> bool:
    """Whether a match stands alone, or is a long piece of an identifier. A short one occurs in any digest."""
    left, right = content[start - 1 : start], content[end : end + 1]
    if end - start < 5:
        return not (left.isalnum() or right.isalnum())
    starts = not left.isalpha() or (
        content[start : start + 1].isupper() and content[start + 1 : end].islower()
    )
    return starts and not right.islower()
