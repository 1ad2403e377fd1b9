"""Secrets and personal data in the lessons and cases that a change touches."""

from collections import defaultdict

from lessonloop.gate.change import Change, is_within
from lessonloop.gate.report import Finding
from lessonloop.redaction.redactor import Leak, Redactor

_PERSONAL = {"email": "an e-mail address", "user": "a user's name", "name": "a private name"}


def find_leaks(change: Change) -> dict[str, list[Finding]]:
    """By lesson id."""
    layout, files = change.after.layout, change.after.files
    folders = [*layout.lesson_folders, layout.evals]
    found: dict[str, list[Finding]] = defaultdict(list)
    if paths := [path for path in change.touched if path in files and is_within(path, *folders)]:
        redactor = Redactor.for_repo(change.repo, change.rules.config.redaction)
        for path in paths:
            for leak in redactor.leaks(files[path].decode(errors="replace")):
                found[_lesson_id(path, folders)].append(_finding(path, leak))
    return found


def _lesson_id(path: str, folders: list[str]) -> str:
    folder = next(folder for folder in folders if is_within(path, folder))
    child, inner, _ = path.removeprefix(f"{folder}/").partition("/")
    return child if inner else child.rpartition(".")[0]


def _finding(path: str, leak: Leak) -> Finding:
    if leak.kind == "secret":
        remedy = "Revoke it, and take it out of the branch's history; have a scaffold build any fake one."
        return Finding("secret", path, "This line holds a secret.", remedy, line=leak.line)
    message = f"This line seems to hold {_PERSONAL[leak.kind]}."
    return Finding("personal", path, message, "Remove it unless it is meant.", refuses=False, line=leak.line)
