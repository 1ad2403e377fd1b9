"""A scratch team that runs the loop on a history, from `init` to `gate`."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import yaml

from benchmarks.lesson_yield.machine import Machine, StepFailed
from benchmarks.lesson_yield.records import (
    Records,
    read_ledger,
    state_of,
    waits_for_an_agent,
    work_waiting,
)

_MAX_OPEN = 1000
_MAX_WEEKS = 12
COULD_NOT_RUN = 3


class Team:
    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.remote = folder / "remote.git"
        self.ci = Machine(folder / "ci", model)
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
        nested = ci.attempt("init", "--yes").returncode != 0  # a name such as hooks/ is taken
        if nested:
            ci.lessonloop("init", "--yes", "--dir", ".lessonloop")
        path = ci.clone / (".lessonloop" if nested else "") / "extractor" / "config.yaml"
        settings = yaml.safe_load(path.read_bytes())
        settings.setdefault("propose", {})["max_open"] = _MAX_OPEN
        path.write_text(yaml.safe_dump(settings), "utf-8")
        # The workflows and their wheel hold a hash of the product's code, which the drafter would be shown.
        ci.git("add", "--all", "--force", "--", ".", ":!.github")
        ci.git("commit", "--message", "Add lessonloop")
        ci.git("clean", "-dfx", "--", ".github")
        ci.git("push", "origin", "main")
        return commit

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
        self.records.agent_runs = agent_runs
        if agent_runs and any(map(waits_for_an_agent, self.records.themes.values())):
            self._propose(agent_runs=True)
        for name, theme in self.records.themes.items():
            if state_of(theme) == "open":
                with self._noting_an_outage(self.ci, "gate"):
                    self._gate(name, agent_runs)
        self.records.outages.sort()
        return self.records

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
                _progress(f"ci: propose, day {self.day + 1}")
                done = self._in_ci("propose", agent_runs=agent_runs)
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
        _progress(f"ci: gate, {name}")
        self.ci.git("fetch", "origin")
        self.ci.git("switch", "--detach", f"origin/lessonloop/{name}")
        done = self._in_ci("gate", "--base", "origin/main", "--json", agent_runs=agent_runs)
        try:
            self.records.reports[name] = json.loads(done.stdout)
        except ValueError:
            raise StepFailed("gate", done) from None
        if done.returncode == COULD_NOT_RUN:
            raise StepFailed("gate", done)

    def _in_ci(self, *args, agent_runs):
        """A step that lacked an agent's turn starts again from the same refs, as a replay would."""
        before = self._refs()
        while True:
            done = self.ci.attempt(*args, day=self.day, agent_runs=agent_runs)
            if not self.model.wait_for_turns():
                return done
            for ref in self._refs():
                change = (ref, before[ref]) if ref in before else ("-d", ref)
                self.ci.git("-C", self.remote, "update-ref", *change)

    def _refs(self):
        listed = self.ci.git("-C", self.remote, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in listed.splitlines())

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
