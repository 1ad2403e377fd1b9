"""What lessonloop takes to be loaded, against what the real client sends to the model in a run."""

import pytest

from lessonloop.lessons.instructions import read_instructions
from lessonloop.lessons.loading import loaded_files
from tests.lessons.test_links import LINKS, OWN, linked
from tests.runner.cases import PROMPT, agent, command, standard
from tests.support.model_api import Use

LOADED = {
    ".claude/claude.md": "See @../docs/1.md and `@../docs/quoted.md`.\n\n<!-- Mark comment. -->\n\n",
    **{f"docs/{hop}.md": f"@{hop + 1}.md\n\n" for hop in range(1, 5)},
    "web/CLAUDE.md": "",
    ".claude/rules/own.md": "",
    "docs/linked.md": "",
}
NOT_LOADED = dict.fromkeys(["AGENTS.md", "docs/quoted.md", "docs/5.md"], "")


def test_the_files_that_count_as_loaded_are_those_that_reach_the_model(bench, model_api):
    project, files = bench.project, LOADED | NOT_LOADED
    project.write({path: f"{text}Mark {path}.\n" for path, text in files.items()})
    (project.root / "CLAUDE.md").symlink_to("docs/linked.md")
    project.commit({"web/app.js": "", **standard(), **agent()})
    model_api.script(PROMPT, Use("Read", {"file_path": "/box/project/web/app.js"}))
    bench.run()

    loaded = loaded_files(project.repo.git, "HEAD", project.repo.snapshot())
    ours = " ".join(one.text for one in read_instructions(loaded, []).values())
    for text in (ours, model_api.requests[-1].text):
        assert {name for name in [*files, "comment"] if f"Mark {name}." in text} == set(LOADED)


@pytest.mark.parametrize("links", LINKS[1:])
def test_behind_links_only_the_arm_with_a_skill_has_it(bench, model_api, links):
    project = linked(bench.project, links, OWN | {".claude/skills/own/SKILL.md": "Mark own.\n"})
    project.run("init", "--yes")
    project.run("adopt", ".claude/skills/release", "--id", "subject", "--yes")
    project.run("adopt", "CLAUDE.md", "--yes")
    layout = project.repo.snapshot().layout
    case = agent(command('test -z "$(git status --porcelain)"'))
    runs = bench.both({layout.path(path): text for path, text in case.items()})
    assert [run.outcome for run in runs] == ["pass", "pass"]
    texts = [request.text for request in model_api.requests]
    assert ["Cuts a release." in text for text in texts] == [False, True]
    assert all("Mark own." in text and "Own." in text and text.count("## A") == 1 for text in texts)
