"""A team of eight over four weeks, through the workflows' own `run` steps."""

import itertools
import os
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from lessonloop.core.state import Enrolment
from lessonloop.counts import Counts, Day, LessonDay
from lessonloop.hosts.github_runs import GATE_WORKFLOW as GATE
from lessonloop.hosts.github_runs import with_code
from tests.gate.artifacts import Artifacts
from tests.propose.shop import (
    BUILD,
    build_failure,
    configure,
    guard_against,
    ledger,
    never,
    script_writer,
    states,
    tool_named,
    writing_case,
)
from tests.support.environment import DUMMY_KEY, PROJECT
from tests.support.laptop import add_proposal
from tests.support.proposals import drafted, judge, proposal, share
from tests.support.workflow import read_workflow

WEEKLY = ".github/workflows/lessonloop-weekly.yml"
FIRST_MONDAY = datetime(2030, 1, 7, 6, tzinfo=UTC)
INSTALLED = """#!{python}
import os, time_machine
from lessonloop.cli import main
with time_machine.travel(float(os.environ["SIMULATED_TIME"])):
    main()
"""
"""The real program, on the test's clock."""


class Company:
    def __init__(self, hub, model_api, folder):
        self.hub, self.model_api, self.folder = hub, model_api, folder
        self.serial = itertools.count()
        self.artifacts = Artifacts(hub)
        self.laptops = [self.checkout() for _ in range(8)]
        program = folder / "bin" / "lessonloop"
        program.parent.mkdir()
        program.write_text(INSTALLED.format(python=sys.executable))
        program.chmod(0o755)
        os.environ["PATH"] = f"{program.parent}{os.pathsep}{os.environ['PATH']}"

    def checkout(self):
        return self.hub.remote.clone(self.folder / f"clone-{next(self.serial)}")

    def shares(self, person, *proposals):
        laptop = self.laptops[person]
        for one in proposals:
            add_proposal(Enrolment.create(laptop.repo), one, [f"session-{next(self.serial)}"])
        laptop.run("share", "--yes")

    def job(self, workflow, name, checkout, **context):
        artifact = self.folder / "drafts.json"
        uses = {
            "actions/upload-artifact": lambda given: shutil.copy(given["path"], artifact),
            "actions/download-artifact": lambda given: _download(artifact, Path(given["path"])),
        }
        context |= {
            "github.token": os.environ["GITHUB_TOKEN"],
            "github.server_url": self.hub.url,
            "secrets.ANTHROPIC_API_KEY": DUMMY_KEY,
        }
        now = {"SIMULATED_TIME": str(datetime.now(UTC).timestamp())}
        run = self.artifacts.begin(self.hub.remote.git("rev-parse", "main"), workflow)
        return self.artifacts.job(run, name, checkout, context, now, uses)

    def weekly(self):
        refs, calls = self.hub.remote.git("for-each-ref"), len(self.hub.requests)
        draft = self.job(WEEKLY, "draft", self.checkout())
        assert draft.code == 0, draft.log
        assert self.hub.remote.git("for-each-ref") == refs
        assert {method for method, *_ in self.hub.requests[calls:]} == {"GET"}
        asked = len(self.model_api.requests)
        publish = self.job(WEEKLY, "publish", self.checkout())
        assert publish.code == 0, publish.log
        assert len(self.model_api.requests) == asked
        assert len(self.waiting) <= 5
        return publish.summary

    @property
    def waiting(self):
        return {one.branch.removeprefix("lessonloop/"): one for one in self.hub.pulls if one.state == "open"}

    def gate(self, pull):
        checkout = self.checkout()
        checkout.git("merge", "--no-edit", f"origin/{pull.branch}")
        event = {"event_name": "pull_request", "base_ref": "main", "event.repository.default_branch": "main"}
        context = {f"github.{name}": value for name, value in event.items()}
        plan = self.job(GATE, "plan", checkout, **context).outputs
        context |= {f"needs.plan.outputs.{name}": value for name, value in plan.items()}
        return self.job(GATE, "cases", checkout, **context, **{"matrix.shard": 1, "strategy.job-total": 1})


def _download(artifact, folder):
    folder.mkdir()
    shutil.copy(artifact, folder)


def script_models(model_api):
    def draft(request):
        if "Destination: standard" in request.question:
            return drafted("Keep `money` in whole cents.", writing_case("cents"))
        return guard_against("float" if "<existing>" in request.question else tool_named(request.question))

    model_api.answer("Matches", judge(tool_named))
    model_api.answer("Drafted", draft)
    script_writer(model_api, "whole cents", "cents")


def week(number):
    return time_machine.travel(FIRST_MONDAY + timedelta(weeks=number))


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_eight_people_over_four_weeks(shop, hub, model_api, tmp_path):
    configure(shop, "propose: {rota: [reviewer, lead]}")
    script_models(model_api)
    hub.page_size = 2
    company = Company(hub, model_api, tmp_path)
    money, tools = "keep-money-in-cents", ["pip", "npm", "yarn", "conda"]

    with week(0):  # Six lessons earn a place, and there are five.
        for person in range(8):
            common = build_failure() if person < 4 else proposal("Keep `money` in cents.")
            guard = never(tools[person % 4], wording="Never run {}." if person < 4 else "Keep off {}.")
            company.shares(person, common, guard, never(f"own{person}"))
        share(shop, "stranger", never("rm", paths=("../../.ssh/config",)))
        hub.rate_limit(times=2)
        summary = company.weekly()
        assert "24 proposals (14 new ideas, 10 adding to known ones); 5 drafted" in summary
        assert "leads outside" in summary
        assert set(list(company.waiting)[:2]) == {BUILD, money}
        assert all(pull.reviewers == hub.pulls[0].reviewers != [] for pull in hub.pulls)

        build, standard = company.waiting[BUILD], company.waiting[money]
        rejected, refused, edited = hub.pulls[2:]
        gate = company.gate(build)
        assert (gate.code, "proven" in gate.summary) == (0, True), gate.log
        hub.merge(standard.number)
        hub.merge(build.number)
        hub.close_pull(rejected.number, comment="The old service needs it.")
        hub.approve_run(refused.number)
        verdict = with_code("It blocks nothing.", "does-not-help")
        hub.finish_run(refused.number, "failure", [("Any title", verdict)])
        edit = hub.edit_in_browser(edited.branch, {"README.md": "Edited by a reviewer."})
        tool = tool_named(rejected.body.partition("Never run")[2])

    with week(1):  # The sixth gets its turn. What was merged or rejected comes up again, and stays away.
        company.shares(0, never(tool, wording="No {}, please."))
        company.shares(7, build_failure("Sources first."))
        hub.refuse("POST", r"pulls/\d+/requested_reviewers", 422)
        assert "2 proposals (0 new ideas, 2 adding to known ones); 1 drafted" in company.weekly()
        assert list(company.waiting.values()) == [edited, hub.pulls[5]]
        assert (edited.head, refused.state) == (edit, "closed")
        assert hub.pulls[5].reviewers not in ([], build.reviewers)
        hub.merge(6)
        hub.merge(edited.number)

    with week(2):
        assert "Nothing has arrived" in company.weekly()
        assert not company.waiting

    with week(3):  # The rejected lesson's evidence has doubled, and the standard keeps being broken.
        company.shares(1, never(tool, wording="Leave {} alone."))
        repeats = Day(lessons={money: LessonDay(loaded=9, repeats_loaded=3)})
        share(shop, "counts", counts=Counts(1, {datetime.now(UTC).date(): repeats}))
        company.weekly()
        escalation, second_try = company.waiting.values()
        assert escalation.title == f"Strengthen {money}"
        assert (second_try.branch, "The old service needs it." in second_try.body) == (rejected.branch, True)

    assert sorted(states(shop).values()) == ["failed", *["merged"] * 4, *["open"] * 2, *["waiting"] * 8]
    assert len(ledger(shop).weeks) == 4


def test_the_job_with_the_key_cannot_write_and_the_job_that_writes_has_no_key():
    jobs = read_workflow(PROJECT / WEEKLY)["jobs"]
    assert set(jobs["draft"]["permissions"].values()) == {"read"}
    assert "ANTHROPIC" not in str(jobs["publish"])
