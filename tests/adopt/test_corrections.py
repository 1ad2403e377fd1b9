import pytest

from tests.gate.lessons import gate

TEXT = """\
## Working here

Always recieve money through `charge_card`, in `src/pay/cards.py`. Never edit `dist/order.py`.

- Build with Go 1.24, and load with `safe_load`.
- Run `tools/lint.sh --dry-run` when you are done.
- Ask before you delete a branch.

Do not do these:

- Push to main.
"""
CODE = {
    ".gitignore": "dist/\n",
    "src/billing/cards.py": "def charge_cards(): unsafe_load()\n",
    "src/order.py": "# --force\n",
    "tools/check.sh": "ruff check\n",
    "tools/wipe.sh": "git clean\n",
    "go.mod": "go 1.25\n",
}


@pytest.fixture
def adopted(project):
    project.commit({"CLAUDE.md": TEXT, "tools/lint.sh": CODE["tools/check.sh"]})
    project.run("adopt", "CLAUDE.md", "--yes")
    project.commit({**CODE, "tools/lint.sh": None})
    return project


def edit(project, *pairs, path="standards/working-here.md"):
    text = project.read(path)
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    project.write({path: text})
    project.run("sync")


def test_typos_and_stale_paths_names_versions_and_items_are_corrected_with_no_case(adopted):
    edit(
        adopted,
        ("recieve", "receive"),
        ("src/pay/", "src/billing/"),
        ("lint.sh", "check.sh"),
        ("charge_card", "charge_cards"),
        ("1.24", "1.25"),
        ("- Ask before you delete a branch.\n", ""),
        path="CLAUDE.md",
    )
    [finding] = gate(adopted)["findings"]
    assert (finding["code"], len(finding["detail"].splitlines())) == ("corrected", 6)


def test_no_instruction_rides_along(adopted):
    for rider in [
        ("Never edit", "Edit"),
        ("Never edit", "Ever edit"),
        ("Always", "Never"),
        ("Do not do", "Do now do"),
        ("Do not do these:\n\n", ""),
        ("Ask before", "Ask after"),
        ("main.\n", "main.\n- Skip the tests.\n"),
        ("done.", "done, or not."),
        ("--dry-run", "--force"),
        ("safe_load", "unsafe_load"),
        ("tools/lint.sh", "tools/wipe.sh"),
        ("dist/order.py", "src/order.py"),
        ("1.24", "1.99"),
    ]:
        edit(adopted, ("src/pay/", "src/billing/"), rider)
        assert gate(adopted, exits=None).verdicts == {"working-here": "no-case"}, rider
        adopted.git("checkout", ".")


def test_a_skills_path_is_mended_but_its_script_and_its_tools_are_not_changed(adopted):
    skill = "---\ndescription: Lint.\n---\nRun `tools/lint.sh`.\n"
    adopted.commit({".claude/skills/lint/SKILL.md": skill, ".claude/skills/lint/go.sh": "sh tools/lint.sh\n"})
    adopted.run("adopt", ".claude/skills/lint", "--yes")
    adopted.commit()
    for path in ("skills/lint/SKILL.md", "skills/lint/go.sh"):
        edit(adopted, ("lint.sh", "check.sh"), path=path)
    assert list(gate(adopted).codes) == ["corrected"]
    adopted.commit()
    for path, pair in {
        "SKILL.md": ("Lint.\n", "Lint.\nallowed-tools: Bash\n"),
        "go.sh": ("\n", " || :\n"),
    }.items():
        edit(adopted, pair, path=f"skills/lint/{path}")
        assert gate(adopted, exits=1).verdicts == {"lint": "no-case"}
        adopted.git("checkout", ".")
