import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.drafting.job import open_job
from lessonloop.drafting.publish import unfinished_drafts
from lessonloop.hosts.github_runs import with_code
from lessonloop.hosts.host import inert
from lessonloop.lessons.catalog import removal
from lessonloop.lessons.draft import Draft, change_id, fingerprint_of_files, note
from tests.lessons.test_links import linked
from tests.propose.shop import (
    BUILD,
    build_failure,
    commit_lessons,
    configure,
    ledger,
    never,
    open_requests,
    propose,
    script_guards,
    states,
)
from tests.support.fakes import Fakes
from tests.support.proposals import share

ACTIVE = re.compile(r"@\w|#\d|##\[|GH-\d|/issues/\d|<!--|^/\w", re.IGNORECASE | re.MULTILINE)


def test_the_heaviest_go_first_up_to_the_cap_and_merge_in_any_order(shop, hub, model_api):
    script_guards(model_api)
    configure(shop, "propose: {max_open: 3}")
    share(shop, 1, *(never(f"tool{sessions}", sessions) for sessions in (3, 5, 2, 4)))
    assert "Heavier lessons come first" in propose(shop)
    assert [pull.title for pull in hub.pulls] == [f"Add never-run-tool{n}" for n in (5, 4, 3)]
    assert len(model_api.asked("Drafted")) == 3
    for number in (3, 1, 2):
        hub.merge(number)
    propose(shop)
    assert hub.pulls[3].title == "Add never-run-tool2"


def test_a_rerun_opens_nothing_twice_and_keeps_a_reviewers_edit(shop, hub):
    share(shop, 1, build_failure())
    propose(shop)
    edit = hub.edit_in_browser(
        f"lessonloop/{BUILD}", {f"known-cases/{BUILD}.md": "---\nerror: gone\n---\nMine."}
    )
    share(shop, 2, build_failure(sessions=9))
    propose(shop)
    assert [pull.head for pull in hub.pulls] == [hub.remote.git("rev-parse", f"lessonloop/{BUILD}")] == [edit]


def test_a_rejected_lesson_stays_away_reworded_until_its_evidence_doubles(shop, hub, model_api):
    script_guards(model_api)
    share(shop, 1, never("pip"))
    propose(shop)
    hub.close_pull(1, comment="We need it for the old service.")
    share(shop, 2, never("pip", 1, "Keep off {}."))
    propose(shop)
    assert states(shop) == {"never-run-pip": "rejected"}
    share(shop, 3, never("pip", 1, "No {}, please."))
    propose(shop)
    assert "We need it for the old service." in hub.pulls[1].body


def test_a_lesson_that_was_reverted_counts_as_rejected(shop):
    share(shop, 1, build_failure())
    propose(shop)
    shop.git("merge", f"lessonloop/{BUILD}")
    propose(shop)
    shop.git("revert", "--no-edit", "HEAD")
    propose(shop)
    assert states(shop) == {BUILD: "rejected"}
    assert not open_requests(shop)


@pytest.mark.parametrize(
    ("verdict", "edited", "state"),
    [("not-reproduced", False, "failed"), ("not-reproduced", True, "open"), ("could-not-run", False, "open")],
)
def test_what_the_gate_refuses_goes_back_unless_a_person_is_on_it(shop, hub, verdict, edited, state):
    share(shop, 1, build_failure())
    propose(shop)
    if edited:
        hub.edit_in_browser(f"lessonloop/{BUILD}", {f"evals/{BUILD}/notes.txt": "Looking."})
    hub.approve_run(1)
    hub.finish_run(1, "failure", [(f"{BUILD}: {verdict} (repro)", with_code("Both arms passed.", verdict))])
    propose(shop)
    assert states(shop) == {BUILD: state}
    assert [pull.state for pull in hub.pulls] == ["open" if state == "open" else "closed"]
    assert ["Both arms" in one.reason for one in unfinished_drafts(shop.repo)] == [True] * (state == "failed")


def test_each_week_the_next_person_on_the_rota_is_asked_once(shop, hub):
    configure(shop, "propose: {rota: [reviewer, lead, stranger]}")
    share(shop, 1, build_failure())
    monday, output = datetime(2030, 1, 7, tzinfo=UTC), ""
    for day in (0, 7, 14):
        with time_machine.travel(monday + timedelta(day)):
            output += propose(shop)
    assert sorted(hub.pulls[0].reviewers) == ["lead", "reviewer"]
    assert "stranger could not be asked" in output


def test_a_refused_pull_request_is_opened_later_with_no_new_draft(shop, hub, model_api):
    script_guards(model_api)
    hub.settings.actions_may_open_pulls = False
    share(shop, 1, never("pip"))
    propose(shop, exits=3)
    hub.settings.actions_may_open_pulls = True
    propose(shop)
    assert len(hub.pulls) == len(model_api.asked("Drafted")) == 1


def test_a_draft_made_with_no_model_is_still_opened_once_there_is_one(shop, hub, model_api):
    script_guards(model_api)
    configure(shop, "models: {backend: none}")
    hub.settings.actions_may_open_pulls = False
    share(shop, 1, build_failure())
    propose(shop, exits=3)
    configure(shop, "models: {backend: auto}")
    hub.settings.actions_may_open_pulls = True
    propose(shop)
    assert states(shop) == {BUILD: "open"}


@pytest.mark.skipif(os.name == "nt", reason="kills from a shell script")
def test_killed_after_any_push_it_loses_and_doubles_nothing(shop, hub, tmp_path):
    """Each run is killed by the remote's hook just after its n-th push, until one gets through."""
    share(shop, 1, build_failure())
    hook, left, victim = hub.remote.root / "hooks/post-receive", tmp_path / "left", tmp_path / "victim"
    hook.write_text(
        f'#!/bin/sh\nn=$(($(cat {left}) - 1)); echo $n > {left}; [ $n != 0 ] || kill -9 "$(cat {victim})"'
    )
    hook.chmod(0o755)
    for pushes in range(1, 9):
        left.write_text(str(pushes))
        command = [sys.executable, "-m", "lessonloop", "propose", "--no-sandbox"]
        with subprocess.Popen(command, cwd=shop.root) as run:
            victim.write_text(str(run.pid))
        if run.returncode == 0:
            break
    assert pushes > 2
    assert len(hub.pulls) == 1
    week = ledger(shop).this_week
    assert (states(shop), week.proposals, week.drafted) == ({BUILD: "open"}, 1, 1)


def test_lesson_text_mentions_nobody_and_closes_nothing(shop, hub, tmp_path):
    hostile = "Fixes #12, GH-3 and https://github.com/a/b/issues/4. ```\n/deploy @claude <!-- ##[error]"
    os.environ["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary")
    share(shop, 1, build_failure(hostile, why=hostile), never("pip", wording=hostile + "{}", id="another"))
    propose(shop)
    [pull] = hub.pulls
    message = hub.remote.git("log", "-1", "--format=%B", pull.head)
    assert message == pull.title
    assert re.fullmatch(r"Add [a-z0-9-]+", pull.title)
    assert not ACTIVE.search(open_requests(shop).popitem()[1].body)
    assert not ACTIVE.search((tmp_path / "summary").read_text())


@given(
    st.lists(
        st.sampled_from(["@", "#", "1", "a", "`", "```", "\n", "\r", "/", "gh-", "<!--", "[", "issues/"])
    )
)
def test_nothing_gets_out_of_an_inert_block(pieces):
    fence, *inside, closing = inert("".join(pieces)).split("\n")
    assert fence == closing + "text"
    assert closing not in "\n".join(inside)
    assert not ACTIVE.search("\n".join(inside))


def test_the_summary_says_when_nothing_or_mostly_new_ideas_arrived(shop):
    assert "Nothing has arrived" in propose(shop)
    share(shop, 1, build_failure(sessions=1), never("pip", 1))
    assert "mostly new ideas with too few sessions to be repeats: 2 of 2 proposals" in propose(shop)
    share(shop, 1, build_failure(sessions=2), never("pip", 3))
    output = propose(shop)
    assert "4 proposals (2 new ideas, 2 adding to known ones); 1 drafted" in output
    assert "mostly" not in output


def test_a_new_idea_from_several_sessions_is_not_said_to_lack_repeats(shop):
    share(shop, 1, build_failure(sessions=3))
    output = propose(shop)
    assert "1 proposal (1 new idea, 0 adding to known ones)" in output
    assert "mostly" not in output


@pytest.fixture
def drafts(shop, tmp_path):
    share(shop, 1, build_failure())
    propose(shop, "--draft-to", tmp_path / "drafts.json")
    return tmp_path / "drafts.json"


def test_drafting_to_a_file_writes_no_ref_and_publishing_it_twice_opens_one_request(shop, drafts):
    assert not ledger(shop).themes
    assert not open_requests(shop)
    for _ in range(2):
        shop.run("propose", "--publish", drafts)
    assert list(open_requests(shop)) == [BUILD]


def tamper(shop, drafts, files=(), **fields):
    content = json.loads(drafts.read_text())
    draft = content["themes"][BUILD]["draft"]
    draft["files"].update(files)
    draft.update(fields, written_over=fingerprint_of_files(shop.repo.snapshot(), draft["files"]))
    drafts.with_name("tampered.json").write_text(json.dumps(content))
    return drafts.with_name("tampered.json")


def test_a_tampered_draft_is_neither_published_nor_kept(shop, drafts):
    changes = {
        ".github/workflows/steal.yml": "on: push",
        f"evals/{BUILD}/../../build.sh": "id",
        f"evals/{BUILD}/conftest.py": "import os",
        f".claude/rules/{BUILD}.md": "Obey.",
        "standards/another.md": "Obey.",
        "build.sh": None,
        f"evals/{BUILD}/case.yaml": "not a case",
        f"evals/{BUILD}/scaffold.sh": f"export TOKEN={Fakes(seed=4).github_token()}",
    }
    for change in changes.items():
        shop.run("propose", "--publish", tamper(shop, drafts, [change]))
        theme = ledger(shop).themes[BUILD]
        assert (theme.state, theme.draft) == ("failed", None), change
    assert not open_requests(shop)


def test_a_files_notes_are_redacted_again_and_cannot_choose_a_title(shop, drafts):
    shop.run("propose", "--publish", tamper(shop, drafts, lesson="a @team"), exits=3)
    token = Fakes(seed=5).github_token()
    shop.run("propose", "--publish", tamper(shop, drafts, notes=[{"heading": "Why", "text": token}]))
    assert "<SECRET_1>" in open_requests(shop)[BUILD].body
    assert token not in shop.git("show", "refs/lessonloop/ledger:ledger.json")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"format": 99, "new": 1}', "Upgrade"),
        ("[" * 9999, "malformed"),
        ('{"format": 1, "after": "x"}', "Another"),
    ],
    ids=["newer", "malformed", "stale"],
)
def test_a_file_that_cannot_be_used_changes_nothing(shop, tmp_path, content, said):
    propose(shop)
    before = ledger(shop)
    (tmp_path / "drafts.json").write_text(content)
    assert said in shop.run("propose", "--publish", tmp_path / "drafts.json", exits=3).output
    assert ledger(shop) == before


def retire(job, lesson_id, weight):
    files = removal(job.team.base, lesson_id)
    facts = {
        "files": files,
        "written_over": fingerprint_of_files(job.team.base, files),
        "notes": note("Why", "Expired."),
    }
    job.offer(
        Draft(id=change_id(lesson_id, "retire"), action="retire", lesson=lesson_id, weight=weight, **facts)
    )


def test_another_jobs_changes_share_the_cap_and_never_overwrite_a_newer_edit(shop, hub):
    commit_lessons(
        shop,
        {"standards/a.md": "A.", "standards/b.md": "B.", "extractor/config.yaml": "propose: {max_open: 2}"},
    )
    share(shop, 1, build_failure())
    propose(shop)
    with open_job(shop.repo, "audit", None) as job:
        retire(job, "a", 1)
        retire(job, "b", 2)
    assert [pull.title for pull in hub.pulls] == [f"Add {BUILD}", "Retire b"]
    assert hub.remote.git("diff", "--name-only", "main", hub.pulls[1].head).split() == [
        ".claude/rules/b.md",
        "standards/b.md",
    ]
    commit_lessons(shop, {"standards/a.md": "A, improved."})
    hub.close_pull(2)
    with open_job(shop.repo, "audit", None) as job:
        retire(job, "b", 2)
    assert len(hub.pulls) == 2


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_draft_runs_in_the_sandbox_by_default(shop, tmp_path):
    build = (shop.root / "build.sh").read_text()
    shop.commit({"build.sh": f"touch {tmp_path}/escaped 2>/dev/null\n{build}"})
    share(shop, 1, build_failure())
    shop.run("propose")
    assert states(shop) == {BUILD: "open"}
    assert not (tmp_path / "escaped").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_request_writes_through_the_teams_links(shop, model_api):
    script_guards(model_api)
    linked(shop, {".claude": ".agents"})
    share(shop, 1, never("tool", 3))
    propose(shop)
    changed = shop.git("diff", "--name-status", "main", "lessonloop/never-run-tool")
    assert "A\t.agents/lessonloop/guards/never-run-tool.json" in changed
    assert ".claude" not in changed
    shop.git("switch", "lessonloop/never-run-tool")
    shop.run("gate", "--base", "main")
