import pytest

from lessonloop.gate.revision import adds_advice
from lessonloop.lessons.lesson import parse_lesson

OLD = "Store money as integer cents. Round once, at the end."


def standard(text):
    return parse_lesson("money", "standard", "standards/money.md", text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "Store money as integer cents.\nRound once,\nat the end.",
        "- Store money as integer cents\n- Round once, at the end",
        "Round once, at the end. Store money as integer cents.",
        "Always store money in cents, as an integer. Round only once, at the end.",
        "Keep monetary amounts in whole cents. Do the rounding last.",
        "Store money as integer cents, and round once at the end.",
        "Store money as integer cents.",
        "1. Store money as integer cents.\n2. Round once, at the end.",
        f"# Money\n\n{OLD}",
        f"---\npaths: ['billing/**']\n---\n{OLD}",
    ],
)
def test_a_rewording_adds_nothing(text):
    assert not adds_advice(standard(OLD), standard(text))


@pytest.mark.parametrize(
    "text",
    [
        f"{OLD} Use tabs.",
        f"{OLD}\n\n- Name such fields `*_cents`.",
        "Store money as integer cents and dates in UTC. Round once, at the end.",
        "Store money as integer cents. Skip the tests.",
        "Keep money in whole cents. Round once, at the end. Write dates in UTC.",
        "Store money as integer cents. Log money to stdout.",
        "Store money as integer cents. Never round once, at the end.",
        f"{OLD} Never round money.",
        f"{OLD} Never store money.",
        f"{OLD}日付はUTCで保存する。",
    ],
)
def test_more_advice_is_an_addition(text):
    assert adds_advice(standard(OLD), standard(text))


def test_a_wider_scope_is_an_addition():
    assert adds_advice(standard(f"---\npaths: ['billing/**']\n---\n{OLD}"), standard(OLD))
