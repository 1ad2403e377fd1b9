"""Where there is little to read, or some of it cannot be read."""

import json
import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from lessonloop import ledger
from lessonloop.core.config import Share
from lessonloop.core.state import Enrolment
from lessonloop.counts import FORMAT, Counts, Day
from lessonloop.hosts import host_of
from lessonloop.hosts.remote import RefStore, Remote
from tests.support.project import Project
from tests.support.proposals import share
from tests.support.transcript import Transcript


def figures(project, *options):
    return json.loads(project.run("report", "--json", *options).stdout)


def shown(project, tmp_path):
    """In the terminal, and on the page."""
    project.run("report", "--html", tmp_path / "report.html")
    texts = project.run("report").stdout, (tmp_path / "report.html").read_text(encoding="utf-8")
    return [" ".join(text.split()) for text in texts]


def counts(sessions, weeks=1, **numbers):
    today = datetime.now(UTC).date()
    return Counts(FORMAT, {today - timedelta(weeks=back): Day(sessions, **numbers) for back in range(weeks)})


def work(project):
    """Twelve sessions, in three of which a command fails, as `extract` counts them."""
    Enrolment.create(project.repo)
    for number in range(12):
        session = Transcript(project.root).user("Build it.")
        (session.fails("make", "No rule to make target 'all'") if number < 3 else session).save()
    project.run("extract")


def test_a_repository_with_nothing_yet(project, tmp_path):
    for text in shown(project, tmp_path):
        assert "Too little data for a trend" in text
        assert "The default branch has no lessons." in text
        assert "lessonloop install" in text
    assert figures(project)["missing"] == []


def test_a_repository_without_a_commit(tmp_path):
    empty = Project(tmp_path)
    empty.git("init")
    assert all("No default branch was found" in text for text in shown(empty, tmp_path))


@pytest.mark.parametrize(("sessions", "weeks", "drawn"), [(9, 13, False), (10, 3, False), (10, 4, True)])
def test_a_trend_takes_four_weeks_of_ten_sessions(project, tmp_path, sessions, weeks, drawn):
    share(project, "one", counts=counts(sessions, weeks))
    terminal, page = shown(project, tmp_path)
    assert ("By week" in terminal, "<circle" in page, "Too little data for a trend" not in page) == (
        drawn,
    ) * 3
    assert ("9 of the 10 sessions needed" in terminal) == (sessions == 9)


def test_a_person_alone_needs_to_share_nothing(project):
    work(project)
    report = figures(project)
    assert report["scope"] == "laptop"
    assert report["windows"][2]["now"] == {"events": 3, "sessions": 12, "per_session": 0.25}


def test_the_teams_view_leaves_out_what_was_not_shared(project, tmp_path):
    project.publish(tmp_path / "remote.git")
    share(project, "other", counts=counts(40))
    work(project)
    assert (figures(project)["sessions"], figures(project, "--laptop")["sessions"]) == (40, 12)


def test_offline_it_shows_what_the_laptop_has_and_says_what_is_missing(project, tmp_path):
    project.commit({"standards/cents.md": "Store cents."})
    shutil.rmtree(project.publish(tmp_path / "remote.git").root)
    project.commit({"standards/unmerged.md": "Not pushed."})
    work(project)
    report = figures(project)
    assert (report["scope"], report["sessions"]) == ("laptop", 12)
    assert [lesson["id"] for lesson in report["lessons"]] == ["cents"]
    assert report["trust"] is report["themes"] is report["funnel"]["merged"] is None
    assert all("cannot be reached" in text and "not known" in text for text in shown(project, tmp_path))


def test_bad_records_cost_only_themselves(project, tmp_path):
    project.commit({"standards/cents.md": "Store cents.", "hooks/guards/broken.md": "No front matter."})
    remote = Remote.of(project.repo, Share())
    share(project, "honest", counts=counts(20, corrections=5))
    share(project, "absurd", counts=counts(1, corrections=10**400))
    share(project, "newer", counts=Counts(FORMAT + 1, {}))
    share(project, "wrong clock", counts=Counts(FORMAT, {datetime.max.date(): Day(50)}))  # noqa: DTZ901
    RefStore(remote, "ledger").update(lambda _: {"ledger.json": b"{"}, "Damage")
    report = figures(project)
    assert report["windows"][0]["now"]["per_session"] == 0.25
    assert [missing.partition(":")[0] for missing in report["missing"]] == [
        "The counts of 2 laptops",
        "Themes and the weekly job's spend",
        "The lesson broken",
    ]
    assert all("unproven" in text for text in shown(project, tmp_path))


def test_a_shallow_clone_invents_no_merge_date(project, tmp_path):
    project.commit({"standards/cents.md": "Store cents."})
    project.git("clone", "--depth=1", project.root.as_uri(), tmp_path / "shallow")
    report = figures(Project(tmp_path / "shallow"))
    assert report["lessons"][0]["merged"] is report["trust"] is None
    assert "git fetch --unshallow" in report["missing"][0]


def test_tokens_over_the_budget(project):
    project.commit(
        {
            "extractor/config.yaml": "gate: {always_loaded_tokens: 60}",
            "standards/always.md": "x" * 400,
            "standards/scoped.md": "---\npaths: ['*.sql']\n---\n" + "x" * 400,
            "CLAUDE.md": "x" * 40,
            "AGENTS.md": "x" * 4000,
        }
    )
    assert figures(project)["context"] == {"standards": 100, "budget": 60, "skills": 0, "instructions": 10}
    assert "40 over" in project.run("report").stdout


def test_decisions_made_on_github_count_and_a_retirement_does_not(project, github_api):
    github_api.route("GET", "actions/artifacts", lambda call: {"total_count": 0, "artifacts": []})
    remote = Remote.of(project.repo, Share())
    themes = {name: ledger.Theme(name, name, "standard", members={name: 2}) for name in ("a", "b", "c")}
    themes["d"] = ledger.Theme("d", "Retire it.", "standard", made_by="audit")
    ledger.write_ledger(remote, ledger.Ledger(ledger.FORMAT, themes=themes))
    for name in themes:
        commit = remote.git.commit(["main"], {f"standards/{name}.md": b"Advice."}, "Add")
        host_of(remote).open(name, commit, f"Add {name}", "")
    github_api.edit_in_browser("lessonloop/b", {"standards/b.md": "Better advice."})
    github_api.close_pull(3)
    for number in (1, 2, 4):
        github_api.merge(number)
    standards = figures(project)["trust"][0]
    assert (standards["unedited"], standards["edited"], standards["rejected"]) == (1, 1, 1)

    github_api.refuse("GET", "pulls", 401, "Bad credentials")
    report = figures(project)
    assert (report["trust"], len(report["lessons"])) == (None, 3)
    assert "gh auth login" in report["missing"][0]


@pytest.mark.skipif(os.name == "nt", reason="needs named pipes")
def test_the_page_replaces_only_a_regular_file(project, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    project.run("report", "--html", tmp_path / "pipe", exits=2)
    assert (tmp_path / "pipe").is_fifo()


def test_wrong_usage(project, tmp_path):
    assert "lessonloop install" in project.run("report", "--laptop", exits=2).stderr
    assert "--html" in project.run("report", "--json", "--html", tmp_path / "page.html", exits=2).stderr


def test_a_theme_shows_a_decision_that_the_ledger_has_not_heard_of(project, github_api):
    github_api.route("GET", "actions/artifacts", lambda call: {"total_count": 0, "artifacts": []})
    remote = Remote.of(project.repo, Share())
    themes = {
        name: ledger.Theme(name, name, "standard", state="open", sessions=2, members={name: 2})
        for name in "abc"
    }
    ledger.write_ledger(remote, ledger.Ledger(ledger.FORMAT, themes=themes))
    for name in themes:
        commit = remote.git.commit(["main"], {f"standards/{name}.md": b"Advice."}, "Add")
        host_of(remote).open(name, commit, f"Add {name}", "")
    github_api.merge(1)
    github_api.close_pull(2)
    assert [theme["state"] for theme in figures(project)["themes"]] == ["merged", "rejected", "open"]
    github_api.refuse("GET", "pulls", 401, "Bad credentials")
    assert figures(project)["themes"][0]["state"] == "merged"


def test_proposals_from_sessions_older_than_the_report_are_explained(project, tmp_path):
    share(project, 1, counts=counts(0, proposed=4, shared=4))
    for text in shown(project, tmp_path):
        assert "0 sessions shared by 1 laptop. Older sessions are not counted." in text
        assert "however old its sessions are" in text
        assert "lessonloop install" not in text
