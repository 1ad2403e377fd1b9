"""`lessonloop try --keep`: writes the lessons that `try` last showed into the work tree. It asks no model."""

from lessonloop.core.errors import Refused
from lessonloop.core.layout import POINTER
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, say, warn
from lessonloop.lessons.sync import with_generated
from lessonloop.lessons.writing import write_changes
from lessonloop.tryout.saved import Saved
from lessonloop.tryout.scratch import team_files


def keep(repo: Repo) -> None:
    base = team_files(repo)
    saved = Saved.read(Enrolment.for_trying(repo).folder, base)
    themes = (saved.ledger.themes.get(name) for name in saved.outcome.to_keep)
    drafts = [theme.draft for theme in themes if theme and theme.draft]
    if not drafts:
        raise Refused(
            "There is no lesson to keep.",
            "Run `lessonloop try` first. One that it shows as not proven is never kept.",
        )
    changes: dict[str, bytes | None] = {}
    fitting = [draft for draft in drafts if draft.fits(base)]
    for draft in drafts:
        if draft in fitting:
            changes |= draft.changes
        else:
            warn(f"Left out {draft.lesson}: its files are there already, or have changed since.")
    if not changes:
        return
    everything = write_changes(repo, base, with_generated(base, changes)).changes
    for path, content in everything.items():
        say(f"  {'removed' if content is None else 'wrote'} {path}")
    say(f"Kept {count(len(fitting), 'lesson')}. Read each with its case, which is code, before you commit.")
    if not (repo.root / POINTER).exists():
        option = f" --dir {base.layout.folder}" if base.layout.folder else ""
        say(f"Next, `lessonloop init{option}` adds the hooks that guards and known cases need, and the gate.")
    if not Enrolment.find(repo):
        say("`lessonloop install` goes on learning each day, and does not pay for these sessions again.")
