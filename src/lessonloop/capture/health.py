"""What the hooks say about themselves. They fail in silence, so this is the only way to know."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from lessonloop.core.files import read_files
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.state import Enrolment

_RECENT = timedelta(days=7)


def last_fired(enrolment: Enrolment) -> dict[str, datetime]:
    """By hook name; a hook that never fired is absent."""
    return {file.stem: _changed(file) for file in (enrolment.folder / "hooks").glob("*.fired")}


def broken_rules(enrolment: Enrolment) -> dict[str, str]:
    """The problem of each lesson, or hook script, that failed this week and has not been changed since."""
    root = enrolment.repo.root
    scripts = (root / Layout.read(read_files(root, [POINTER])).path("hooks")).glob("*.py")
    changed = {file.stem: _changed(file) for file in root.glob(".claude/lessonloop/*/*.json")}
    changed |= {file.name: _changed(file) for file in scripts}
    return {
        file.stem: file.read_text(encoding="utf-8")
        for file in sorted((enrolment.folder / "hooks").glob("*.broken"))
        if file.stem in changed and _changed(file) >= max(changed[file.stem], datetime.now(UTC) - _RECENT)
    }


def _changed(file: Path) -> datetime:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)
