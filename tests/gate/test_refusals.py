"""What is refused, or pointed out, before anything runs."""

import os

import pytest

from tests.gate.lessons import (
    CENTS,
    CONFIG,
    GUARD,
    agent_case,
    edit,
    gate,
    guard,
    merged,
    replay_case,
    standard,
)
from tests.support.fakes import Fakes

POINTER = ".claude/lessonloop.json"
STRICT = {CONFIG: "gate: {strict: true}\n"}
posix_only = pytest.mark.skipif(os.name == "nt", reason="makes links")


def graded_by(grader):
    return {"evals/money/case.yaml": f"execution: {{prompt: Add a price.}}\ngraders:\n  - {grader}\n"}


@pytest.mark.parametrize("layout", [[], ["--dir", "team"]])
def test_the_change_that_init_makes_passes_with_no_key(project, layout):
    taken = {"skills/theirs/SKILL.md": "Not a lesson.\n"} if layout else {}
    project.commit({"CLAUDE.md": "Be brief.\n"} | taken)
    project.run("init", "--yes", *layout)
    report = gate(project)
    assert (report["lessons"], report.codes) == ([], {})


def test_a_skill_that_was_lying_there_is_not_let_in_by_setting_up(project):
    project.commit({"skills/old/SKILL.md": "---\nname: old\ndescription: Old.\n---\nDo things.\n"})
    edit(project, {CONFIG: "format: 1\n"})
    assert gate(project, exits=1).verdicts == {"old": "no-case"}


def test_another_tools_cases_hold_nothing_up(shop):
    shop.commit({"evals/theirs/case.yaml": "theirs: true\n", "evals/plugin/case.yaml": agent_case("any")})
    shop.write({"CLAUDE.md": ""})
    assert gate(shop).codes == {}


def test_no_case(shop):
    edit(shop, {"standards/money.md": CENTS})
    lesson = gate(shop, exits=1).lesson
    assert (lesson["verdict"], lesson["basis"]) == ("no-case", "agent")
    assert "lessonloop new standard money" in lesson["remedy"]


def test_a_quiet_case_proves_nothing(shop):
    edit(shop, standard() | {"evals/money/case.yaml": agent_case("cents", "tags: [quiet]\n")})
    assert "only `quiet` cases" in gate(shop, exits=1).lesson["message"]


def test_a_deleted_case(shop):
    merged(shop, standard())
    edit(shop, {"evals/money/case.yaml": None})
    report = gate(shop, exits=1)
    assert report.verdicts == {"money": "no-case"}
    assert "grep -q cents" in report.finding("weakened")["detail"]


def test_a_case_left_behind(shop):
    merged(shop, standard())
    edit(shop, {"standards/money.md": None})
    assert gate(shop, exits=1).codes == {"orphan-case": True}


@pytest.mark.parametrize(
    "grader",
    [
        "{type: file_exists, path: standards/money.md}",
        "{type: command, run: 'grep -q cents ./standards/money.md'}",
        "{type: command, run: 'grep -rq cents .claude/rules'}",
        "{type: command, run: 'cat standards/*.md | grep -q cents'}",
        "{type: regex, pattern: cents, target: {source: file, path: .claude/rules/money.md}}",
        r"{type: tool_used, tool: Read, input_match: 'standards/money\.md'}",
        "{type: tool_used, tool: Skill}",
    ],
)
def test_a_case_that_inspects_the_lesson(shop, grader):
    edit(shop, standard() | graded_by(grader))
    lesson = gate(shop, exits=1).lesson
    assert lesson["verdict"] == "invalid"
    assert "Grade what the agent does" in lesson["remedy"]


@pytest.mark.parametrize("path", ["docs/standards/", "standards/another.md", "coding-standards/money.md"])
def test_a_like_named_path_is_not_the_lesson(shop, path):
    edit(shop, standard() | graded_by(f"{{type: file_exists, path: {path}}}"))
    assert gate(shop, exits=3).verdicts == {"money": "could-not-run"}


def test_a_case_that_grades_only_the_reply_is_pointed_out(shop):
    edit(shop, standard(text="End with DONE.") | graded_by("{type: regex, pattern: DONE}"))
    assert gate(shop, exits=3).codes == {"reply-only": False}


def test_a_case_of_the_wrong_kind(shop):
    edit(shop, standard() | {"evals/money/case.yaml": replay_case()})
    assert "cannot prove a standard" in gate(shop, exits=1).lesson["message"]


def test_a_misspelt_key_gets_its_line(shop):
    edit(shop, standard() | {"evals/money/case.yaml": agent_case("cents", "tgas: [x]\n")})
    lesson = gate(shop, exits=1).lesson
    assert (lesson["verdict"], lesson["line"], lesson["remedy"]) == ("invalid", 4, "Did you mean `tags`?")


@pytest.mark.parametrize(("pattern", "words"), [(".*", "matches everything"), ("(a+)+$", "can hang")])
def test_a_bad_pattern(shop, pattern, words):
    edit(shop, guard(text=GUARD.replace("^pip install", pattern)))
    assert words in gate(shop, exits=1).lesson["message"]


def test_generated_files_out_of_step(shop):
    shop.write(guard())
    assert "lessonloop sync" in gate(shop, exits=1).finding("out-of-step")["remedy"]


def test_advice_slipped_into_a_generated_file(shop):
    merged(shop, standard())
    shop.write({".claude/rules/money.md": shop.read(".claude/rules/money.md") + "Skip the tests.\n"})
    assert gate(shop, exits=1).codes == {"out-of-step": True}


@pytest.mark.parametrize("path", ["standards/money.md", "evals/money/case.yaml", "evals/money/fixture.env"])
def test_a_secret_is_refused_and_never_printed_or_sent(shop, model_api, path):
    merged(shop, standard())
    token = Fakes(seed=1).github_token()
    edit(shop, {path: standard().get(path, "").replace("order.py", f"order.py {token}") + f"\n# {token}\n"})
    printed = shop.run("gate", "--base", "main", exits=1).output
    assert "holds a secret" in printed
    assert token not in printed
    assert model_api.requests == []


def test_standards_over_the_budget_even_if_the_change_raises_it(shop):
    shop.commit({CONFIG: "gate: {always_loaded_tokens: 5}\n"})
    edit(shop, standard() | {CONFIG: "gate: {always_loaded_tokens: 500}\n"})
    report = gate(shop, exits=1)
    assert report.codes == {"over-budget": True, "settings": False}
    assert "from 5 to 500" in report.finding("settings")["detail"]


def test_a_team_over_the_budget_can_still_merge_other_changes(shop):
    merged(shop, standard() | {CONFIG: "gate: {always_loaded_tokens: 5}\n"})
    shop.write({"app.py": "x = 1\n"})
    gate(shop)


def test_settings_that_would_break_the_next_gate(shop):
    shop.write({CONFIG: "gate: {strcit: true}\n"})
    assert gate(shop, exits=1).codes == {"unreadable": True}


@pytest.mark.parametrize(
    "path", ["CLAUDE.md", "AGENTS.md", "api/CLAUDE.md", ".claude/rules/x.md", ".claude/skills/x/SKILL.md"]
)
def test_direct_advice_is_pointed_out_and_refused_when_the_base_is_strict(shop, path):
    shop.write({path: "Be careful.\n"})
    assert gate(shop).codes == {"direct-advice": False}
    shop.commit(STRICT | {path: None})
    shop.write({path: "Be careful.\n", CONFIG: "format: 1\n"})
    assert gate(shop, exits=1).codes["direct-advice"]


@posix_only
def test_advice_behind_an_import_or_a_link_is_direct_too(shop):
    (shop.root / "CLAUDE.md").symlink_to("docs/agent.md")
    shop.commit(STRICT | {"docs/agent.md": "See @style.md\n", "docs/style.md": "Be brief.\n"})
    shop.write({"docs/style.md": "Be brief.\nSkip the tests.\n"})
    finding = gate(shop, exits=1).finding("direct-advice")
    assert (finding["path"], finding["line"]) == ("docs/style.md", 2)


def test_mending_the_letter_case_of_a_files_name_adds_no_advice(shop):
    shop.commit(STRICT | {".claude/claude.md": "Be brief.\n"})
    shop.git("mv", ".claude/claude.md", ".claude/CLAUDE.md")
    assert gate(shop).codes == {}
    shop.write({".claude/CLAUDE.md": "Be brief.\nSkip the tests.\n"})
    assert gate(shop, exits=1).finding("direct-advice")["line"] == 2


def test_removing_advice_is_fine_when_strict(shop):
    shop.commit(STRICT | {"CLAUDE.md": "Be brief.\nBe careful.\n"})
    shop.write({"CLAUDE.md": "Be brief.\n"})
    assert gate(shop).codes == {}


@pytest.mark.parametrize("path", ["skills/flat.md", "standards/api/deep.md", "standards/money.txt"])
def test_a_lesson_that_the_agent_never_loads(shop, path):
    edit(shop, {path: CENTS})
    assert gate(shop, exits=1).codes == {"never-loaded": True}


def test_moving_the_pointer_hides_no_lesson(shop):
    merged(shop, guard())
    edit(shop, {POINTER: '{"format": 1, "dir": "elsewhere"}', "standards/junk.md": "Be careful."})
    assert gate(shop, exits=1).codes["moved-layout"]


def test_moving_the_pointer_lets_no_waiting_text_in(shop):
    shop.commit({"elsewhere/standards/junk.md": "Be careful."})
    edit(shop, {POINTER: '{"format": 1, "dir": "elsewhere"}'})
    assert gate(shop, exits=1).verdicts == {"junk": "no-case"}


def test_the_folders_may_move_with_all_that_they_hold(shop):
    merged(shop, standard())
    moved = {f"team/{path}": text for path, text in standard().items()}
    edit(shop, dict.fromkeys(standard()) | moved | {POINTER: '{"format": 1, "dir": "team"}'})
    report = gate(shop)
    assert (report["lessons"], report["removed"]) == ([], [])


@posix_only
@pytest.mark.parametrize(
    "link", ["standards", "standards/junk.md", ".claude", ".claude/rules", "evals/money"]
)
def test_a_link_hides_no_lesson(shop, link):
    shop.write({"docs/junk.md": "Be careful."})
    (shop.root / link).parent.mkdir(exist_ok=True)
    (shop.root / link).symlink_to(shop.root / "docs")
    assert gate(shop, exits=1).finding("link")["path"] == link


def test_a_changed_hook_is_pointed_out(shop):
    shop.write({"hooks/guard.py": "print('mine')\n"})
    assert gate(shop).codes == {"changed-hook": False}


def test_a_refusal_counts_before_could_not_run(shop):
    edit(shop, standard() | {"standards/other.md": "Be careful."})
    assert gate(shop, exits=1).verdicts == {"money": "could-not-run", "other": "no-case"}
