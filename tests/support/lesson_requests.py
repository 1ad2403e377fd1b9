"""Lesson requests whose cases need no model and no sandbox."""

from lessonloop.core.config import Share
from lessonloop.hosts import host_of
from lessonloop.hosts.remote import Remote
from lessonloop.lessons.sync import sync_changes


def requests_of(project):
    return host_of(Remote.of(project.repo, Share()))


def guard(program, blocks=None):
    """The files of a guard against `program`. The gate refuses it if `blocks` is something else."""
    lesson = f"---\ntool: Bash\nmatch:\n  command: '^{program} '\n---\nUse uv instead.\n"
    call = "[{{tool: Bash, input: {{command: {} x}}}}]".format
    case = f"replay:\n  blocks: {call(blocks or program)}\n  allows: {call('uv add')}\n"
    return {f"hooks/guards/no-{program}.md": lesson, f"evals/no-{program}/case.yaml": case}


def open_request(project, lesson_id, files, body="**Evidence:** 3 sessions, 2 people."):
    """With its generated files, as the weekly job opens it. None deletes a file."""
    requests = requests_of(project)
    base = requests.remote.base()
    changes = {path: text and text.encode() for path, text in files.items()}
    changes |= sync_changes(project.repo.snapshot(base).changed(changes))
    return requests.open(
        lesson_id, project.repo.git.commit([base], changes, lesson_id), f"Add {lesson_id}", body
    )


def states(project):
    return [(request.id, request.state, request.reason) for request in requests_of(project).all()]
