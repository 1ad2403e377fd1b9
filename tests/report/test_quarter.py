"""Each figure is counted again here from the simulated sessions, or worked out by hand from the drafts."""

import json
import re
from datetime import date

import pytest
import time_machine

from tests.support.quarter import LAPTOPS, day


def between(quarter, first, last):
    return [one for one in quarter.sessions if first <= one.day.isoformat() <= last]


def pair(rate):
    return rate["events"], rate["sessions"]


def by(key, rows):
    return {row[key]: row for row in rows}


@pytest.mark.parametrize("measure", ["corrections", "failures"])
@pytest.mark.parametrize(
    ("days", "now", "before", "trend"),
    [
        (7, ("2026-11-30", "2026-12-06"), ("2026-11-23", "2026-11-29"), "unclear"),
        (30, ("2026-11-07", "2026-12-06"), ("2026-10-08", "2026-11-06"), "down"),
    ],
)
def test_rates_per_session(quarter, figures, measure, days, now, before, trend):
    [window] = (one for one in figures["windows"] if (one["measure"], one["days"]) == (measure, days))
    for side, span in (("now", now), ("before", before)):
        numbers = [getattr(one, measure) for one in between(quarter, *span)]
        assert pair(window[side]) == (sum(numbers), len(numbers))
        assert window[side]["per_session"] == pytest.approx(sum(numbers) / len(numbers), abs=1e-4)
    assert window["trend"] == trend


def test_weeks(quarter, figures):
    assert (figures["scope"], figures["laptops"], figures["missing"]) == ("team", 8, [])
    assert figures["has_trend"]
    assert len(figures["weeks"]) == 13
    for week in figures["weeks"]:
        number = date.fromisoformat(week["monday"]).isocalendar().week
        failures = [one.failures for one in quarter.sessions if one.day.isocalendar().week == number]
        assert pair(week["failures"]) == (sum(failures), len(failures))


@pytest.mark.parametrize(
    ("name", "merged", "before", "after_from", "effect"),
    [
        ("money-in-cents", "2026-09-23", ("2026-08-24", "2026-09-22"), "2026-09-24", "fewer"),
        ("aware-datetimes", "2026-10-28", ("2026-09-28", "2026-10-27"), "2026-10-29", "recurs"),
        ("stale-assets", "2026-11-11", ("2026-10-12", "2026-11-10"), "2026-11-12", "fewer"),
        # It kept recurring as a standard, which says nothing of the guard that it became.
        ("uv-not-pip", "2026-09-16", ("2026-08-17", "2026-09-15"), "2026-11-05", "fewer"),
    ],
)
def test_repeats_before_and_after(quarter, figures, name, merged, before, after_from, effect):
    lesson = by("id", figures["lessons"])[name]
    earlier = [name in one.mistakes for one in between(quarter, *before)]
    had_it = (one for one in between(quarter, after_from, "2027") if name in one.loaded)
    later = [name in one.mistakes - one.recalls for one in had_it]
    assert pair(lesson["before"]) == (sum(earlier), len(earlier))
    assert pair(lesson["after"]) == (sum(later), len(later))
    assert (lesson["merged"], lesson["effect"]) == (merged, effect)


def test_each_merged_lesson_has_its_evidence_recalls_and_blocks(quarter, figures):
    lessons = by("id", figures["lessons"])
    assert len(lessons) == 15
    assert next(iter(lessons)) == "aware-datetimes"
    assert lessons["money-in-cents"]["evidence"] == {"sessions": 16, "people": 7}
    for name, lesson in lessons.items():
        assert lesson["recalls"] == sum(name in one.recalls for one in quarter.sessions)
        assert lesson["blocks"] == sum(name in one.blocks for one in quarter.sessions)
    assert lessons["stale-protobufs"]["recalls"] > 0
    assert lessons["applied-migrations"]["blocks"] > 0


def test_recurring_themes(figures):
    top = [(theme["id"], theme["sessions"], theme["people"]) for theme in figures["themes"]]
    assert top[:3] == [("stale-assets", 18, 8), ("uv-not-pip", 18, 8), ("money-in-cents", 16, 7)]
    assert len(top) == 10


def test_funnel(quarter, figures):
    assert figures["funnel"] == {
        "captured": sum(one.corrections + one.failures + 3 for one in quarter.sessions),
        "proposed": 8 * 13 * 2,
        "shared": 8 * 13,
        "distinct": 18 + 30,
        "opened": 19,
        "merged": 17,
    }


def test_review_time(figures):
    review = figures["review"]
    assert list(review.pop("minutes_by_week").values()) == [10, 6, 4, 10, 6, 6, 6, 3, 3, 3, 3]
    assert review == {"decisions": 18, "median_minutes": 6, "median_days_open": 2, "waiting": 1}


def test_spend(figures):
    rechecks = (
        7 + 10 + 8 + 2 + 5
    )  # of uv-not-pip, money-in-cents, cut-a-release, mock-the-clock, aware-datetimes
    jobs = {
        "extract": 8 * 65 * 0.02,
        "propose": 12 * 1.5,
        "audit": 3 * 4,
        "gate": 7 * 1.2,
        "recheck": rechecks * 0.2,
    }
    assert figures["spend"]["by_job"] == pytest.approx(jobs)
    assert figures["spend"]["total"] == pytest.approx(55.2)
    assert figures["spend"]["by_week"]["2026-11-30"] == pytest.approx(8 * 5 * 0.02 + 1.5 + 1.2 + 3 * 0.2)


def test_always_loaded_tokens(quarter, figures):
    bodies = [file.read_text().split("---\n")[2] for file in quarter.project.root.glob("standards/*.md")]
    assert figures["context"]["standards"] == pytest.approx(len("".join(bodies)) / 4, abs=2)
    assert figures["context"]["budget"] == 2000


def test_trust_record(figures):
    columns = ("unedited", "edited", "rejected", "reverted", "evals", "regressed", "lighter_review")
    assert {row["destination"]: tuple(row[name] for name in columns) for row in figures["trust"]} == {
        "standard": (3, 1, 1, 1, "regressed", ["aware-datetimes"], False),
        "skill": (1, 0, 0, 0, "steady", [], False),
        "known-case": (9, 1, 0, 0, "model-free", [], True),
        "guard": (2, 0, 0, 0, "model-free", [], False),
    }
    assert figures["trust"][0]["unmet"] == ["5 of 10 decided", "60% unedited", "1 revert", "a case regressed"]


def test_one_revert_ends_lighter_review(quarter, tmp_path):
    clone = quarter.project.clone(tmp_path / "alone")
    clone.git("fetch", "origin", "refs/lessonloop/*:refs/lessonloop/*")
    clone.git("remote", "remove", "origin")
    clone.commit({"known-cases/port-in-use.md": None}, 'Revert "Add port-in-use"')
    record = by("destination", json.loads(clone.run("report", "--json").stdout)["trust"])["known-case"]
    assert (record["lighter_review"], record["unmet"]) == (False, ["1 revert"])


def test_a_year_later_nothing_is_claimed(quarter):
    with time_machine.travel(day(65)):
        later = json.loads(quarter.project.run("report", "--json").stdout)
    assert (later["sessions"], later["laptops"], later["has_trend"]) == (0, 0, False)
    assert {lesson["effect"] for lesson in later["lessons"]} == {"too-few"}
    assert not any(record["lighter_review"] for record in later["trust"])


def test_the_terminal_and_the_page_say_the_same_and_name_nobody(quarter, figures, tmp_path):
    terminal = quarter.project.run("report").stdout
    quarter.project.run("report", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    after = figures["lessons"][0]["after"]
    for shown in (terminal, page):
        for words in (
            f"{figures['windows'][1]['now']['per_session']:.2f}",
            f"{after['events']} of {after['sessions']}",
            f"{figures['funnel']['captured']:,}",
            *("still recurs", "$55.20", "6 minutes", "of the 2,000 tokens", "regressed: aware-datetimes"),
            "Audit of 2026-11-23: needed. It names shop/clock.py, which is gone.",
            "A person still approves every merge.",
        ):
            assert words in " ".join(shown.split())
    assert "\x1b" not in terminal
    assert not re.search(
        "|".join([*LAPTOPS, "Test Author", "author@"]), terminal + page + json.dumps(figures)
    )


def test_a_lessons_history(quarter):
    story = json.loads(quarter.project.run("report", "--lesson", "UV-not-pip", "--json").stdout)
    assert [(entry["day"], entry["what"]) for entry in story["history"] if entry["what"] != "rechecked"] == [
        ("2026-09-14", "proposed"),
        ("2026-09-16", "added"),
        ("2026-11-02", "proposed"),
        ("2026-11-04", "moved"),
    ]
    assert (
        "rejected   A matter of taste." in quarter.project.run("report", "--lesson", "terse-replies").stdout
    )
    assert (
        "Did you mean `uv-not-pip`?" in quarter.project.run("report", "--lesson", "uv-no-pip", exits=2).stderr
    )
