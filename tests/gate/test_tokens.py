"""The budget for what lessons add to a session unasked."""

import json

import pytest

from tests.gate.lessons import CONFIG, agent_case, edit, gate, merged, standard, without


@pytest.fixture
def shop(shop):
    code = {f"src/{part}/{name}.py": "x = 1\n" for part in ("api", "web", "db") for name in "ab"}
    shop.commit(code | {"docs/a.md": "A\n", CONFIG: "format: 1\n"})
    return shop


def scoped(name, tokens, *paths):
    return standard(name, f"---\npaths: {json.dumps(paths)}\n---\n" + f"{name:x<4}" * tokens, name)


def skill(name, tokens):
    text = f"---\nname: {name}\ndescription: {'word' * tokens}\n---\n1. Do it.\n"
    return {f"skills/{name}/SKILL.md": text, f"evals/{name}/case.yaml": agent_case(name)}


def is_over(shop, files):
    edit(shop, files)
    return "over-budget" in gate(shop, exits=None).codes


@pytest.mark.parametrize("glob", ["**", "**/*", "*.py", "src/**", "src/api/**", "**/*.rs", "[", "{a,b}" * 30])
def test_no_glob_lets_18000_tokens_in(shop, glob):
    assert is_over(shop, scoped("big", 18_000, glob))


@pytest.mark.parametrize(
    "paths", [["**"], ["**/*.py"], ["src/{api,web,db}/*"], ["src/api/**", "src/web/**", "docs/"]]
)
def test_globs_that_reach_most_files_count_as_always_loaded(shop, paths):
    merged(shop, scoped("old", 1500))
    assert is_over(shop, scoped("new", 600, *paths))
    shop.commit()
    assert json.loads(shop.run("report", "--json").stdout)["context"]["standards"] == 2100


@pytest.mark.parametrize("globs", [("src/api/**", "**/a.py"), ("lib/**/*.go", "*.go")])
def test_scoped_standards_that_load_together_share_a_budget(shop, globs):
    assert is_over(shop, scoped("one", 1200, globs[0]) | scoped("two", 1200, globs[1]))


def test_doctor_flags_merged_lessons_in_each_sum(shop):
    merged(shop, scoped("wide", 2100, "**") | scoped("api", 2200, "src/api/**") | skill("one", 2300))
    shown = shop.run("doctor", exits=None).output
    assert [words in shown for words in ("2,100 always", "2,200 tokens that", "of descriptions")] == [
        True
    ] * 3


def test_standards_for_different_parts_each_have_the_budget(shop):
    files = scoped("all", 1900) | scoped("api", 1900, "src/api/**") | scoped("web", 1900, "src/web/**")
    assert not is_over(shop, files | skill("one", 100))


@pytest.mark.parametrize("files", [skill("one", 18_000), skill("one", 1100) | skill("two", 1100)])
def test_skill_descriptions_have_the_budget_too(shop, files):
    assert is_over(shop, files)


@pytest.mark.parametrize(
    ("files", "over"),
    [
        ({f"src/api/{number}.py": "" for number in range(20)}, False),
        (scoped("big", 9000, "**"), False),
        (scoped("big", 18_000, "src/web/**"), False),
        (without(scoped("big", 1)), False),
        (scoped("web", 100, "src/web/**"), False),
        (scoped("big", 18_001, "**"), True),
        (scoped("more", 10, "src/api/a.py"), True),
    ],
    ids=["code", "shorter", "narrower", "retired", "elsewhere", "longer", "more there"],
)
def test_a_team_that_is_over_can_work_its_way_down(shop, files, over):
    merged(shop, scoped("big", 18_000, "**") | scoped("api", 3000, "src/api/**"))
    assert is_over(shop, files) == over
