"""`lessonloop init`: lays out a repository, or upgrades what an earlier `init` laid out."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import msgspec

from lessonloop.core.agents import TITLES, agents_named
from lessonloop.core.config import read_config
from lessonloop.core.errors import BadFile, Refused, WrongUsage
from lessonloop.core.files import Changes, is_within
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.links import Links
from lessonloop.core.manifest import MANIFEST, Manifest, own_version, read_manifest
from lessonloop.core.meaning import is_same
from lessonloop.core.repo import Repo, Snapshot, refuse_links, warn_if_ignored
from lessonloop.core.state import Enrolment
from lessonloop.core.style import Style
from lessonloop.core.terminal import confirm, count, say, warn
from lessonloop.lessons.instructions import NOTE_SKILL, NOTE_SKILL_PATH
from lessonloop.lessons.registration import SETTINGS, hook_files, with_hooks
from lessonloop.lessons.schemas import with_header, without_dangling_header
from lessonloop.models.credentials import find_credentials
from lessonloop.models.kinds import Family
from lessonloop.setup.agents import agents_seen_in, registration_changes, registration_files, script_for
from lessonloop.setup.copies import SCHEMAS, available_copies, copies_of
from lessonloop.setup.folders import choose_layout, why_taken
from lessonloop.setup.install import register, registered_settings
from lessonloop.setup.next_steps import credentials_step, next_steps
from lessonloop.setup.owned import checksum, unedited
from lessonloop.setup.package import Package, find_package
from lessonloop.setup.recipes import propose_setup
from lessonloop.setup.settings import STARTER, with_agents, with_setup
from lessonloop.setup.skills import offer_skills
from lessonloop.setup.workflows import with_package, workflow_files


@dataclass(frozen=True)
class InitOptions:
    folder: str | None = None
    credentials: Family | None = None
    agents: str | None = None
    copies: tuple[str, ...] = ()
    adopt_skills: bool | None = None
    """None leaves it to the person."""
    upgrade: bool = False
    yes: bool = False


def init(repo: Repo, options: InitOptions) -> None:
    layout, earlier = choose_layout(repo, options.folder), read_manifest(repo.read(MANIFEST))
    folders = (layout.evals, layout.path("extractor"), layout.path("hooks"), ".github")
    tree = repo.checkout()
    links = Links.find(tree, layout.folders)
    files = (POINTER, SETTINGS, MANIFEST, NOTE_SKILL_PATH, *registration_files(), *_listed(earlier))
    present = links.read(tree, [*files, *folders])
    plan = _InitPlan(repo, Snapshot(layout, present, links), earlier, options, find_package(repo))
    plan.refuse_another_build()
    changes, is_new = links.for_git(plan.changes()), POINTER not in present
    refuse_links(repo, changes)
    if is_new and options.folder is None and layout.folder:
        say(f"{why_taken(repo, Layout())} So the folders go in `{layout.folder}/`. --dir names another.")
    for warning in plan.warnings():
        warn(warning)
    if changes:
        _show_changes(changes, plan.before)
        if plan.adds_setup:
            say(f"`gate.setup`, from your lock files: {plan.setup}")
        confirm(f"Change {count(len(changes), 'file')} in {repo.root}?", yes=options.yes)
        repo.apply(changes)
    if Enrolment.find(repo):  # both registrations must hold the same text, or each hook fires twice
        register(repo, registered_settings(repo))
    has_adopted = (is_new or options.adopt_skills) and offer_skills(
        repo, options.adopt_skills, yes=options.yes
    )
    if is_new:
        say(next_steps(layout, plan.credentials))
    else:
        say("Commit these files." if changes or has_adopted else "Nothing to change.")
        if plan.credentials != (earlier.credentials or "anthropic"):
            say(credentials_step(plan.credentials))
    _speak_of_agents(repo, plan)
    needed = [POINTER, SETTINGS, MANIFEST, layout.config, *plan.offered, *registration_files(plan.agents)]
    needed = list(map(links.stored, needed))
    warn_if_ignored(repo, [*needed, *links.leading_to(needed)])


def _speak_of_agents(repo: Repo, plan: "_InitPlan") -> None:
    if plan.options.agents is not None:
        say("Run `lessonloop sync` to pass on the lessons that you have, then `lessonloop doctor`.")
    elif plan.agents == ("claude-code",) and (seen := agents_seen_in(repo)):
        titles = ", ".join(TITLES[agent] for agent in seen)
        say(f"There are files for {titles} here. To give them the lessons too:")
        say(f"  lessonloop init --agents {','.join(seen)}")


def installed_files(repo: Repo) -> dict[str, bool]:
    """The files in the manifest that are still there, and whether each is as `init` left it."""
    manifest = read_manifest(repo.read(MANIFEST))
    files = repo.read(*_listed(manifest))
    kept = unedited(manifest, files)
    return {path: path in kept for path in manifest.files if path in files}


@dataclass
class _InitPlan:
    """What one run of `init` writes and deletes."""

    repo: Repo
    before: Snapshot
    earlier: Manifest
    options: InitOptions
    package: Package

    @cached_property
    def credentials(self) -> Family:
        for family in get_args(Family):
            if family == (self.options.credentials or self.earlier.credentials):
                return family  # type: ignore[no-any-return]
        # The workflows of format 1 took an API key, whatever the person who upgrades them uses.
        found = find_credentials() if self.earlier.format > 1 else None
        return found.kind.family if found else "anthropic"

    @cached_property
    def agents(self) -> tuple[str, ...]:
        path = self.before.layout.config
        try:
            agents = read_config(path, self._config("")).agents
        except BadFile:
            if self.options.agents is None and not self.before.files.keys() & script_for(
                self.before.layout, TITLES
            ):
                return ("claude-code",)  # nothing here needs the settings
            raise
        if self._asked_agents and agents != self._asked_agents:
            raise Refused(
                f"{path} is written in a way that an edit would damage.",
                "Set `agents` there yourself, and run `lessonloop sync`.",
            )
        return agents

    @cached_property
    def _asked_agents(self) -> tuple[str, ...]:
        try:
            return () if self.options.agents is None else agents_named([self.options.agents])
        except ValueError as problem:
            raise WrongUsage(f"{problem}.", "Separate the names with commas.") from None

    @cached_property
    def unedited(self) -> set[str]:
        return unedited(self.earlier, self.before.files)

    @cached_property
    def offered(self) -> dict[str, bytes]:
        """The files that the manifest lists. A copy stays among them for as long as the team keeps it."""
        wanted = self.earlier.files.keys() & self.before.files.keys()
        wanted -= self.unedited if self.earlier.format == 1 else set()
        copies = {
            path: content
            for files in available_copies(self.before).values()
            for path, content in files.items()
            if path in wanted
        }
        own = {**self._own_files(self.credentials), **script_for(self.before.layout, self.agents)}
        return own | copies | copies_of(self.before, self.options.copies)

    def refuse_another_build(self) -> None:
        """Of two builds with one version, only a person knows which is the newer."""
        earlier = self.earlier
        if (
            self.options.upgrade
            or earlier.version != own_version()
            or earlier.credentials not in get_args(Family)
        ):
            return
        own = self._own_files(earlier.credentials)  # type: ignore[arg-type]
        if any(
            checksum(path, content) != earlier.files.get(path)
            for path, content in own.items()
            if path != NOTE_SKILL_PATH
        ):
            raise Refused(
                f"Another build of lessonloop {earlier.version} set this repository up, and it may be newer.",
                "Install the newest lessonloop, then run `lessonloop init --upgrade`; nothing was changed.",
            )

    def changes(self) -> Changes:
        """The pointer comes first and the manifest last, so that a killed run is finished by the next."""
        layout, present = self.before.layout, self.before.files
        wanted: dict[str, bytes | None] = {POINTER: layout.pointer()}
        wanted |= {path: self._upgraded(path) for path in self.offered}
        wanted[SETTINGS] = with_hooks(present.get(SETTINGS, b""), layout)
        wanted |= {path: self._retired(path) for path in sorted(self._no_longer_offered)}
        wanted[layout.config] = self._config(self.setup)
        wanted = {path: new for path, new in wanted.items() if not is_same(path, present.get(path), new)}
        wanted |= self._schema_headers(self.before.changed(wanted))
        wanted |= registration_changes(self.repo, layout, self.agents)
        manifest = self._manifest()
        return wanted if is_same(MANIFEST, present.get(MANIFEST), manifest) else wanted | {MANIFEST: manifest}

    def warnings(self) -> list[str]:
        kept = [
            f"Kept your version of {path}. To get the shipped one, delete it and run this again."
            for path, content in self.offered.items()
            if checksum(path, content) != self.earlier.files.get(path)
            and not is_same(path, content, self._upgraded(path))
        ]
        retired = [
            f"Kept your version of {path}, which lessonloop no longer needs. You can delete it."
            for path in sorted(self._no_longer_offered - self.unedited)
        ]
        linked = f"Left out {NOTE_SKILL_PATH}, which lies behind a link that lessonloop cannot write through."
        return [*kept, *retired, *([] if NOTE_SKILL_PATH in self.offered else [linked])]

    @cached_property
    def _no_longer_offered(self) -> set[str]:
        listed = self.earlier.files.keys() & self.before.files.keys()
        return listed - self.offered.keys() - {self.before.layout.config}

    def _own_files(self, credentials: Family) -> dict[str, bytes]:
        note = {} if self.before.links.barrier(NOTE_SKILL_PATH) else {NOTE_SKILL_PATH: NOTE_SKILL}
        for_github = {
            path: self._style.requoted(content) if path.endswith(".yml") else content
            for path, content in workflow_files(self.package, credentials).items()
        }
        return hook_files(self.before.layout) | note | for_github

    @cached_property
    def _style(self) -> Style:
        is_shown = self.before.layout.config in self.before.files.keys() - self.unedited
        return self.before.style if is_shown else Style.asked_for_in(self.repo.root)

    def _upgraded(self, path: str) -> bytes:
        if path not in self.before.files or path in self.unedited:
            return self.offered[path]
        return self._edited(path)

    def _retired(self, path: str) -> bytes | None:
        return None if path in self.unedited else self._edited(path)

    def _edited(self, path: str) -> bytes:
        """The team's version. A workflow must still name a lessonloop that is there."""
        content = self.before.files[path]
        return with_package(content, self.package) if path.endswith(".yml") else content

    @cached_property
    def setup(self) -> str:
        return propose_setup(self.repo)

    @property
    def adds_setup(self) -> bool:
        return self._config(self.setup) != self._config("")

    def _config(self, setup: str) -> bytes:
        path = self.before.layout.config
        starter = self._style.requoted(STARTER)
        content = starter if path in self.unedited else self.before.files.get(path, starter)
        content = with_agents(path, content, self._asked_agents) if self._asked_agents else content
        # In format 1 a blank `setup` was our default. Since then it is the team's choice.
        return with_setup(path, content, setup, even_if_blank=self.earlier.format == 1)

    def _schema_headers(self, after: Snapshot) -> Changes:
        layout = after.layout
        cases = (p for p in after.files if is_within(p, layout.evals) and re.search(r"(?i)/case\.ya?ml$", p))
        edit = with_header if SCHEMAS in self.options.copies else without_dangling_header
        edited = {path: edit(after, path) for path in (layout.config, *cases)}
        return {path: content for path, content in edited.items() if content != after.files[path]}

    def _manifest(self) -> bytes:
        files = {path: checksum(path, self.offered[path]) for path in sorted(self.offered)}
        manifest = Manifest(version=own_version(), credentials=self.credentials, files=files)
        return f"{self.before.style.json(msgspec.to_builtins(manifest))}\n".encode()


def _listed(manifest: Manifest) -> list[str]:
    """The manifest's paths, but for any that would lead out of the work tree."""
    return [path for path in manifest.files if not re.search(r"(?i)^/|(^|/)\.(\.|git)(/|$)|[\\:]", path)]


def _show_changes(changes: Changes, before: Snapshot) -> None:
    for path, content in sorted(changes.items()):
        is_there = before.links.loaded(path) in before.files
        say(f"  {'remove' if content is None else 'update' if is_there else 'create'} {path}")
