"""A remote that never answers, and a git that was killed."""

import os
import random
import socket
import subprocess
import sys

import psutil
import pytest

from lessonloop.core import git_locks
from lessonloop.core.config import Share
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import NoAnswer
from lessonloop.core.state import Enrolment
from lessonloop.hosts.github_api import Address, GitHubClient, Repository
from lessonloop.hosts.remote import RefStore, Remote
from tests.support.laptop import add_proposal
from tests.support.project import Project
from tests.support.proposals import proposal

pytestmark = pytest.mark.skipif(os.name == "nt", reason="stands in for ssh with a shell script")

TRICKLE = """
import os, time
while data := os.read(0, 16384):
    os.write(1, data)
    time.sleep(0.03)
"""


def remote_of(project):
    return Remote.of(project.repo, Share())


def over_ssh(project, bare, script):
    """`script` stands in for ssh. Its `$2` is the command that the server would run."""
    file = bare.root.with_name("ssh.sh")
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    os.environ.update(GIT_SSH_COMMAND=str(file), GIT_SSH_VARIANT="simple")
    project.git("config", "protocol.ssh.allow", "always")
    project.git("remote", "set-url", "origin", f"ssh://localhost{bare.root}")


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def bare(project, tmp_path, monkeypatch):
    monkeypatch.setattr(git_locks, "SETTLING_SECONDS", 0)
    return project.publish(tmp_path / "remote.git")


@pytest.fixture
def silent_port():
    os.environ["LESSONLOOP_REMOTE_SECONDS"] = "0.3"
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.mark.parametrize("command", ["share --yes", "report", "review", "propose", "doctor"])
def test_a_silent_remote_is_waited_for_once_and_leaves_no_process(project, bare, tmp_path, command):
    add_proposal(Enrolment.create(project.repo), proposal("Keep money in cents"))
    project.write({"extractor/config.yaml": "models: {backend: none}"})
    os.environ.update(LESSONLOOP_REMOTE_SECONDS="0.3", LESSONLOOP_CLAUDE=str(tmp_path / "no-claude"))
    over_ssh(project, bare, f"sleep 600 & echo $! >> {tmp_path}/pids; wait")
    result = project.run(*command.split(), exits={"report": 0, "doctor": 1}.get(command, 3))
    assert "`origin` gave no answer for 0.3 s" in " ".join(result.output.split())
    [pid] = (tmp_path / "pids").read_text().split()
    assert not is_running(int(pid))


@pytest.mark.parametrize("scheme", ["http", "git"])
def test_a_server_that_accepts_and_says_nothing(project, bare, silent_port, scheme):
    project.git("config", f"protocol.{scheme}.allow", "always")
    project.git("remote", "set-url", "origin", f"{scheme}://127.0.0.1:{silent_port}/shop.git")
    with pytest.raises(NoAnswer):
        remote_of(project).base()


def test_a_silent_api_is_asked_once(silent_port):
    client = GitHubClient(Address(f"http://127.0.0.1:{silent_port}", "acme/shop"), "dummy")
    with pytest.raises(NoAnswer) as first:
        client.get("", Repository)
    with pytest.raises(NoAnswer) as second:
        client.get("pulls", Repository)
    assert second.value is first.value


def test_a_lazy_fetch_has_the_limit_and_slow_local_work_has_none(project, bare, tmp_path):
    bare.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--filter=blob:none", "--no-checkout", f"file://{bare.root}", tmp_path / "partial")
    partial = Project(tmp_path / "partial")
    over_ssh(partial, bare, "exec sleep 600")
    os.environ["LESSONLOOP_REMOTE_SECONDS"] = "0.3"
    with pytest.raises(NoAnswer):
        partial.repo.git.run("show", "HEAD:README.md")
    assert partial.repo.git.run("-c", "alias.slow=!sleep 0.6; echo done", "slow") == "done"


def test_a_transfer_that_takes_longer_than_the_limit_and_keeps_moving_ends_well(project, bare, tmp_path):
    reader = bare.clone(tmp_path / "reader")
    content = random.Random(1).randbytes(1_500_000)
    RefStore(remote_of(project), "big").update(lambda _: {"big": content}, "Grow")
    over_ssh(reader, bare, f"sh -c \"$2\" | {sys.executable} -c '{TRICKLE}'")
    os.environ["LESSONLOOP_REMOTE_SECONDS"] = "2"
    assert RefStore(remote_of(reader), "big").read() == {"big": content}


@pytest.mark.parametrize(
    "left",
    [
        {"refs/lessonloop-fetched/heads/main.lock": ""},
        {"packed-refs.lock": "", "packed-refs.new": ""},
        {"refs/lessonloop-fetched/heads/main": ""},
        {"refs/lessonloop-fetched/heads/main": "1" * 40 + "\n"},
    ],
    ids=str,
)
def test_what_a_killed_git_left_is_cleared(project, bare, left):
    project.git("push", "origin", "main:main-gone")
    remote_of(project).base()
    project.git("pack-refs", "--all")
    head = project.commit({"new.txt": "New"})
    project.git("push", "origin", "main", ":main-gone")
    project.write({f".git/{name}": text for name, text in left.items()})
    assert remote_of(project).base() == head


def test_a_living_gits_lock_stays_until_that_git_is_killed(project, bare):
    head = project.git("rev-parse", "HEAD")
    command = ["git", "update-ref", "--stdin"]
    with subprocess.Popen(command, cwd=project.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdin.write(f"start\nupdate refs/lessonloop-fetched/heads/main {head}\nprepare\n".encode())
        holder.stdin.flush()
        assert [holder.stdout.readline() for _ in range(2)][1] == b"prepare: ok\n"
        with pytest.raises(CouldNotRun, match=rf"main\.lock is in the way, and process {holder.pid} "):
            remote_of(project).base()
        holder.kill()
    assert remote_of(project).base() == head


@pytest.mark.parametrize("alone", [True, False])
def test_a_push_killed_in_a_folder_can_be_made_again(project, bare, alone):
    if alone:
        project.git("remote", "remove", "origin")
    (project if alone else bare).write({".git/" * alone + "refs/lessonloop/reviews.lock": ""})
    store = RefStore(remote_of(project), "reviews")
    store.update(lambda _: {"one": b"1"}, "Review")
    assert store.read() == {"one": b"1"}
