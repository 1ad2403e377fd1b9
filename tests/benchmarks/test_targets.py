import sys
from types import SimpleNamespace

import pytest

from benchmarks.__main__ import AREAS, main
from benchmarks._measure import Row


@pytest.mark.parametrize(
    ("row", "target"),
    [
        (Row("x", 0.9, under=1), "| under 1 s |"),
        (Row("x", 1, under=1), "| **missed:** under 1 s |"),
        (Row("x", 0.05, at_most=0.05), "| at most 50 ms |"),
        (Row("x", 74, "%", at_least=75), "| **missed:** at least 75 % |"),
        (Row("x", 22, baseline=2, under=30, max_ratio=10), "| under 30 s; **missed:** at most 10x |"),
        (Row("x", "not labelled", "%", at_most=10), "| **missed:** at most 10 % |"),
        (Row("x", 22, against="not installed", max_ratio=10), "| not installed |  |  |"),
    ],
)
def test_a_miss_is_marked_and_fails_the_run(row, target, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "benchmarks.scan", SimpleNamespace(rows=lambda scratch: [row]))
    assert main(["scan"]) == ("Targets missed: 1." if "missed" in target else 0)
    assert target in capsys.readouterr().out


def test_yield_runs_only_when_it_is_named():
    assert not [area for area in AREAS if "yield" in area]
