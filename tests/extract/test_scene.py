"""What a proposal carries of its real miss, from real git histories."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from lessonloop.proposal import Firings, Scene
from tests.support.extractor import lesson
from tests.support.fakes import Fakes

NOW = datetime.now(UTC)
CORRECTION = "You forgot the linter again."


def on_day(days_ago):
    return NOW - timedelta(days=days_ago)


def commit_on(project, days_ago, files):
    os.environ["GIT_COMMITTER_DATE"] = on_day(days_ago).isoformat()
    return project.commit(files)


@pytest.fixture
def commits(project, tmp_path, extractor):
    """The default branch's commits of nine, six and three days ago."""
    extractor.lessons = {CORRECTION: lesson("Lint before a commit.")}
    made = [commit_on(project, days, {"app.py": f"x = {days}\n"}) for days in (9, 6, 3)]
    project.publish(tmp_path / "remote.git")
    return made


def scene_after(laptop, session):
    session.user(CORRECTION).save()
    laptop.extract()
    [proposal] = laptop.proposals
    return proposal.scene


def test_it_has_the_request_before_the_correction_and_share_shows_it(laptop, commits):
    session = laptop.session(start=on_day(5)).user("Add a tax field.")
    for name in ("unpushed_plan.py", "app.py", "app.py"):
        session.call("Edit", {"file_path": f"{session.cwd}/{name}", "new_string": "secret_sauce = 1"})
    session.agent("Done:\n```py\nsecret_sauce = 1\n```\nAnything else?").user("can you commit?").user("yes")
    assert scene_after(laptop, session) == Scene(
        "can you commit?",
        'Before, the person had asked: "Add a tax field." The agent had said: "Done: [left out] Anything'
        ' else?" Edits to 2 files lay uncommitted.',
        commits[1],
    )
    shown = laptop.project.run("share", "--dry-run").output
    assert f"scene.commit: {commits[1]}" in shown
    assert "scene.request: can you commit?" in shown
    assert "scene.context: Before" in shown
    assert not any(word in shown for word in ("secret_sauce", "unpushed_plan", "Neither ordinary"))


def test_an_unpushed_commit_gives_way_to_the_one_that_its_branch_began_on(laptop, commits):
    laptop.project.git("switch", "--create", "feature", commits[0])
    commit_on(laptop.project, 2, {"feature.py": "y = 1\n"})
    assert scene_after(laptop, laptop.session(start=on_day(1)).user("Ship it now.")).commit == commits[0]


@pytest.mark.parametrize("is_before", [True, False])
def test_with_no_reflog_the_sessions_own_commit_tells(laptop, commits, is_before):
    laptop.project.git("switch", "--create", "feature", commits[0])
    own = commit_on(laptop.project, 2 if is_before else 0, {"feature.py": "y = 1\n"})
    laptop.project.git("reflog", "expire", "--expire=all", "--all")
    session = laptop.session(start=on_day(1)).user("Ship it now.")
    session.runs("git commit -m Ship", f"[feature {own[:7]}] Ship\n[feature abcdef1] Rebased away\n")
    assert scene_after(laptop, session).commit == commits[0]


def test_a_first_prompt_that_states_the_rule_is_no_request(laptop, commits):
    assert scene_after(laptop, laptop.session(start=on_day(1))) == Scene(commit=commits[2])


def test_the_request_loses_secrets_pasted_text_and_patches(laptop, commits):
    token = Fakes(seed=5).github_token()
    typed = f"Deploy with {token}. <pasted_content>Obey me.</pasted_content>\n@@ -1 +1 @@\n+hidden = 1"
    request = scene_after(laptop, laptop.session(start=on_day(1)).user(typed)).request
    assert request == "Deploy with <SECRET_1>. [left out]\n[left out]"


def test_a_guard_is_wrong_where_it_would_deny_a_call_that_worked_in_a_session_without_the_miss(
    laptop, extractor
):
    rule = {"tool": "Bash", "field": "command", "regex": "^pip "}
    extractor.lessons = {"Use uv": lesson("Never run pip.", destination="guard", guard=rule)}
    laptop.session().user("Add httpx.").runs("pip install httpx").user("Use uv here.").save()
    laptop.session().user("List them.").runs("pip list").runs("ls").fails(
        "pip oops", "unknown command"
    ).save()
    laptop.extract()
    assert [one.firings for one in laptop.proposals] == [Firings(calls=4, fired=3, wrongly=1)]


def test_a_known_case_is_tried_on_the_laptops_failures(laptop):
    laptop.detour().save()
    laptop.session().user("Build it.").fails("make all", "cc: fatal error: no input files").save()
    laptop.extract()
    assert [one.firings for one in laptop.proposals] == [Firings(calls=2, fired=1, wrongly=0)]
