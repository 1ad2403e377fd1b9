import random

import pytest

from lessonloop.report.activity import rate, trend


def falls(before, after, sessions):
    """How often a fall is reported, in 1,000 seeded tries."""
    chance = random.Random(1)

    def drawn(share):
        return rate(sum(chance.random() < share for _ in range(sessions)), sessions)

    return sum(trend(drawn(before), drawn(after)) == "down" for _ in range(1000)) / 1000


@pytest.mark.parametrize("sessions", [10, 40, 200])
@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
def test_chance_seldom_looks_like_a_fall(share, sessions):
    assert falls(share, share, sessions) <= 0.03


def test_a_real_fall_is_seen():
    assert falls(0.2, 0.02, 100) >= 0.95


def test_a_rise_is_seen():
    assert trend(rate(5, 100), rate(30, 100)) == "up"
