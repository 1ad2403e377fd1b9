"""Fetching and reading a team's inbox, as the weekly job does in a new clone."""

import itertools

from benchmarks._measure import Row, median_seconds
from lessonloop.core.config import Share
from lessonloop.core.formats import encode
from lessonloop.core.git import Git
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import read_inbox
from tests.support.project import Project
from tests.support.proposals import proposal

EACH = 15


def _fill(bare, people):
    stream = []
    for person in range(people):
        stream.append(b"commit refs/lessonloop/inbox/%016x\ncommitter x <x> 0 +0000\ndata 0\n" % person)
        for number in range(EACH):
            shared = proposal(f"Lesson {number} of {person}", why=f"Reason {person * number}. " * 80)
            content = encode(shared)
            stream.append(
                b"M 644 inline %s.proposal.json\ndata %d\n%s" % (shared.id.encode(), len(content), content)
            )
    Git(bare.root).run("fast-import", "--quiet", stdin=b"".join(stream))


def _row(folder, people):
    bare = Project.create(folder / "shop").publish(folder / "remote.git")
    _fill(bare, people)
    names = itertools.count()

    def new_clone():
        root = folder / str(next(names))
        bare.git("clone", bare.root.as_uri(), root)
        return Project(root)

    def fetch():
        new_clone().git("fetch", "origin", "refs/lessonloop/*:refs/lessonloop/*")

    def read():
        assert len(read_inbox(Remote.of(new_clone().repo, Share())).proposals) == people * EACH

    ours, baseline = median_seconds(read, fetch, repeats=3)
    what = f"clone, then fetch and check {people * EACH:,} proposals of {people} people"
    return Row(what, ours, baseline=baseline, against="git's clone and fetch alone")


def rows(scratch):
    for people in (50, 500):
        yield _row(scratch / str(people), people)
