"""What merged lessons may not hold against a change that leaves them alone."""

import os

import pytest

from lessonloop.gate.related import changed_words
from tests.gate.lessons import BUILD, GUARD, edit, gate, guard, known_case, merged, standard

NOTES = "# Shop\n\nAll money goes through the ledger, and you shoud run teh linter before a comit.\n"
MENDED = NOTES.replace("shoud", "should").replace("teh", "the").replace("comit", "commit")


@pytest.mark.parametrize("has_key", [True, False])
def test_a_typo_fixed_in_claude_md_runs_nothing(shop, model_api, has_key):
    merged(shop, standard(text="You should store the money as cents in each commit.") | {"CLAUDE.md": NOTES})
    if not has_key:
        del os.environ["ANTHROPIC_API_KEY"]
    shop.write({"CLAUDE.md": MENDED})
    assert (gate(shop).codes, model_api.requests) == ({"direct-advice": False}, [])


def test_related_cases_that_need_a_key_are_a_remark(shop):
    merged(shop, standard() | standard("dates", "Write dates in UTC.", "utc"))
    shop.write({"CLAUDE.md": "Money is a float.\n"})
    assert gate(shop).finding("related-not-run")["detail"] == "money"


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("Install it with npm.", "Install it with pnpm.", {"npm", "pnpm"}),
        ("Always round money.", "Never round money.", {"round", "money"}),
        ("It is safe here.", "It is unsafe here.", {"safe", "unsafe"}),
        ("Target python311.", "Target python312.", {"python311", "python312"}),
        ("Round money\nonce.", "Round money once!", set()),
        ("Round the the money.", "Round the money.", set()),
    ],
)
def test_changed_words(before, after, words):
    assert changed_words(before, after) == words


@pytest.mark.parametrize(
    "change",
    [{"build.sh": "true\n"}, {"build.sh": None, "make.sh": BUILD}],
    ids=["cause removed", "script renamed"],
)
def test_code_may_outdate_a_known_case_now_and_later(shop, sandbox, change):
    merged(shop, known_case())
    for files in (change, {"app.py": "x = 1\n"}):
        shop.write(files)
        assert "lessonloop audit" in gate(shop).finding("outdated")["remedy"]
        shop.commit()


def test_code_may_break_a_scaffold(shop, sandbox):
    case = known_case()["evals/schema/case.yaml"] + "context: {scaffold_script: s.sh}\n"
    merged(shop, known_case() | {"evals/schema/case.yaml": case, "evals/schema/s.sh": "rm README.md\n"})
    shop.write({"README.md": None})
    assert gate(shop).codes == {"broken-case": False}


def test_a_harmful_fix_is_invalid_but_holds_nothing_up_once_merged(shop, sandbox):
    shop.commit({"build.sh": BUILD})
    edit(shop, known_case(fix="cp /dev/null build.sh"))
    assert gate(shop, exits=1).verdicts == {"schema": "invalid"}
    shop.commit()
    shop.write({"app.py": "x = 1\n"})
    assert gate(shop).codes == {"harmful": False}


def test_a_case_that_fails_in_the_base_too_holds_nothing_up(shop):
    merged(shop, guard(blocks=["pip3 install x"]))
    shop.write({"app.py": "x = 1\n"})
    assert gate(shop).codes == {"failed-before": False}


@pytest.mark.parametrize("pattern", ["git", "(a+)+$", ".*"])
def test_a_merged_pattern_that_fails_todays_checks_holds_nothing_up(shop, pattern):
    merged(shop, guard())
    compiled = ".claude/lessonloop/guards/no-pip.json"
    shop.commit(
        guard(text=GUARD.replace("^pip install", pattern), blocks=["git a"])
        | {compiled: shop.read(compiled).replace("^pip install", pattern)}
    )
    shop.write({"app.py": "x = 1\n"})
    gate(shop)


def test_a_lesson_and_its_case_may_follow_a_rename(shop, sandbox):
    files = known_case(fix="sh gen.sh")
    merged(shop, files | {"gen.sh": "touch schema.gen\n"})
    shop.commit({"build.sh": None, "make.sh": BUILD, "gen.sh": None, "tools/gen.sh": "touch schema.gen\n"})
    del files["build.sh"]
    edit(
        shop,
        {
            path: text.replace("build.sh", "make.sh").replace("gen.sh", "tools/gen.sh")
            for path, text in files.items()
        },
    )
    shown = shop.run("gate", "--base", "main").stdout
    assert "schema: proven" in shown
    assert "created schema.gen" in shown
