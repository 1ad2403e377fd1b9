"""What `install` will save for the daily run, and where its secrets go. It is settled before asking."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import warn
from lessonloop.models import kinds
from lessonloop.models.credentials import Credentials, find_credentials
from lessonloop.models.model import NO_MODEL
from lessonloop.setup.daily import FORMAT, DailyRun
from lessonloop.setup.saved_secrets import IN_FILE, delete_secrets, entry_name, save_secrets
from lessonloop.setup.system_keyring import KeyringEntry, KeyringUnusable
from lessonloop.setup.variables import bears_on_the_model, needed_variables, split_secrets


@dataclass(frozen=True)
class DailyPlan:
    daily_run: DailyRun
    step: str = ""
    """What becomes of the secrets, for the list that `install` shows."""
    for_keyring: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def here(cls, scheduler: str, root: Path, secrets_in_file: bool = False) -> "DailyPlan":
        credentials = find_credentials()
        plain, secrets = split_secrets(needed_variables(credentials))
        daily_run, names = DailyRun(FORMAT, scheduler, str(root), plain), ", ".join(sorted(secrets))
        if not secrets:
            return cls(daily_run)
        if secrets_in_file:
            step = f"save {names} for that run, in a plain file there that only you can read"
            return cls(replace(daily_run, environment=plain | secrets, secrets_in_file=True), step)
        try:
            KeyringEntry("lessonloop", {}).read()
        except KeyringUnusable as reason:
            instead = _without(secrets, credentials)
            uses = (
                f"will ask {instead.recipient}" if instead else "will use no model, and read no corrections"
            )
            step = f"not save {names}, since {reason}. That run {uses}. `{IN_FILE}` saves to a plain file"
            environment = plain if instead else plain | {NO_MODEL: "1"}
            return cls(replace(daily_run, environment=environment, withheld=tuple(sorted(secrets))), step)
        return cls(daily_run, f"save {names} for that run in the system's keyring", secrets)

    def save(self, folder: Path, before: DailyRun | None) -> None:
        if not self.for_keyring:
            self.daily_run.save(folder)
            forget_secrets(folder, before)
            return
        try:
            stamp = save_secrets(folder, self.for_keyring, {}, attended=True)
        except KeyringUnusable as reason:
            remedy = f"Run `lessonloop install` again with the keyring unlocked, or with `{IN_FILE}`."
            raise CouldNotRun(f"The daily run's secrets were not saved: {reason}.", remedy) from None
        replace(self.daily_run, keyring_stamp=stamp).save(folder)


def forget_secrets(folder: Path, daily_run: DailyRun | None) -> None:
    """Delete the clone's entry in the keyring, or tell the person to."""
    try:
        delete_secrets(folder, daily_run.environment if daily_run else {})
    except KeyringUnusable as reason:
        warn(f"The saved secrets were not deleted: {reason}. Delete `{entry_name(folder)}` in your keyring.")


def _without(secrets: dict[str, str], own: Credentials | None) -> Credentials | None:
    """The credentials that are left without these secrets, if they surely lead where the person's own do.

    A cloud's library would look for another account, and a gateway would be handed the person's login.
    """
    if not own:
        return None
    missed = {name for name in secrets if bears_on_the_model(name) and name not in own.settings.sources}
    if not missed:
        return own
    if missed != {own.kind.setting} or not own.goes_straight_to_anthropic:
        return None
    taken = {name: os.environ.pop(name) for name in kinds.SECRETS if name in os.environ}
    try:
        left = find_credentials()
    finally:
        os.environ.update(taken)
    return left if left and left.goes_straight_to_anthropic else None
