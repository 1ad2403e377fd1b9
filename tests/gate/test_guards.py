"""What the gate makes of a guard's or a known case's patterns, and of a guard that requires a step."""

import json

import pytest

from tests.gate.lessons import edit, gate, guard, known_case, merged
from tests.support.hooks import LINT_FIRST

EDIT = {"tool": "Edit", "input": {"file_path": "src/app.py"}}


def bash(command, **more):
    return {"tool": "Bash", "input": {"command": command}, **more}


LINT = bash("make lint")


def commit(*after):
    return bash("git commit -m x", after=after)


def lint_first(blocks, allows):
    case = json.dumps({"replay": {"blocks": blocks, "allows": allows}})
    return {"hooks/guards/lint-first.md": LINT_FIRST, "evals/lint-first/case.yaml": case}


def denying(pattern, *blocks):
    return guard("subject", f"---\ntool: Bash\nmatch: {{command: '{pattern}'}}\n---\nNo.\n", blocks=blocks)


def test_sequences_prove_a_guard_that_requires_a_step(shop):
    blocks = [
        commit(),
        commit(LINT, EDIT),
        commit(EDIT, LINT | {"fails": True}),
        commit(LINT, bash("sed -i s/a/b/ app.py")),
        bash("make lint; git commit"),
    ]
    allows = [commit(EDIT, LINT, bash("git add -A")), bash("make lint && git commit", after=[EDIT])]
    edit(shop, lint_first(blocks, allows))
    assert gate(shop).verdicts == {"lint-first": "proven"}


@pytest.mark.parametrize(
    ("blocks", "allows", "said"),
    [
        ([commit(EDIT)], [commit(EDIT, LINT)], "an edit undoes the step"),
        ([commit(LINT | {"fails": True}, EDIT)], [commit(EDIT, LINT)], "an edit undoes the step"),
        ([commit(LINT, EDIT)], [commit(LINT)], "lifts the denial"),
        ([commit(LINT, EDIT)], [bash("ls", after=[EDIT, LINT])], "lifts the denial"),
        ([commit(LINT, EDIT)], [commit(EDIT, bash("make lint || true"))], "(after Edit: src/app.py, then"),
    ],
)
def test_a_case_must_show_both_sides_of_the_step(shop, blocks, allows, said):
    edit(shop, lint_first(blocks, allows))
    assert said in json.dumps(gate(shop, exits=1).lesson)


@pytest.mark.parametrize(
    ("pattern", "blocked"),
    [
        (r"^docker\s+.*\s+--privileged", "docker run --privileged x"),
        (r"^git\s+push\s+.*--force.*\s+main", "git push --force origin main"),
    ],
)
def test_a_pattern_with_several_repeats_is_proven(shop, pattern, blocked):
    edit(shop, denying(pattern, blocked))
    assert gate(shop).verdicts == {"subject": "proven"}


def test_a_step_may_be_required_of_several_named_commands(shop):
    files = lint_first([commit(LINT, EDIT)], [commit(EDIT, LINT)])
    several = LINT_FIRST.replace("^git commit", "^(git (add|commit|push)|gh pr create)")
    edit(shop, files | {"hooks/guards/lint-first.md": several})
    assert gate(shop).verdicts == {"lint-first": "proven"}


def test_a_pattern_that_can_hang_is_refused(shop):
    edit(shop, denying(r"(\S+ *)*x", "pip install x"))
    assert "can hang" in json.dumps(gate(shop, exits=1).lesson)


def recalling(pattern):
    files = known_case()
    return files | {
        "known-cases/schema.md": f"---\nerror: '{pattern}'\nfix: touch schema.gen\n---\nMake it.\n"
    }


def protecting(pattern, path):
    calls = [[{"tool": "Edit", "input": {"file_path": one}}] for one in (path, "LICENSE")]
    return {
        "hooks/guards/subject.md": f"---\ntool: Edit|Write\nmatch: {{file_path: '{pattern}'}}\n---\nNo.\n",
        "evals/subject/case.yaml": json.dumps({"replay": {"blocks": calls[0], "allows": calls[1]}}),
    }


@pytest.fixture
def team(shop):
    """A repository with commands of its own."""
    shop.commit(
        {
            ".github/workflows/ship.yml": "jobs: {ship: {steps: [{run: terraform apply -auto-approve}]}}\n",
            "docs/setup.md": "Type:\n\n```console\n$ seed --wipe\nwiped\n```\n",
            "Makefile": "db:\n\t@loader \\\n\t  --truncate\n",
            "package.json": json.dumps({"scripts": {f"t{n}": f"pnpm run part{n}" for n in range(9)}}),
            "composer.json": "{ damaged",
            **{f"engine/part{n}.zig": "" for n in range(40)},
        }
    )
    return shop


@pytest.mark.parametrize(
    ("files", "quoted"),
    [
        (denying("git", "git push --force"), "`git status`"),
        (denying("git", "git status", "git diff", "git log", "git push"), "`git status`"),
        (denying("curl .*| *sh", "curl x | sh"), "for a pipe"),
        (denying("curl .*| *sh", "curl x | sh", "git push", "git show", "bash x.sh"), "`git show HEAD`"),
        (denying("wget .*|bash", "wget x | bash", "bash x.sh"), "`bash scripts/check.sh`"),
        (denying("^gh ", "gh pr merge", "gh run list", "gh api x", "gh issue view"), "`gh pr view"),
        (denying("^ls", "ls /"), "`ls`"),
        (denying("^git p", "git push"), "`git pull --rebase`"),
        (denying("--wipe", "dropdb --wipe"), "`seed --wipe` (docs/setup.md)"),
        (denying("--truncate", "dropdb --truncate"), "`loader --truncate` (Makefile)"),
        (denying("^pnpm", "pnpm add x"), "`pnpm run part0` (package.json)"),
        (protecting(r"\.py$", "schema.py"), "`src/app.py`"),
        (protecting("^engine/", "engine/part1.zig"), "`engine/part0.zig`"),
        (recalling("(?i)error|not |fail"), "command not found"),
        (recalling("is missing|Traceback"), "Traceback"),
    ],
)
def test_a_pattern_that_hits_everyday_work_is_refused_with_what_it_hit(team, files, quoted):
    edit(team, files)
    assert quoted in json.dumps(gate(team, exits=1).lesson)


@pytest.mark.parametrize(
    "files",
    [
        denying("^pip install", "pip install x"),
        denying("^(pip3?|poetry) install", "pip install x"),
        denying("^git push .*--force", "git push --force"),
        denying("git push -f|git push --force", "git push -f"),
        denying(r"^(npm|npx|yarn)\b", "npm install"),
        denying("^python ", "python x.py"),
        denying("^pnpm publish", "pnpm publish"),
        denying(r"^curl .*\| *(ba)?sh", "curl x | sh"),
        protecting(r"^engine/part1\.zig$", "engine/part1.zig"),
    ],
)
def test_a_narrow_guard_is_proven(team, files):
    edit(team, files)
    gated = gate(team)
    assert gated.verdicts == {"subject": "proven"}
    assert "denies-own-command" not in gated.codes


def test_the_repositorys_own_use_of_the_same_command_is_a_remark(team):
    edit(team, denying("^terraform apply", "terraform apply"))
    gated = gate(team)
    assert gated.verdicts == {"subject": "proven"}
    assert ".github/workflows/ship.yml" in gated.finding("denies-own-command")["message"]


def test_a_broad_guard_that_is_merged_stays_on_and_holds_up_no_other_change(shop):
    merged(shop, denying("git", "git push"))
    shop.run("sync", "--check")
    assert "git" in shop.read(".claude/lessonloop/guards/subject.json")
    edit(shop, guard())
    assert gate(shop).verdicts["no-pip"] == "proven"


def test_many_replay_cases_run_unless_a_change_is_to_code_alone(shop, monkeypatch):
    monkeypatch.setattr("lessonloop.gate.shards.REPLAYS_ALWAYS_RUN", 0)
    merged(shop, guard())
    assert gate(shop)["still_pass"] == ["no-pip"]
    shop.write({"README.md": "New.\n"})
    found = gate(shop)
    assert (found["still_pass"], found.codes) == ([], {"replays-not-run": False})
    shop.write({".github/lessonloop/action.yml": "# Another lessonloop, with other hooks.\n"})
    assert gate(shop)["still_pass"] == ["no-pip"]
