"""Tells a small correction to an adopted lesson, which has no case, from an edit that needs one.

It goes by the repository's own files, and by no model. An edit passes only if the corrections that are found
account for all of it.
"""

import difflib
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from lessonloop.core.errors import BadFile
from lessonloop.core.links import OTHER_AGENTS_FOLDERS
from lessonloop.core.meaning import markdown_meanings
from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES
from lessonloop.drafting.mending import PathHistory
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.lesson import Lesson, Skill, Standard, parse_lesson

_MOST_SWAPS = 20
_WORD = re.compile(r"(?:--?|\.{1,2}/?|@)?[^\W_](?:[\w./:@-]*[^\W_])?")
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`]+`", re.DOTALL | re.MULTILINE)
_VERSION = re.compile(r"v?\d+(\.(\d+|x))+")
_NEGATING = re.compile(r"(un|no|non|not|dis|de|in|im|skip|without)")
_FORCE = frozenset(
    """all allow always and any avoid ban bar but can cant deny do dont few if keep last least less
    may more most must need never no none nor not now off on once only or shall skip stop unless use
    won wont""".split()  # noqa: SIM905
)
"""Words that decide what an instruction demands, and so are never taken for a spelling of another."""
_ITEM_STARTS, _ITEM_END = (["item"], ["step"]), ["li", -1]


def corrections(old: Lesson, new: Lesson, codebase: Codebase) -> list[str] | None:
    """Say what was corrected; None if anything else has changed too."""
    if not isinstance(new.meta, Standard | Skill) or old.extras.keys() != new.extras.keys():
        return None
    proofreader = _Proofreader(codebase)
    text = proofreader.corrected(old.path, old.text, new.text)
    extras = {
        name: proofreader.corrected(name, _decoded(content), _decoded(new.extras[name])).encode(
            errors="surrogateescape"
        )
        for name, content in old.extras.items()
    }
    try:
        mended = parse_lesson(old.id, old.destination, old.path, text.encode(), extras)
    except BadFile:
        return None
    dropped = _items_dropped(mended.body, new.body)
    destination, meta, _, files = mended.meaning
    if dropped is None or new.meaning != (destination, meta, new.meaning[2], files):
        return None
    swaps = [f"{was} -> {now}" for (was, now, _), passes in proofreader.judged.items() if passes]
    return [*dict.fromkeys(swaps), *(f"deleted: {item}" for item in dropped)]


class _Proofreader:
    """Judges each word that has taken another's place."""

    def __init__(self, codebase: Codebase) -> None:
        self.codebase, self.history = codebase, PathHistory(codebase)
        self.judged: dict[tuple[str, str, bool], bool] = {}

    def corrected(self, path: str, old: str, new: str) -> str:
        """`old` with those of `new`'s words that are corrections."""
        if old == new:
            return old
        is_markdown = path.lower().endswith(".md")
        code = [found.span() for found in _CODE.finditer(old)] if is_markdown else [(0, len(old))]
        for was, now in reversed(list(_swaps(old, new))):
            swap = was[0], now, any(start <= was.start() < end for start, end in code)
            if swap not in self.judged and len(self.judged) < _MOST_SWAPS:
                self.judged[swap] = self._is_correction(*swap)
            if self.judged.get(swap):
                old = old[: was.start()] + now + old[was.end() :]
        return old

    def _is_correction(self, was: str, now: str, in_code: bool) -> bool:
        if _VERSION.fullmatch(was) and _VERSION.fullmatch(now):
            return self._is_used(now.removeprefix("v").removesuffix(".x"))
        if was.startswith("-") or now.startswith("-") or _is_negated(was, now):
            return False
        paths = was.removeprefix("./"), now.removeprefix("./")
        if self._is_mended_path(*paths):
            return True
        if "/" in was and paths[1] in self._paths:
            return False
        if in_code:
            return _are_alike(was, now) and not self._is_used(was) and self._is_used(now)
        return was.lower() == now.lower() or (_is_slip(was.lower(), now.lower()) and not self._is_used(was))

    def _is_mended_path(self, was: str, now: str) -> bool:
        """Whether a path that is not there has become the one that it plainly stands for."""
        if was in self._paths or now not in self._paths:
            return False
        if self.history.gone_from([f"{was}/"]).get(was) == now:
            return True
        (folder, name), (new_folder, new_name) = posixpath.split(was), posixpath.split(now)
        is_near = name == new_name or (folder == new_folder and _are_alike(name, new_name))
        return is_near and bool(re.search("[./]", was + now)) and not self._is_ignored(was)

    def _is_ignored(self, path: str) -> bool:
        """A build's output is missing from a commit, and is not gone."""
        check = ("--no-literal-pathspecs", "check-ignore", "--no-index", "--", path, f"{path}/")
        return not self.codebase.git.attempt(*check).returncode

    @cached_property
    def _paths(self) -> set[str]:
        """Every file and folder, from the root and from each folder above it, as texts name them."""
        split = [path.split("/") for path in self.codebase.paths]
        return {
            "/".join(parts[start:end])
            for parts in split
            for end in range(1, len(parts) + 1)
            for start in range(end)
        }

    def _is_used(self, word: str) -> bool:
        """Whether the team's other files have this word."""
        layout = self.codebase.layout
        ours = (
            *layout.lesson_folders,
            layout.evals,
            *GENERATED_FOLDERS,
            *OTHER_AGENTS_FOLDERS,
            *INSTRUCTION_FILES,
        )
        search = ("--no-literal-pathspecs", "grep", "-qwFI", "-e", word, self.codebase.commit, "--")
        return not self.codebase.git.attempt(
            *search, *(f":(exclude,literal){one}" for one in ours)
        ).returncode


def _swaps(old: str, new: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each word of `old` that has given way to exactly one other, with that one."""
    before, after = list(_WORD.finditer(old)), _WORD.findall(new)
    matcher = difflib.SequenceMatcher(None, [found[0] for found in before], after, autojunk=False)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag == "replace" and end - start == new_end - new_start:
            yield from zip(before[start:end], after[new_start:new_end], strict=True)


def _are_alike(one: str, other: str) -> bool:
    return difflib.SequenceMatcher(None, one.lower(), other.lower()).ratio() >= 0.6


def _is_negated(one: str, other: str) -> bool:
    """Whether two names differ by what turns one into its opposite, as `safe_load` and `unsafe_load` do."""
    one, other = (re.sub(r"[\W_]", "", name.lower()) for name in (one, other))
    start = len(posixpath.commonprefix([one, other]))
    end = len(posixpath.commonprefix([one[start:][::-1], other[start:][::-1]]))
    rests = {name[start : len(name) - end] for name in (one, other)}
    return rests == {"en", "dis"} or ("" in rests and any(map(_NEGATING.fullmatch, rests)))


def _is_slip(one: str, other: str) -> bool:
    """Whether one letter is wrong, missing or swapped with the next, and that is not the first."""
    if not (one + other).isalpha() or one[0] != other[0] or {one, other} & _FORCE or len(one + other) < 6:
        return False
    start = len(posixpath.commonprefix([one, other]))
    a, b = one[start:], other[start:]
    return a[1:] in (b[1:], b) or a == b[1:] or (a[:2] == b[:2][::-1] and a[2:] == b[2:])


def _items_dropped(old: str, new: str) -> list[str] | None:
    """The whole items that `new` lacks of `old`'s lists; None if it differs in any other way."""
    before, after = markdown_meanings(old), markdown_meanings(new)
    dropped, at, kept = [], 0, 0
    while at < len(before):
        end = _end_of_item(before, at)
        item, is_leaf = before[at:end], sum(one in _ITEM_STARTS for one in before[at:end]) == 1
        if is_leaf and item != after[kept : kept + len(item)]:
            dropped.append(" ".join(one.replace("\0", " ") for one in item if isinstance(one, str)))
            at = end
        elif [before[at]] == after[kept : kept + 1]:
            at, kept = at + 1, kept + 1
        else:
            return None
    return dropped if kept == len(after) else None


def _end_of_item(blocks: list[object], start: int) -> int:
    """Where the item that begins at `start` ends. Any other block is taken alone."""
    depth = 0
    for at in range(start, len(blocks)):
        depth += (blocks[at] in _ITEM_STARTS) - (blocks[at] == _ITEM_END)
        if depth <= 0:
            return at + 1
    return len(blocks)


def _decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")
