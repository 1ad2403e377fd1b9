"""A scratch home with a clone, on which the installed `lessonloop` runs on a simulated day."""

import hashlib
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks._measure import LESSONLOOP
from tests.support.environment import CLAUDE, scratch_environment

START = datetime(2027, 1, 4, 9, tzinfo=UTC)
"""Fixed, since the extractor is told the date."""

_LAUNCHER = Path(__file__).with_name("launcher.py")


class StepFailed(Exception):
    def __init__(self, step, done):
        said = " ".join((done.stderr.strip() or done.stdout.strip()).splitlines()[-2:])
        super().__init__(f"`{step}` exited with {done.returncode}: {said}")


class Machine:
    def __init__(self, home, model):
        self.name, self.home, self.clone, self.model = home.name, home, home / "project", model
        self.id = hashlib.sha256(self.name.encode()).hexdigest()[:16]
        """Its name in the inbox."""
        self.state = home / "state" / "repositories" / self.id
        self.environment = scratch_environment(home) | {
            "USER": self.name,  # which the redactor hides
            "PYTHONHASHSEED": "0",
            "TZ": "UTC",
            **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), START.isoformat()),
        }
        self.clone.mkdir()

    def git(self, *args):
        done = self._run(["git", *args], f"git {' '.join(map(str, args))}")
        if done.returncode:
            raise StepFailed(f"git {args[0]}", done)
        return done.stdout.strip()

    def attempt(self, *args, day=0, agent_runs=False):
        now = (START + timedelta(day)).timestamp()
        model = {
            "ANTHROPIC_API_KEY": self.model.key,
            "ANTHROPIC_BASE_URL": self.model.url_for(self.asker(args[0])),
        }
        client = {"LESSONLOOP_CLAUDE": str(CLAUDE)} if agent_runs else {}
        # -P keeps the clone, which is somebody else's code, off the import path.
        command = [sys.executable, "-P", _LAUNCHER, now, LESSONLOOP, *args]
        return self._run(command, f"lessonloop {' '.join(map(str, args))}  # day {day + 1}", model | client)

    def lessonloop(self, *args, day=0):
        done = self.attempt(*args, day=day)
        if done.returncode:
            raise StepFailed(args[0], done)

    def asker(self, step):
        return f"{self.name}: {step}"

    def enrol(self):
        """The inbox is read in the order of the laptops' ids, so the random one is replaced."""
        self.lessonloop("install", "--yes", "--no-schedule")
        marker = self.clone / ".git" / "lessonloop-state"
        Path(os.fsdecode(marker.read_bytes())).rename(self.state)
        marker.write_bytes(os.fsencode(self.state))

    def _run(self, command, title, variables=None):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.clone,
            env=self.environment | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        with (self.home / "commands.log").open("a", encoding="utf-8") as log:
            log.write(f"$ {title}\n{done.stdout}{done.stderr}exit {done.returncode}\n\n")
        return done
