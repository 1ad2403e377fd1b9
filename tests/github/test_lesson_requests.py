"""The same promises on GitHub, on a plain remote, and with no remote."""

from urllib.parse import unquote

import pytest

from lessonloop.core.errors import CouldNotRun, Refused
from lessonloop.gate.output import annotate
from lessonloop.gate.report import GateReport, Judgement
from tests.support.lesson_requests import open_request, requests_of, states


def propose(project, lesson_id, text="Use cents.\n", body="Seen twice."):
    return open_request(project, lesson_id, {f"standards/{lesson_id}.md": text}, body)


@pytest.fixture(params=["github", "plain remote", "alone"])
def team(request, project, tmp_path):
    if request.param == "github":
        with request.getfixturevalue("github_api").acting_as("reviewer"):
            yield project
        return
    if request.param == "plain remote":
        project.publish(tmp_path / "remote.git")
    yield project


def test_opening_twice_opens_once_and_leaves_the_work_tree_alone(team):
    first = propose(team, "cents")
    again = propose(team, "cents", "Other words.\n")
    assert requests_of(team).all() == [first] == [again]
    assert (first.title, first.body, first.edited) == ("Add cents", "Seen twice.", False)
    assert team.git("show", f"{first.head}:standards/cents.md") == "Use cents."
    assert team.git("status", "--porcelain", "--branch").split("...")[0] == "## main"


def test_a_rejection_keeps_its_reason_and_its_id_can_be_used_again(team):
    rejected = propose(team, "cents")
    requests_of(team).reject(rejected, "Ask @someone; fixes #1\n```")
    requests_of(team).withdraw(propose(team, "uv"), "The gate refused it.")
    second = propose(team, "cents", "Other words.\n")
    assert states(team) == [
        ("cents", "rejected", "Ask @someone; fixes #1\n```"),
        ("uv", "withdrawn", "The gate refused it."),
        ("cents", "open", ""),
    ]
    assert second.key != rejected.key
    assert team.git("show", f"{second.head}:standards/cents.md") == "Other words."


def test_an_id_never_chooses_another_ref(team):
    with pytest.raises(Refused, match="cannot be a lesson's id"):
        requests_of(team).open("../main", team.git("rev-parse", "HEAD"), "", "")


@pytest.mark.parametrize("how", [["--no-ff"], ["--ff-only"], ["--squash"]])
@pytest.mark.parametrize("delete", [False, True])
def test_a_branch_merged_by_hand_is_merged(project, how, delete):
    request = propose(project, "cents")
    project.git("merge", "--no-edit", *how, request.branch)
    project.commit()
    if delete:
        project.git("branch", "-D", request.branch)
    assert states(project) == [("cents", "merged", "")]
    propose(project, "cents", "A later edit.\n")
    assert states(project) == [("cents", "merged", ""), ("cents", "open", "")]


def test_a_branch_deleted_by_hand_is_rejected_and_one_made_by_hand_is_open(project):
    project.git("branch", "-D", propose(project, "cents").branch)
    project.git("switch", "-c", "lessonloop/mine")
    project.commit({"standards/mine.md": "Mine.\n"})
    assert sorted(states(project)) == [("cents", "rejected", "Its branch was deleted."), ("mine", "open", "")]
    project.git("switch", "main")
    requests_of(project).reject(requests_of(project).waiting()[0], "No.")
    assert ("mine", "rejected", "No.") in states(project)
    assert project.git("show", "lessonloop/mine:standards/mine.md") == "Mine."


def test_forks_and_other_branches_do_not_count_and_a_bot_rejects_nothing(project, github_api):
    github_api.page_size = 2
    stale, turned_down, merged = (
        propose(project, name).number for name in ("stale", "turned-down", "merged")
    )
    github_api.close_pull(github_api.open_pull("lessonloop/forked", fork=True).number)
    github_api.open_pull("lessonloop/stale", fork=True)
    github_api.close_pull(stale, by="stale[bot]")
    github_api.close_pull(turned_down, comment="Too specific.")
    github_api.pull(turned_down).comments.append(("passer-by", "Buy now"))
    github_api.merge(merged)
    assert states(project) == [
        ("stale", "withdrawn", ""),
        ("turned-down", "rejected", "Too specific."),
        ("merged", "merged", ""),
    ]


def test_a_crash_between_push_and_pull_request_keeps_a_persons_edit(project, github_api):
    github_api.refuse("POST", "pulls", 500, times=2)
    for lesson_id in ("cents", "uv"):
        with pytest.raises(CouldNotRun):
            propose(project, lesson_id)
    edit = github_api.edit_in_browser("lessonloop/cents", {"standards/cents.md": "Edited.\n"})
    assert propose(project, "cents", "Redrafted.\n").head == edit
    assert project.git("show", f"{propose(project, 'uv', 'Redrafted.').head}:standards/uv.md") == "Redrafted."


def test_old_closed_requests_are_not_asked_for_again(project, github_api, time_machine):
    github_api.page_size = 1
    for day, name in enumerate(["one", "two", "three", "four"], 1):
        time_machine.move_to(f"2030-01-0{day}")
        github_api.close_pull(propose(project, name).number, comment=f"Not {name}.")
    github_api.requests.clear()
    assert [reason for _, _, reason in states(project)] == ["Not one.", "Not two.", "Not three.", "Not four."]
    assert not [path for _, path, _ in github_api.requests if path.startswith(("issues/1", "issues/2"))]
    github_api.pull(1).state = "open"
    assert states(project)[0] == ("one", "open", "")


def test_a_refused_reviewer_is_not_fatal_and_a_long_body_is_cut(project, github_api):
    request = propose(project, "cents", body="é" * 70_000)
    assert "collaborators" in requests_of(project).ask_review(request, "stranger")
    assert requests_of(project).ask_review(request, "@reviewer") == ""
    assert github_api.pull(1).reviewers == ["reviewer"]


def test_the_gate_is_read_for_the_head_commit_alone(project, github_api):
    def gate():
        requests = requests_of(project)
        return requests.gate(requests.waiting()[0])

    propose(project, "cents")
    assert gate().state == "waiting"
    github_api.approve_run(1)
    assert gate().state == "running"
    github_api.finish_run(1, "skipped")
    assert gate().state == "failed"
    github_api.finish_run(1, annotations=[("cents: proven (agent)", "3 of 3")])
    assert (gate().state, gate().notes) == ("passed", ("cents: proven (agent): 3 of 3",))
    github_api.edit_in_browser("lessonloop/cents", {"standards/cents.md": "Edited.\n"})
    assert gate().state == "running"
    github_api.runs.pop()
    assert gate().state == "missing"


@pytest.mark.parametrize(("verdict", "refuses"), [("does-not-help", True), ("could-not-run", False)])
def test_a_verdict_comes_back_as_a_code_whatever_the_words_say(
    project, github_api, monkeypatch, capsys, verdict, refuses
):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    message = "cents: not-reproduced (agent)\n[code: not-reproduced]"
    annotate(GateReport([Judgement("cents", verdict, "agent", "standards/cents.md", message)]), err=False)
    printed = unquote(capsys.readouterr().out.strip().rpartition("::")[2])
    propose(project, "cents")
    github_api.approve_run(1)
    github_api.finish_run(1, "failure", [("Any title", printed)])
    requests = requests_of(project)
    status = requests.gate(requests.waiting()[0])
    assert (status.codes, status.notes) == ((verdict,), (f"Any title: {message}",))
    assert bool(status.refusal) == refuses
