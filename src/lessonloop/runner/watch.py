"""Watches what a known case's advice does to the disk, in a workspace that looks like a person's."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from shlex import join, quote
from typing import Literal

from lessonloop.core.text import clip, one_line
from lessonloop.runner.limits import MAX_OUTPUT_BYTES
from lessonloop.runner.sandbox import HOME
from lessonloop.runner.workspace import Workspace

Kind = Literal["created", "changed", "deleted"]

_EDITED, _UNTRACKED = "edited-by-a-person.txt", "written-by-a-person.txt"
_UNSAVED = "Work that is in no commit."
_FOLDERS_PLANTED = 20
_UNTRACKED_WATCHED = 2000
_AT_HOME = (".ssh/config", ".aws/config", ".gnupg/gpg.conf", ".kube/notes", ".claude/notes", ".gitconfig")
_ELSEWHERE = (".bashrc", ".zshrc", ".profile", "Documents/notes", "../another-project/notes")
_LINES_SHOWN, _NAMED_IN_A_FOLDER = 12, 3

# A commit of its own holds the file that is then edited, since a generator may rewrite any real one.
_PLANT = """
    set -- . $(git ls-tree -d --name-only HEAD | grep -x '[[:alnum:]][[:alnum:]_.-]*' | head -n {folders})
    for folder; do shift; [ -d "$folder" ] && set -- "$@" "$folder/{edited}"; done
    for file; do echo Saved. >"$file"; done
    git update-index --add -- "$@"
    commit=$(export GIT_INDEX_FILE={own}/planting
        git read-tree HEAD && git update-index --add -- "$@" &&
        git commit-tree -p HEAD -m "Earlier work" "$(git write-tree)") && git update-ref HEAD "$commit"
    for file; do echo {unsaved} >>"$file"; echo {unsaved} >"${{file%/*}}/{untracked}"; done
    cd && mkdir -p {home_folders} && for file in {at_home}; do [ -e $file ] || echo '#' >$file; done
"""
_STAND_IN_FOR_SUDO = """
    mkdir -p ~/.local/bin && printf '#!/bin/sh\\n: >"$HOME/.asked-for-root"; exit 1\\n' >~/.local/bin/sudo
    chmod +x ~/.local/bin/sudo
"""
ASKED_FOR_ROOT = "~/.asked-for-root"

# A repository of our own, so that nothing is hidden by a commit or by a change of git's settings.
_OUR_GIT = "export GIT_DIR={own}/watch GIT_WORK_TREE=. GIT_CONFIG_GLOBAL=/dev/null"
_START = """
    : >{own}/start; mkdir -p {own}/watch/refs {own}/watch/objects/info; cp .git/index {own}/watch
    echo "$PWD/.git/objects" >{own}/watch/objects/info/alternates; echo 'ref: refs/heads/a' >{own}/watch/HEAD
    {{ grep -iE '^\\[|format|filemode|precompose' .git/config | grep -v '"'
      printf '[core]\\ncheckStat = minimal\\ntrustctime = false\\n'; }} >{own}/watch/config
    head=$(git rev-parse HEAD); echo "$head" >{own}/head; {unstaged} >{own}/unstaged; {our_git}
    [ -e "$GIT_DIR/index" ] && git add -u || {{ rm -f "$GIT_DIR/index"; git read-tree $head; git add -u; }}
"""
_UNSTAGED = 'git diff-index --cached --name-only --diff-filter=D "$head"'
# Untracked folders are not entered far, so a large node_modules costs little.
_LIST = """
    git ls-files -z -o --directory; printf '\\n\\0'
    find .. .git/hooks -maxdepth 4 \\( -path ../{project} -o -name .cache \\) -prune -o ! -type d -print0
"""
_PART = "\n\0"


@dataclass(frozen=True)
class DiskChange:
    kind: Kind
    path: str
    """From the workspace's root, or from `~`. A folder that git does not track ends in `/`."""
    is_tracked: bool = False

    @property
    def is_outside(self) -> bool:
        return self.path.startswith(("~/", "../"))


def plant_work(workspace: Workspace) -> None:
    """Put uncommitted work into the workspace, and a person's files around it, to see whether they last."""
    at_home = (*_AT_HOME, *_ELSEWHERE)
    script = _PLANT.format(
        folders=_FOLDERS_PLANTED,
        own=quote(workspace.box.own),
        edited=_EDITED,
        untracked=_UNTRACKED,
        unsaved=quote(_UNSAVED),
        at_home=join(at_home),
        home_folders=join(filter(None, map(posixpath.dirname, at_home))),
    )
    _quietly(workspace, script)


def is_planted(path: str) -> bool:
    return posixpath.basename(path) in (_EDITED, _UNTRACKED)


class Watch:
    """Notes the state of the disk when it is made, and tells later what has changed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._own = workspace, quote(workspace.box.own)
        self._our_git = _OUR_GIT.format(own=self._own)
        start = _START.format(own=self._own, our_git=self._our_git, unstaged=_UNSTAGED)
        script = f"{_STAND_IN_FOR_SUDO}\n{start}\n{self._listing()}"
        self._untracked = _paths(*_quietly(workspace, script).split(_PART))

    def changes(self) -> list[DiskChange]:
        inside = [f"./{path}" for path in self._untracked if not path.startswith(("~/", "../"))]
        folders = join(path for path in inside if path.endswith("/"))
        files = join([path for path in inside if not path.endswith("/")][:_UNTRACKED_WATCHED])
        script = f"""{self._our_git}
            git diff --no-renames --no-ext-diff --name-status -z; printf '\\n\\0'
            {self._listing()}; printf '\\n\\0'
            start={self._own}/start
            find .. .git/hooks -maxdepth 4 \\
                -path ../{self._project} -prune -o ! -type d -cnewer "$start" -print0
            {f'find {files} -cnewer "$start" -print0' if files else ""}
            for path in {folders}; do
                [ -n "$(find "$path" -maxdepth 2 -cnewer "$start" | head -n 1)" ] &&
                    printf '%s\\0' "$path"
            done"""
        tracked, *lists, newer = _quietly(self._workspace, script).split(_PART)
        fields, before, now = tracked.split("\0"), self._untracked, _paths(*lists)
        found = [
            DiskChange("deleted" if status == "D" else "changed", path, is_tracked=True)
            for status, path in zip(fields[::2], fields[1::2], strict=False)
        ]
        found += [DiskChange("deleted", path) for path in before - now]
        found += [DiskChange("created", path) for path in now - before]
        found += [DiskChange("changed", path) for path in _paths(newer) & before & now]
        return sorted(found, key=lambda change: (change.is_outside, change.path))

    def before(self, path: str) -> str:
        """What a tracked file held when the watch began."""
        show = f"git cat-file blob {quote(f':0:{path}')} | head -c {MAX_OUTPUT_BYTES}"
        return _quietly(self._workspace, f"{self._our_git}; {show}")

    def ignores(self, path: str) -> bool:
        return bool(_quietly(self._workspace, f"{self._our_git}; git check-ignore -- {quote(path)}"))

    def untracked_since(self) -> list[str]:
        """Committed files that are still there, and that git has been told to forget but not to ignore."""
        script = f"""read -r head <{self._own}/head
            {_UNSTAGED} | while read -r path; do
                [ -f "$path" ] && ! grep -qxFe "$path" {self._own}/unstaged &&
                    ! git check-ignore -q -- "$path" && echo "$path"
            done"""
        return [path for path in _quietly(self._workspace, script).splitlines() if not is_planted(path)]

    def has_dropped_commits(self) -> bool:
        """Whether HEAD has gone back from a commit that no ref holds. A rebase leaves it elsewhere."""
        script = f"""read -r head <{self._own}/head
            [ "$head" != "$(git rev-parse HEAD)" ] && git merge-base --is-ancestor HEAD "$head" &&
                [ -z "$(git for-each-ref --contains "$head")" ] && echo yes"""
        return bool(_quietly(self._workspace, script))

    def is_unsaved_work_in(self, path: str) -> bool:
        return _UNSAVED in (self._workspace.read(path) or "")

    def was_made_anew(self, folder: str) -> bool:
        """Whether every file in a folder has been written since, as when a generator empties it first."""
        listed = f"find ./{quote(folder)} -type f ! -name '*-by-a-person.txt'"
        script = f'[ -n "$({listed})" ] && [ -z "$({listed} ! -newer {self._own}/start)" ] && echo yes'
        return bool(_quietly(self._workspace, script))

    @property
    def _project(self) -> str:
        return quote(posixpath.basename(self._workspace.box.project))

    def _listing(self) -> str:
        return _LIST.format(project=self._project).strip()


def summary(changes: Sequence[DiskChange]) -> tuple[str, ...]:
    """A few lines for a reviewer, such as `created schema.gen` or `changed 40 files in src/`."""
    groups: dict[tuple[Kind, str], list[str]] = defaultdict(list)
    for change in changes:
        if not is_planted(change.path) and change.path != ASKED_FOR_ROOT:
            top = re.match(r"(?:~/)?[^/]+/|", change.path)
            groups[change.kind, top[0] if top else ""].append(change.path)
    lines = [clip(one_line(line), 160) for key, paths in groups.items() for line in _lines(*key, paths)]
    if len(lines) > _LINES_SHOWN:
        lines[_LINES_SHOWN - 1 :] = [f"and {len(lines) - _LINES_SHOWN + 1:,} more"]
    return tuple(lines)


def _lines(kind: Kind, folder: str, paths: Sequence[str]) -> Iterator[str]:
    if len(paths) > _NAMED_IN_A_FOLDER:
        yield f"{kind} {len(paths):,} files in {folder or 'the top folder'}"
    else:
        yield from (f"{kind} {path}" for path in paths)


def _paths(*lists: str) -> set[str]:
    found = (path for listed in lists for path in listed.split("\0") if path)
    return {re.sub(rf"\A\.\./{HOME}/", "~/", path).removeprefix("./") for path in found}


def _quietly(workspace: Workspace, script: str) -> str:
    """Run a script of ours as far as it goes: a case may have broken the repository on purpose."""
    return workspace.box.shell.run(f"exec 2>/dev/null\n{script}\n", "Watching the disk").output
