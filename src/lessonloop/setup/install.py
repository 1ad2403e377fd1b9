"""`lessonloop install` and `uninstall`: one person's enrolment of one clone, with its local hook entries."""

from pathlib import Path

from lessonloop.core import sending, state
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import apply_changes, read_files, read_or_empty, write_atomically
from lessonloop.core.git import Git
from lessonloop.core.ignoring import set_excluded
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.links import Links
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import confirm, say, warn
from lessonloop.evidence import find_transcripts, sessions_in
from lessonloop.lessons.registration import LOCAL_SETTINGS, with_hooks, without_hooks
from lessonloop.setup.daily_plan import DailyPlan
from lessonloop.setup.first_start import FirstStart
from lessonloop.setup.schedule import find_scheduler, schedule, start_once, unschedule
from lessonloop.share import set_automatic
from lessonloop.store.database import copy_store, open_store
from lessonloop.store.proposals import Outbox

_EXCLUSION = f"\n# Added by `lessonloop install`\n/{LOCAL_SETTINGS}\n".encode()


def install(
    repo: Repo,
    *,
    scheduled: bool,
    auto_share: bool,
    secrets_in_file: bool,
    other_agents: bool | None,
    yes: bool,
) -> None:
    settings = registered_settings(repo)
    scheduler = find_scheduler() if scheduled else ""
    plan = DailyPlan.here(scheduler, _worktrees(repo)[0], secrets_in_file) if scheduler else None
    say(f"For {repo.root}, lessonloop will:")
    for step in _planned_steps(bool(settings), scheduler, plan.step if plan else "", auto_share):
        say(f"  - {step}")
    confirm("Go ahead?", yes=yes)
    sending.ask_once(other_agents, lambda: sessions_in(find_transcripts(repo)), yes=yes)
    enrolment = Enrolment.create(repo)
    if copy_store(Enrolment.for_trying(repo), enrolment):
        say("Took up what `lessonloop try` has read and proposed, so that it is not paid for again.")
    register(repo, settings)
    if plan:
        schedule(enrolment, plan)
    say("Enrolled. `lessonloop status` shows what was found, and `lessonloop uninstall` undoes this.")
    if other_agents is not None:
        say(sending.describe((), "install"))
    if not scheduler:
        say("To get proposals, run `lessonloop extract` each day.")
    if not settings:
        warn("No hooks were registered. If the repository has none yet, run `lessonloop init`.")
    if scheduler:
        _try_the_schedule(enrolment, scheduler, _worktrees(repo)[0])
    if auto_share:
        say(set_automatic(enrolment, True))


def uninstall(repo: Repo, *, yes: bool) -> None:
    if (enrolment := Enrolment.named_in(repo)) and enrolment.has_state:
        confirm(f"Stop capturing and the daily run for {repo.root}?", yes=yes)
        end_enrolment(repo)
        say("Nothing more is recorded. The team's lessons and guards still apply.")
        say(f"What was kept so far is in {enrolment.folder}; delete that folder to erase it.")
    else:
        end_enrolment(repo)
        say("This repository is not enrolled.")


def end_enrolment(repo: Repo) -> None:
    """Undo all that `install` did, or whatever is left of it. No damage to the state can prevent it."""
    if enrolment := Enrolment.named_in(repo):
        unschedule(enrolment)
        try:
            if Enrolment.find(repo):
                with open_store(enrolment) as store:
                    Outbox(store).set_automatic(False)
        except CouldNotRun as failure:
            warn(f"{failure.cause} If sharing was automatic, it will be so again after `install`.")
        enrolment.end()
    _unregister(repo)


def registered_settings(repo: Repo) -> dict[Path, bytes]:
    """Return the local settings, with our hooks added, of each work tree that has their scripts."""
    wanted = {}
    for root in _worktrees(repo):
        layout = Layout.read(read_files(root, [POINTER]))
        if not (root / layout.path("hooks/hook_base.py")).exists():
            continue
        if Git(root).run("ls-files", "--", LOCAL_SETTINGS):
            warn(f"{root / LOCAL_SETTINGS} is committed, so it is left alone.")
            warn("For hooks in subfolders, `git rm --cached` it and run `lessonloop install` again.")
        else:
            file = root / LOCAL_SETTINGS
            wanted[file] = with_hooks(read_or_empty(file), layout, path=str(file))
    return wanted


def register(repo: Repo, settings: dict[Path, bytes]) -> None:
    """Write these local settings files, and keep them out of git."""
    exclude = repo.git_folder / "info" / "exclude"
    # Where `.claude` is a link, git sees the file under another path.
    stored = Links.of_claude_folder(repo.checkout()).stored(LOCAL_SETTINGS)
    set_excluded(repo.git_folder, add={stored} - {LOCAL_SETTINGS} if settings else ())
    if settings and _EXCLUSION not in read_or_empty(exclude):
        write_atomically(exclude, read_or_empty(exclude) + _EXCLUSION)
    for file, content in settings.items():
        write_atomically(file, content)


def _planned_steps(has_hooks: bool, scheduler: str, about_secrets: str, auto_share: bool) -> list[str]:
    steps = {
        f"keep this clone's tool failures and proposals in {state.home()}, private to you": True,
        f"register the hooks in {LOCAL_SETTINGS}, which stays out of git": has_hooks,
        f"run `lessonloop extract` daily through {scheduler}; a model sees a redacted digest": scheduler,
        about_secrets: about_secrets,
        "share redacted proposals with your team without asking each time": auto_share,
    }
    return [step for step, applies in steps.items() if applies]


def _try_the_schedule(enrolment: Enrolment, scheduler: str, root: Path) -> None:
    """The schedule stays whatever happens, since it works as soon as the person has mended the cause."""
    try:
        start_once(enrolment, scheduler)
    except CouldNotRun as failure:
        warn(failure.cause)
    if not (first_start := FirstStart.load(enrolment.folder)):
        say("The daily run is at work now.")
    elif trouble := first_start.trouble(scheduler, str(root)):
        warn("\n".join(trouble))
    else:
        say(f"{scheduler} started the daily run, and it can read the clone and all that was saved for it.")


def _worktrees(repo: Repo) -> list[Path]:
    """Return the clone's work trees that still exist, the main one first."""
    present = (root for root in repo.git.worktrees() if (root / ".git").exists())
    return list(dict.fromkeys([*present, repo.root]))


def _unregister(repo: Repo) -> None:
    """Take our hooks out of the local settings. A file that holds others stays, and stays out of git."""
    files = {root: root / LOCAL_SETTINGS for root in _worktrees(repo)}
    for root, file in files.items():
        remaining = without_hooks(read_or_empty(file), str(file))
        if remaining == read_or_empty(file):
            continue
        if remaining.strip() == b"{}" and not file.is_symlink():
            apply_changes(root, {LOCAL_SETTINGS: None})
        else:
            write_atomically(file, remaining)
    exclude = repo.git_folder / "info" / "exclude"
    if _EXCLUSION in read_or_empty(exclude) and not any(file.exists() for file in files.values()):
        write_atomically(exclude, read_or_empty(exclude).replace(_EXCLUSION, b""))
