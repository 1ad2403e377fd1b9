from tests.support.hooks import call

GUARD = "hooks/guards/no-pip.md"


def test_broken_lessons_and_settings(loop):
    loop.project.write(
        {
            GUARD: "---\ntool: Bash\nmatch: {command: 'pip ('}\n---\nUse uv.",
            "known-cases/stale-schema.md": "---\nerorr: stale\n---\nRun make.",
            "extractor/config.yaml": "modles: {}",
        }
    )
    loop.project.run("sync", exits=1)
    loop.finds("lesson files", f"{GUARD} is switched off", "stale-schema.md:2", "`error`", "config.yaml:1")
    assert loop.says("reviewing").startswith("unchecked")


def test_a_rule_that_a_hook_had_to_skip(loop):
    loop.project.write({".claude/lessonloop/guards/no-pip.json": "<<<<<<< HEAD"})
    loop.fire("guard", call("pip install x"))
    problems = loop.problems()
    assert "A hook could not use no-pip" in problems["lesson files"]
    assert "guards/no-pip.json" in problems["generated files"]
    loop.project.run("sync")
    assert loop.problems() == {}


def test_a_lesson_that_was_never_compiled(loop):
    loop.project.write({"standards/dates.md": "Dates have a zone."})
    loop.finds("generated files", ".claude/rules/dates.md", "lessonloop sync")


def test_generated_files_that_git_ignores(loop):
    loop.project.write({".gitignore": ".claude/", "standards/dates.md": "Dates have a zone."})
    loop.project.run("sync")
    loop.finds("generated files", "git ignores .claude/rules/dates.md", "`.claude/` (.gitignore:1)")


def test_advice_in_files_that_the_agent_never_loads(loop):
    loop.project.write(
        {
            ".gitignore": "*~",
            "standards/cents.md~": "An editor's copy.",
            "skills/release/SKILL.md": "---\nname: release\ndescription: Cut one.\n---\nRun tag.sh.",
            "skills/release/tag.sh": "git tag",
            "AGENTS.md": "Use tabs.",
            "CLAUDE.md": "Be brief.\n@AGENTS.md",
        }
    )
    loop.project.run("sync")
    assert loop.problems() == {}
    (loop.project.root / "standards" / "link.md").symlink_to("../AGENTS.md")
    strays = ["standards/api/paging.md", "known-cases/port.txt", "skills/deploy.md", "skills/ship/README.md"]
    strays += [".claude/rules/style.mdc", ".claude/skills/flat.md"]
    loop.project.write(dict.fromkeys([*strays, "CLAUDE.md"], "Advice."))
    loop.finds("unloaded files", *strays, "standards/link.md", "skills/<id>/SKILL.md", "`@AGENTS.md`")


def test_an_instruction_file_that_loads_only_where_case_is_ignored(loop):
    loop.project.commit({".claude/claude.md": "Advice."})
    loop.finds("unloaded files", "On Linux", "make it .claude/CLAUDE.md")


def test_a_checkout_that_lacks_merged_lessons(loop, tmp_path):
    other = loop.project.publish(tmp_path / "remote.git").clone(tmp_path / "other")
    other.write({"standards/dates.md": "Dates have a zone."})
    other.run("sync")
    other.commit()
    other.git("push")
    loop.finds("merged lessons", "dates", "`git pull origin main`")
    loop.project.git("pull", "origin", "main")
    assert loop.says("merged lessons") == "ok"
