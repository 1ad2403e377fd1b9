"""Adopted sections: what the real client gets, edits on either side, and the budget for tokens."""

import os
import re
import shutil
import subprocess

import pytest

from tests.gate.lessons import CONFIG, agent_case, gate, standard, teach
from tests.support.environment import CLAUDE

NAMES = ["Zebra", "Apple", "Mango", "Kiwi", "Berry", "Lemon"]
TEXT = "# Shop\n\n" + "\n".join(f"## {name}\n\nSay mark-{name} {'and more ' * 20}now.\n" for name in NAMES)
CENTS = "Store money as integer cents."


def heard(project, model_api):
    subprocess.run([CLAUDE, "-p"], input=b"Hello", cwd=project.root, capture_output=True, check=True)
    return model_api.requests[-1].text


@pytest.fixture
def adopted(project):
    project.commit({"CLAUDE.md": TEXT, CONFIG: "gate: {strict: true, always_loaded_tokens: 20}\n"})
    project.run("adopt", "CLAUDE.md", "--yes")
    gate(project)
    project.commit()
    return project


def change(project, path, old, new):
    project.write({path: project.read(path).replace(old, new)})


@pytest.mark.skipif(os.name == "nt", reason="needs links")
@pytest.mark.parametrize("way", ["alone", "linked", "imported"])
def test_the_agent_gets_each_section_once_and_in_order_and_other_agents_keep_the_file(
    project, model_api, way
):
    project.write({"AGENTS.md": TEXT} | ({"CLAUDE.md": "@AGENTS.md\n"} if way == "imported" else {}))
    if way == "linked":
        (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    project.commit()
    project.run("adopt", "CLAUDE.md" if way == "linked" else "AGENTS.md", "--section", "Mango", "--yes")
    project.run("adopt", "AGENTS.md", "--yes")
    assert len(gate(project)["unproven"]) == len(NAMES)
    sent = heard(project, model_api)
    assert re.findall(r"mark-(\w+)", sent) == re.findall(r"mark-(\w+)", project.read("AGENTS.md")) == NAMES
    assert "lessonloop:" not in sent


def test_an_edit_on_either_side_reaches_the_other_and_none_is_lost(adopted):
    change(adopted, "CLAUDE.md", "mark-Kiwi", "mark-Fig")
    assert "block" in adopted.run("gate", "--base", "HEAD", "--plan").stdout
    change(adopted, "standards/apple.md", "mark-Apple", "mark-Pear")
    assert "out-of-step" in gate(adopted, exits=1).codes
    adopted.run("sync")
    assert "mark-Fig" in adopted.read("standards/kiwi.md")
    assert "mark-Pear" in adopted.read("CLAUDE.md")
    assert gate(adopted, exits=1).verdicts == {"apple": "no-case", "kiwi": "no-case"}
    change(adopted, "CLAUDE.md", "mark-Fig", "mark-Plum")
    change(adopted, "standards/kiwi.md", "mark-Fig", "mark-Date")
    assert "have both changed" in adopted.run("sync", exits=1).stderr


def test_a_renamed_standard_keeps_its_place_and_a_retired_or_scoped_one_leaves(adopted):
    adopted.git("mv", "standards/apple.md", "standards/fruit.md")
    adopted.write({"standards/lemon.md": None})
    change(adopted, "standards/kiwi.md", "provenance:", "paths: [api/**]\nprovenance:")
    adopted.run("sync")
    assert re.findall(r"standards/(\w+)", adopted.read("CLAUDE.md")) == ["zebra", "fruit", "mango", "berry"]
    assert os.listdir(adopted.root / ".claude/rules") == ["kiwi.md"]
    adopted.run("sync", "--check")


def test_a_comment_without_its_partner_is_refused(adopted):
    change(adopted, "CLAUDE.md", "<!-- lessonloop: standards/kiwi.md -->", "")
    assert "lost its partner" in adopted.run("sync", exits=1).stderr


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_later_lesson_has_the_whole_budget_and_a_case_can_take_a_section_away(adopted, model_api):
    teach(model_api, "cents", CENTS)
    teach(model_api, "kiwi", "mark-Kiwi")
    adopted.write(standard() | {"evals/kiwi/case.yaml": agent_case("kiwi")})
    adopted.run("sync")
    assert gate(adopted).verdicts == {"money": "proven", "kiwi": "proven"}
    assert {request.text.count("mark-Apple") for request in model_api.requests if not request.schema} == {1}


@pytest.mark.parametrize(
    "files",
    [
        {"standards/money.md": "---\nprovenance: {adopted_tokens: 99}\n---\n" + "New words. " * 30},
        {"standards/kiwi.md": "---\nprovenance: {adopted_tokens: 52}\n---\n" + "New words. " * 18},
        {"standards/kiwi.md": "---\nprovenance: {adopted_tokens: 999}\n---\n{old}" + "New words. " * 9},
        {"standards/kiwi.md": "---\nprovenance: {adopted_tokens: 52}\n---\n{old}" + "New words. " * 9},
    ],
    ids=["claimed by a new lesson", "swapped in", "claim raised", "added"],
)
def test_new_text_cannot_pass_for_adopted(adopted, files):
    [(path, text)] = files.items()
    old = adopted.read("standards/kiwi.md").rpartition("---\n")[2]
    adopted.write({path: text.replace("{old}", old), f"evals/{path[10:-3]}/case.yaml": agent_case("new")})
    adopted.run("sync")
    assert "over-budget" in gate(adopted, exits=1).codes


def test_what_an_older_release_adopted_can_be_taken_out_of_the_budget(project):
    project.write({"standards/old.md": TEXT, CONFIG: "gate: {always_loaded_tokens: 20}\n"})
    project.run("sync")
    project.commit()
    project.run("adopt", "standards", "--yes")
    project.write(standard())
    project.run("sync")
    assert "over-budget" not in gate(project, exits=None).codes
    project.commit()
    assert "It is " not in project.run("doctor", exits=None).output
