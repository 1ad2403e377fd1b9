"""What is checked of a draft without running it: before its trial, and again before it is published."""

import re

from lessonloop.core.errors import Refused
from lessonloop.core.repo import Snapshot
from lessonloop.gate.limits import always_loaded
from lessonloop.gate.report import Finding
from lessonloop.gate.screening import screen
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.sync import sync_changes
from lessonloop.propose.draft import Draft, belongs_to, catalog_of
from lessonloop.propose.team import Team


def problem_with(team: Team, draft: Draft) -> str:
    """Empty where there is none."""
    if problem := unsafe(team, draft):
        return problem
    head = team.base.changed(draft.changes)
    try:
        sync_changes(head)
    except Refused as clash:
        return str(clash)
    if draft.action == "retire":
        return (
            "A retirement may only delete." if any(text is not None for text in draft.files.values()) else ""
        )
    catalog = catalog_of(head, draft.lesson)
    if broken := catalog.broken.get(draft.lesson):
        return str(broken[0])
    if draft.lesson not in catalog.lessons or all(
        case.is_quiet for case in catalog.cases.get(draft.lesson, [])
    ):
        return "It needs both a lesson and a case."
    refusals = [f"{one.message} {one.remedy}".strip() for one in findings(team.base, draft) if one.refuses]
    return " ".join(refusals) or _over_budget(team, draft)


def findings(base: Snapshot, draft: Draft) -> list[Finding]:
    catalog = catalog_of(base.changed(draft.changes), draft.lesson)
    return screen(catalog.lessons[draft.lesson], catalog.cases[draft.lesson], base.layout)


def unsafe(team: Team, draft: Draft) -> str:
    """Why a draft may not even be kept for a person to finish; empty where it may."""
    if not all(_may_change(team.base, draft, path) for path in draft.files):
        return "It changes a file that is neither its lesson nor one of its cases."
    for path, text in draft.files.items():
        old = team.base.files.get(path, b"").decode(errors="replace").split("\n")
        lines = (text or "").split("\n")
        for leak in team.redactor.leaks(text or ""):
            if lines[leak.line - 1] not in old:
                return f"Line {leak.line} of {path} holds private text ({leak.kind}). Write it without."
    return ""


def _may_change(base: Snapshot, draft: Draft, path: str) -> bool:
    if draft.files[path] is None:
        return path in base.files and any(belongs_to(base, lesson, path) for lesson in draft.lessons)
    name = re.escape(draft.lesson)
    ours = rf"{name}\.md|{name}/skill\.md|{name}/([\w-]+/)?(case\.yaml|scaffold\.sh)"
    folders = "|".join(map(re.escape, (*base.layout.lesson_folders, base.layout.evals)))
    return belongs_to(base, draft.lesson, path) and bool(re.fullmatch(f"(?:{folders})/(?i:{ours})", path))


def _over_budget(team: Team, draft: Draft) -> str:
    """Its siblings count too, or whichever merged last would be refused."""
    siblings = [
        one.draft for one in team.ledger.heaviest("ready", "open") if one.draft and one.id != draft.id
    ]
    before = team.base.changed({path: text for one in siblings for path, text in one.changes.items() if text})
    old, new = _always_loaded(before), _always_loaded(before.changed(draft.changes))
    limit = team.base.config.gate.always_loaded_tokens
    if new > max(old, limit):
        return f"The standards would come to {new:,} tokens, over {limit:,}. Shorten it, or give it `paths`."
    return ""


def _always_loaded(snapshot: Snapshot) -> int:
    folder = snapshot.layout.path("standards/")
    standards = {path: content for path, content in snapshot.files.items() if path.startswith(folder)}
    return always_loaded(read_catalog(Snapshot(snapshot.layout, standards)).lessons.values())
