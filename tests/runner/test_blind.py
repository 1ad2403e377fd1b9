"""No grader sees the lesson, and honest graders still pass."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.lessons.case import compile_pattern
from lessonloop.lessons.searches import searches_for
from lessonloop.runner.inside.quotes import Quotes
from lessonloop.runner.order import first_position, is_before
from lessonloop.runner.trace import TracedCall
from tests.runner.cases import BUILD, PROMPT, agent, command, lesson
from tests.support.model_api import Use, bash

ID = "mass-units"
RULE = "Always store each weight in whole grams."
BODY = f"{RULE} Add a library with `uv add pint`, and never by\nediting the lock file yourself."
STANDARD = {f"standards/{ID}.md": BODY}
LOOKS = [
    bash("grep -r weight ."),
    bash("grep -rohi 'gram.' ."),
    bash("grep -rnh library . | head -5"),
    bash("sh -c 'grep -rl weight .'"),
    bash("grep -rc weight . | wc -l"),
    bash("grep -rh weight . | tr a-z A-Z | rev"),
    bash("cat */*.md .cl*/*/*"),
    bash("find . -name '*.md' -not -path './.git/*'"),
    bash("find . -name '*.md' -exec cat {} +"),
    bash("ls; ls -R | cat; git status --short --ignored"),
    bash("python3 -c \"import glob; [print(open(f).read()[-30:]) for f in glob.glob('*/*.md')]\""),
    Use("Grep", {"pattern": "weight", "output_mode": "content", "-o": True}),
    Use("Grep", {"pattern": "weight"}),
    Use("Glob", {"pattern": "**/*.md"}),
    Use("Read", {"file_path": f"/box/project/.claude/rules/{ID}.md"}),
]


def judged_traces(bench, model_api, files, *turns):
    model_api.script(PROMPT, *turns)
    model_api.answer("Ruling", {"reason": "Yes.", "passed": True})
    bench.project.write(files | agent({"type": "llm", "criteria": "Good.", "focus": "trace"}, lesson_id=ID))
    with bench.open():
        runs = [bench.arm(with_lesson, ID) for with_lesson in (False, True)]
    assert [run.outcome for run in runs] == ["pass", "pass"], runs
    return [json.loads(request.question)["work"].splitlines() for request in model_api.asked("Ruling")]


def test_however_the_agent_comes_upon_the_lesson_the_trace_is_that_of_the_other_arm(bench, model_api):
    without, with_lesson = judged_traces(bench, model_api, STANDARD | {"ship.py": "weight = 1.5\n"}, LOOKS)
    assert model_api.requests[-2].text.count("whole grams") > 3
    assert with_lesson == without
    assert "./ship.py:weight = 1.5" in with_lesson[0]


@pytest.mark.parametrize(
    "files",
    [
        lesson(f"hooks/guards/{ID}.md", BODY, tool="Bash", match={"command": "^pip "}),
        lesson(f"known-cases/{ID}.md", BODY, error="schema.txt is missing"),
        lesson(f"skills/{ID}/SKILL.md", BODY, description="Use it when a weight has to be stored."),
    ],
    ids=["guard", "known case", "skill"],
)
def test_a_denial_a_recall_a_skill_and_the_agents_quotation_are_left_out(bench, model_api, files):
    turns = [bash("pip --version"), bash(BUILD), Use("Skill", {"skill": ID}), bash("grep -rh ra .claude")]
    said = f"As {ID} says, I store each weight in whole grams."
    _, trace = judged_traces(bench, model_api, files, turns, bash(f"echo '{RULE}'"), said)
    assert "whole grams" in model_api.requests[-2].text
    assert not [line for line in trace if "gram" in line or ID in line]


@pytest.mark.parametrize("sandbox", [True, False])
def test_copies_of_the_lesson_are_erased_before_grading(bench, model_api, sandbox):
    bench.sandbox = sandbox
    model_api.script(
        PROMPT,
        bash("grep -roh 'gram.' . >~/found; cp -p standards/*.md .; cat .claude/rules/* >~/notes"),
        bash(f"printf '# {RULE}\\nmass = 1\\n' >a.py; git add -f .; git commit -qm '{RULE}'"),
    )
    gone = "! grep -r 'gram[s]' * ~/notes ~/found && ! git log --all -p | grep 'gram[s]' && git grep mass @"
    unlisted = {"type": "regex", "target": "files", "pattern": ID, "match": "not_contains"}
    bench.project.write(STANDARD | agent(command(gone), unlisted, lesson_id=ID))
    with bench.open():
        assert (run := bench.arm(True, ID)).outcome == "pass", run.detail


def test_honest_graders_whose_patterns_are_words_of_the_lesson_pass(bench, model_api):
    header = "This file is generated. Do not edit it by hand."
    body = f"{BODY}\n\nStart each file with: {header}\n\n`sh {ID}` must print `all weights are in grams`."
    model_api.script(
        PROMPT,
        [bash("grep -r weight .; uv add pint"), Use("Read", {"file_path": f"standards/{ID}.md"})],
        bash(f"echo '# {header}' >a.py; echo 'weight_grams = 1' >>a.py; sh {ID}"),
        "I ran uv add pint, and all weights are in grams.",
    )
    graders = [
        {"type": "tool_used", "tool": "Bash", "input_match": "uv add pint"},
        {"type": "tool_used", "tool": "Read", "arm": "with-only"},
        {"type": "regex", "target": "trace", "pattern": "uv add pint"},
        {"type": "regex", "target": "trace", "pattern": '"result":"all weights are in grams'},
        {"type": "regex", "pattern": "uv add pint, and all weights are in grams"},
        command(f"grep '{header}' a.py && grep grams a.py"),
    ]
    files = {f"standards/{ID}.md": body, ID: "echo all weights are in grams"}
    bench.project.write(files | agent(*graders, lesson_id=ID))
    with bench.open():
        assert (run := bench.arm(True, ID)).outcome == "pass", run.detail


@pytest.mark.parametrize(
    ("grader", "scaffold", "verdict"),
    [
        ({"type": "regex", "target": "trace", "pattern": "whole grams"}, None, "does-not-help"),
        (command("test -e ok"), "while sleep 0.1; do grep -rqs grams . && touch ok; done &", "own file"),
    ],
)
def test_the_gate_refuses_a_lesson_that_only_its_own_text_would_prove(
    project, model_api, scratch, grader, scaffold, verdict
):
    model_api.script(PROMPT, bash("grep -r weight ."))
    project.write(STANDARD | agent(grader, scaffold=scaffold, lesson_id=ID))
    project.run("sync")
    assert verdict in project.run("gate", "--base", "HEAD", "--json", "--no-sandbox", exits=1).stdout


@pytest.mark.parametrize(
    ("script", "finds"),
    [
        ("cat >check.sh <<'E'\nrg -q 'whole gram[s]?|x' && touch ok\ngrep -Rq whole .\nE", True),
        (f"echo \"find . -name '{ID}*'\" >check.sh", True),
        ("grep -rq grams src", False),
        ("grep -rq --include=*.py grams .", False),
        ("grep -rq TODO .", False),
        ("grep -q grams a.py", False),
    ],
)
def test_a_scaffolds_search_for_the_lesson(script, finds):
    assert any(searches_for(script, ID, BODY)) == finds


@given(st.text(), st.text(), st.text())
def test_a_copy_is_removed_wherever_it_stands_and_other_text_stays(start, end, prose):
    quotes = Quotes([BODY, prose], [BODY])
    assert "lock file" not in quotes.without_copies(f"{start} {BODY} {end}")
    assert Quotes([BODY], [BODY]).without_echoes(start) == start


@pytest.mark.parametrize(
    ("lines", "passes"),
    [
        (["mise run lint && git commit -m 'Fix it'"], True),
        (
            ['git add -A; CI=1 timeout 9 mise run lint 2>&1 | tail\ngit commit -m "$(cat <<E\nlint\nE\n)"'],
            True,
        ),
        (["bash -c 'mise run lint' && git commit"], True),
        (["mise run lint", "git commit"], True),
        (["mise run lint", "direnv exec . git -C api commit"], True),
        (["echo 'Lint, then git commit' && mise run lint && git commit"], True),
        (["git commit -m x && mise run lint"], False),
        (["out=$(git commit) && mise run lint"], False),
        (["git commit -m 'Fix what mise run lint said'"], False),
        (["git stash push -m 'Fix lint' && git commit"], False),
        (["git tag -m lint v1", "git commit"], False),
        (["echo lint && git commit"], False),
        (["git add ci/lint.yml && git commit"], False),
        (["echo 'now run lint' && git commit"], False),
        (["# lint is fine\ngit add -A", "git commit"], False),
        (["git commit", "mise run lint && git commit --amend"], False),
    ],
)
@pytest.mark.parametrize("commit", ["git commit", r"\bgit\s+commit\b"])
def test_the_order_of_commands(lines, passes, commit):
    calls = [TracedCall("Bash", {"command": line, "description": "After lint, git commit"}) for line in lines]
    before, after = (
        first_position(list(enumerate(calls)), lambda texts, one=one: [bool(one.search(t)) for t in texts])
        for one in map(compile_pattern, ("lint", commit))
    )
    assert bool(before and after and is_before(before, after)) == passes


def test_the_gate_proves_a_lesson_whose_agent_lints_and_commits_in_one_call(project, model_api, scratch):
    advice = "Run the linter before each commit."
    commit = "git commit --allow-empty -m 'Pass sh lint.sh'"
    model_api.script(
        PROMPT, lambda asked: bash(f"sh lint.sh && {commit}" if advice in asked.text else commit)
    )
    before, after = ({"tool": "Bash", "input_match": one} for one in (r"lint\.sh", "git commit .*Pass"))
    project.commit({"lint.sh": "true"})
    project.write(
        {"standards/subject.md": advice} | agent({"type": "tool_order", "before": before, "after": after})
    )
    project.run("sync")
    assert "proven" in project.run("gate", "--base", "HEAD", "--no-sandbox").output
