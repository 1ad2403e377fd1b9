import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.config import Share
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import encode
from lessonloop.core.git import Git
from lessonloop.counts import Counts, Day
from lessonloop.hosts.remote import RefStore, Remote
from lessonloop.inbox import parse_tree, read_inbox, send_to_inbox
from tests.support.proposals import proposal

GOOD = proposal("Keep money in cents")


def laptop(number):
    return f"{number:016x}"


def remote_of(project, prefix="refs/lessonloop"):
    return Remote.of(project.repo, Share(ref_prefix=prefix))


@pytest.fixture
def bare(project, tmp_path):
    return project.publish(tmp_path / "remote.git")


def plant(bare, name, entries):
    """An inbox as only raw git objects can make it: (mode, name, content) for each entry."""
    git = Git(bare.root)
    tree = b"".join(
        b"%s %s\0%s" % (mode, entry, bytes.fromhex(git.run("hash-object", "-w", "--stdin", stdin=content)))
        for mode, entry, content in entries
    )
    sha = git.run("hash-object", "-w", "-t", "tree", "--literally", "--stdin", stdin=tree)
    git.run("update-ref", f"refs/lessonloop/inbox/{name}", git.run("commit-tree", sha, "-m", "Share"))


def variant(name, **fields):
    return (
        b"100644",
        f"{name}.proposal.json".encode(),
        json.dumps(json.loads(encode(GOOD)) | {"id": name} | fields).encode(),
    )


def test_a_bad_entry_is_set_aside_with_its_reason_and_the_rest_go_on(project, bare):
    bad = {
        "not that of a proposal": (b"100644", b"../../@team`x`.proposal.json", encode(GOOD)),
        "not a regular file": (b"120000", b"link.proposal.json", b"/etc/passwd"),
        "over the limit": variant("large", summary="x" * 300_000),
        "format 3": variant("newer", format=3, novelty=True),
        "outside the repository": variant("climbs", paths=["src/../../x"]),
        "id is not its name": variant("other", id="another"),
        "length <= 400": variant("long", summary="x" * 401),
        "truncated": (b"100644", b"cut.proposal.json", encode(GOOD)[:50]),
        "malformed": (b"100644", b"deep.proposal.json", b'{"a":' * 50_000),
        "missing required field": (b"100644", b"counts.json", b'{"format": 1}'),
    }
    plant(bare, laptop(1), sorted([*bad.values(), variant("fine")], key=lambda entry: entry[1]))
    plant(bare, "someone/else", [variant("fine")])
    bare.git("update-ref", f"refs/lessonloop/inbox/{laptop(2)}", "main:README.md")
    plant(bare, laptop(3), [(b"100644", b"x" * 600_000, b"")])
    send_to_inbox(remote_of(project), laptop(4), [GOOD])

    inbox = read_inbox(remote_of(project))
    assert [(each.laptop, each.proposal.id) for each in inbox.proposals] == [
        (laptop(1), "fine"),
        (laptop(4), GOOD.id),
    ]
    reasons = {each.name or each.laptop: each.reason for each in inbox.set_aside}
    assert len(reasons) == len(bad) + 3
    for words, (_, name, _) in bad.items():
        assert words in reasons[name.decode().replace("@", "?").replace("`", "?")]


@pytest.mark.parametrize("prefix", ["refs/lessonloop", "refs/heads/lessonloop-data"])
def test_sending_again_replaces_and_a_deleted_inbox_is_gone(project, bare, prefix):
    remote, counts = remote_of(project, prefix), Counts(1, {date(2030, 1, 1): Day(sessions=3)})
    send_to_inbox(remote, laptop(1), [GOOD, proposal("Use uv")], counts)
    send_to_inbox(remote, laptop(1), [proposal("Keep money in cents", sessions=5)])
    inbox = read_inbox(remote)
    assert [len(each.proposal.sessions) for each in inbox.proposals] == [5, 2]
    assert inbox.counts == {laptop(1): counts}
    bare.git("update-ref", "-d", f"{prefix}/inbox/{laptop(1)}")
    assert read_inbox(remote).proposals == []


def test_fifty_people_share_at_once_and_reading_them_takes_few_git_calls(project, bare, tmp_path):
    def share(number):
        send_to_inbox(remote_of(bare.clone(tmp_path / str(number))), laptop(number), [GOOD])

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(share, range(50)))
    remote = remote_of(project)
    os.environ["GIT_TRACE"] = str(tmp_path / "trace")
    assert {each.laptop for each in read_inbox(remote).proposals} == set(map(laptop, range(50)))
    assert (tmp_path / "trace").read_text().count("built-in: git") < 15


def test_writers_that_race_for_one_ref_lose_nothing(project, bare, tmp_path):
    def increment(number):
        store = RefStore(remote_of(bare.clone(tmp_path / str(number))), "ledger")
        store.update(lambda files: {"tally": files.get("tally", b"") + b"|"}, "Count")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(increment, range(6)))
    assert RefStore(remote_of(project), "ledger").read() == {"tally": b"||||||"}


def test_a_host_that_refuses_the_ref_says_what_to_set(project, bare):
    bare.git("config", "receive.hideRefs", "refs/lessonloop")
    with pytest.raises(CouldNotRun, match=r"hidden ref.*share\.ref_prefix"):
        send_to_inbox(remote_of(project), laptop(1), [GOOD])


def test_a_remote_under_another_name_is_not_taken_for_none(project, bare):
    project.git("remote", "rename", "origin", "upstream")
    with pytest.raises(CouldNotRun, match="only upstream"):
        remote_of(project)


@given(
    st.lists(st.tuples(st.text().filter(lambda name: "\0" not in name), st.binary(min_size=20, max_size=20)))
)
def test_a_tree_is_read_whatever_its_names_and_hashes_hold(entries):
    tree = b"".join(b"100644 %s\0%s" % (name.encode(), sha) for name, sha in entries)
    assert parse_tree(tree, 20) == [(name, sha.hex()) for name, sha in entries]
