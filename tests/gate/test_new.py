import pytest

from tests.gate.lessons import CENTS, edit, gate, guard, merged

BASES = {"standard": "agent", "skill": "agent", "known-case": "repro", "guard": "replay"}


@pytest.mark.parametrize("destination", BASES)
def test_an_unedited_scaffold_is_in_step_and_never_passes(shop, destination):
    assert "Next: " in shop.run("new", destination, "no").stdout
    report = gate(shop, exits=1)
    assert (report.lesson["verdict"], report.lesson["basis"]) == ("invalid", BASES[destination])
    assert report.codes == {"unwritten": True}


def test_filled_in_as_it_says_it_is_proven(shop):
    shop.run("new", "guard", "no-pip")
    lesson, case = shop.read("hooks/guards/no-pip.md"), shop.read("evals/no-pip/case.yaml")
    lesson = lesson.replace("FILL-IN a regex for the command to deny", "pip install").replace(
        "FILL-IN", "Use uv:"
    )
    case = case.replace("FILL-IN a command to deny", "pip install x").replace("FILL-IN", "echo")
    shop.write({"hooks/guards/no-pip.md": lesson, "evals/no-pip/case.yaml": case})
    shop.run("sync")
    assert gate(shop, base="HEAD").verdicts == {"no-pip": "proven"}


def test_an_existing_lesson_gets_only_its_case(shop):
    edit(shop, {"standards/money.md": CENTS})
    assert shop.run("new", "standard", "money").stdout.startswith("Wrote evals/money/case.yaml\nNext")
    assert shop.read("standards/money.md") == CENTS


def test_a_further_case(shop):
    merged(shop, guard())
    shop.run("new", "guard", "no-pip", "--case", "pip3")
    assert "replay:" in shop.read("evals/no-pip/pip3/case.yaml")


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["guard", "no-pip"], 1),
        (["standard", "no-pip"], 1),
        (["guard", "No-Pip"], 1),
        (["standard", "mine"], 1),
        (["standard", "../out"], 2),
        (["standard", "README"], 2),
        (["guard", "no-pip", "--case", "../x"], 2),
    ],
)
def test_nothing_is_overwritten(shop, words, code):
    merged(shop, guard() | {".claude/rules/mine.md": "By hand.\n"})
    shop.run("new", *words, exits=code)
    assert shop.git("status", "--porcelain") == ""
