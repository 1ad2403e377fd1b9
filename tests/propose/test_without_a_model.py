import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.counts import Counts, Day, LessonDay
from lessonloop.drafting.publish import unfinished_drafts
from lessonloop.first_rule import pattern_of
from lessonloop.ledger import today
from lessonloop.lessons.case import FileExists, Regex
from lessonloop.lessons.sync import sync_changes
from tests.propose.shop import (
    BUILD,
    build_failure,
    commit_lessons,
    ledger,
    never,
    open_requests,
    propose,
    proposed,
    states,
)
from tests.support.proposals import share


@pytest.mark.parametrize("remote", [False, True])
def test_equal_failures_become_one_branch_that_the_gate_proves(shop, tmp_path, remote):
    if remote:
        shop.publish(tmp_path / "elsewhere.git")
    share(shop, 1, build_failure(sessions=1))
    share(shop, 2, build_failure(sessions=1, id="worded-otherwise"))
    shop.write({"order.py": "unsaved work"})
    before = shop.git("status", "--porcelain", "--branch"), shop.git("rev-parse", "HEAD")

    propose(shop)

    [request] = open_requests(shop).values()
    lesson = proposed(shop, BUILD).lessons[BUILD]
    assert (lesson.meta.fix, lesson.meta.evidence.sessions, lesson.meta.evidence.people) == (
        "sh generate.sh",
        2,
        2,
    )
    assert not sync_changes(shop.repo.snapshot(request.head))
    assert (shop.git("status", "--porcelain", "--branch"), shop.git("rev-parse", "HEAD")) == before
    shop.git("checkout", "--force", request.head)
    assert "proven" in shop.run("gate", "--base", "main", "--no-sandbox").output


def test_nothing_else_merges_and_the_rest_waits_with_its_reason(shop):
    share(shop, 1, never("pip"))
    share(shop, 2, never("pip"), build_failure(sessions=1))
    output = propose(shop)
    assert list(states(shop).values()) == ["waiting"] * 3
    assert output.count("Drafting it needs a model.") == 2
    assert "It needs 2 sessions, and has 1." in output


@pytest.mark.parametrize(
    ("instead", "grader"),
    [
        ("sh generate.sh", FileExists(name="result-1", path="generated.txt")),
        ("sh pack.sh", Regex(name="result", pattern=r"built [\d.]+ targets")),
    ],
)
def test_an_instead_is_graded_on_what_it_was_seen_to_do(shop, instead, grader):
    shop.commit({"pack.sh": "echo built 12 targets"})
    share(shop, 1, build_failure(fix="", instead=instead))
    propose(shop)
    assert grader in proposed(shop, BUILD).cases[BUILD][0].spec.graders


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"fix": "true"}, "fails with the lesson"),
        ({"call": "true"}, "passes without the lesson"),
        ({"fix": "", "instead": "git gc -q"}, "Nothing checks"),
        ({"fix": "", "instead": "sh build.sh || true"}, "hides the failure"),
        ({"fix": ": > build.sh"}, "guts the tracked file `build.sh`"),
    ],
)
def test_a_detour_that_proves_nothing_is_left_for_a_person(shop, fields, reason):
    share(shop, 1, build_failure(**fields))
    propose(shop)
    [unfinished] = unfinished_drafts(shop.repo)
    assert reason in unfinished.reason
    assert set(unfinished.changes) == {f"known-cases/{BUILD}.md", f"evals/{BUILD}/case.yaml"}
    assert not open_requests(shop)


@pytest.mark.parametrize("fields", [{"severity": "high"}, {"source": "note"}])
def test_one_session_is_enough_for_a_severe_lesson_or_a_note_and_is_marked(shop, fields):
    share(shop, 1, build_failure(sessions=1, **fields))
    propose(shop)
    assert "one laptop" in open_requests(shop)[BUILD].body


def test_a_failure_that_a_merged_lesson_covers_only_adds_to_its_evidence(shop):
    share(shop, 1, build_failure())
    propose(shop)
    shop.git("merge", f"lessonloop/{BUILD}")
    share(shop, 2, build_failure("Something else entirely.", sessions=3))
    propose(shop)
    [theme] = ledger(shop).themes.values()
    assert (theme.state, theme.sessions, theme.people) == ("merged", 5, 2)


@pytest.mark.parametrize(
    ("seen", "again", "other"),
    [
        (
            "error: /home/<USER_1>/shop/.env is missing",
            "error: /srv/ci/.env is missing",
            "error: a.txt is missing",
        ),
        ("Port 5173 is in use (pid 88)", "Port 3000 is in use (pid 1204)", "Port 5173 is closed"),
        ("No module named 'py3dns'", "E   No module named 'py3dns'", "No module named 'py2dns'"),
        ("bad object 4f2a9c1d", "bad object 0b7e55aa", "bad revision 4f2a9c1d"),
        (
            "src/a.tsx(2,8): error TS2307: Cannot find module '@shop/api'",
            "lib/b.ts(9,1): error TS2307: Cannot find module '@shop/api'",
            "src/a.tsx(2,8): error TS2307: Cannot find module 'react'",
        ),
        ("cmd/a.go:3:2: undefined: Stub", "b.go:7:1: undefined: Stub", "cmd/a.go:3:2: undefined: Main"),
        ("a.c:1: fatal error: 'v.h' not found", "b.c:2:9: fatal error: 'v.h' not found", "a.c:1: error"),
        ("gen.yml:3:5: syntax error", "gen.yml:9:1: syntax error", "app.yml:3:5: syntax error"),
    ],
)
def test_a_pattern_allows_what_varies_between_laptops(seen, again, other):
    assert re.search(pattern_of(seen), again)
    assert not re.search(pattern_of(seen), other)


@given(st.text(st.sampled_from([*"ab 1.2/\\*+?()[]{}|^$'\"é\t-", "f"]), max_size=200))
def test_a_pattern_matches_the_line_that_it_was_made_from(line):
    assert re.search(pattern_of(line), line)


@pytest.mark.parametrize(("recalls", "themes"), [(3, ["gen"]), (0, ["gen", "gen-always"])])
def test_counts_of_format_1_escalate_no_known_case_for_being_recalled(shop, recalls, themes):
    commit_lessons(shop, {"known-cases/gen.md": "---\nerror: generated.txt is missing\n---\nGenerate it."})
    day = Day(sessions=3, lessons={"gen": LessonDay(loaded=3, repeats_loaded=3, recalls=recalls)})
    share(shop, 1, counts=Counts(1, {today(): day}))
    propose(shop)
    assert list(states(shop)) == themes
