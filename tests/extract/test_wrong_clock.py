from datetime import UTC, datetime, timedelta

import pytest

from lessonloop.store.counts import read_counts

TABLES = ("items WHERE moment IS NOT NULL", "items WHERE label != ''", "successes", "sessions", "ideas")


def rows(laptop):
    return laptop.read(lambda store: [store.value(f"SELECT count(*) FROM {table}") for table in TABLES])


def note_some(laptop, *things):
    for thing in things:
        laptop.project.run("note", f"Always check the {thing} first.")


@pytest.mark.parametrize("wrong_by", [365, 31, 3650, -365, -40])
@pytest.mark.parametrize("is_first_run", [False, True])
def test_runs_under_a_wrong_clock_lose_nothing(laptop, clock, wrong_by, is_first_run):
    if not is_first_run:
        laptop.session().user("Use cents for money.").runs("make").save()
        laptop.extract()
    laptop.detour().save()
    note_some(laptop, "prices", "taxes", "totals", "dates", "names")
    clock(wrong_by)
    laptop.extract()
    kept, pending = rows(laptop), laptop.health.pending
    assert pending == 1 + (not is_first_run)
    assert all(kept)
    clock(1)
    laptop.extract()
    clock(-wrong_by)
    for _ in range(2):
        laptop.extract()
        clock(1)
    assert (rows(laptop), laptop.health.pending) == (kept, pending)
    assert sum(day.sessions for day in laptop.days) == 1 + (not is_first_run)


def test_what_a_day_ahead_used_up_is_not_charged_to_today(laptop, clock, extractor):
    note_some(laptop, "prices", "taxes", "totals", "dates", "names")
    clock(365)
    assert "3 new proposals" in laptop.extract()
    clock(-365)
    assert "Tokens used today: 0." in laptop.status()
    assert "2 new proposals" in laptop.extract()
    assert list(laptop.read(read_counts).days) == [datetime.now(UTC).date()]


def test_a_session_stamped_in_the_future_is_read_and_its_date_is_not_passed_on(laptop):
    laptop.detour(start=datetime.now(UTC) + timedelta(365)).save()
    laptop.extract()
    [proposal] = laptop.proposals
    assert (proposal.missed_on, laptop.health.last_session) == ((), None)
    assert list(laptop.read(read_counts).days) == [datetime.now(UTC).date()]
