"""`lessonloop install` and `uninstall`: one person's enrolment of one clone."""

import os

from lessonloop.capture.registration import LOCAL_SETTINGS
from lessonloop.core import state
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import confirm, say, warn
from lessonloop.redaction.download import fetch_name_model, has_name_model
from lessonloop.setup import local_settings
from lessonloop.setup.schedule import find_scheduler, schedule, unschedule, unschedule_orphan
from lessonloop.share.automatic import set_automatic
from lessonloop.store.database import open_store
from lessonloop.store.outbox import Outbox


def install(repo: Repo, *, scheduled: bool, auto_share: bool, yes: bool) -> None:
    settings = local_settings.registered_settings(repo)
    scheduler = find_scheduler() if scheduled else ""
    say(f"For {repo.root}, lessonloop will:")
    for step in _plan(bool(settings), scheduler, auto_share):
        say(f"  - {step}")
    confirm("Go ahead?", yes=yes)
    enrolment = Enrolment.create(repo)
    local_settings.register(repo, settings)
    if scheduler:
        schedule(enrolment, scheduler, local_settings.worktrees(repo)[0])
    say("Enrolled. `lessonloop status` shows what was found, and `lessonloop uninstall` undoes this.")
    if not scheduler:
        say("To get proposals, run `lessonloop extract` each day.")
    if not settings:
        warn("No hooks were registered. If the repository has none yet, run `lessonloop init`.")
    _fetch_ahead()
    if auto_share:
        say(set_automatic(enrolment, True))


def _plan(has_hooks: bool, scheduler: str, auto_share: bool) -> list[str]:
    has_key = any(os.environ.get(name) for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
    steps = {
        f"keep this clone's tool failures and proposals in {state.home()}, private to you": True,
        f"register the hooks in {LOCAL_SETTINGS}, which stays out of git": has_hooks,
        f"run `lessonloop extract` daily through {scheduler}; a model sees a redacted digest": scheduler,
        "save your API key for that run, in a file there that only you can read": scheduler and has_key,
        "download the model that finds names to redact": not has_name_model(),
        "share redacted proposals with your team without asking each time": auto_share,
    }
    return [step for step, applies in steps.items() if applies]


def _fetch_ahead() -> None:
    try:
        fetch_name_model()
    except CouldNotRun as failure:
        warn(f"{failure.cause} `lessonloop extract` will try again when it needs it.")


def uninstall(repo: Repo, *, yes: bool) -> None:
    if enrolment := Enrolment.find(repo):
        confirm(f"Stop capturing and the daily run for {repo.root}?", yes=yes)
        unschedule(enrolment)
        with open_store(enrolment) as store:
            Outbox(store).set_automatic(False)
        enrolment.end()
        say("Nothing more is recorded. The team's lessons and guards still apply.")
        say(f"What was kept so far is in {enrolment.folder}; delete that folder to erase it.")
    else:
        unschedule_orphan(repo)
        say("This repository is not enrolled.")
    local_settings.unregister(repo)
