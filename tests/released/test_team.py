"""What 0.1.0 left in lessonloop's refs."""

import json
from unittest.mock import ANY

import pytest

from tests.released.stored import GITHUB, LEDGER, PLAIN, in_ref, losses, released
from tests.support.proposals import drafted, judge

A_NEW_RUN = {"/format": 2, "/run": ANY, "/after": ANY}
# The gate's recorded refusal closes one request, and the draft that was ready takes its place.
THE_REFUSAL_IS_ACTED_ON = {
    "/themes/write-notes-in-lower-case/state": "failed",
    "/themes/write-notes-in-lower-case/settled": ANY,
    "/themes/release-retire/state": "open",
    "/themes/release-retire/reason": ANY,
}


def ledger(remote):
    return in_ref(remote, LEDGER, "ledger.json")


def test_the_audit_repeats_nothing_and_keeps_every_field_of_the_ledger(clone, remote, model_api):
    clone.run("audit", "--due", "--no-sandbox")
    assert model_api.requests == []
    lost = losses(released(PLAIN / LEDGER / "ledger.json"), ledger(remote))
    assert lost == A_NEW_RUN | THE_REFUSAL_IS_ACTED_ON


def test_propose_goes_on_from_the_ledger_the_inbox_and_the_requests(clone, remote, model_api):
    model_api.answer("Matches", judge())
    model_api.answer("Drafted", drafted(decline="No."))
    output = clone.run("propose", "--no-sandbox").output

    question, escalation = model_api.requests
    assert "<covering>" in escalation.question
    assert "N1 Prefer small commits." in question.question
    assert "N2 " not in question.question
    assert losses(released(PLAIN / LEDGER / "ledger.json"), ledger(remote)) == {
        **A_NEW_RUN,
        **THE_REFUSAL_IS_ACTED_ON,
        "/themes/prefer-small-commits/compared": ANY,
        "/themes/prefer-small-commits/unanswered": ANY,
        "/themes/never-run-sudo/state": "failed",
        "/themes/never-run-sudo/reason": "The drafter declined: No.",
        "/weeks/2026-W53/drafted": 3,
        "/weeks/2026-W53/dollars/propose": pytest.approx(0.025),
    }
    assert "3 failed, 4 merged, 2 open, 1 rejected, 5 waiting" in output
    assert "does-not-help" in ledger(remote)["themes"]["write-notes-in-lower-case"]["reason"]
    branches = remote.git("branch", "--list", "lessonloop/*").split()
    assert branches == ["lessonloop/never-run-npm", "lessonloop/release-retire"]
    assert remote.git("diff", "--name-status", "main", "lessonloop/release-retire").splitlines() == [
        "D\t.claude/skills/release/SKILL.md",
        "D\tagent/evals/release/case.yaml",
        "D\tagent/skills/release/SKILL.md",
    ]


def test_review_shows_the_requests_with_the_refusal_and_then_the_failed_draft(clone):
    output = clone.run("review", "--no-sandbox", stdin="r\nNot now.\ns\n").output
    assert "Against (1 session): Write notes in capitals." in output
    assert "does-not-help (agent): The case `write-notes-in-lower-case` fails with the lesson." in output
    assert "Nothing blocks `Bash: npm now`." in output
    output = clone.run("review", "--no-sandbox", stdin="s\ns\n").output
    assert "+Never run `wget` here." in output
    assert "The guard does not block `Bash: wget now`." in output


def test_the_report_has_the_counts_the_reviews_the_audits_and_the_spend(clone):
    report = json.loads(clone.run("report", "--json").stdout)
    expected = {
        "missing": [],
        "laptops": 2,
        "sessions": 9,
        "funnel": {"captured": 11, "proposed": 4, "shared": 3, "distinct": 10, "opened": 4, "merged": 1},
        "review": {"decisions": 3, "waiting": 2},
        "spend": {"by_job": {"extract": 0.26, "propose": 0.03, "audit": 0.01}},
        "context": {"budget": 1500},
    }
    assert losses(expected, report) == {}
    assert [report["weeks"][-1][measure]["events"] for measure in ("corrections", "failures")] == [2, 3]
    assert {
        lesson["id"]: (
            lesson["destination"],
            lesson["has_case"],
            lesson["blocks"],
            lesson["audit"]["outcome"],
        )
        for lesson in report["lessons"]
    } == {
        "cents": ("standard", True, 0, "needed"),
        "generated-txt-is-missing": ("known-case", True, 0, "needed"),
        "no-pip": ("guard", True, 4, "needed"),
        "release": ("skill", True, 0, "not-needed"),
    }


def test_a_file_of_drafts_is_published_and_no_reviewer_is_asked_twice(project, hub):
    project.run("propose", "--publish", GITHUB / "drafts.json")
    drafts = released(GITHUB / "drafts.json")
    assert losses(drafts, ledger(hub.remote)) == {"/themes/never-run-curl/state": "open"}
    for path, text in drafts["themes"]["never-run-curl"]["draft"]["files"].items():
        assert hub.remote.git("show", f"lessonloop/never-run-curl:{path}") == text.strip()
    posted = [path for method, path, _ in hub.requests if method == "POST"]
    assert posted == ["git/trees", "git/commits", "pulls", "pulls/3/requested_reviewers"]
    closed = in_ref(hub.remote, "refs/lessonloop/pulls", "closed.json")["requests"]
    assert losses(released(GITHUB / "refs/lessonloop/pulls/closed.json")["requests"], closed) == {}


def test_a_rejection_is_known_from_the_pulls_ref_alone(project, hub):
    hub.remote.git("update-ref", "-d", LEDGER)
    project.run("propose", "--no-sandbox")
    theme = ledger(hub.remote)["themes"]["never-run-yarn"]
    assert (theme["state"], theme["reason"]) == ("rejected", "We do use yarn.")
