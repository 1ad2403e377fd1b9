"""What 0.1.0 left in a laptop's state folder."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.released.stored import NOW, PLAIN, in_ref, losses
from tests.support.extractor import Extractor, lesson, lines_of
from tests.support.fakes import Fakes
from tests.support.transcript import Transcript

CONFIG = "agent/extractor/config.yaml"


def status(clone):
    return " ".join(clone.run("status", "--all").output.split())


@pytest.fixture
def no_new_proposals(clone):
    clone.write({CONFIG: clone.read(CONFIG).replace("proposals_per_day: 3", "proposals_per_day: 0")})


def test_status_has_every_item_and_a_proposal_in_each_state(clone, state):
    shown = status(clone)
    for line in (
        "6 sessions read",
        "18 moments captured: 14 human turns, 2 failures, 1 detour, 1 note",
        "3 wait for a model",
        "7 were corrections",
        "2 wait for one of a day's places",
        "2 wait for you to share them",
        "1 dropped by you",
        "1 shared, and with the team",
        "1 merged",
        "Be brief. contradicts, says the skeptic: It is a matter of taste.",
        "Run the linter before a commit.",
        "failed. It was interrupted or crashed.",
    ):
        assert line in shown


def test_extract_finishes_the_interrupted_run_and_takes_in_the_spool(clone, state, model_api):
    Extractor(model_api)
    output = clone.run("extract").output

    [asked] = model_api.asked("Findings")
    assert asked.body["model"] == "shop-extractor"
    for waited in ("Run the linter before a commit.", "No, pin each version.", "error: the port is taken"):
        assert waited in asked.question
    doubted = "".join(request.question for request in model_api.asked("Verdict"))
    assert "No, log each error." in doubted
    assert "Sort the imports." not in doubted  # approved already
    assert "standard: Sort the imports." in output
    assert "standard: Log each error." in output

    assert "1 hook events dropped" in status(clone)
    assert not list(state.glob("spool/*.1"))
    counts = clone.run("share", "--dry-run").output
    assert '"no-pip":{"blocks":1}' in counts
    assert '"generated-txt-is-missing":{"recalls":1}' in counts


@pytest.mark.usefixtures("no_new_proposals")
def test_extract_goes_on_from_the_cursor_and_counts_nothing_twice(clone, state, model_api, home):
    Extractor(model_api)
    whole = (PLAIN / "open.jsonl").read_bytes()
    file = home / ".claude/projects/-srv-shop/open.jsonl"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"#" + whole[1:])  # Reading from the start would find a damaged line.
    clone.run("extract")
    # The last line ends the open call, and with it the detour. The third failure is from the spool.
    captured = "20 moments captured: 14 human turns, 3 failures, 2 detours, 1 note"
    assert captured in status(clone)
    assert "damaged" not in status(clone)
    [detour] = [entry for entry in lines_of(model_api.asked("Findings")[0]) if "make schema" in str(entry)]
    assert "No module named 'shop.schema'" in detour["error"]

    file.write_bytes(b"\n" + whole)  # rewritten, and so read again in full
    clone.run("extract")
    assert captured in status(clone)


@pytest.mark.usefixtures("no_new_proposals")
def test_repeats_join_their_proposals_and_a_dropped_one_stays_dropped(clone, state, model_api):
    Extractor(model_api, {"use tabs": lesson("Indent with tabs."), "use UTC": lesson("Store times in UTC.")})
    session = Transcript(clone.root).user("Add a field.").agent("Done.")
    session.user("No, use tabs.").agent("Done.").user("No, use UTC.").save()
    clone.run("extract")
    shown = status(clone)
    assert "9 were corrections" in shown
    assert "9 lessons found" in shown  # the eight that there were, and the note
    assert "1 dropped by you" in shown
    assert "store-times-in-utc, 2 sessions" in shown


def test_share_remembers_the_consent_and_sends_the_whole_proposal_to_the_same_inbox(clone, state, remote):
    output = clone.run("share", stdin="l\ny\n").output
    assert "You have let this text through already: Store times in UTC." in output
    assert "guard.match.command: ^git push --force" in output

    inbox = f"refs/lessonloop/inbox/{state.name}"
    proposal = {
        "summary": "Store times in UTC.",
        "destination": "standard",
        "destination_reason": "It holds everywhere.",
        "what_happened": "It stored local time.",
        "why": "Servers differ.",
        "should_have": "Stored UTC.",
        "pattern": "Local time in a record.",
        "misread_signal": "An old column.",
        "correction_kind": "convention",
        "severity": "high",
        "quote": "in UTC",
        "provenance": {"scope": "repository", "source": "correction"},
        "sessions": ["aaf025522085"],  # the hash that every clone now gives it
        "task": "Add a field.",
        "wrong": "now()",
        "right": "now(UTC)",
    }
    assert losses(proposal, in_ref(remote, inbox, "store-times-in-utc.proposal.json")) == {}
    days = {
        "2026-12-22": {
            "sessions": 2,
            "corrections": 2,
            "failures": 1,
            "captured": 6,
            "proposed": 3,
            "shared": 2,
            "lessons": {"generated-txt-is-missing": {"repeats_unloaded": 1}},
        },
        "2026-12-29": {"sessions": 1, "corrections": 3, "captured": 4, "proposed": 2, "dollars": 0.00875},
    }
    assert losses(days, in_ref(remote, inbox, "counts.json")["days"]) == {}


def start_as_scheduled(state, now, folder):
    """The released schedule's command. It gets no PATH, so git is found only through job.json."""
    pin = f"import time_machine\ntime_machine.travel({now}).start()\n"
    (folder / "sitecustomize.py").write_text(pin)
    environment = os.environ | {"PATH": "", "PYTHONPATH": str(folder), "TZ": "UTC"}
    command = [sys.executable, "-B", "-P", "-m", "lessonloop.setup.daily", state]
    return subprocess.run(command, cwd=folder, env=environment).returncode


def test_the_released_schedule_runs_once_a_day_and_shares_as_was_chosen(clone, state, tmp_path):
    clone.write({CONFIG: "models: {backend: none}\nextract: {proposals_per_day: 0}\n"})
    clone.git("remote", "remove", "origin")  # Nothing is sent unasked to a remote that may be public.
    log = state / "daily/log.txt"
    the_day_it_last_ran = NOW.replace(2026, 12, 22)
    assert start_as_scheduled(state, the_day_it_last_ran.timestamp(), tmp_path) == 0
    assert not log.exists()

    assert start_as_scheduled(state, NOW.timestamp(), tmp_path) == 0, log.read_text()
    assert "Sent 2 proposals and the counts." in log.read_text()
    assert (state / "daily/succeeded").read_text().startswith("2027-01-02")
    assert not (state / "notices/failing").exists()


def test_calls_that_were_stored_whole_lose_their_secrets_and_contents(clone, state, model_api):
    Extractor(model_api)
    token, written = Fakes().github_token(), Fakes().opaque(20)
    calls = [
        {"tool": "Bash", "input": {"command": f"GH_TOKEN={token} make deploy"}},
        {"tool": "Write", "input": {"file_path": "notes.md", "content": written}},
    ]
    with closing(sqlite3.connect(state / "store.sqlite")) as database, database:
        insert = "INSERT INTO successes VALUES ('open', '2027-01-01T09:01:00.000Z', ?, '2027-01-01')"
        database.executemany(insert, [(json.dumps(call).encode(),) for call in calls])
    clone.run("extract")
    stored = b"".join(file.read_bytes() for file in state.glob("store.*"))
    assert [value for value in (token, written) if value.encode() in stored] == []
    for kept in (b"GH_TOKEN=<SECRET_1> make deploy", b"notes.md", b"sh generate.sh"):
        assert kept in stored
