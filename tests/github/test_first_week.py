"""What a team meets on GitHub: its tokens, its rules and its plan."""

import os
import subprocess

import pytest

from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.hosts.github_runs import with_code
from lessonloop.lessons.sync import sync_changes
from tests.propose.shop import FILES, configure, never, propose, script_guards
from tests.propose.shop import states as themes
from tests.review.test_on_github import leave_failed_drafts
from tests.support.github_state import APP, BOT, GATE_WORKFLOW, Refusal
from tests.support.lesson_requests import guard, open_request, requests_of, states
from tests.support.proposals import share
from tests.support.terminal import editor

LESSON = "hooks/guards/no-pip.md"
COMPILED = ".claude/lessonloop/guards/no-pip.json"
SIGNED_ONLY = {"main": {"required_signatures": None}}
FOR_REVIEW = ("contents=write", "pull_requests=write", "actions=write")
FOR_PUBLISHING = ("contents=write", "pull_requests=write", "actions=read")


@pytest.fixture
def hub(project, github_api):
    workflows = (GATE_WORKFLOW, *(f".github/workflows/lessonloop-{name}.yml" for name in ("weekly", "sync")))
    project.commit(FILES | dict.fromkeys(workflows, "on: pull_request\n"))
    project.git("push")
    return github_api


@pytest.fixture
def pull(project, hub):
    """The bot's pull request, with the reviewer logged in by a fine-grained token."""
    open_request(project, "no-pip", guard("pip"))
    hub.settings.fine_grained["reviewer"] = FOR_REVIEW
    os.environ.update(hub.environment("reviewer"))
    return hub.pull(1)


@pytest.fixture
def proposals(project, hub, model_api):
    script_guards(model_api)
    share(project, 1, never("pip"))


def sign_with_ssh(project, folder):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    (folder / "signers").write_text(f"* {(folder / 'key.pub').read_text()}")
    settings = {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": folder / "key"}
    settings |= {"gpg.ssh.allowedSignersFile": folder / "signers", "log.showSignature": "true"}
    for name, value in settings.items():
        project.git("config", name, value)


def signatures(project, span):
    return project.git("log", "--no-show-signature", "--format=%G?", span).split()


def doctor(project, hub, check="GitHub settings"):
    with hub.acting_as("lead"):
        result = result_of(Installation(project.repo), check)
    return " ".join([result.status, result.note, *(f"{one.problem} {one.remedy}" for one in result.findings)])


def test_where_actions_may_not_open_requests_nothing_is_lost(project, hub, proposals, model_api):
    configure(project, "propose: {rota: [reviewer]}")
    hub.settings.actions_may_open_pulls = False
    for said in (propose(project, exits=3), doctor(project, hub)):
        for step in ("Allow GitHub Actions to create", "LESSONLOOP_APP_ID", "LESSONLOOP_GITHUB_TOKEN"):
            assert step in said
    assert themes(project) == {"never-run-pip": "ready"}
    hub.settings.variables = ("LESSONLOOP_APP_ID",)
    assert "without the secret LESSONLOOP_APP_KEY" in doctor(project, hub)
    hub.settings.secrets += ("LESSONLOOP_APP_KEY",)
    assert doctor(project, hub).startswith("ok")
    with hub.acting_as(APP):
        propose(project)
    assert (hub.pull(1).author, hub.pull(1).reviewers, hub.runs[0].status) == (APP, ["reviewer"], "queued")
    assert len(model_api.asked("Drafted")) == 1


@pytest.mark.parametrize(("rota", "asked"), [("[Lead, reviewer]", ["reviewer"]), ("['@lead']", [])])
def test_the_owner_of_a_personal_token_is_not_asked_and_cannot_approve(
    project, hub, proposals, time_machine, rota, asked
):
    time_machine.move_to("2030-01-14")
    configure(project, f"propose: {{rota: {rota}}}")
    hub.settings.required_approvals = 1
    hub.settings.fine_grained["lead"] = FOR_PUBLISHING
    with hub.acting_as("lead"):
        assert ("the rota has only lead" in propose(project)) == (not asked)
        assert hub.pull(1).reviewers == asked
        hub.finish_run(1)
        assert "needs a teammate's" in project.run("review", stdin="a\n").output
    assert not hub.pull(1).merged_at
    with hub.acting_as("reviewer"):
        project.run("review", stdin="a\n")
    assert hub.pull(1).merged_at


@pytest.mark.parametrize("author", ["autofix-ci[bot]", "reviewer"])
def test_a_refused_request_is_withdrawn_with_a_fine_grained_token_unless_a_person_edited_it(
    project, hub, proposals, author
):
    hub.settings.fine_grained["lead"] = FOR_PUBLISHING
    os.environ.update(hub.environment("lead"))
    propose(project)
    pull = hub.pull(1)
    email = f"1+{author}@users.noreply.github.com"
    pushed = hub.commit_as(author, email, f"{pull.head}^{{tree}}", [pull.head], "Format", signed=False)
    hub.git.run("update-ref", f"refs/heads/{pull.branch}", pushed)
    hub.finish_run(1, "failure", [("A title", with_code("It blocks\nnothing.", "does-not-help"))])
    propose(project)
    withdrawn = ("withdrawn", "The gate refused it. does-not-help: It blocks\nnothing.")
    assert states(project)[0][1:] == (("open", "") if author == "reviewer" else withdrawn)
    hub.settings.fine_grained["lead"] = ("contents=read", "pull_requests=read")
    assert "acme/shop/pull/1" in project.run("report", "--lesson", "never-run-pip").output


def test_what_a_case_prints_is_no_verdict_in_a_log(project, hub, pull):
    hub.approve_run(1)
    hub.finish_run(1, "failure", [("A title", with_code("No key.", "could-not-run"))])
    hub.runs[0].printed = f"##[error]{with_code('Faked.', 'does-not-help')}"
    output = project.run("review", stdin="a\n").output
    assert ("could-not-run: No key." in output, "Faked" in output, pull.reviews) == (True, False, [])
    hub.refuse("GET", r"actions/jobs/\d+/logs", 410, times=2)
    assert f"See https://github.com/acme/shop/actions/runs/{hub.runs[0].id}" in project.run("review").output


def test_a_token_that_lacks_a_permission_is_told_which(project, hub, pull):
    hub.settings.fine_grained |= dict.fromkeys(
        ("reviewer", "lead"), ("contents=write", "pull_requests=write")
    )
    assert "actions=read" in project.run("review", exits=3).output
    said = doctor(project, hub)
    assert ("actions=read" in said, "has no workflow" in said) == (True, False)


@pytest.mark.parametrize("fate", ["deleted", "expired", "cancelled", "too old to release"])
def test_accepting_starts_a_run_that_is_missing(project, hub, pull, fate):
    head, run = pull.head, hub.runs[0]
    if fate == "deleted":
        hub.runs.clear()
    elif fate == "too old to release":
        hub.refuse("POST", r"actions/runs/\d+/\w+", 403, "It was created over a month ago", times=2)
    else:
        run.conclusion, run.has_jobs = ("failure", False) if fate == "expired" else (fate, True)
    project.run("review", stdin="a\n")
    assert (pull.state, pull.head, hub.run_of(pull).status) == ("open", head, "queued")
    hub.finish_run(1)
    assert states(project) == [("no-pip", "merged", "")]


def test_a_run_that_goes_missing_after_acceptance_is_started_unasked(project, hub, pull):
    project.run("review", stdin="a\n")
    hub.runs.clear()
    assert "[a]ccept" not in project.run("review").output
    hub.finish_run(1)
    assert pull.merged_at


def test_a_run_that_cannot_be_started_says_what_to_do(project, hub, pull):
    hub.runs.clear()
    hub.settings.disabled_workflows = ("lessonloop-gate.yml",)
    assert "gh workflow enable lessonloop-gate.yml" in project.run("review", stdin="a\n").output
    assert (pull.state, pull.reviews) == ("open", [])
    hub.settings.disabled_workflows = ()

    def fail_to_reopen(*_):
        raise Refusal(500, "Down")

    hub.reopen_pull = fail_to_reopen
    assert "Reopen https://github.com/acme/shop/pull/1" in project.run("review", stdin="a\n", exits=3).output


def test_a_conflict_in_a_generated_file_is_settled_by_accepting(project, hub, pull):
    hub.edit_in_browser("main", {COMPILED: project.git("show", f"{pull.head}:{COMPILED}").replace("uv", "x")})
    hub.runs.clear()
    assert f"conflicts with the default branch in {COMPILED}" in project.run("review", stdin="a\n").output
    assert len(hub.runs) == 1
    hub.finish_run(1)
    assert "Use uv" in hub.remote.git("show", f"main:{COMPILED}")


def test_a_conflict_in_a_lesson_is_settled_in_the_editor_and_read_again(project, hub, pull, tmp_path):
    project.run("review", stdin="a\n")
    project.commit({LESSON: guard("pip")[LESSON].replace("Use uv instead.", "Theirs."), "new.txt": "Kept\n"})
    project.git("push")
    edits = [("<<<<<<< this request\n", ""), ("=======\nTheirs.\n>>>>>>> the default branch\n", "Both.\n")]
    os.environ["EDITOR"] = editor(tmp_path, *edits)
    output = project.run("review", stdin="a\ne\na\n").output
    assert "still has conflict markers" in output
    assert "+Both." in output.partition("edit again")[2]
    hub.finish_run(1)
    project.git("pull")
    assert project.read(LESSON).endswith("Use uv instead.\nBoth.\n")
    assert (project.read("new.txt"), sync_changes(project.repo.snapshot())) == ("Kept\n", {})


@pytest.mark.parametrize("login", [BOT, APP, "lead"])
def test_under_a_rule_for_signatures_a_lesson_and_its_sync_are_signed_and_merge(
    project, hub, proposals, login
):
    hub.settings.rules, hub.settings.has_own_token = SIGNED_ONLY, login != BOT
    os.environ.update(hub.environment(login), LESSONLOOP_SIGNING_TOKEN=hub.environment()["GITHUB_TOKEN"])
    propose(project)
    host, pull = requests_of(project), hub.pull(1)
    assert not host.waiting()[0].edited
    path = "hooks/guards/never-run-pip.md"
    hub.edit_in_browser(pull.branch, {path: hub.remote.git("show", f"{pull.head}:{path}") + " Ever.\n"})
    project.run("review", "--sync", pull.branch)
    with hub.acting_as("reviewer"):
        project.run("review", stdin="a\n")
    hub.finish_run(1)
    assert "Ever." in hub.remote.git("show", "main:.claude/lessonloop/guards/never-run-pip.json")
    assert pull.how_to_merge["method"] == "merge"


def test_github_signs_deletions_scripts_and_binary_copies_unchanged(project, hub):
    picture = b"\x89PNG\xff\x00"
    base = project.commit({"skills/x/a.png": picture})
    project.git("push")
    changes = {"build.sh": None, "evals/x/scaffold.sh": "#!/bin/sh\né\r\n".encode(), "copy/a.png": picture}
    unsigned = project.repo.git.commit([base], changes, "Add x\n")
    signed = requests_of(project).sign(unsigned)
    assert (hub.is_signed(signed), project.git("diff", unsigned, signed)) == (True, "")
    hub.refuse("POST", "git/commits", 422)
    assert requests_of(project).sign(unsigned) == unsigned


def test_a_reviewer_who_signs_mends_an_unsigned_request_and_one_who_does_not_is_told(
    project, hub, pull, tmp_path
):
    hub.settings.rules = SIGNED_ONLY
    os.environ["EDITOR"] = editor(tmp_path, ("uv instead", "uv add"))
    head, output = pull.head, project.run("review", stdin="e\na\n").output
    assert (output.count("takes only signed commits"), pull.head, pull.reviews) == (2, head, [])
    sign_with_ssh(project, tmp_path)
    project.run("review", stdin="e\na\n")
    assert signatures(project, f"main..{pull.head}") == ["G", "G"]
    hub.finish_run(1)
    assert "uv add" in hub.remote.git("show", f"main:{LESSON}")
    assert not hub.is_signed("refs/lessonloop/reviews")  # which would name the reviewer


def test_a_failed_draft_is_signed_only_once_it_is_taken_up(project, hub, tmp_path):
    leave_failed_drafts(project, "pip")
    sign_with_ssh(project, tmp_path)
    os.environ.update(hub.environment("reviewer"), EDITOR=editor(tmp_path, ("wrong", "pip")))
    project.git("config", "user.signingKey", tmp_path / "lost")
    assert "sign" not in project.run("review", stdin="s\n").output
    project.git("config", "user.signingKey", tmp_path / "key")
    project.run("review", stdin="c\na\n")
    assert signatures(project, f"main..{hub.pull(1).head}") == ["G", "G"]


def test_data_on_branches_starts_no_ci_and_doctor_names_the_rules_in_its_way(project, hub):
    configure(project, "share: {ref_prefix: refs/heads/data}\npropose: {rota: [reviewer]}")
    propose(project)
    assert "[skip ci]" in hub.remote.git("log", "-1", "data/ledger")
    hub.settings.rules = {"*": {"required_signatures": None}}
    said = doctor(project, hub)
    assert ("data/*, with required_signatures" in said, "lessonloop/*" in said) == (True, False)
    for pattern, stops in (("^(feat|fix)/", True), ("^[a-z]+/", False)):
        hub.settings.rules = {"*": {"branch_name_pattern": {"operator": "regex", "pattern": pattern}}}
        assert ("exclude `lessonloop/**/*`" in doctor(project, hub)) == stops


def test_the_merge_method_is_one_that_the_rules_allow(project, hub, pull):
    hub.settings.rules = {"main": {"pull_request": {"allowed_merge_methods": ["merge", "rebase"]}}}
    project.run("review", stdin="a\n")
    assert pull.how_to_merge == {"method": "merge", "title": None, "body": None}


@pytest.mark.parametrize("conclusion", ["success", "failure"])
def test_on_the_free_plan_doctor_fails_nothing_and_only_a_proven_lesson_merges(
    project, hub, pull, conclusion
):
    hub.settings.free_plan = True
    configure(project, "propose: {rota: [reviewer]}")
    assert doctor(project, hub).startswith("ok On GitHub Free")
    assert "GitHub Free has no auto-merge" in project.run("review", stdin="a\n").output
    project.run("review")
    assert not pull.merged_at
    hub.finish_run(1, conclusion)
    project.run("review", stdin="a\n")
    assert bool(pull.merged_at) == (conclusion == "success")


def test_doctor_asks_no_secret_of_a_team_that_uses_an_identity(project, hub):
    configure(project, "propose: {rota: [reviewer]}")
    hub.settings.secrets, hub.settings.variables = (), ("ANTHROPIC_FEDERATION_RULE_ID",)
    assert doctor(project, hub).startswith("ok")


def test_doctor_says_that_the_workflows_do_not_run_on_enterprise_server(project, hub):
    configure(project, "propose: {rota: [reviewer]}")
    hub.url += "/api/v3"
    assert "do not run as written" in doctor(project, hub)
