"""The gate through its command, and its rule's exact figures."""

import os

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process
from benchmarks._odds import odds, simpler_rule, useless_ever_passes_at_most, useless_passes_at_most
from lessonloop.trial import prove_by_agent
from tests.gate.lessons import CONFIG, edit, replay_case
from tests.support.project import Project

RATES = [(0, 1), (0.2, 1), (0.1, 0.95), (0.5, 1), (0.5, 0.5), (1, 1)]
SIMPLER = "3, 5, 8 or 10 passes; gives up at the 4th"


def rows(scratch):
    yield from rule_rows()
    yield from suite_rows(scratch)
    yield from guard_rows(scratch)
    yield from large_repository_rows(scratch)
    yield from demo_rows(scratch)


def rule_rows():
    ours, theirs = (100 * useless_passes_at_most(rule) for rule in (prove_by_agent, simpler_rule))
    yield Row("a useless lesson passes, at the worst base rate", ours, "%", theirs, SIMPLER, at_most=3)
    yield Row("the same, over any number of attempts", 100 * useless_ever_passes_at_most(), "%", at_most=5)
    for rates in RATES:
        ours, theirs = odds(prove_by_agent, *rates), odds(simpler_rule, *rates)
        what = f"{rates[0]:.0%} to {rates[1]:.0%}: proven {ours.proven:.1%} of the time, in"
        yield Row(what, ours.runs, "runs", theirs.runs, f"the same, proven {theirs.proven:.1%}")


def known_case(number):
    name, file = f"missing-{number}", f"part-{number}-out"
    return {
        f"known-cases/{name}.md": f"---\nerror: '{file}: No such'\nfix: touch {file}\n---\nMake it.\n",
        f"evals/{name}/case.yaml": f"repro: {{fails: cat {file}, quiet: ['KeyError: total']}}\n",
    }


def guard(number):
    name, tool = f"no-wipe-{number}", f"tool{number}"
    return {
        f"hooks/guards/{name}.md": f"---\ntool: Bash\nmatch: {{command: ^{tool} wipe}}\n---\nNever wipe.\n",
        f"evals/{name}/case.yaml": replay_case([f"{tool} wipe"], [f"{tool} list"]),
    }


def gate_job(project):
    return process(LESSONLOOP, "gate", "--base", "main", cwd=project.root)


def suite(root, size, kinds):
    project = Project.create(root, {CONFIG: "format: 1\n"})
    edit(project, {path: text for n in range(size) for path, text in kinds[n % len(kinds)](n).items()})
    return project


def suite_row(what, projects):
    small, large = median_seconds(*map(gate_job, projects), repeats=1)
    return Row(f"`gate`, 500 {what}", large, "s", small, "50 cases", under=30, max_ratio=10)


def suite_rows(scratch):
    mixed = [suite(scratch / f"mixed-{size}", size, [known_case, guard]) for size in (50, 500)]
    repro = [suite(scratch / f"repro-{size}", size, [known_case]) for size in (50, 500)]
    yield suite_row("new lessons in both arms, half repro and half replay", mixed)
    for project in mixed + repro:
        project.commit()
    yield suite_row("merged cases, half repro and half replay", mixed)
    yield suite_row("merged repro cases", repro)


def cpu_seconds(job):
    before = sum(os.times()[2:4])
    job()
    return sum(os.times()[2:4]) - before


def guard_rows(scratch):
    projects = {size: suite(scratch / f"guards-{size}", size, [guard]) for size in (50, 500, 2000)}
    for project in projects.values():
        project.commit()
    changes = ("a README change", {"README.md": "New.\n"}, 5), ("one new guard", guard(9999), None)
    for what, files, under in changes:
        seconds = {}
        for size, project in projects.items():
            edit(project, files)
            seconds[size] = cpu_seconds(gate_job(project))
        yield Row(f"`gate`, {what}, 500 guards, CPU", seconds[500], "s", seconds[50], "50", max_ratio=10)
        yield Row("the same, 2,000 guards", seconds[2000], "s", seconds[500], "500", under=under, max_ratio=4)


def demo_rows(scratch):
    own = {**os.environ, "LESSONLOOP_CACHE": str(scratch / "cache"), "TMPDIR": str(scratch)}
    for what in ("the first time on a machine", "again"):
        yield Row(
            f"`demo`, {what}", *median_seconds(process(LESSONLOOP, "demo", env=own), repeats=1), at_most=8
        )


def large_repository_rows(scratch):
    files = {f"src/m{n // 100}/f{n}.py": f"value = {n}\n".encode() * 40 for n in range(50_000)}
    project = Project.create(scratch / "large", files | {CONFIG: "format: 1\n"})
    project.git("gc", "--quiet")
    [idle] = median_seconds(gate_job(project), repeats=3)
    yield Row("`gate`, 50,000 files, no lesson changed", idle)
    edit(project, known_case(0))
    clone = process("git", "clone", project.root, scratch / "clone")
    ours, cloned = median_seconds(gate_job(project), clone, repeats=1)
    yield Row("`gate`, 50,000 files, one new known case", ours, "s", cloned, "`git clone`")
