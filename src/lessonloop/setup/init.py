"""`lessonloop init`: lays out a repository, or upgrades what an earlier `init` laid out."""

from lessonloop.capture.registration import SETTINGS, with_hooks
from lessonloop.core.files import Changes, Files, apply_changes, read_files
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import confirm, count, say, warn
from lessonloop.core.worktree import refuse_links, warn_if_ignored
from lessonloop.lessons.sync import unix_lines
from lessonloop.setup import local_settings
from lessonloop.setup.folders import choose_layout
from lessonloop.setup.manifest import MANIFEST, checksum, manifest_of, read_manifest
from lessonloop.setup.source import Source, find_source
from lessonloop.setup.starter import starter_files, with_source

_NEXT = """
Next:
  1. Commit these files, and merge them by pull request.
  2. On GitHub, add the secret ANTHROPIC_API_KEY and require the check `lessonloop gate`.
  3. Each developer runs `lessonloop install`. `lessonloop doctor` says what is still missing."""


def init(repo: Repo, folder: str | None, *, yes: bool) -> None:
    layout = choose_layout(repo, folder)
    source = find_source(repo)
    offered = starter_files(layout, source)
    earlier = read_manifest(repo.root)
    present = read_files(repo.root, {POINTER, SETTINGS, MANIFEST, *offered, *earlier})
    changes = _changes(layout, source, offered, earlier, present)
    refuse_links(repo, changes)
    if changes:
        _show(changes, present)
        confirm(f"Change {count(len(changes), 'file')} in {repo.root}?", yes=yes)
        apply_changes(repo.root, changes)
    if Enrolment.find(repo):  # both registrations must hold the same text, or each hook fires twice
        local_settings.register(repo, local_settings.registered_settings(repo))
    say(_NEXT if POINTER not in present else "Commit these files." if changes else "Nothing to change.")
    warn_if_ignored(repo, [POINTER, SETTINGS, MANIFEST, *offered])


def _changes(
    layout: Layout, source: Source, offered: Files, earlier: dict[str, str], present: Files
) -> Changes:
    """The pointer comes first and the manifest last, so that a killed run is finished by the next."""
    unedited = {path for path, content in present.items() if checksum(content) == earlier.get(path)}
    wanted: dict[str, bytes | None] = {POINTER: present.get(POINTER, layout.pointer())}
    for path, content in offered.items():
        if path not in present or path in unedited:
            wanted[path] = content
            continue
        if path.startswith(".github/workflows/"):
            wanted[path] = with_source(present[path], source)
        if checksum(content) not in (earlier.get(path), checksum(wanted.get(path) or present[path])):
            warn(f"Kept your version of {path}. To get the shipped one, delete it and run this again.")
    wanted[SETTINGS] = with_hooks(present.get(SETTINGS, b""), layout)
    wanted |= dict.fromkeys(sorted(unedited - offered.keys()))
    wanted[MANIFEST] = manifest_of(offered)
    return {path: new for path, new in wanted.items() if not _is_same(present.get(path), new)}


def _is_same(old: bytes | None, new: bytes | None) -> bool:
    return old is not None and new is not None and unix_lines(old) == unix_lines(new)


def _show(changes: Changes, present: Files) -> None:
    for path, content in sorted(changes.items()):
        say(f"  {'remove' if content is None else 'update' if path in present else 'create'} {path}")
