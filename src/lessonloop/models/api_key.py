"""An Anthropic API key as `Credentials`."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

from lessonloop.models.backend import TIMEOUT_SECONDS
from lessonloop.models.kinds import API_KEY, Kind

if TYPE_CHECKING:
    import anthropic
    import httpx2


class ApiKey:
    kind: ClassVar[Kind] = API_KEY
    setting: ClassVar[str] = "ANTHROPIC_API_KEY"
    variables: ClassVar[tuple[str, ...]] = (setting, "ANTHROPIC_BASE_URL")

    def __init__(self, key: str) -> None:
        self._key = key

    @classmethod
    def find(cls) -> Self | None:
        key = os.environ.get(cls.setting, "").strip()
        return cls(key) if key else None

    def client(self) -> "anthropic.Anthropic":
        import anthropic

        return anthropic.Anthropic(api_key=self._key, timeout=TIMEOUT_SECONDS)

    def forward(
        self, path: str, body: bytes, headers: Mapping[str, str]
    ) -> "AbstractContextManager[httpx2.Response]":
        return self._http.stream("POST", path, content=body, headers=headers)

    def close(self) -> None:
        self._http.close()

    @cached_property
    def _http(self) -> "httpx2.Client":
        import httpx2

        return httpx2.Client(
            base_url=os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com",
            headers={"x-api-key": self._key, "content-type": "application/json"},
            timeout=httpx2.Timeout(TIMEOUT_SECONDS, connect=10),
        )
