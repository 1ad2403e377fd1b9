"""The hooks' second registration, which Claude Code applies when it is started in a subfolder."""

from pathlib import Path

from lessonloop.capture.registration import LOCAL_SETTINGS, with_hooks, without_hooks
from lessonloop.core.files import apply_changes, read_files, write_atomically
from lessonloop.core.git import Git
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import warn

_EXCLUSION = f"\n# Added by `lessonloop install`\n/{LOCAL_SETTINGS}\n".encode()


def worktrees(repo: Repo) -> list[Path]:
    """The main one first."""
    listed = repo.git.run("worktree", "list", "--porcelain").splitlines()
    roots = [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]
    return list(dict.fromkeys([*(root for root in roots if (root / ".git").exists()), repo.root]))


def registered_settings(repo: Repo) -> dict[Path, bytes]:
    """New contents for each worktree that has our hooks."""
    wanted = {}
    for root in worktrees(repo):
        layout = Layout.read(read_files(root, [POINTER]))
        if not (root / layout.path("hooks/hook_base.py")).exists():
            continue
        if Git(root).run("ls-files", "--", LOCAL_SETTINGS):
            warn(f"{root / LOCAL_SETTINGS} is committed, so it is left alone.")
            warn("For hooks in subfolders, `git rm --cached` it and run `lessonloop install` again.")
        else:
            file = root / LOCAL_SETTINGS
            wanted[file] = with_hooks(_read(file), layout, path=str(file))
    return wanted


def register(repo: Repo, settings: dict[Path, bytes]) -> None:
    exclude = repo.git_folder / "info" / "exclude"
    if settings and _EXCLUSION not in _read(exclude):
        write_atomically(exclude, _read(exclude) + _EXCLUSION)
    for file, content in settings.items():
        write_atomically(file, content)


def unregister(repo: Repo) -> None:
    """A file that holds other settings stays, and stays out of git."""
    files = {root: root / LOCAL_SETTINGS for root in worktrees(repo)}
    for root, file in files.items():
        remaining = without_hooks(_read(file), str(file))
        if remaining == _read(file):
            continue
        if remaining.strip() == b"{}" and not file.is_symlink():
            apply_changes(root, {LOCAL_SETTINGS: None})
        else:
            write_atomically(file, remaining)
    exclude = repo.git_folder / "info" / "exclude"
    if _EXCLUSION in _read(exclude) and not any(file.exists() for file in files.values()):
        write_atomically(exclude, _read(exclude).replace(_EXCLUSION, b""))


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""
