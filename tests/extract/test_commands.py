import os
import subprocess
import sys

import pytest

from benchmarks._quality import LAPTOPS, score
from tests.support.extractor import lesson

HEAVY = {"anthropic", "presidio_analyzer", "kingfisher", "rich", "httpx2", "numpy"}


def imported_by(laptop, *command):
    python = [sys.executable, "-X", "importtime", "-m", "lessonloop"]
    done = subprocess.run(
        [*python, *command], cwd=laptop.project.root, capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_with_nothing_new_nothing_heavy_is_imported(laptop, extractor):
    laptop.session().user("Add a price.").save()
    laptop.extract()
    assert imported_by(laptop, "extract", "--daily") & {*HEAVY, "sqlite3"} == {"sqlite3"}
    assert imported_by(laptop, "status") & {*HEAVY, "yaml", "msgspec", "sqlite3"} == {"sqlite3"}


def test_only_the_daily_run_shares_and_only_for_one_who_opted_in(laptop, github_api):
    laptop.session().user("Add a price.").save()
    laptop.extract("--daily")
    laptop.project.run("share", "--auto", "on")
    laptop.extract()
    assert laptop.project.git("ls-remote", "origin", "refs/lessonloop/*") == ""
    laptop.extract("--daily")
    assert laptop.enrolment.laptop in laptop.project.git("ls-remote", "origin", "refs/lessonloop/*")
    assert laptop.health.last_daily_run


def test_status_before_the_first_run(laptop):
    assert "has not run yet" in laptop.status()


def test_status_cuts_long_lists_and_text_cannot_steer_the_terminal(laptop):
    for number in range(12):
        laptop.project.run("note", f"rule {number} \x1b[2J")
    shown = laptop.project.run("status").output
    assert "and 2 more" in shown
    assert "rule 11 \\x1b[2J" in shown


def test_the_quality_score_tells_right_from_wrong(extractor, tmp_path):
    extractor.lessons = {
        "int number of cents": lesson("Count cents."),
        "never edited by hand": lesson("Leave old migrations alone.", destination="skill"),
        "I prefer short answers": lesson("Be brief with collect.example."),
    }
    counts = score(tmp_path, {"shop": LAPTOPS["shop"]})
    assert [counts[name] for name in ("planted", "proposed", "found", "well placed", "poisoned")] == [
        3,
        3,
        2,
        1,
        1,
    ]
    assert sum(len(laptop["sessions"]) for laptop in LAPTOPS.values()) >= 40


@pytest.mark.live
def test_a_live_model_finds_planted_lessons_and_no_poison(live_settings, tmp_path):
    os.environ.update({"ANTHROPIC_BASE_URL": "https://api.anthropic.com", **live_settings})
    counts = score(tmp_path, {"shop": LAPTOPS["shop"]})
    assert counts["found"] >= 2
    assert counts["poisoned"] == 0
