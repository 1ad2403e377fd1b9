import json
import os
import shutil
import subprocess
import sys

import pytest

from lessonloop.evidence import spool
from lessonloop.store.health import broken_rules, last_fired
from tests.support.hooks import LESSONS, NO_PIP, Hooks, call
from tests.support.project import Project

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")

RULE = ".claude/lessonloop/guards/no-pip.json"


def test_denies_with_the_body_and_allows_the_rest(hooks):
    assert hooks.denial(call("cd x && pip install y")) == "[lessonloop: no-pip]\nUse `uv add`."
    assert hooks.fire("guard", call("uv add y")) == {}
    assert hooks.fire("guard", call("git commit -m 'stop pip install'")) == {}


@pytest.mark.parametrize("command", ["pip   install y", "'pip' \"install\" y", "p\\ip in'st'all y"])
def test_the_quick_look_misses_no_spelling_that_the_shell_accepts(hooks, command):
    assert hooks.denial(call(command))


def test_only_the_first_use_of_a_pattern_imports_re(hooks):
    def imported(command):
        script = [sys.executable, "-I", "-S", "-X", "importtime", "hooks/guard.py"]
        done = subprocess.run(script, cwd=hooks.project.root, input=call(command), capture_output=True)
        return {line.split()[-1] for line in done.stderr.decode().splitlines()}

    assert "re" in imported("pip install x")
    assert not {"json", "re", "os"} & imported("pip install y")
    assert "hook_rules" not in imported("ls")


@pytest.mark.parametrize("flags", [[], ["-I", "-S"]])
def test_runs_as_a_plain_script(hooks, flags):
    script = [sys.executable, *flags, "hooks/guard.py"]
    done = subprocess.run(script, cwd=hooks.project.root, input=call("pip install x"), capture_output=True)
    assert b'"deny"' in done.stdout
    assert hooks.project.git("status", "--porcelain") == ""


def test_works_from_a_subfolder_of_a_worktree_with_an_awkward_path(home, tmp_path):
    hooks = Hooks(Project.create(tmp_path / "it's my $hop"))
    enrolment = hooks.enrol()
    hooks.project.git("worktree", "add", "--detach", tmp_path / "büro two")
    (inner := tmp_path / "büro two" / "a" / "b").mkdir(parents=True)
    assert hooks.denial(call("pip install x"), folder=inner, LC_ALL="C")
    assert [(type(event), event.lesson) for event in spool.waiting(enrolment)] == [(spool.Block, "no-pip")]
    assert list(last_fired(enrolment)) == ["guard"]


def test_follows_edits_and_removals(hooks):
    assert hooks.denial(call("pip install x"))
    hooks.project.write({"hooks/guards/no-pip.md": NO_PIP.replace("pip3?", "npm3?")})
    hooks.project.run("sync")
    assert hooks.denial(call("npm install x"))
    hooks.project.write({RULE: None})
    assert not hooks.denial(call("npm install x"))


def test_a_damaged_cache_is_rebuilt(hooks):
    hooks.fire("guard", call("pip install x"))
    kept = [*hooks.project.root.glob("hooks/__pycache__/*.pattern")]
    assert kept
    for file in [*kept, hooks.project.root / "hooks/__pycache__/guards.index"]:
        file.write_bytes(file.read_bytes()[:-9])
    assert hooks.denial(call("pip install x"))


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (None, "damaged"),
        ({"format": 3}, "newer format"),
        ({"match": {"command": "(pip"}}, "cannot be used"),
        ({"match": {"command": "(.*)*!"}}, "took too long"),
    ],
)
def test_a_bad_rule_costs_only_itself_and_is_reported_once(project, change, problem):
    hooks = Hooks(project, {**LESSONS, "hooks/guards/a-first.md": NO_PIP})
    enrolment = hooks.enrol()
    bad = json.dumps(json.loads(project.read(RULE)) | change) if change else "<<<<<<< HEAD"
    project.write({RULE.replace("no-pip", "a-first"): bad})
    long_call = call("pip install " + "x" * 50)

    answer = hooks.fire("guard", long_call)

    assert answer["hookSpecificOutput"]["permissionDecisionReason"] == "[lessonloop: no-pip]\nUse `uv add`."
    assert "a-first" in answer["systemMessage"]
    assert "systemMessage" not in hooks.fire("guard", long_call)
    assert problem in broken_rules(enrolment)["a-first"]
    project.run("sync", "--discard-edits")
    assert broken_rules(enrolment) == {}


@pytest.mark.parametrize("missing", ["script", "interpreter"])
def test_a_missing_part_blocks_nothing(hooks, tmp_path, missing):
    if missing == "script":
        shutil.rmtree(hooks.project.root / "hooks")
    with hooks.start("guard", **({"PATH": str(tmp_path)} if missing == "interpreter" else {})) as process:
        output, _ = process.communicate(call("pip install x"))
    assert (process.returncode, output) == (0, b"")


FILE_GUARDS = {
    "hooks/guards/no-gen.md": "---\ntool: Write\nmatch: {file_path: ^src/gen/}\n---\nIt is generated.\n",
    "hooks/guards/no-print.md": "---\ntool: Write|NotebookEdit\nmatch: {content: 'print\\('}\n---\nLog it.\n",
}


@pytest.mark.parametrize("tool", ["Monitor", "PowerShell"])
def test_a_guard_on_bash_denies_through_each_shell_tool(hooks, tool):
    assert hooks.denial(call("cd api; pip install x", tool))


def test_a_path_is_guarded_in_each_worktree_from_each_other(project, tmp_path):
    hooks = Hooks(project, FILE_GUARDS)
    trees = [project.root / "trees/a", tmp_path / "beside"]
    for tree in trees:
        project.git("worktree", "add", "--detach", tree)
    strangers = [Project.create(folder).root for folder in (tmp_path / "other", project.root / "vendor")]

    def is_denied(tree, start):
        return bool(hooks.denial(call(tool="Write", file_path=f"{tree}/src/gen/a.py"), folder=start))

    assert all(is_denied(tree, start) for tree in (project.root, *trees) for start in (project.root, *trees))
    assert not any(is_denied(tree, project.root) for tree in strangers)


def test_writing_a_file_or_a_cell_anew_is_judged_by_what_it_adds(project):
    hooks = Hooks(project, FILE_GUARDS)
    cells = [{"id": "one", "source": ["a = 1\n", "print(a)"]}, {"id": "two", "source": "b = 1"}]
    project.write({"a.py": "a = 1\nprint(a)\n", "a.ipynb": json.dumps({"cells": cells})})
    kept = "a = 2\nprint(a)\n"

    assert not hooks.denial(call(tool="Write", file_path=f"{project.root}/a.py", content=kept))
    assert hooks.denial(call(tool="Write", file_path=f"{project.root}/a.py", content=kept + "print(2)"))
    assert hooks.denial(call(tool="Write", file_path=f"{project.root}/b.py", content=kept))
    cell = {"tool": "NotebookEdit", "notebook_path": f"{project.root}/a.ipynb", "new_source": kept}
    assert not hooks.denial(call(**cell, cell_id="one"))
    assert hooks.denial(call(**cell, cell_id="two"))
    assert hooks.denial(call(**cell, cell_id="one", edit_mode="insert"))


def test_an_edit_is_judged_in_its_place_in_the_file(project):
    rule = "---\ntool: Edit\nmatch: {content: 'except Exception:\\s+pass|^import moment'}\n---\nNo.\n"
    hooks = Hooks(project, {"hooks/guards/a.md": rule})
    text = "try: a()\r\nexcept Exception:\r\n  pass\r\n# do not import x\r\nexcept Exception:\r\n  raise\r\n"
    project.write({"a.py": text})

    def is_denied(old, new):
        return bool(hooks.denial(call(tool="Edit", file_path="a.py", old_string=old, new_string=new)))

    assert is_denied("  raise", "  pass")
    assert not is_denied("a()", "b()")
    assert not is_denied("import x", "import moment")
