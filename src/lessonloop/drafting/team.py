"""The team's state as a weekly job finds it: the default branch, the requests and the ledger."""

import dataclasses
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from msgspec.structs import replace

from lessonloop.core.errors import Refused
from lessonloop.core.formats import fingerprint
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.shortlist import Shortlist
from lessonloop.core.text import clip
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Gist, Host, Request, latest_by_id
from lessonloop.hosts.remote import Remote
from lessonloop.ledger import Ledger, Theme, read_ledger
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.instructions import Instruction, read_instructions
from lessonloop.lessons.lesson import ID
from lessonloop.lessons.loading import loaded_files
from lessonloop.lessons.paths import owner_of, place_of
from lessonloop.redaction.redactor import Redactor
from lessonloop.reviews import read_reviews


@dataclass
class Team:
    """The team's shared state, read at the start of a job."""

    remote: Remote
    host: Host
    latest: dict[str, Request]
    """The latest request with each id."""
    commit: str
    """The head of the default branch, whose files are `base`."""
    base: Snapshot
    ledger: Ledger

    @classmethod
    def find(cls, repo: Repo) -> "Team":
        here = repo.snapshot()
        remote = Remote.of(repo, here.config.share)
        host = host_of(remote)
        # Requests first: whatever they show as merged is then in the commit.
        latest = latest_by_id(host.all())
        commit = remote.base()
        base = repo.snapshot(commit)
        if base.layout != here.layout:
            cause = f"`{remote.default_branch}` keeps lessons in other folders than this work tree does."
            raise Refused(cause, "Merge what `lessonloop init` wrote, or pull, and run this again.")
        return cls(remote, host, latest, commit, base, read_ledger(remote))

    @cached_property
    def catalog(self) -> Catalog:
        return read_catalog(self.base)

    @cached_property
    def codebase(self) -> Codebase:
        return Codebase(self.remote.git, self.commit, self.base.layout, self.commit)

    @cached_property
    def instructions(self) -> dict[str, Instruction]:
        loaded = loaded_files(self.remote.git, self.commit, self.base)
        return read_instructions(loaded, self.catalog.lessons.values())

    @cached_property
    def instruction_index(self) -> Shortlist:
        return Shortlist.of({key: one.text for key, one in self.instructions.items()})

    def instructions_on(self, day: date) -> dict[str, Instruction]:
        """Return the instructions as that day began; today's, if the history does not go back so far."""
        search = ("rev-list", "-1", "--first-parent", f"--before={day}T00:00:00Z", self.commit)
        commit = self.remote.git.run(*search) or self.commit
        if commit not in self._instructions_at:
            then = dataclasses.replace(self, commit=commit, base=self.remote.repo.snapshot(commit))
            self._instructions_at[commit] = then.instructions
        return self._instructions_at[commit]

    @cached_property
    def _instructions_at(self) -> dict[str, dict[str, Instruction]]:
        """By commit. Each takes a listing of the whole tree, and themes are weighed more than once."""
        return {self.commit: self.instructions}

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.for_repo(self.remote.repo, self.base.config)

    @property
    def names_in_use(self) -> set[str]:
        """The ids that a new lesson or theme cannot take, in lower case."""
        places = (place_of(self.base.layout, path) for path in self.base.files)
        loaded = (place.lesson for place in places if place and place.role == "loaded")
        catalog = self.catalog
        names = *catalog.lessons, *catalog.cases, *catalog.broken, *self.latest, *self.ledger.themes, *loaded
        return {name.lower() for name in names}

    @cached_property
    def refused(self) -> dict[str, str]:
        """The gate's reason, for each open request of ours that it refused and that nobody has edited."""
        reasons = {}
        for request in self.latest.values():
            theme = self.ledger.themes.get(request.id)
            if request.state == "open" and theme and theme.draft and not self.host.is_edited(request):
                refusal = self.host.gate(request).refusal
                if refusal:
                    reasons[request.id] = f"The gate refused it. {self.redactor.for_model(refusal)}"
        return reasons

    def withdraw_refused(self) -> None:
        while self.refused:
            name, reason = self.refused.popitem()
            self.host.withdraw(self.latest[name], reason)
            self.latest[name] = replace(self.latest[name], state="withdrawn")

    @property
    def open_requests(self) -> list[Request]:
        return [one for one in self.latest.values() if one.state == "open" and one.id not in self.refused]

    @property
    def free_places(self) -> int:
        """How many more requests may be opened."""
        return self.base.config.propose.max_open - len(self.open_requests)

    def open_on(self, lessons: set[str]) -> str:
        """Return the branch of an open request that changes one of these lessons, or "".

        A second would conflict.
        """
        for request in self.open_requests:
            paths = self.remote.git.changed(f"{self.commit}...{request.head}")
            if any(owner_of(self.base.layout, path) in lessons for path in paths):
                return request.branch
        return ""


def catch_up(team: Team) -> None:
    """Bring the ledger up to date with what people and the gate have done since the last run."""
    themes = team.ledger.themes
    for lesson in team.catalog.lessons.values():
        themes.setdefault(lesson.id, Theme(lesson.id, "", lesson.destination))
    for request in team.latest.values():
        if request.id not in themes and request.state in ("open", "rejected"):
            themes[request.id] = _theme_of_unknown_request(team, request.id, team.host.gist(request))
    _follow_lost_rejections(team)
    for theme in themes.values():
        if theme.id in team.latest:
            _follow_request(team, theme, team.latest[theme.id])
        elif theme.state == "open":
            theme.reject("Its branch was deleted.")
        _follow_default_branch(team, theme)
        theme.follow_settings(team.base.config)


def _theme_of_unknown_request(team: Team, name: str, gist: Gist | None) -> Theme:
    """Make a theme for a request that the ledger has never seen, so that nothing repeats it."""
    theme = Theme(name, name.replace("-", " "), "standard")
    if gist:
        _describe(team, theme, gist)
        theme.weigh(gist.sessions)
    return theme


def _follow_lost_rejections(team: Team) -> None:
    """Take from the reviewers' records each rejection whose request the host no longer knows."""
    decided = (one for one in read_reviews(team.remote) if one.decision != "skipped")
    for name, review in {one.request.rpartition(".")[0]: one for one in decided}.items():
        if review.decision == "rejected" and name not in team.latest and ID.fullmatch(name):
            theme = team.ledger.themes.get(name) or _theme_of_unknown_request(team, name, review.gist)
            team.ledger.themes[name] = theme
            if theme.state != "merged":
                theme.follow_request(clip(review.request, 200), "rejected", review.reason)


def _follow_request(team: Team, theme: Theme, request: Request) -> None:
    state = "withdrawn" if request.id in team.refused else request.state
    reason = team.refused.get(request.id, request.reason)
    theme.follow_request(request.key, state, reason and team.redactor.for_model(reason))


def _follow_default_branch(team: Team, theme: Theme) -> None:
    if lesson := team.catalog.lessons.get(theme.id):
        # A formatter rewords nothing. 0.1.0 stored the hash of the exact text, which holds while that does.
        exact = fingerprint(lesson.advice)
        theme.follow_lesson(exact if theme.advice_hash == exact else fingerprint(lesson.meaning))
        _describe(team, theme, Gist.of(lesson))
    elif theme.state == "merged" and theme.lesson == theme.id and theme.id not in team.catalog.broken:
        theme.reject("It was merged, and later removed.")
    theme.follow_instructions(team.instructions)


def _describe(team: Team, theme: Theme, gist: Gist) -> None:
    theme.describe(team.redactor.for_model(gist.summary), gist.destination)
    theme.add_signatures(gist.signatures)
