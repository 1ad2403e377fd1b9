"""The gate through its command, and its rule's exact figures."""

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process
from benchmarks._odds import odds, simpler_rule, useless_passes_at_most
from lessonloop.gate.rule import prove_by_agent
from tests.gate.lessons import CONFIG, edit, replay_case
from tests.support.project import Project

RATES = [(0, 1), (0.2, 1), (0.1, 0.95), (0.5, 1), (0.5, 0.5), (1, 1)]
SIMPLER = "3, 5, 8 or 10 passes; gives up at the 4th"


def rows(scratch):
    yield from rule_rows()
    yield from suite_rows(scratch)
    yield from large_repository_rows(scratch)


def rule_rows():
    ours, theirs = (100 * useless_passes_at_most(rule) for rule in (prove_by_agent, simpler_rule))
    yield Row("a useless lesson passes, at the worst base rate", ours, "%", theirs, SIMPLER, "at most 3%")
    for rates in RATES:
        ours, theirs = odds(prove_by_agent, *rates), odds(simpler_rule, *rates)
        what = f"{rates[0]:.0%} to {rates[1]:.0%}: proven {ours.proven:.1%} of the time, in"
        yield Row(what, ours.runs, "runs", theirs.runs, f"the same, proven {theirs.proven:.1%}")


def known_case(number):
    name = f"missing-{number}"
    return {
        f"known-cases/{name}.md": f"---\nerror: 'part-{number}\\.gen: No such'\nfix: touch part-{number}.gen\n---\nMake it.\n",
        f"evals/{name}/case.yaml": f"repro: {{fails: cat part-{number}.gen, quiet: ['KeyError: total']}}\n",
    }


def guard(number):
    name = f"no-tool-{number}"
    return {
        f"hooks/guards/{name}.md": f"---\ntool: Bash\nmatch: {{command: '^tool{number} wipe'}}\n---\nNever wipe.\n",
        f"evals/{name}/case.yaml": replay_case([f"tool{number} wipe"], [f"tool{number} list"]),
    }


def gate_job(project):
    return process(LESSONLOOP, "gate", "--base", "main", cwd=project.root)


def suite(root, size, *kinds):
    project = Project.create(root, {CONFIG: "format: 1\n"})
    edit(project, {path: text for n in range(size) for path, text in kinds[n % len(kinds)](n).items()})
    return project


def suite_rows(scratch):
    for name, kinds in (("repro", [known_case]), ("half repro, half replay", [known_case, guard])):
        small, large = (suite(scratch / f"{len(kinds)}-{size}", size, *kinds) for size in (50, 500))
        for state in ("all new", "merged") if len(kinds) > 1 else ("merged",):
            if state == "merged":
                small.commit(), large.commit()
            fifty, all_of_them = median_seconds(gate_job(small), gate_job(large), repeats=1)
            what = f"`gate`, 500 model-free cases ({name}; {state})"
            yield Row(what, all_of_them, "s", fifty, "50 cases", "under 30 s; at most 10x")


def large_repository_rows(scratch):
    files = {f"src/m{n // 100}/f{n}.py": f"value = {n}\n".encode() * 40 for n in range(50_000)}
    project = Project.create(scratch / "large", files | {CONFIG: "format: 1\n"})
    export = process("git", "checkout-index", "--all", f"--prefix={scratch}/export/", cwd=project.root)
    [exported] = median_seconds(export, repeats=1)
    edit(project, known_case(0))
    [one] = median_seconds(gate_job(project), repeats=1)
    yield Row("`gate`, one known case, 50,000 files", one, "s", exported, "one export", "one export a gate")
    project.commit()
    edit(project, {path: text for n in range(1, 101) for path, text in known_case(n).items()})
    project.commit()
    [many] = median_seconds(gate_job(project), repeats=1)
    yield Row(
        "each further repro case there, set-up included",
        max(0, many - one) / 100,
        target="at most 50 ms of set-up",
    )
