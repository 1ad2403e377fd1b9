"""What these tests share: a small repository, proposals about it, and a scripted drafter."""

import re

from lessonloop.hosts import host_of
from lessonloop.hosts.remote import Remote
from lessonloop.ledger import read_ledger
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.sync import sync_changes
from tests.support.model_api import Use
from tests.support.proposals import drafted, judge, known_case, proposal

FILES = {
    "build.sh": "test -f generated.txt || { echo 'error: generated.txt is missing' >&2; exit 1; }\n",
    "generate.sh": "echo sources > generated.txt\n",
    "order.py": "class Order:\n    number: int\n",
}

BUILD = "generated-txt-is-missing"


def build_failure(summary="Generate the sources before building.", **fields):
    facts = {"call": "sh build.sh", "error": "Exit code 1\nerror: generated.txt is missing"}
    return known_case(summary, **facts | {"fix": "sh generate.sh"} | fields)


def never(tool, sessions=2, wording="Never run {}.", **fields):
    """A guard. It is the cheapest lesson to try, so tests of the bookkeeping use it.

    No person said it, so it waits for a second session.
    """
    fields.setdefault("trust", "inferred")
    return proposal(wording.format(f"`{tool}`"), sessions, destination="guard", **fields)


def tool_named(text):
    found = re.search(r"`(\w+)`", text)
    return found[1] if found else text


def guard_against(tool, **fields):
    replay = f"""
        replay:
          blocks: [{{tool: Bash, input: {{command: {tool} now}}}}]
          allows: [{{tool: Bash, input: {{command: ls}}}}]
    """
    answer = {
        "body": f"Never run `{tool}` here.",
        "front_matter": f"tool: Bash\nmatch: {{command: '^{tool} '}}",
    }
    return drafted(**answer | {"case": replay} | fields)


def script_guards(model_api):
    model_api.answer("Matches", judge(tool_named))
    model_api.answer(
        "Drafted", lambda request: guard_against(tool_named(request.question.split("summary")[1]))
    )


def writing_case(right, task="Write the note."):
    return f"""
        execution: {{prompt: {task}}}
        graders: [{{name: right, type: command, run: grep -qx {right} note.txt}}]
    """


def script_writer(model_api, cue, right, task="Write the note."):
    """An agent that writes `right` only when `cue` has reached it."""

    def write(request):
        return Use("Bash", {"command": f"echo {right if cue in request.text else 'wrong'} > note.txt"})

    model_api.script(task, write)


def propose(project, *options, exits=0):
    return project.run("propose", "--no-sandbox", *options, exits=exits).output


def remote_of(project):
    return Remote.of(project.repo, project.repo.snapshot().config.share)


def ledger(project):
    return read_ledger(remote_of(project))


def states(project):
    return {name: theme.state for name, theme in ledger(project).themes.items()}


def open_requests(project):
    return {request.id: request for request in host_of(remote_of(project)).waiting()}


def proposed(project, request_id):
    """The lessons and cases on a request's branch."""
    return read_catalog(project.repo.snapshot(open_requests(project)[request_id].head))


def commit_lessons(project, files):
    project.write(files)
    project.commit(sync_changes(project.repo.snapshot()))
    if project.git("remote"):
        project.git("push")


def configure(project, settings):
    commit_lessons(project, {"extractor/config.yaml": settings})
