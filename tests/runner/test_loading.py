"""What lessonloop takes to be loaded, against what the real client sends to the model in a run."""

from lessonloop.lessons.instructions import read_instructions
from lessonloop.lessons.loading import loaded_files
from tests.runner.cases import PROMPT, agent, standard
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
