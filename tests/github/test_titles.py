"""Titles and commit messages follow the repository's convention."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.hosts.titles import Convention, convention_of
from tests.propose.shop import FILES, configure, never, propose, script_guards
from tests.review.test_on_github import leave_failed_drafts
from tests.support.lesson_requests import guard, open_request
from tests.support.proposals import share
from tests.support.terminal import editor

CONVENTIONAL = "export default { extends: ['@commitlint/config-conventional'] };"


def commitlint(rules, before=""):
    config = (
        f"module.exports = {{\n  extends: ['@commitlint/config-conventional'],\n  rules: {{{rules}}}\n}};"
    )
    return {"commitlint.config.js": f"{before}\n{config}"}


def workflow(step):
    return {".github/workflows/title.yml": f"on: pull_request\njobs:\n  check:\n    steps:\n      - {step}\n"}


def script(text):
    return workflow(
        f"env: {{T: '${{{{ github.event.pull_request.title }}}}'}}\n        run: |\n          {text}"
    )


def semantic(options):
    return workflow(f"{{uses: amannn/action-semantic-pull-request@v6, with: {options}}}")


BY_SETTINGS = [
    ({}, "Add use-cents"),
    ({"commitlint.config.mjs": CONVENTIONAL}, "chore: add use-cents"),
    ({".commitlintrc.yml": "extends: ['@commitlint/config-angular']"}, "docs: add use-cents"),
    (
        {"package.json": '{"commitlint": {"rules": {"type-enum": [2, "always", ["Fix", "Docs"]]}}}'},
        "Docs: add use-cents",
    ),
    (commitlint("'type-enum': [2, 'always', ['feat', // 'chore',\n 'fix']]"), "feat: add use-cents"),
    (
        commitlint("'type-enum': [1, 'always', ['feat']], 'scope-enum': [2, 'always', []]"),
        "chore: add use-cents",
    ),
    (commitlint("'scope-empty': [2, 'never']"), "chore(lessons): add use-cents"),
    (
        commitlint(
            "'scope-empty': [2, 'never'], 'scope-enum': [2, 'always', scopes]",
            "const scopes = ['api', 'repo'];",
        ),
        "chore(repo): add use-cents",
    ),
    (
        commitlint("'scope-empty': [2, 'never'], 'scope-case': [2, 'always', 'pascal-case']"),
        "chore(Lessons): add use-cents",
    ),
    (commitlint("'subject-case': [2, 'always', 'sentence-case']"), "chore: Add use-cents"),
    (commitlint("'subject-full-stop': [2, 'always', '.']"), "chore: add use-cents."),
    (commitlint("'header-max-length': [2, 'always', 26]"), "chore: add use"),
    (semantic(r'{types: "fix\nbuild", scopes: "ui\nci", requireScope: true}'), "build(ui): add use-cents"),
    (semantic("{subjectPattern: '^[A-Z].+$'}"), "chore: Add use-cents"),
    (script("""p='^(feat|docs)(\\(.+\\))?: .+'; [[ "$T" =~ $p ]]"""), "docs: add use-cents"),
    (script("""[[ "$T" =~ ^(fix|feat)\\((web|db)\\):\\ [[:upper:]] ]]"""), "fix(web): Add use-cents"),
    (script("""echo "$T" | grep -E '^\\[(Feature|Chore)\\] '"""), "[Chore] Add use-cents"),
    (script("""! echo "$T" | grep -E '^(WIP|Draft): '"""), "Add use-cents"),
    (script("""if [[ "$T" =~ ^(feat|fix) ]]; then echo label; fi"""), "Add use-cents"),
    (
        {".pre-commit-config.yaml": "repos: [{hooks: [{id: conventional-pre-commit}]}]"},
        "chore: add use-cents",
    ),
    ({"package.json": "{", ".commitlintrc": "[", ".github/workflows/title.yml": "title"}, "Add use-cents"),
]
BY_HISTORY = [
    ("feat: one|fix(api): two|docs: three", "docs: add use-cents"),
    ("feat(a): One|fix(b): Two|chore(c): Three", "chore(lessons): Add use-cents"),
    ("Merge pull request #1 from a/b\n\nchore: one|fix: two|feat: three", "chore: add use-cents"),
    ("net/http: one|cmd/go: two|os: three", "lessons: add use-cents"),
    (":bug: One|:sparkles: Two|:art: Three", ":memo: Add use-cents"),
    ("one thing|another thing|a third", "add use-cents"),
    ("fix: one|Two|Three", "Add use-cents"),
]


def with_history(project, titles):
    for title in titles.split("|"):
        project.git("commit", "--allow-empty", "--message", title)


@pytest.mark.parametrize(("files", "title"), BY_SETTINGS)
def test_the_repositorys_checks_choose_the_title(project, files, title):
    head = project.commit(files)
    assert convention_of(project.repo, head).title("Add use-cents") == title


@pytest.mark.parametrize(("history", "title"), BY_HISTORY)
def test_with_no_check_the_history_chooses(project, history, title):
    with_history(project, history)
    assert convention_of(project.repo, "main").title("Add use-cents") == title


def test_a_scope_that_is_computed_is_taken_from_the_history(project):
    project.commit(commitlint("'scope-empty': [2, 'never'], 'scope-enum': [2, 'always', packages()]"))
    with_history(project, "feat(web): one|feat(web): two|chore(cli): three")
    assert convention_of(project.repo, "main").title("Add use-cents") == "chore(cli): add use-cents"


@given(st.from_regex(r"[a-z0-9][a-z0-9-]{0,63}", fullmatch=True), st.integers(8, 80))
def test_a_title_fits_and_keeps_its_verb(lesson, room):
    title = Convention("{Subject}", "", room).title(f"Retire {lesson}, replacing another")
    assert (len(title) <= room, title.startswith("Retire")) == (True, True)


def test_every_message_on_github_follows_it_and_no_commit_hook_runs(project, github_api, model_api, tmp_path):
    project.commit(FILES | {"commitlint.config.js": CONVENTIONAL})
    project.git("push")
    script_guards(model_api)
    share(project, 1, never("pip"))
    for hook in ("pre-commit", "prepare-commit-msg", "commit-msg", "pre-push"):
        project.write({f".git/hooks/{hook}": "#!/bin/sh\nexit 1\n"})
        (project.root / ".git/hooks" / hook).chmod(0o755)
    propose(project)
    pull, path = github_api.pull(1), "hooks/guards/never-run-pip.md"
    github_api.edit_in_browser(pull.branch, {path: project.git("show", f"{pull.head}:{path}") + " Ever.\n"})
    project.run("review", "--sync", pull.branch)
    os.environ.update(github_api.environment("reviewer"), EDITOR=editor(tmp_path, ("Ever", "Please")))
    project.run("review", stdin="e\na\n")
    assert github_api.remote.git("log", "--reverse", "--format=%s", f"main..{pull.branch}").split("\n") == [
        "chore: add never-run-pip",
        "Update a file",
        "chore: bring the generated files in step",
        "chore: edit the lesson in review",
    ]
    github_api.finish_run(1)
    assert github_api.remote.git("log", "-1", "--format=%B", "main") == "chore: add never-run-pip (#1)"


def test_a_shallow_checkout_learns_from_the_history_too(project, github_api, tmp_path):
    with_history(project, "chore: one|fix: two|feat: three")
    project.git("push")
    request = open_request(project, "no-pip", guard("pip"))
    github_api.edit_in_browser(request.branch, {".claude/lessonloop/guards/no-pip.json": None})
    project.git("clone", "--depth=1", github_api.remote.root.as_uri(), tmp_path / "shallow")
    type(project)(tmp_path / "shallow").run("review", "--sync", request.branch)
    assert github_api.remote.git("log", "-1", "--format=%s", request.branch).startswith("chore: bring")


def test_a_ticket_is_asked_for_and_the_setting_words_even_a_plain_merge(project, tmp_path):
    with_history(project, "OPS-1: One|[OPS-22] Two|WEB-3 Three")
    assert "propose.title" in result_of(Installation(project.repo), "titles").findings[0].remedy
    configure(project, 'propose: {title: "OPS-7: {Subject}\\n\\nRefs: OPS-7"}')
    assert result_of(Installation(project.repo), "titles").status == "ok"
    project.run("init", "--yes")
    project.commit()
    leave_failed_drafts(project, "pip")
    os.environ["EDITOR"] = editor(tmp_path, ("wrong", "pip"))
    project.run("review", "--no-sandbox", stdin="c\na\n")
    assert project.git("log", "-3", "--topo-order", "--format=%s, %b").split("\n\n") == [
        f"OPS-7: {subject}, Refs: OPS-7"
        for subject in ("Merge lessonloop/no-pip", "Edit the lesson in review", "Add no-pip")
    ]


def test_a_setting_without_a_subject_is_refused(project):
    project.commit({"extractor/config.yaml": "propose:\n  title: 'OPS-7: {title}'\n"})
    assert "needs `{subject}` or `{Subject}`" in project.run("review", exits=1).output
