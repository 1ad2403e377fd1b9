"""`lessonloop remove`: takes lessonloop out of a repository, and leaves its lessons as plain files."""

import hashlib
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lessonloop.core.config import Share
from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.core.files import read_or_empty, write_atomically
from lessonloop.core.formats import decode
from lessonloop.core.layout import POINTER
from lessonloop.core.repo import Repo, refuse_links, warn_if_ignored
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import confirm, count, say, warn
from lessonloop.hosts.copies import FETCHED_REFS
from lessonloop.hosts.github_rules import REQUIRED_CHECK
from lessonloop.hosts.host import BRANCHES
from lessonloop.lessons.blocks import blocks_in
from lessonloop.lessons.registration import is_registered
from lessonloop.lessons.sync import generated_paths
from lessonloop.lessons.writing import WRITTEN, keep_personal
from lessonloop.setup.install import end_enrolment
from lessonloop.setup.removal import Removal, plan_removal

FORMAT = 1

_NEXT = """
Done in this work tree. Nothing on the remote was touched. Next:
  1. If the check `{check}` is required, drop it first, or nothing can merge. For a ruleset, use
     `gh ruleset list --web`. For a classic protection rule, with your default BRANCH:
       gh api -X DELETE -f 'contexts[]={check}' \\
         'repos/{{owner}}/{{repo}}/branches/BRANCH/protection/required_status_checks/contexts'
  2. Commit these changes, and merge them. Git's history keeps the lessons with their cases.
  3. Each teammate runs `lessonloop uninstall`. Their clones work meanwhile.
  4. Delete the shared proposals, the ledger and the branches of requests, for good:
       {deletion}"""


class _FileChange(msgspec.Struct):
    path: str
    before: str
    """A hash of the file when the step was agreed to."""
    after: bytes | None


class _Agreement(msgspec.Struct):
    """An agreed removal. It is saved first, since a half-removed repository no longer shows what is ours."""

    format: int
    steps: list[_FileChange]
    closing: list[str]


def remove(repo: Repo, *, yes: bool) -> None:
    file = repo.root / repo.git.run("rev-parse", "--git-path", "lessonloop-removal.json")
    journal: _Agreement | None
    if file.exists():
        damaged = CouldNotRun(f"{file} is damaged.", "Delete it, restore the work tree, and run this again.")
        journal = decode(str(file), file.read_bytes(), _Agreement, FORMAT, damaged)
        confirm(f"Finish the removal that was interrupted in {repo.root}?", yes=yes)
    elif journal := _agree(repo, yes=yes):
        write_atomically(file, msgspec.json.encode(journal))
    else:
        return
    _carry_out(repo, journal.steps)
    end_enrolment(repo)
    fetched = repo.git.output("for-each-ref", "--format=delete %(refname)", FETCHED_REFS)
    repo.git.run("update-ref", "--stdin", stdin=fetched)
    warn_if_ignored(repo, (step.path for step in journal.steps if step.after is not None))
    say("\n".join([*journal.closing, *_mentions(repo)]))
    file.unlink()


def _agree(repo: Repo, *, yes: bool) -> _Agreement | None:
    """Show what will be done, and ask. None where there is nothing to do."""
    removal, enrolment = plan_removal(repo) if _is_set_up(repo) else Removal(), Enrolment.find(repo)
    if not (removal.changes or enrolment or is_registered(repo)):
        say("lessonloop is not in this repository.")
        return None
    refuse_links(repo, removal.changes)
    _show(repo, removal)
    if enrolment or is_registered(repo):
        say("This clone's `install` is undone: its hooks, its capture and its daily run.")
    confirm(f"Take lessonloop out of {repo.root}?", yes=yes)
    if removal.changes:
        keep_personal(repo, repo.snapshot(), removal.sources)
    steps = [_FileChange(path, _hash(repo.root / path), after) for path, after in removal.changes.items()]
    closing = [_what_remains(repo, removal) if steps else "Done."]
    if enrolment:
        closing.append(f"\nWhat this laptop kept is in {enrolment.folder}; delete that folder to erase it.")
    return _Agreement(FORMAT, steps, closing)


def _is_set_up(repo: Repo) -> bool:
    """Without the pointer, a folder such as `skills` may be the team's own. Lessons leave marks."""
    files = repo.snapshot().files
    return POINTER in files or bool(generated_paths(files) or blocks_in(files))


def _show(repo: Repo, removal: Removal) -> None:
    for path, content in sorted(removal.changes.items()):
        if "/__pycache__/" not in path:
            verb = "delete" if content is None else "update" if (repo.root / path).exists() else "create"
            say(f"  {verb} {path}")
    for path, reason in sorted(removal.kept.items()):
        warn(f"  keep   {path}: {reason}")
    if removal.changes:
        say("\nStandards and skills load as before. No change to them needs a case any more.")
    if removal.weakened:
        warn(f"With no hooks, these add {count(removal.tokens, 'token')} to every session:")
    for line in removal.weakened:
        warn(f"  {line}")


def _carry_out(repo: Repo, steps: list[_FileChange]) -> None:
    changes = {}
    for step in steps:
        file = repo.root / step.path
        if _hash(file) == step.before or (step.after is None and not file.exists()):
            changes[step.path] = step.after
        elif read_or_empty(file) != step.after:
            warn(f"Left {step.path} as it is, since it has changed meanwhile.")
    repo.apply(changes)
    (repo.git_folder / WRITTEN).unlink(missing_ok=True)


def _hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else ""


def _what_remains(repo: Repo, removal: Removal) -> str:
    try:
        share = repo.snapshot().config.share
    except BadFile:
        share = Share()
    places = [share.ref_prefix, f"refs/heads/{BRANCHES}".rstrip("/")]
    if share.remote in repo.git.run("remote").split():
        listing = f"git ls-remote {share.remote} {shlex.join(f'{place}/*' for place in places)}"
        deletion = f"{listing} | cut -f2 | xargs git push {share.remote} --delete"
    else:
        deletion = (
            f"git for-each-ref --format='delete %(refname)' {' '.join(places)} | git update-ref --stdin"
        )
    text = _NEXT.format(check=REQUIRED_CHECK, deletion=deletion)
    if commands := _secret_commands(repo, removal):
        text += "\n  5. Delete any of these that are set, and revoke the keys. No other workflow names them:"
    return text + "".join(f"\n       {command}" for command in commands)


def _secret_commands(repo: Repo, removal: Removal) -> list[str]:
    def named(text: str) -> set[tuple[str, str]]:
        return set(re.findall(r"\b(secrets|vars)\.([A-Z][A-Z_0-9]*)", text))

    files = repo.read(".github")
    others = (held.decode(errors="replace") for path, held in files.items() if path not in removal.changes)
    ours = sorted(named(removal.workflows) - named("\n".join(others)) - {("secrets", "GITHUB_TOKEN")})
    return [f"gh {'secret' if kind == 'secrets' else 'variable'} delete {name}" for kind, name in ours]


def _mentions(repo: Repo) -> Iterator[str]:
    found = repo.git.attempt("grep", "--untracked", "-liIz", "lessonloop").stdout.decode(errors="replace")
    if paths := found.split("\0")[:-1]:
        yield f"\nlessonloop is still mentioned in {count(len(paths), 'file')}:"
        yield from (f"  {path}" for path in paths[:20])
