import shutil
from datetime import UTC, datetime, timedelta

import time_machine

from lessonloop import ledger
from lessonloop.core.config import Share
from lessonloop.hosts.remote import Remote
from tests.support.lesson_requests import guard, open_request
from tests.support.proposals import proposal, share


def test_a_set_up_that_was_never_merged(loop, tmp_path):
    loop.project.publish(tmp_path / "remote.git").git("update-ref", "refs/heads/main", "main^")
    loop.finds("weekly job", "not on main", "merge")


def test_a_weekly_job_that_does_not_run(loop, on_github):
    assert loop.says("weekly job", days_later=7) == "ok"
    assert "never run. Run `gh workflow run lessonloop-weekly.yml" in loop.says("weekly job", days_later=8)
    with time_machine.travel(datetime.now(UTC) + timedelta(days=8)):
        loop.project.run("propose")
    assert loop.says("weekly job", days_later=15) == "ok"
    assert "last ran in" in loop.says("weekly job", days_later=23)


def test_without_github_the_weekly_job_is_missed_only_when_proposals_wait(loop):
    assert loop.says("weekly job", days_later=8) == "ok"
    share(loop.project, "one", proposal("Dates have a zone."))
    assert "`lessonloop propose`" in loop.says("weekly job", days_later=8)


def test_a_weekly_workflow_that_fails(loop, on_github):
    on_github.weekly_runs = ["failure"]
    loop.finds("weekly job", "ended as failure", "gh run view 7 --log-failed")


def test_pull_requests_that_nobody_reads(loop, on_github):
    open_request(loop.project, "no-conda", guard("conda"))
    assert loop.says("reviewing", days_later=7) == "ok"
    assert "no-conda. Run `lessonloop review`" in loop.says("reviewing", days_later=8)
    on_github.close_pull(1)
    assert loop.says("reviewing", days_later=8) == "ok"


def test_repository_settings(loop, on_github):
    with on_github.acting_as("reviewer"):
        assert loop.says("GitHub settings").startswith("unchecked")
    on_github.settings.required_checks = ()
    on_github.settings.secrets = ()
    loop.finds(
        "GitHub settings", "`lessonloop gate` is not a required check", "gh secret set ANTHROPIC_API_KEY"
    )


def test_what_the_audit_flagged(loop):
    flagged = ledger.Audited(ledger.today(), "", "stopped-working", flags=("Its case fails.",))
    audits = {"cents": flagged, "taken-out": flagged}
    ledger.write_ledger(Remote.of(loop.project.repo, Share()), ledger.Ledger(ledger.FORMAT, audits=audits))
    [finding] = loop.checks()["audit"]["findings"]
    assert "flagged cents: Its case fails." in finding["problem"]
    assert "lessonloop report --lesson cents" in finding["remedy"]


def test_offline_the_teams_checks_are_no_pass(loop, tmp_path):
    shutil.rmtree(loop.project.publish(tmp_path / "remote.git").root)
    checks = loop.checks()
    assert {checks[name]["status"] for name in ("weekly job", "reviewing", "merged lessons", "audit")} == {
        "unchecked"
    }
    assert checks["hook scripts"]["status"] == "ok"
