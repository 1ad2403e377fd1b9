"""Whatever the real client loads can be adopted, and reaches the model as it did before."""

import re
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.layout import Layout
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.front_matter import split_as_loaded
from lessonloop.lessons.sync import generated_files
from tests.gate.lessons import gate
from tests.support.environment import CLAUDE
from tests.support.model_api import Use

SKILLS = {
    "colon": "---\ndescription: Ship a build: tag, then upload\n---\nBody.\n",
    "hint": "---\ndescription: Fix #12 now\nargument-hint: [a] [b]\n---\nBody.\n",
    "unknown": "---\ndescription: Odd keys\ntags: [a]\nprovenance: vendor\nevidence: no\n---\nBody.\n",
    "misspelt": "---\nDescription: Unread\ndisable_model_invocation: true\n---\nFirst line\n",
    "bare": "\n# A title\n\nBody.\n",
    "windows": "\ufeff---\r\ndescription: Saved on: Windows\r\n---\r\nBody.\r\n",
    "late": "\n---\ndescription: Unread\n---\nBody.\n",
    "endless": "---\ndescription: Unread\nBody.\n",
    "dashes": "---\ndescription: Cut --- here\n---\nBody.\n",
    "broken": "---\ndescription: Use when\n  this: happens\n---\nThe fallback\n",
    "twice": "---\ndescription: One\ndescription: Two\n---\n",
    "tabbed": "---\ndescription: Tabs\nmetadata:\n\ta: b\n---\nBody.\n",
    "flow": "---\n{description: In braces}\n---\nBody.\n",
    "next.js": "A name that is no id\n",
}
RULES = {
    "star": "---\npaths: **/*.ts\n---\n",
    "braces": "---\npaths: {src,lib}/*.ts\n---\n",
    "mixed": "---\ndescription: a: b\npaths: [src/*.ts]\n---\n",
    "list": "---\npaths:\n  - **/*.ts\n---\n",
    "cursor": "---\nglobs: *.ts\nalwaysApply: false\n---\n",
    "capital": "---\nPaths: src/*.ts\n---\n",
    "README": "",
    "deep/Colon": "@../../../notes.md\n\n",
}


def heard(project, model_api):
    """The first request, and the one that follows a Read."""
    start = len(model_api.requests)
    command = [CLAUDE, "-p", "--allowedTools", "Read,Skill"]
    subprocess.run(command, input=b"Hello", cwd=project.root, capture_output=True, check=True)
    texts = (model_api.requests[at].text for at in (start, -1))
    return [re.sub(r"(\\[rn]|\s)+", " ", text) for text in texts]


def what_loads(text):
    listing = re.search(r"- bare: .*?- windows: Saved on: Windows", text)[0]
    return listing, sorted(re.findall(r"\S+ \(project instructions|Mark [\w/]+\.", text))


def test_each_odd_file_is_adopted_and_loads_as_before(project, model_api):
    files = {f".claude/skills/{name}/SKILL.md": text.encode() for name, text in SKILLS.items()}
    files |= {f".claude/rules/{name}.md": f"{text}Mark {name}.\n".encode() for name, text in RULES.items()}
    project.write(
        files | {"src/a.ts": "", "notes.md": "Mark notes.", ".claude/skills/colon/a---b.md": "FILL-IN"}
    )
    project.run("init", "--yes")
    project.commit()
    model_api.script("Hello", Use("Read", {"file_path": str(project.root / "src/a.ts")}))
    before = heard(project, model_api)

    for path in (".claude/skills/next.js/SKILL.md", ".claude/skills", ".claude/rules"):
        project.run("adopt", path, "--yes")

    assert list(map(what_loads, heard(project, model_api))) == list(map(what_loads, before))
    assert len(gate(project)["unproven"]) == len(files)
    project.run("sync", "--check")
    lessons = read_catalog(project.repo.snapshot()).lessons.values()
    for one in lessons:
        if one.destination == "skill":
            assert f"- {one.place.split('/')[-1]}: {one.meta.description} " in before[0]
        else:
            assert (one.body.split("\n")[-1] in before[0]) == (not one.meta.paths)
            assert one.body.split("\n")[-1] in before[1]
    assert "Mark notes." in before[0]


def test_an_edit_of_a_key_that_lessonloop_does_not_know_needs_a_case(project):
    project.commit({".claude/skills/ship/SKILL.md": "---\ndescription: Go: now\nfuture-key: a\n---\nBody.\n"})
    project.run("adopt", ".claude/skills/ship", "--yes")
    project.commit()
    project.write({"skills/ship/SKILL.md": project.read("skills/ship/SKILL.md").replace("key: a", "key: b")})
    project.run("sync")
    assert "future-key: b" in project.read(".claude/skills/ship/SKILL.md")
    assert gate(project, exits=1).verdicts == {"ship": "no-case"}


def test_a_place_stays_within_claude_codes_folders_and_has_one_lesson(project):
    text = "---\nprovenance: {{place: {}}}\n---\nBody.\n"
    project.write({"standards/a.md": text.format(".claude/rules/../../README.md")})
    assert "would not load it" in project.run("sync", exits=1).stderr
    project.write({"standards/a.md": text.format(".claude/rules/b.md"), "standards/b.md": "Other."})
    assert "would both be written" in project.run("sync", exits=1).stderr
    assert project.git("diff") == ""


LINES = ["---", "a: b: c", "  - x", "\t", "", "# c", "description: [", "...", "paths: *", "? :", "&a *b", "x"]


@given(st.lists(st.sampled_from(LINES), max_size=8))
def test_any_front_matter_reaches_the_generated_file_unchanged(lines):
    front_matter, body = split_as_loaded("\n".join(["---", *lines, ""]))
    text = f"---\n{front_matter}provenance:\n  place: .claude/skills/a\n---\n{body}"
    lessons = read_catalog(Snapshot(Layout(), {"skills/a/SKILL.md": text.encode()})).lessons.values()
    written = generated_files(lessons, Layout())[".claude/skills/a/SKILL.md"].decode()
    assert written.split("\n", 2)[2] == f"{front_matter}---\n\n{body.strip()}\n"
