import os
import subprocess
from datetime import UTC, datetime

import pytest

from lessonloop.core.config import Share
from lessonloop.core.state import Enrolment
from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import read_inbox
from lessonloop.proposal import GuardTrial, Trigger
from lessonloop.share import share_automatically
from lessonloop.store.database import open_store
from lessonloop.store.proposals import Outbox
from tests.support.fakes import Fakes
from tests.support.laptop import add_proposal
from tests.support.proposals import proposal
from tests.support.terminal import LESSONLOOP, Terminal, editor, needs_terminal

CENTS = "Keep money in whole cents"
PLAIN = "Run the tests before a commit"
STRANGE = "Ask zorblatt before a release"


def add(project, summary, sessions=1, **fields):
    marks = [f"session-{summary}-{number}" for number in range(sessions)]
    return add_proposal(Enrolment.create(project.repo), proposal(summary, **fields), marks)


def inbox(project):
    return read_inbox(Remote.of(project.repo, Share()))


def sent(project):
    return sorted(shared.proposal.summary for shared in inbox(project).proposals)


def waiting(project):
    with open_store(Enrolment.require(project.repo)) as store:
        return [each.summary for each in Outbox(store).waiting()]


def everything_in(remote):
    return subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=remote.root)


@pytest.fixture
def remote(project, tmp_path):
    return project.publish(tmp_path / "remote.git")


@needs_terminal
def test_in_a_terminal_heaviest_first_with_one_key_each(project, remote):
    add(project, PLAIN, 1)
    add(project, STRANGE, 2)
    add(project, CENTS, 3)
    with Terminal(LESSONLOOP, "share", cwd=project.root) as terminal:
        for summary, key in ((CENTS, "K"), ("zorblatt", "d"), (PLAIN, "l")):
            terminal.wait_for(summary)
            terminal.press(key, at="[l]ater ?")
        terminal.press("y", at="[n]o ?")
        assert terminal.finish() == 0
        assert not terminal.style_of("before a release").reverse
        assert "can read the inbox" in terminal.text
    assert (sent(project), waiting(project)) == ([CENTS], [PLAIN])


def test_every_field_is_shown_as_text_and_a_dry_run_sends_nothing(project, remote):
    trigger = Trigger("Bash", "make", "first line\n\x1b[2Jsecond line")
    add(project, STRANGE, trigger=trigger, guard=GuardTrial("Bash", {"quenmark": "^pip "}, 40, 2))
    shown = project.run("share", "--dry-run").output
    for words in (
        "Ask <WORD_1> before",
        "first line",
        r"\x1b[",
        "guard.would_block: 2",
        "^pip",
        '"shared":1',
    ):
        assert words in shown
    assert "guard.match.<WORD_2>" in shown
    assert "quenmark" in shown.partition("nor in this repository:")[2]
    assert (remote.git("for-each-ref", "refs/lessonloop"), waiting(project)) == ("", [STRANGE])


@pytest.mark.parametrize(("keys", "code"), [("", 2), ("k\n", 2), ("k\nn\n", 1)])
def test_nothing_leaves_without_a_yes(project, remote, keys, code):
    add(project, CENTS)
    project.run("share", stdin=keys, exits=code)
    assert remote.git("for-each-ref", "refs/lessonloop") == ""


def test_the_push_names_nobody_and_touches_nothing(project, remote, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kathmandu")
    add(project, CENTS)
    project.write({"README.md": "Uncommitted\n", ".git/hooks/pre-push": "#!/bin/sh\ntouch ran\n"})
    (project.root / ".git/hooks/pre-push").chmod(0o755)
    before = project.git("status", "--porcelain=v2", "--branch")
    assert CENTS in project.run("share", "--yes").output
    commit = remote.git("cat-file", "-p", f"refs/lessonloop/inbox/{Enrolment.require(project.repo).laptop}")
    midnight = int(datetime.now(UTC).timestamp()) // 86400 * 86400
    assert commit.count(f"lessonloop <lessonloop@invalid> {midnight} +0000") == 2
    assert b"session-" not in everything_in(remote)
    assert project.git("status", "--porcelain=v2", "--branch") == before
    (counts,) = inbox(project).counts.values()
    assert [day.shared for day in counts.days.values()] == [1]


def test_offline_the_choices_are_kept_and_more_evidence_needs_no_second_look(project, remote):
    add(project, CENTS)
    away = remote.root.rename(remote.root.with_name("away"))
    assert "are kept" in project.run("share", stdin="k\ny\n", exits=3).output
    assert waiting(project) == [CENTS]
    away.rename(remote.root)
    project.run("share", stdin="y\n")
    add(project, CENTS, 2)
    project.run("share", stdin="y\n")
    assert [len(shared.proposal.sessions) for shared in inbox(project).proposals] == [2]


def test_alone_it_stays_in_the_clone_and_is_asked_again_for_a_new_remote(project, tmp_path):
    add(project, CENTS)
    assert "stays in this clone" in project.run("share", "--yes").output
    assert sent(project) == [CENTS]
    project.publish(tmp_path / "remote.git")
    add(project, CENTS, 2)
    assert "[k]eep" in project.run("share", stdin="l\nn\n", exits=1).output


def test_an_edit_is_redacted_and_what_it_removed_does_not_leave_in_the_id(project, remote, tmp_path):
    token = Fakes(seed=1).github_token()
    add(project, STRANGE)
    os.environ["EDITOR"] = editor(
        tmp_path, ("summary:", "sumary:"), ("sumary: Ask zorblatt", f"summary: Set {token}")
    )
    assert "Did you mean `summary`?" in project.run("share", stdin="e\ne\nk\ny\n").output
    assert sent(project) == ["Set <SECRET_1> before a release"]
    assert not any(word.encode() in everything_in(remote) for word in (token, "zorblatt"))


def test_a_name_listed_after_extraction_is_hidden(project, remote):
    add(project, STRANGE)
    project.write({"extractor/config.yaml": "redaction: {private_names: [Zorblatt]}\n"})
    project.run("share", "--yes")
    assert sent(project) == ["Ask <NAME_1> before a release"]
    assert b"zorblatt" not in everything_in(remote)


def test_counts_name_only_lessons_that_the_team_has(project, remote):
    today = datetime.now(UTC).date()
    project.commit({"hooks/guards/no-pip.md": "Text\n"})
    project.git("push")
    project.commit({"hooks/guards/my-secret-plan.md": "Text\n"})
    with open_store(Enrolment.create(project.repo)) as store:
        for lesson in ("no-pip", "my-secret-plan"):
            store.run("INSERT INTO lesson_events VALUES (?, 's', 'block', ?)", lesson, str(today))
    project.run("share", "--yes")
    (counts,) = inbox(project).counts.values()
    assert list(counts.days[today].lessons) == ["no-pip"]


@pytest.mark.skipif(os.name == "nt", reason="kills with a POSIX signal")
@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
def test_killed_around_the_push_it_loses_and_doubles_nothing(project, remote, tmp_path, hook):
    add(project, CENTS)
    remote.write({f"hooks/{hook}": f'#!/bin/sh\nkill -9 "$(cat {tmp_path}/pid)"\nexit 1\n'})
    (remote.root / "hooks" / hook).chmod(0o755)
    command = ["sh", "-c", f'echo $$ > {tmp_path}/pid; exec "$0" share --yes', LESSONLOOP]
    assert subprocess.run(command, cwd=project.root, capture_output=True).returncode == -9
    remote.write({f"hooks/{hook}": None})
    assert waiting(project) == [CENTS]
    project.run("share", "--yes")
    assert (sent(project), waiting(project)) == ([CENTS], [])
    assert [day.shared for counts in inbox(project).counts.values() for day in counts.days.values()] == [1]


def test_automatic_sharing_is_opt_in_and_replaces_unfamiliar_words(project, github_api):
    trigger = Trigger("Bash", "make", "ModuleNotFoundError")
    add(project, CENTS, trigger=trigger, signatures=["Bash: modulenotfounderror", "Bash: no zorblatt"])
    add(project, STRANGE)
    project.run("extract", "--daily")
    assert github_api.remote.git("for-each-ref", "refs/lessonloop") == ""
    project.run("share", "--auto", "on")
    project.run("extract", "--daily")
    assert (sent(project), waiting(project)) == (["Ask <WORD_1> before a release", CENTS], [])
    signatures = [one for shared in inbox(project).proposals for one in shared.proposal.provenance.signatures]
    assert signatures == ["Bash: modulenotfounderror"]
    assert b"zorblatt" not in everything_in(github_api.remote)


def test_yes_sends_no_unfamiliar_word_not_even_in_the_id(project, remote):
    add(project, STRANGE)
    assert "<WORD_1> zorblatt" in project.run("share", "--yes").output
    assert sent(project) == ["Ask <WORD_1> before a release"]
    assert b"zorblatt" not in everything_in(remote)


def test_one_key_keeps_a_word_and_it_is_remembered(project, remote):
    add(project, "Ask zorblatt and quenmark before a release")
    project.run("share", stdin="2\nk\ny\n")
    add(project, "Restart quenmark after zorblatt")
    project.run("share", "--yes")
    assert sent(project) == ["Ask <WORD_1> and quenmark before a release", "Restart quenmark after <WORD_1>"]
    assert project.run("redact", stdin="quenmark").stdout == "quenmark"


def test_a_word_beyond_the_ninth_can_be_kept(project, remote):
    fakes = Fakes()
    words = [fakes.login() for _ in range(11)]
    add(project, "Restart " + ", ".join(words))
    project.run("share", stdin="m\n2\nk\ny\n")
    assert [word for word in words if word in sent(project)[0]] == [words[10]]


def test_a_word_is_the_teams_only_once_it_is_pushed(project, remote):
    project.commit({"docs/tools.md": "We use zorblatt.\n"})
    add(project, STRANGE)
    assert "<WORD_1> zorblatt" in project.run("share", "--dry-run").output
    project.git("push")
    project.run("share", "--yes")
    assert sent(project) == [STRANGE]


@pytest.mark.parametrize("logged_in", [True, False])
def test_automatic_sharing_stops_when_the_repository_becomes_public(project, github_api, logged_in):
    if not logged_in:
        del os.environ["GITHUB_TOKEN"]
    add(project, CENTS)
    project.run("share", "--auto", "on")
    github_api.settings.private = False
    for command in (["extract", "--daily"], ["share", "--auto", "on"]):
        assert "public" in project.run(*command, exits=1).output
    assert sent(project) == []
    assert "PUBLIC" in project.run("share", "--dry-run").output


def test_automatic_sharing_is_refused_where_privacy_is_unknown(project, github_api, tmp_path):
    add(project, CENTS)
    for status in (500, 404):  # as from a server that is not GitHub's API at all
        github_api.refuse("GET", "|/meta", status, times=1 + (status == 404))
        project.run("share", "--auto", "on", exits=1)
    project.git("remote", "set-url", "--push", "origin", tmp_path / "elsewhere.git")
    project.run("share", "--auto", "on", exits=1)
    assert "is off" in share_automatically(Enrolment.require(project.repo))


def own_ref(project):
    return f"refs/lessonloop/inbox/{Enrolment.require(project.repo).laptop}"


def doctor_on_the_inbox(project):
    return result_of(Installation(project.repo), "inbox").status


@pytest.mark.parametrize("to", ["nothing", "{ref}~", "main", "main^{{tree}}"])
def test_an_inbox_that_was_deleted_or_moved_is_noticed_and_sent_again(project, remote, to):
    for summary in (CENTS, PLAIN):
        add(project, summary)
        project.run("share", "--yes")
    ref = own_ref(project)
    remote.git("update-ref", *(["-d", ref] if to == "nothing" else [ref, to.format(ref=ref)]))
    assert "to send it again" in project.run("status").output
    assert doctor_on_the_inbox(project) == "problem"
    project.run("share", stdin="y\n")
    assert (sent(project), doctor_on_the_inbox(project)) == ([CENTS, PLAIN], "ok")
    assert "inbox" not in project.run("status").output


def test_the_daily_run_sends_a_lost_inbox_again(project, github_api):
    add(project, CENTS)
    project.run("share", "--auto", "on")
    project.run("extract", "--daily")
    github_api.remote.git("update-ref", "-d", own_ref(project))
    assert "had lost 1" in project.run("extract", "--daily").output
    assert sent(project) == [CENTS]


def test_what_is_taken_back_stays_away_even_if_a_mirror_brings_it_back(project, remote):
    add(project, CENTS)
    project.run("share", "--yes")
    ref = own_ref(project)
    commit = remote.git("rev-parse", ref)
    remote.git("update-ref", ref.replace("/lessonloop/", "/lessonloop-fetched/lessonloop/"), commit)
    project.run("share", "--take-back", "--yes")
    assert "inbox" not in remote.git("for-each-ref") + project.git("for-each-ref")
    assert doctor_on_the_inbox(project) == "ok"
    add(project, CENTS, 2)
    add(project, PLAIN)
    remote.git("update-ref", ref, commit)
    project.run("share", "--yes")
    assert (sent(project), remote.git("rev-list", "--count", ref)) == ([PLAIN], "1")


def test_what_went_missing_before_an_upgrade_is_sent_only_by_hand(project, github_api):
    shared = add(project, CENTS)
    with open_store(Enrolment.require(project.repo)) as store:
        Outbox(store).mark_shared([shared])
    project.run("share", "--auto", "on")
    for _ in range(2):
        project.run("extract", "--daily")
    assert (sent(project), doctor_on_the_inbox(project)) == ([], "problem")
    project.run("share", "--yes")
    assert (sent(project), doctor_on_the_inbox(project)) == ([CENTS], "ok")
