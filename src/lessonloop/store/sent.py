"""What the store knows of this clone's inbox."""

from lessonloop.store.database import Store

INBOX_COMMIT = "inbox commit"
"""The setting for where the inbox was left: empty once it is taken back, and unset if 0.1.0 left it."""


def has_shared(store: Store) -> bool:
    return store.setting(INBOX_COMMIT) is not None or bool(
        store.value("SELECT 1 FROM ideas WHERE state = 'shared'")
    )
