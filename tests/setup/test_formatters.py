"""A formatter's work changes nothing for `init`, `sync` and the gate; a person's edit does."""

import json
import os
import subprocess

import pytest

from lessonloop.core.files import apply_changes
from lessonloop.core.layout import Layout
from lessonloop.drafting.assignment import Assignment, DraftCase
from lessonloop.lessons.case import CaseSpec, Execution, Regex, Replay, ReplayCall
from lessonloop.lessons.lesson import Evidence, Guard, KnownCase, Provenance, Skill, Standard
from lessonloop.lessons.registration import hook_command
from tests.support.formatters import ODD_SETTINGS, ODDER_SETTINGS, needs_prettier, prettier, reformat
from tests.support.hooks import call

STANDARD = """\
---
paths: ["src/**/*.ts", "**/*.money.ts", "packages/billing/**/*.ts", "packages/cart/**/*.ts"]
---
# Money
Store money as *integer* cents, since a float loses some of them whenever two prices are added.

* Round once.
* Round last.

```ts
const total = (net + tax) * 100 + fee("card");
```
"""
GUARD = """\
---
tool: "Bash"
match:
  command: '^(pip|pip3) (install|download)\\b'
---
Use *uv* here, because the lock file would otherwise not know about the package.
"""
AGENT_CASE = """\
execution:
  prompt: |
    Add a price.  \n    Keep it short.
graders:   # one will do
  - {type: regex, pattern: "cents"}"""
LESSONS = {
    "standards/cents.md": STANDARD,
    "evals/cents/case.yaml": AGENT_CASE,
    "evals/cents/prices.json": '{"tea":[1,2]}',
    "hooks/guards/no-pip.md": GUARD,
    "evals/no-pip/case.yaml": """\
        replay:
          blocks: [{tool: Bash, input: {command: "pip install a"}}]
          allows: [{tool: Bash, input: {command: "uv add a"}}]
        """,
    "known-cases/stale.md": '---\nerror: "schema is (stale|old)"\n---\nThe *schema* is generated.\n',
    "skills/release/SKILL.md": '---\ndescription: "Cuts a release: tag, push."\n---\n* Run tag.py.\n',
    "skills/release/tag.py": 'print( "v1" )\n',
    "skills/release/notes.md": "Say *what* changed, and say for whom it is that this matters.\n",
    "CLAUDE.md": "# Shop\nAnswer *briefly*, and never in more words than the question had.\n",
    "extractor/config.yaml": 'gate:\n  strict: true\n  setup: ""\n',
}


@pytest.fixture
def team(project):
    project.run("init", "--yes")
    project.write(LESSONS)
    project.run("sync")
    project.commit()
    return project


def gate(project, exits=0):
    return json.loads(project.run("gate", "--base", "HEAD", "--no-sandbox", "--json", exits=exits).stdout)


def with_prettier(*settings):
    formatter = lambda project: prettier(project, "--write", *settings)  # noqa: E731
    return pytest.param(formatter, marks=needs_prettier, id=f"prettier-{len(settings)}")


@pytest.mark.parametrize("formatter", [reformat, with_prettier(), with_prettier(*ODDER_SETTINGS)])
def test_reformatting_everything_is_no_change(team, formatter):
    formatter(team)
    assert {"standards/cents.md", ".claude/rules/cents.md", "evals/cents/case.yaml"} <= set(
        team.git("diff", "--name-only").splitlines()
    )
    formatted = team.git("diff")
    team.run("sync", "--check")
    assert team.run("sync").output == "4 lessons in step.\n"
    assert team.run("init").output == "Nothing to change.\n"
    assert team.git("diff") == formatted
    report = gate(team)
    assert (report["lessons"], report["findings"], report["still_pass"]) == ([], [], ["no-pip"])
    if os.name != "nt":
        denial = subprocess.check_output(
            hook_command("guard", Layout()),
            shell=True,
            input=call("pip install a"),
            env=os.environ | {"CLAUDE_PROJECT_DIR": str(team.root)},
        )
        assert b'"deny"' in denial


@pytest.mark.parametrize("ignored", [".claude", "standards hooks known-cases skills"])
def test_a_formatter_may_pass_over_the_lessons_or_their_generated_files(team, ignored):
    reformat(team)
    team.git("restore", *ignored.split())
    team.run("sync", "--check")


def test_sync_passes_on_a_persons_change_of_style(team):
    team.write({"standards/cents.md": STANDARD.replace('"card"', "'card'")})
    assert "wrote: .claude/rules/cents.md" in team.run("sync").stdout
    assert "'card'" in team.read(".claude/rules/cents.md")


def test_sync_still_owns_reformatted_files(team):
    reformat(team)
    team.write({path: None for path in LESSONS if path.startswith(("standards", "hooks", "known", "skills"))})
    team.run("sync")
    left = {path for path in team.repo.snapshot().files if path.startswith(".claude/")}
    assert left == {
        ".claude/lessonloop.json",
        ".claude/lessonloop/installed.json",
        ".claude/skills/lessonloop-note/SKILL.md",
    }


def test_a_real_edit_among_the_reformatting_is_noticed(team):
    reformat(team)
    edits = {
        "standards/cents.md": ("(net + tax)", "net + tax"),
        ".claude/lessonloop/guards/no-pip.json": ("^(pip", "^( pip"),
        ".claude/lessonloop/known-cases/stale.json": ("is generated", "is not generated"),
        "skills/release/tag.py": ("v1", "v2"),
        "CLAUDE.md": ("never", "always"),
    }
    team.write({path: team.read(path).replace(*edit).encode() for path, edit in edits.items()})
    assert team.run("sync", "--check", exits=1).stdout.count("out of step") == 4
    team.run("sync", "--discard-edits")
    report = gate(team, exits=1)
    assert {lesson["id"] for lesson in report["lessons"]} == {"cents", "release"}
    assert "direct-advice" in [finding["code"] for finding in report["findings"]]


@needs_prettier
def test_prettier_leaves_what_init_writes_as_it_is(project):
    project.commit({"package.json": "{}\n", "package-lock.json": "{}\n"})
    project.run("init", "--yes", "--copy", "schemas")
    prettier(project, "--check")


@needs_prettier
@pytest.mark.parametrize(
    "settings",
    [
        {"prettier.config.mjs": "export default {\n  singleQuote: true,\n};\n"},
        {".prettierrc": '{ "singleQuote": true }\n'},
        {".prettierrc.yaml": "# singleQuote: true\nsemi: false\n"},
    ],
)
def test_init_writes_the_quotes_that_prettiers_settings_name(project, settings):
    project.commit({"package.json": "{}\n", "package-lock.json": "{}\n"} | settings)
    project.run("init", "--yes", "--credentials", "bedrock")
    prettier(project, "--check")
    assert project.run("init").output == "Nothing to change.\n"


@needs_prettier
@pytest.mark.parametrize("settings", [(), ODD_SETTINGS], ids=["default", "odd"])
def test_a_lessons_request_passes_the_teams_format_check(project, settings):
    project.run("init", "--yes")
    prettier(project, "--write", *settings)
    body = "# Why\nIt is *much* safer:\n* one  \n* two\n```sh\nmake it\n```\n" + "A long line. " * 12
    body += "\n1. Start from:\n   ```markdown\n   # Title\n   ## Part\n   ```\n2. Then:\n   - call\n"
    body += "     ~~~ts\n     f( 'a',\"b\" )\n     ~~~\n   - wait\n3. End."
    body += "\n\n__Do not__ edit db/*.ts, src/**/*.js, __init__.py or _private; a_b * 2 is ***fine***."
    body += "\n\nSo:\n|Wrong|Right|Runs|\n|-|:-:|--:|\n|`a \\| b` 日本|*only* `up`|1|"
    blocked = ReplayCall("Bash", {"command": "echo \"a: b\" 'c'"})
    agent = CaseSpec(
        execution=Execution("Do it: it's " + "very " * 30 + "easy.\nNow."),
        graders=(Regex(pattern=r"[a-z]\d: "), Regex(pattern="- it's"), Regex(pattern="1.0")),
    )
    drafts = {
        "standard": (Standard(paths=("**/*.ts", "src/**")), agent),
        "skill": (Skill(description="Releases: " + "tag and push, " * 9 + "in turn."), agent),
        "known-case": (KnownCase(error=r"(Größe|size) \d+ (big|huge)", fix="make a\nmake b"), agent),
        "guard": (Guard("Bash", {"command": "^npm "}), CaseSpec(replay=Replay((blocked,), (blocked,)))),
    }
    base, provenance = project.repo.snapshot(), Provenance(scope="the repository", signatures=("a: b",))
    for destination, (meta, case) in drafts.items():
        assignment = Assignment(
            id=destination,
            action="add",
            lesson=destination,
            destination=destination,
            weight=1,
            provenance=provenance,
            evidence=Evidence(2, 1),
        )
        draft = assignment.draft(base, assignment.lesson_text(base, meta, body), [DraftCase(case)])
        apply_changes(project.root, draft.changes)
    assert "4 lessons" in project.run("sync").stdout
    prettier(project, "--check", *settings)
