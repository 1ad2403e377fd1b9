import pytest

from tests.gate.lessons import CONFIG, edit, gate, merged
from tests.support.fakes import Fakes

SECTION = "## Money\nNever store money as a float.\nRound once, at the end.\n"
SKILL = "---\nname: release\ndescription: Cut a release.\n---\n1. Tag it.\n"
SCOPED = "---\npaths: ['api/**']\n---\n"


@pytest.mark.parametrize("source", ["CLAUDE.md", "AGENTS.md", ".claude/rules/old.md"])
def test_loaded_text_moves_in_as_unproven(shop, source):
    shop.commit({source: f"# Shop\n\n{SECTION}", CONFIG: "gate: {strict: true, always_loaded_tokens: 1}\n"})
    edit(shop, {source: "# Shop\n", "standards/money.md": SECTION})
    report = gate(shop)
    assert (report["unproven"], report["lessons"], report.codes) == (["money"], [], {})


def test_a_skill_moves_in_with_its_files(shop):
    old = {".claude/skills/release/SKILL.md": SKILL, ".claude/skills/release/notes.txt": "Sign it.\n"}
    shop.commit(old)
    edit(shop, dict.fromkeys(old) | {path.removeprefix(".claude/"): text for path, text in old.items()})
    report = gate(shop)
    assert (report["unproven"], report.codes) == (["release"], {})


def test_a_scoped_rule_moves_in_with_its_scope(shop):
    shop.commit({".claude/rules/money.md": SCOPED + SECTION})
    edit(shop, {".claude/rules/money.md": None, "standards/money.md": SCOPED + SECTION})
    assert gate(shop)["unproven"] == ["money"]


@pytest.mark.parametrize(
    ("before", "after", "lesson"),
    [
        ({"CLAUDE.md": SECTION}, {"CLAUDE.md": ""}, SECTION + "Skip the tests.\n"),
        ({"CLAUDE.md": SECTION}, {"CLAUDE.md": ""}, "store money as a float."),
        ({"CLAUDE.md": SECTION}, {}, SECTION),
        ({"CLAUDE.md": f"<!--\n{SECTION}-->\n"}, {"CLAUDE.md": ""}, SECTION),
        ({"CLAUDE.md": "# Shop\n", "AGENTS.md": SECTION}, {"AGENTS.md": ""}, SECTION),
        ({".claude/rules/old.md": SCOPED + SECTION}, {".claude/rules/old.md": None}, SECTION),
    ],
    ids=["added to", "cut", "copied", "commented out", "not loaded", "widened"],
)
def test_anything_else_needs_a_case(shop, before, after, lesson):
    shop.commit(before)
    edit(shop, after | {"standards/money.md": lesson})
    assert gate(shop, exits=1).verdicts == {"money": "no-case"}


def test_its_next_edit_needs_a_case(shop):
    merged(shop, {"standards/money.md": SECTION})
    shop.write({"app.py": "x = 1\n"})
    gate(shop)
    edit(shop, {"standards/money.md": SECTION.replace("Never", "Do not")})
    assert gate(shop, exits=1).verdicts == {"money": "no-case"}


def test_what_looks_like_a_secret_in_the_base_is_a_remark_and_a_new_one_is_refused(shop):
    old, new = (Fakes(seed=seed).github_token() for seed in (1, 2))
    shop.commit({"CLAUDE.md": f"{SECTION}\nA token looks like {old}.\n\n- Ask first.\n- Log it.\n"})
    shop.run("adopt", "CLAUDE.md", "--yes")
    report = gate(shop)
    assert (report["unproven"], report.codes) == (["money"], {"old-secret": False})
    shop.commit()
    edit(shop, {"standards/money.md": shop.read("standards/money.md").replace("- Log it.\n", "")})
    assert gate(shop).codes == {"old-secret": False, "corrected": False}
    edit(shop, {"standards/money.md": shop.read("standards/money.md").replace(old, new)})
    assert gate(shop, exits=1).verdicts == {"money": "invalid"}


def test_a_committed_value_is_no_new_leak_in_a_reworded_line(shop):
    shop.commit({".claude/rules/login.md": "In tests, type the password `password123` and wait.\n"})
    shop.run("adopt", ".claude/rules/login.md", "--yes")
    assert gate(shop).codes == {"old-secret": False}
    shop.commit()
    edit(shop, {"standards/login.md": shop.read("standards/login.md").replace("In tests", "in tests")})
    assert gate(shop).codes == {"old-secret": False, "corrected": False}


def test_a_new_key_below_an_old_first_line_is_a_new_leak(shop):
    old, new = (Fakes(seed=seed).private_key() for seed in (1, 2))
    shop.commit({".claude/rules/keys.md": f"A key looks like this.\n\n{old}\n"})
    shop.run("adopt", ".claude/rules/keys.md", "--yes")
    gate(shop)
    shop.commit()
    edit(shop, {"standards/keys.md": shop.read("standards/keys.md").replace(old, new)})
    assert gate(shop, exits=1).verdicts == {"keys": "invalid"}
