"""`lessonloop gate --plan`: what a change's gate needs installed, and on how many runners.

It runs before anything else is installed, so it imports nothing but the readers of lessons and cases.
"""

import json
from dataclasses import asdict, dataclass, replace

import click

from lessonloop.core.errors import BadFile
from lessonloop.core.files import is_within
from lessonloop.core.layout import POINTER
from lessonloop.core.links import OTHER_AGENTS_FILES
from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES, Repo
from lessonloop.core.terminal import count, say, tell_runner
from lessonloop.core.text import one_line
from lessonloop.gate.edits import direct_edits
from lessonloop.gate.reach import reached_cases
from lessonloop.gate.shards import THE_GATE_ITSELF, Workload
from lessonloop.lessons.blocks import blocks_in
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.change import Change, resolve
from lessonloop.lessons.loading import loaded_instruction_files


@dataclass(frozen=True)
class Needs:
    reason: str
    shards: int = 0
    """0 where the change passes as it is."""
    parts: tuple[str, ...] = ()
    """What the workflows' shared action is to install."""


def needs_of_change(repo: Repo, base: str) -> Needs:
    with Change.to_work_tree(repo, base) as change:
        return _needs_of(change)


def _needs_of(change: Change) -> Needs:
    try:
        if not (reason := _concern(change)):
            return Needs("This change concerns no lesson.")
        workload = Workload(change)
        has_agent = workload.related or any(runs > 1 for runs in workload.lessons.values())
        has_workspace = has_agent or workload.cases("repro")
        wanted = {
            "sandbox": has_workspace,
            "client": has_agent or workload.lessons,  # some credentials reach the judge through it
            "setup-cache": has_workspace and change.rules.config.gate.setup.strip(),
        }
        return Needs(reason, workload.shards, tuple(part for part, is_wanted in wanted.items() if is_wanted))
    except BadFile as problem:
        return Needs(f"The file {problem.path} cannot be read.", 1)


def needs_of_recheck(repo: Repo, ref: str) -> Needs:
    catalog = read_catalog(repo.snapshot(resolve(repo.git, ref)))
    if not any(case.basis == "agent" for name in catalog.lessons for case in catalog.cases.get(name, [])):
        return Needs("There is no agent case to run again.")
    return Needs("The merged agent cases run again.", 1, ("sandbox", "client", "setup-cache"))


def show_needs(needs: Needs, as_json: bool) -> None:
    """Print the plan, and in GitHub Actions make it the step's outputs `shards` and `parts`."""
    needs = replace(needs, reason=one_line(needs.reason))  # a path is the change's own text
    if as_json:
        click.echo(json.dumps(asdict(needs)))
    else:
        work = f"It needs {count(needs.shards, 'shard')}, with {', '.join(needs.parts) or 'no further part'}."
        say(f"{needs.reason} {work if needs.shards else 'Nothing has to run.'}")
    tell_runner("OUTPUT", f"shards={json.dumps(list(range(1, needs.shards + 1)))}")
    tell_runner("OUTPUT", f"parts={' '.join(needs.parts)}")


def _concern(change: Change) -> str:
    """Why the gate has to run; empty if it need not."""
    watched = [POINTER, *GENERATED_FOLDERS, *OTHER_AGENTS_FILES, *THE_GATE_ITSELF]
    for layout in (change.before.layout, change.after.layout):
        watched += [*layout.lesson_folders, layout.evals, layout.path("hooks"), layout.path("extractor")]
    if change.before.links != change.after.links:
        return "It changes a link through which the agent loads files."
    touched = list(map(change.after.links.loaded, change.touched))
    for path in touched:
        # A link can stand where a folder above one of them should be.
        if is_within(path, *watched) or any(is_within(inner, path) for inner in watched):
            return f"It changes {path}."
    if any(path in INSTRUCTION_FILES for path in touched) and _standards_in_blocks_differ(change):
        return "It changes a standard's block, or whether Claude Code loads that."
    if edits := direct_edits(change):
        return f"The agent loads {edits[0].path}."
    if reached := reached_cases(change):
        label, path = min(reached.items())
        return f"{count(len(reached), 'known case')} may be affected: `{label}` depends on {path}."
    return ""


def _standards_in_blocks_differ(change: Change) -> bool:
    before, after = (
        [
            (one.source, one.text, one.stamp, one.file in loaded_instruction_files(files))
            for one in blocks_in(files)
        ]
        for files in (change.before.files, change.after.files)
    )
    return before != after
