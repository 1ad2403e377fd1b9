"""What the report is told about merged lessons."""

import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from lessonloop.counts import LessonDay
from lessonloop.proposal import Firings
from tests.support.extractor import repeat_of

KNOWN_CASE = "---\nerror: No module named 'shop.gen'\nfix: make gen\n---\nGenerate the code first."


def merge(laptop, files):
    laptop.project.write(files)
    laptop.project.run("sync")
    laptop.project.commit()


def test_a_session_that_records_its_rules_is_believed(laptop, extractor):
    merge(laptop, {"standards/cents.md": "Store money as cents."})
    extractor.lessons["not a float"] = repeat_of("Store money")
    laptop.session().loads(".claude/rules/cents.md").user("not a float").user("again, not a float").save()
    laptop.session().loads(".claude/rules/cents.md").user("Add a price.").save()
    laptop.session().loads("CLAUDE.md").user("I said not a float").save()
    laptop.extract()
    [day] = laptop.days
    assert (day.sessions, day.corrections, day.captured) == (3, 3, 4)
    assert day.lessons == {"cents": LessonDay(loaded=2, repeats_loaded=1, repeats_unloaded=1)}
    assert day.dollars > 0


def test_otherwise_the_clone_as_it_was_decides_though_the_file_changed_since(laptop, clock):
    laptop.detour(start=datetime.now(UTC) - timedelta(5)).save()
    merge(laptop, {"known-cases/gen.md": KNOWN_CASE})
    laptop.detour().save()
    clock(1)
    os.utime(laptop.project.root / ".claude/lessonloop/known-cases/gen.json", (time.time(), time.time()))
    laptop.extract()
    assert [day.lessons["gen"] for day in laptop.days] == [
        LessonDay(repeats_unloaded=1),
        LessonDay(loaded=1),
    ]
    assert laptop.proposals == []


def test_a_proposal_that_merges_hands_its_evidence_to_the_lesson(laptop):
    laptop.detour(start=datetime.now(UTC) - timedelta(5)).save()
    laptop.extract()
    provenance = json.dumps({"signatures": laptop.proposals[0].provenance.signatures})
    merge(laptop, {"standards/gen.md": f"---\nprovenance: {provenance}\n---\nGenerate the code first."})
    laptop.detour().save()
    laptop.extract()
    assert [
        (day.lessons["gen"].repeats_unloaded, day.lessons["gen"].repeats_loaded) for day in laptop.days
    ] == [(1, 0), (0, 1)]
    assert laptop.proposals == []
    assert "1  merged" in laptop.status()


def test_recalls_and_blocks_are_counted_once(laptop):
    session = laptop.session().user("Start the API.")
    session.save()
    spool = laptop.enrolment.folder / "spool"
    spool.mkdir()
    for _ in range(2):  # as when a run is killed before it deletes them
        for name in ("1-1.recall.1", "2-1.block.1", "3-1.block.1"):
            (spool / name).write_text(json.dumps({"session_id": session.session, "lesson": "gen"}))
        laptop.extract()
    assert laptop.days[0].lessons == {"gen": LessonDay(recalls=1, blocks=2)}


def test_what_a_session_loads_later_does_not_undo_its_start(laptop):
    merge(laptop, {"standards/cents.md": "Store money as cents."})
    session = laptop.session().loads(".claude/rules/cents.md").user("Add a price.")
    session.save()
    laptop.extract()
    session.loads("api/CLAUDE.md").user("And a fee.").save()
    laptop.extract()
    assert laptop.days[0].lessons == {"cents": LessonDay(loaded=1)}


@pytest.mark.parametrize(
    ("calls", "repeats"),
    [("F", 0), ("Fmp", 0), ("FFmp", 0), ("FmpFmp", 0), ("FmF", 1)],
    ids=["left alone", "cured", "cured at the second try", "cured twice", "the fix did not work"],
)
def test_a_known_case_is_repeated_only_where_its_fix_did_not_work(laptop, calls, repeats):
    merge(laptop, {"known-cases/gen.md": KNOWN_CASE})
    session = laptop.session().user("Start the API.")
    for call in calls:
        if call == "F":
            session.fails("python -m shop", "ModuleNotFoundError: No module named 'shop.gen'")
        else:
            session.runs("make gen" if call == "m" else "python -m shop")
    session.save()
    laptop.extract()
    assert laptop.days[0].lessons == {"gen": LessonDay(loaded=1, repeats_loaded=repeats)}


def test_a_guard_that_was_obeyed_is_no_repeat(laptop):
    merge(laptop, {"hooks/guards/no-pip.md": "---\ntool: Bash\nmatch: {command: '^pip '}\n---\nUse uv."})
    denial = "PreToolUse:Bash hook error: [lessonloop: no-pip]\nUse uv."
    laptop.session().user("Add requests.").runs("pip install x", denial, failed=True).runs("uv add x").save()
    laptop.extract()
    assert (laptop.days[0].lessons, laptop.proposals) == ({"no-pip": LessonDay(loaded=1)}, [])


def test_firings_are_counted_again_when_the_evidence_grows(laptop):
    for fired in (1, 2):
        laptop.detour().save()
        laptop.extract()
        assert laptop.proposals[0].firings == Firings(fired, fired, 0)
    assert "fired 2 times in 2 calls of yours, 0 of" in laptop.project.run("share", "--dry-run").output


def test_sessions_that_no_model_has_read_do_not_lower_the_rate_of_corrections(laptop):
    laptop.session().user("Add a price.").agent("Done.").user("No, use cents here.").save()
    laptop.extract()
    windows = json.loads(laptop.project.run("report", "--json").stdout)["windows"]
    assert {(one["measure"], one["now"]["sessions"]) for one in windows} == {
        ("corrections", 0),
        ("failures", 1),
    }
