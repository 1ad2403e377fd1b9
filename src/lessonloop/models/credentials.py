"""`Credentials` are a team's way to reach the model API. This is the protocol, and the list of kinds."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

from lessonloop.models.api_key import ApiKey
from lessonloop.models.kinds import Kind

if TYPE_CHECKING:  # both are slow to import, and most commands need neither
    import anthropic
    import httpx2


class Credentials(Protocol):
    kind: ClassVar[Kind]
    setting: ClassVar[str]
    """What a person sets to use this kind, for messages."""
    variables: ClassVar[tuple[str, ...]]
    """Every environment variable that it reads. `install` saves these for the daily run."""

    @classmethod
    def find(cls) -> Self | None:
        """These credentials, read from the environment; None where this kind is not set up."""

    def client(self) -> "anthropic.Anthropic":
        """The SDK's client, for questions."""

    def forward(
        self, path: str, body: bytes, headers: Mapping[str, str]
    ) -> "AbstractContextManager[httpx2.Response]":
        """Send an agent's request for a message, and stream the answer. The relay calls this."""

    def close(self) -> None: ...


KINDS: tuple[type[Credentials], ...] = (ApiKey,)
"""The kinds of credentials, in the order in which they are tried."""

CREDENTIAL_SETTINGS = " or ".join(kind.setting for kind in KINDS)
CREDENTIAL_VARIABLES = {name for kind in KINDS for name in kind.variables}


def find_credentials() -> Credentials | None:
    return next(filter(None, (kind.find() for kind in KINDS)), None)
