"""The team's settings, from `extractor/config.yaml`. The shipped file explains each; defaults are here."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.agents import agents_named
from lessonloop.core.errors import check_format
from lessonloop.core.files import as_text
from lessonloop.core.formats import Dollars, Natural, Positive, Record
from lessonloop.core.model_names import api_name, client_name

FORMAT = 1
RefPrefix = Annotated[str, msgspec.Meta(pattern=r"^refs(/[A-Za-z0-9_][A-Za-z0-9_-]*)+$")]

Job = Literal["gate", "recheck", "propose", "audit"]
"""What spends from `budget.week`."""

_KEPT: dict[Job, float] = {"gate": 0.4, "propose": 0.2, "recheck": 0.1, "audit": 0.1}
"""The part of the week that is kept for each job, so that none starves another. The rest goes to any."""

PAYING_SHARDS = 4
"""How many of a gate's shards may call a model. More would meet its rate limits."""


class Price(Record):
    """Dollars per million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None


class Models(Record):
    backend: Literal["auto", "sdk", "claude", "none"] = "auto"
    extractor: str = "claude-haiku-5-5"
    skeptic: str = "claude-sonnet-5-6"
    drafter: str = "claude-sonnet-5-6"
    agent: str = "claude-sonnet-5-6"
    judge: str = "claude-opus-5-6"
    prices: dict[str, Price] = {}

    def __post_init__(self) -> None:
        for role in ("extractor", "skeptic", "drafter", "judge"):
            msgspec.structs.force_setattr(self, role, api_name(getattr(self, role)))
        msgspec.structs.force_setattr(self, "agent", client_name(self.agent))


class Extract(Record):
    proposals_per_day: Annotated[int, msgspec.Meta(ge=0, le=3)] = 3
    tokens_per_day: Natural = 200_000


class Redaction(Record):
    private_names: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()


class Share(Record):
    remote: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")] = "origin"
    ref_prefix: RefPrefix = "refs/lessonloop"


class Propose(Record):
    min_sessions: Positive = 2
    max_open: Natural = 5
    redrafts: Natural = 2
    rota: tuple[str, ...] = ()
    title: str = ""
    review_comments: bool = True

    def __post_init__(self) -> None:
        first_line = self.title.strip().partition("\n")[0]
        if first_line and first_line.count("{subject}") + first_line.count("{Subject}") != 1:
            raise ValueError('`title` needs `{subject}` or `{Subject}` once, as in "OPS-1: {Subject}"')


class Gate(Record):
    setup: str = ""
    setup_cache: bool = True
    strict: bool = False
    always_loaded_tokens: Natural = 2000
    related_cases: Natural = 5
    memory_mb: Positive = 4096
    disk_mb: Positive = 4096
    processes: Positive = 1000
    claude_version: Annotated[str, msgspec.Meta(pattern=r"^\d+\.\d+\.\d+$")] = "2.1.358"
    claude_checksum: Annotated[str, msgspec.Meta(pattern=r"^(sha512-[A-Za-z0-9+/]{86}==)?$")] = ""


class Budgets(Record):
    run: Dollars = 1
    pull_request: Dollars = 5
    week: Dollars = 25

    def week_for(self, job: Job, used: Mapping[Job, float] = {}) -> float:
        """The most that `job` may spend in the week, given what the others have used or have a right to."""
        others = (max(used.get(name, 0), self.week * part) for name, part in _KEPT.items() if name != job)
        return round(self.week - sum(others), 9)


class Config(Record):
    format: Positive = FORMAT
    agents: tuple[str, ...] = ("claude-code",)
    models: Models = Models()
    extract: Extract = Extract()
    redaction: Redaction = Redaction()
    share: Share = Share()
    propose: Propose = Propose()
    gate: Gate = Gate()
    budget: Budgets = Budgets()

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "agents", agents_named(self.agents))


def read_config(path: str, content: bytes) -> Config:
    text = as_text(path, content)
    # Looked at first, since a newer format's keys would otherwise be reported as misspelt.
    found = str(yamlfile.decode(path, text, dict[str, object]).get("format", FORMAT))
    if found.isdecimal():
        check_format(path, int(found), FORMAT)
    return yamlfile.decode(path, text, Config)
