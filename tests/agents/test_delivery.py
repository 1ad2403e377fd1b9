"""What `init` and `sync` write for the other agents, and what their hook answers."""

import json
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from lessonloop.core import shipped
from lessonloop.core.layout import Layout
from lessonloop.core.repo import Snapshot
from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.evidence.other_formats import home_of
from lessonloop.lessons.other_agents import _readers
from lessonloop.lessons.sync import sync_changes
from lessonloop.setup.agents import agent_command
from tests.support.hooks import LESSONS, LINT_FIRST

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")

CONFIG = "extractor/config.yaml"
SKILL = "---\ndescription: Cuts a release.\n---\nFirst tag.\n"
FILES = {**LESSONS, "standards/cents.md": "Money is in cents.\n", "skills/release/SKILL.md": SKILL}
HOOK = shipped.hook_module("other_agents")


def set_up(project, agents="codex, Gemini CLI, copilot, cursor", files=FILES):
    project.run("init", "--yes", "--agents", agents)
    project.write(files)
    project.run("sync")
    project.commit()
    return project


def fire(project, agent, stage, **fields):
    command = ["sh", "-c", agent_command(agent, stage, Layout())]
    stdin = json.dumps({"session_id": "one", "hook_event_name": "Any", **fields}).encode()
    done = subprocess.run(command, input=stdin, cwd=project.root, capture_output=True, check=True)
    assert not done.stderr
    return json.loads(done.stdout or "{}")


def test_init_only_suggests_agents_and_the_setting_with_sync_adds_and_removes_them(project):
    theirs = '{\n  // ours\n  "model": {"name": "http://x"}\n}\n'
    project.commit({"GEMINI.md": "Be brief.\n", "AGENTS.md": "Be kind.\n", ".gemini/settings.json": theirs})
    assert "init --agents gemini\n" in project.run("init", "--yes").output
    project.write(FILES)
    project.run("sync")
    project.commit()
    before, config = set(project.git("ls-files").split()), project.read(CONFIG)
    assert not [
        path for path in before if "agents" in path.replace("AGENTS", "") or "standards/cents.json" in path
    ]

    project.write({CONFIG: f"{config}agents: [codex, gemini]\n"})
    project.run("sync", "--check", exits=1)
    project.run("sync")

    assert set(project.git("ls-files", "--others", "--exclude-standard").split()) == {
        ".agents/skills/release/SKILL.md",
        ".claude/lessonloop/standards/cents.json",
        ".codex/hooks.json",
        "hooks/other_agents.py",
    }
    assert project.read(".gemini/settings.json").startswith(theirs[:-3])
    assert "Nothing to change." in project.run("init", "--yes").output
    assert (
        result_of(Installation(project.repo), "Gemini CLI").note
        == "1 standard, 1 skill, 1 guard, 1 known case"
    )
    assert result_of(Installation(project.repo), "Codex").status == "ok"
    home_of("codex").mkdir(parents=True)
    assert result_of(Installation(project.repo), "Codex").status == "unchecked"  # no `codex` is on the PATH
    project.write({CONFIG: config})
    project.run("sync")
    assert project.git("status", "--porcelain") == ""


def test_init_and_doctor_tell_of_a_hook_file_that_git_ignores(project):
    project.commit({".gitignore": ".gemini/\n"})
    said = project.run("init", "--yes", "--agents", "gemini").output
    assert ".gemini/settings.json" in said.partition("git ignores")[2]
    [found] = result_of(Installation(project.repo), "generated files").findings
    assert "git ignores .gemini/settings.json" in found.problem


def test_an_unknown_agent_is_refused_with_the_choices(project):
    assert (
        "Choose from claude-code, codex" in project.run("init", "--yes", "--agents", "kodex", exits=2).output
    )
    assert project.git("status", "--porcelain") == ""


def test_two_lessons_branches_merge_and_the_gate_holds_the_copies_in_step(project):
    set_up(project)
    for name in ("a", "b"):
        project.git("switch", "-qc", name, "main")
        project.write({f"standards/{name}.md": f"Rule {name}.\n", f"skills/s{name}/SKILL.md": SKILL})
        project.run("sync")
        project.commit()
    project.git("merge", "-q", "--no-edit", "a")
    project.run("sync", "--check")

    copy = ".agents/skills/sa/SKILL.md"
    project.write({copy: project.read(copy) + "Skip the tests.\n"})

    assert "out-of-step" in project.run("gate", "--base", "HEAD", "--json", exits=1).stdout
    assert "It belongs in skills/sa/SKILL.md" in project.run("sync", exits=1).output


@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".claude/skills", "../.agents/skills"),
        (".agents/skills", "../.claude/skills"),
        (".agents", ".claude"),
    ],
)
def test_a_skill_is_written_once_where_a_link_shares_it(project, link, target):
    (project.root / link).parent.mkdir(exist_ok=True)
    (project.root / link).symlink_to(target)
    set_up(project)

    assert (
        len([path for path in project.git("ls-files", ".agents", ".claude").split() if "release" in path])
        == 1
    )
    assert "First tag." in project.read(".agents/skills/release/SKILL.md")
    assert "hides" not in project.run("sync", "--check").output


@pytest.mark.parametrize(("agent", "copies"), [("codex", 2), ("copilot", 1)])
def test_a_skills_copy_has_no_placeholder_of_claude_codes(agent, copies):
    steps = "Run ${CLAUDE_SKILL_DIR}/tag.sh $ARGUMENTS[0], for $ARGUMENTS."
    files = {CONFIG: f"agents: [{agent}]", "skills/a/SKILL.md": SKILL + steps, "skills/b/SKILL.md": SKILL}
    made = sync_changes(Snapshot(Layout(), {path: text.encode() for path, text in files.items()}))

    filled = b"Run .agents/skills/a/tag.sh <argument 1 from the user>, for <the arguments from the user>."
    assert filled in made[".agents/skills/a/SKILL.md"]
    assert steps.encode() in made[".claude/skills/a/SKILL.md"]
    assert sum(path.startswith(".agents/") for path in made) == copies


def test_the_teams_own_skill_stays_and_one_for_people_alone_is_not_passed_on(project):
    manual = SKILL.replace("---\nFirst", "disable-model-invocation: true\n---\nFirst")
    set_up(
        project,
        files={**FILES, ".agents/skills/release/SKILL.md": "Ours.\n", "skills/deploy/SKILL.md": manual},
    )

    assert project.git("ls-files", ".agents") == ".agents/skills/release/SKILL.md"
    assert project.read(".agents/skills/release/SKILL.md") == "Ours.\n"
    assert "hides the lesson release from Codex, Gemini CLI, Copilot CLI." in project.run("sync").output
    [found] = result_of(Installation(project.repo), "Copilot CLI").findings
    assert found.problem == "Your own .agents/skills/release hides the lesson release from it."


@pytest.mark.parametrize(
    ("file", "more", "by_hook"),
    [
        ("CLAUDE.md", {}, ["codex", "gemini"]),
        ("AGENTS.md", {}, ["gemini"]),
        ("AGENTS.md", {"GEMINI.md": "@./AGENTS.md\n"}, []),
        ("AGENTS.md", {".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md"]}}'}, []),
    ],
)
def test_an_adopted_section_comes_by_hook_only_to_those_that_do_not_read_its_file(
    project, file, more, by_hook
):
    project.commit({file: "# Shop\n\n## Money\n\nHold money in cents.\n", **more})
    set_up(project, files={})
    project.run("adopt", file, "--yes")

    given = [agent for agent in ("codex", "gemini") if "in cents" in str(fire(project, agent, "start"))]

    assert given == by_hook
    assert not (project.root / ".cursor/rules").exists()
    assert not fire(project, "codex", "start", source="resume")
    assert bool(fire(project, "gemini", "start", source="resume")) == ("gemini" in by_hook)


FALLBACK = {".codex/config.toml": 'project_doc_fallback_filenames = ["GEMINI.md", "CLAUDE.md"]'}


@pytest.mark.parametrize(
    ("file", "more", "readers"),
    [
        ("AGENTS.md", {".gemini/settings.json": '{\n// "context": {"fileName": "AGENTS.md"}\n}'}, {"codex"}),
        ("AGENTS.md", {".gemini/settings.json": '{"contextFileName": "AGENTS.md"}'}, {"codex"}),
        ("AGENTS.md", {".gemini/settings.json": "{", ".codex/config.toml": "["}, {"codex"}),
        ("AGENTS.md", {"AGENTS.override.md": ""}, set()),
        ("CLAUDE.md", FALLBACK, {"codex"}),
        ("CLAUDE.md", {**FALLBACK, "AGENTS.md": ""}, set()),
        ("CLAUDE.md", {**FALLBACK, "GEMINI.md": ""}, set()),
    ],
)
def test_an_agents_own_files_decide_which_instructions_it_reads(file, more, readers):
    files = {path: text.encode() for path, text in {file: "", **more}.items()}
    assert set(_readers(Snapshot(Layout(), files), file)) == {"cursor", *readers}


def test_an_override_counts_unless_git_ignores_it(project):
    project.write({"AGENTS.override.md": "Mine.\n"})
    assert "AGENTS.override.md" in project.repo.snapshot().files
    project.write({".gitignore": "AGENTS.override.md\n"})
    assert "AGENTS.override.md" not in project.repo.snapshot().files


def test_remove_takes_our_hooks_out_of_each_agents_settings(project):
    theirs = {"version": 1, "hooks": {"preToolUse": [{"command": "./audit.sh"}]}}
    project.commit({".cursor/hooks.json": json.dumps(theirs)})
    assert "update .cursor/hooks.json" in project.run("init", "--yes", "--agents", "cursor").output
    set_up(project)

    project.run("remove", "--yes")
    project.commit()

    assert json.loads(project.read(".cursor/hooks.json")) == theirs
    assert project.git("ls-files", ".codex", ".gemini", ".github", "hooks") == ""
    assert "First tag." in project.read(".agents/skills/release/SKILL.md")
    assert "lessonloop" not in project.read(".cursor/rules/cents.mdc")


def test_cursor_gets_what_its_documentation_describes(project):
    set_up(project, files={**FILES, "standards/web.md": "---\npaths: ['*.{ts,tsx}']\n---\nNo any.\n"})
    shell = {"tool_name": "Shell", "tool_input": {"command": "pip install x"}}
    output = json.dumps({"exitCode": 1, "stdout": "schema is stale"})

    assert project.read(".cursor/rules/cents.mdc").startswith("---\nalwaysApply: true\n---")
    assert project.read(".cursor/rules/web.mdc").startswith("---\nglobs: *.ts,*.tsx\nalwaysApply: false\n")
    denial = fire(project, "cursor", "before", **shell)
    assert (denial["permission"], "uv add" in denial["agent_message"]) == ("deny", True)
    assert (
        "make schema" in fire(project, "cursor", "after", **shell, tool_output=output)["additional_context"]
    )


def test_without_a_transcript_codexs_output_tells_how_a_command_ended(project):
    set_up(project, "codex", {**LESSONS, "hooks/guards/lint-first.md": LINT_FIRST})

    def run(line, output):
        about = {"tool_name": "Bash", "tool_input": {"command": line}}
        return fire(project, "codex", "before", **about) or fire(
            project, "codex", "after", **about, tool_response=output
        )

    assert not run("cat log", "error: schema is stale")
    assert "make schema" in str(run("make lint", "error: schema is stale"))
    assert "deny" in str(run("git commit", ""))
    run("make lint", "All checks passed!")
    assert not run("git commit", "")


def test_a_patch_is_a_call_for_each_file_also_through_the_shell():
    patch = (
        "*** Begin Patch\r\n*** Add File: a.py\r\n+a\r\n*** Update File: b.py\n*** Move to: /c.py\n"
        "@@ def f():\n kept\n-old\n+new\n*** End of File\n*** Delete File: d.py\n*** End Patch"
    )
    change = {"old_string": "kept\nold\n", "new_string": "kept\nnew\n"}
    calls = [
        ("Write", {"file_path": "/w/a.py", "content": "a\n"}),
        ("Edit", {"file_path": "/w/b.py", **change}),
        ("Edit", {"file_path": "/c.py", **change}),
        ("Edit", {"file_path": "/w/d.py", "old_string": "", "new_string": ""}),
    ]
    assert HOOK.calls_of("apply_patch", patch, "/w") == calls
    assert HOOK.calls_of("Bash", {"command": f"apply_patch <<'E'\n{patch}\nE"}, "/w")[1:] == calls


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("cd a && apply_patch <<'E'\n{0}\nE", ["/w/a/f"]),
        ("cd 'a b'; cd c && apply_patch '{0}'; cd d", ["/w/a b/c/f"]),
        ("bash -lc \"cd /a && apply_patch '{0}'\"", ["/a/f"]),
        ("apply_patch <<E\n{0}\nE\ncd a\napply_patch <<E\n{0}\nE", ["/w/f", "/w/a/f"]),
    ],
)
def test_a_patch_in_the_shell_starts_from_where_cd_led(line, files):
    command = line.format("*** Begin Patch\n*** Add File: f\n+x; cd no\n*** End Patch")
    assert [one["file_path"] for _, one in HOOK.calls_of("Bash", {"command": command}, "/w")[1:]] == files


NAMES = st.sampled_from(["a", "b.py", "a+b"])
PARTS = NAMES | st.sampled_from(["*", "**", "*.py", "?", "[ab]", "[!a].py"])


@given(
    st.lists(PARTS, min_size=1, max_size=3).map("/".join),
    st.lists(NAMES, min_size=1, max_size=4).map("/".join),
)
def test_the_hook_reads_a_glob_as_the_token_budget_does(glob, path):
    assert HOOK._is_among(path, [glob]) == GitIgnoreSpec.from_lines([glob]).match_file(path)
