"""A pull request on the GitHub stand-in, and the gate's workflow on it."""

import json
import os
from dataclasses import dataclass

from lessonloop.attempts import team_past
from lessonloop.hosts.github_runs import GATE_WORKFLOW
from tests.gate.artifacts import Artifacts
from tests.gate.lessons import CONFIG, merged
from tests.support.environment import PROJECT
from tests.support.project import Project

WEEKLY = ".github/workflows/lessonloop-weekly.yml"
_SHIPPED = (GATE_WORKFLOW, WEEKLY, ".github/lessonloop/action.yml")


@dataclass
class Pull:
    project: Project
    artifacts: Artifacts
    number: int = 7

    @classmethod
    def first(cls, project, artifacts):
        pull = cls(project, artifacts)
        pull.onto_main({path: (PROJECT / path).read_bytes() for path in _SHIPPED} | {CONFIG: "format: 1\n"})
        return pull

    def another(self, number):
        clone = self.artifacts.api.remote.clone(self.project.root.with_name(f"pull-{number}"))
        clone.git("switch", "-c", f"lesson-{number}")
        return Pull(clone, self.artifacts, number)

    def onto_main(self, files):
        """Merge something first, and start from there."""
        self.project.git("switch", "main")
        merged(self.project, files)
        self.project.git("push")
        self.project.git("switch", "-C", f"lesson-{self.number}")

    def push(self, files):
        head = merged(self.project, files)
        self.project.git("push", "origin", "HEAD")
        return head

    def begin(self, **options):
        return self.artifacts.begin(self.project.git("rev-parse", "HEAD"), **options)

    def job(self, name, run=None, context=None, **options):
        usual = {
            "github.event_name": "pull_request",
            "github.ref": f"refs/pull/{self.number}/merge",
            "github.base_ref": "main",
            "secrets.ANTHROPIC_API_KEY": os.environ.get("ANTHROPIC_API_KEY", ""),
        }
        return self.artifacts.job(run or self.begin(), name, self.project, usual | (context or {}), **options)

    def cases(self, run=None, shard=1, context=None, **options):
        """Run the plan, and then one shard as the plan has it."""
        run = run or self.begin()
        plan = self.job("plan", run, context)
        assert plan.code == 0, plan.log
        planned = {f"needs.plan.outputs.{name}": value for name, value in plan.outputs.items()}
        matrix = {"matrix.shard": shard, "strategy.job-total": len(json.loads(plan.outputs["shards"]))}
        return self.job("cases", run, (context or {}) | planned | matrix, **options)

    @property
    def past(self):
        return team_past(self.project.repo, "origin/main")

    @property
    def spent(self):
        return sum(claim.dollars for claim in self.past.spending())
