"""A scratch team that runs the loop on a history, from `init` to `gate`."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import yaml

from benchmarks.lesson_yield.machine import Machine, StepFailed
from benchmarks.lesson_yield.records import (
    LEDGER,
    Records,
    read_ledger,
    state_of,
    waits_for_an_agent,
    work_waiting,
)
from lessonloop.core.git import Git
from lessonloop.core.repo import Repo

_MAX_OPEN = 1000
_MAX_WEEKS = 12
COULD_NOT_RUN = 3


class Team:
    def __init__(self, folder, model, name="ci"):
        self.folder, self.model = folder, model
        self.remote = folder / "remote.git"
        self.ci = Machine(folder / name, model)
        self.records = Records()
        self.day = 0

    def set_up(self, repository, commit):
        """Raises `StepFailed`, since nothing can run without it."""
        ci = self.ci
        ci.git("config", "--global", "safe.directory", "*")  # the repository may belong to another user
        commit = ci.git("-C", repository, "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
        ci.git("init", "--bare", self.remote)
        ci.git(
            "-C",
            self.remote,
            "fetch",
            "--no-tags",
            "--update-shallow",
            repository,
            f"{commit}:refs/heads/main",
        )
        ci.git("clone", self.remote, ".")
        self.lay_out(propose={"max_open": _MAX_OPEN})
        return commit

    def lay_out(self, **settings):
        """Push what `init` writes, with these sections of the settings changed."""
        ci = self.ci
        if ci.attempt("init", "--yes").returncode:  # a name such as hooks/ is taken
            ci.lessonloop("init", "--yes", "--dir", ".lessonloop")
        self._configure(settings)
        # The workflows and their wheel hold a hash of the product's code, which the drafter would be shown.
        ci.git("add", "--all", "--force", "--", ".", ":!.github")
        ci.git("commit", "--message", "Add lessonloop")
        ci.git("clean", "-dfx", "--", ".github")
        ci.git("push", "origin", "main")

    def run(self, people, days, agent_runs):
        laptops = [Machine(self.folder / "laptops" / person, self.model) for person in people]
        with ThreadPoolExecutor(len(laptops)) as pool:
            list(pool.map(lambda laptop: self._run_laptop(laptop, people[laptop.name], days), laptops))
        for laptop in laptops:
            self.records.add_laptop(laptop, people[laptop.name])
        self.day = days
        # First with no agent in any case, so that the cost before agent runs is known.
        ledger = self._propose(agent_runs=False)
        weeks = ledger.get("weeks", {}).values()
        self.records.dollars += sum(week.get("dollars", {}).get("propose", 0) for week in weeks)
        if agent_runs:
            self.prove()
        else:
            self._gate_requests(agent_runs=False)
        self.records.outages.sort()
        return self.records

    def prove(self):
        """Draft, try and gate whatever is due, with agent runs."""
        self.records.agent_runs = True
        self._propose(agent_runs=True)
        self._gate_requests(agent_runs=True)

    def _configure(self, sections):
        path = self.ci.clone / Repo.find(self.ci.clone).snapshot().layout.config
        settings = yaml.safe_load(path.read_bytes())
        for name, values in sections.items():
            settings.setdefault(name, {}).update(values)
        path.write_text(yaml.safe_dump(settings), "utf-8")

    def replace_ledger(self, ledger):
        git = Git(self.remote)
        commit = git.commit([LEDGER], {"ledger.json": json.dumps(ledger).encode()}, "Change the ledger")
        git.run("update-ref", LEDGER, commit)

    def _gate_requests(self, agent_runs):
        for name, theme in self.records.themes.items():
            if state_of(theme) == "open":
                with self._noting_an_outage(self.ci, "gate"):
                    self._gate(name, agent_runs)

    def _run_laptop(self, laptop, sessions, days):
        with self._noting_an_outage(laptop, "install"):
            laptop.git("clone", self.remote, ".")
            laptop.enrol()
            with self._noting_an_outage(laptop, "extract"):
                self._extract(laptop, sessions, days)
            laptop.lessonloop("share", "--yes", day=days - 1)

    def _extract(self, laptop, sessions, days):
        # A session's subagents have a folder of the same name.
        paths = [path for session in sessions for path in (session, session.with_suffix("")) if path.exists()]
        waiting = None
        for day in range(days):
            _progress(f"{laptop.name}: extract, day {day + 1}")
            laptop.lessonloop("extract", *paths, day=day)
            before, waiting = waiting, work_waiting(laptop)
            if waiting in ([], before):
                return

    def _propose(self, agent_runs):
        """Week after week, until one changes nothing."""
        ledger = {}
        with self._noting_an_outage(self.ci, "propose"):
            for _ in range(_MAX_WEEKS):
                _progress(f"{self.ci.name}: propose, day {self.day + 1}")
                done = self.ci.attempt("propose", day=self.day, agent_runs=agent_runs)
                self.day += 7
                ledger = read_ledger(self.ci)
                before, self.records.themes = self.records.themes, ledger.get("themes", {})
                if done.returncode and not self._lacked_only_an_agent(done, agent_runs):
                    raise StepFailed("propose", done)
                left = [one for one in self.records.themes.values() if state_of(one) in ("waiting", "ready")]
                can_go_on = any(agent_runs or not waits_for_an_agent(theme) for theme in left)
                if not can_go_on or self.records.themes == before:
                    break
        return ledger

    def _lacked_only_an_agent(self, done, agent_runs):
        themes = self.records.themes.values()
        return (
            done.returncode == COULD_NOT_RUN
            and not agent_runs
            and not self.model.is_open_for(self.ci.asker("propose"))
            and all(theme.get("compared", True) for theme in themes)
            and any(map(waits_for_an_agent, themes))
        )

    def _gate(self, name, agent_runs):
        _progress(f"{self.ci.name}: gate, {name}")
        self.ci.git("fetch", "origin")
        self.ci.git("switch", "--detach", f"origin/lessonloop/{name}")
        done = self.ci.attempt("gate", "--base", "origin/main", "--json", day=self.day, agent_runs=agent_runs)
        try:
            self.records.reports[name] = json.loads(done.stdout)
        except ValueError:
            raise StepFailed("gate", done) from None
        if done.returncode == COULD_NOT_RUN:
            raise StepFailed("gate", done)

    @contextmanager
    def _noting_an_outage(self, machine, step):
        try:
            yield
        except StepFailed as failure:
            is_open = self.model.is_open_for(machine.asker(step))
            cause = f"`{step}` has a request with no answer." if is_open else failure
            self.records.outages.append(f"{machine.name}: {cause}")


def _progress(line):
    sys.stderr.write(f"{line}\n")
