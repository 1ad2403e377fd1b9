"""Many model-free cases, and one case in a large repository."""

import os
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from benchmarks._measure import Row, median_seconds
from lessonloop.lessons.catalog import read_catalog
from lessonloop.models.budget import Budget
from lessonloop.runner.runner import open_runner
from tests.runner.cases import guard, known_case, replay, repro
from tests.support.project import Project


def rows(scratch):
    usual = many_cases(scratch, 50, [True])
    yield Row("50 model-free cases, half of them repro", usual)
    yield Row("500 of them", many_cases(scratch, 500, [True]), "s", usual, "50 cases", under=30, max_ratio=10)
    yield Row("500 new ones, in both arms", many_cases(scratch, 500, [False, True]), under=30)
    for files in (500, 50_000):
        yield from large_repository(scratch, files)


def many_cases(scratch, number, arms):
    project = Project.create(scratch / f"cases-{number}-{len(arms)}")
    for n in range(number // 2):
        project.write(guard(f"guard-{n}", rf"^tool{n} install\b"))
        project.write(replay(f"tool{n} install x", f"tool{n} list", f"guard-{n}"))
        project.write(known_case(f"known-{n}", f"part{n}: No such file", fix=f"touch part{n}"))
        project.write(repro(f"cat part{n}", lesson_id=f"known-{n}", scaffold="echo ready >state"))
    start = time.perf_counter()
    catalog, opened = runner_for(project)
    with opened as runner, ThreadPoolExecutor(runner.parallel("repro")) as pool:
        list(pool.map(lambda name: [run(runner, catalog, name, arm) for arm in arms], catalog.lessons))
    return time.perf_counter() - start


def large_repository(scratch, number):
    project = Project.create(scratch / f"files-{number}")
    project.write({f"src/{n // 100}/{n}.py": f"value = {n}\n".encode() * 150 for n in range(number)})
    project.commit(known_case(fix="touch schema.txt") | repro("true"))
    project.git("repack", "-adq", "--window=0")
    [clone] = median_seconds(lambda: project.clone(scratch / f"clone-{number}"), repeats=1)
    os.sync()  # or the disk would still be busy with the repository and its clone
    first, *later = set_up_seconds(project, runs=22)
    yield Row(f"{number:,} files: the first run, with the export", first, "s", clone, "`git clone`")
    yield Row(f"{number:,} files: set-up of a later run", statistics.median(later), at_most=0.05)
    with without_overlays(scratch):
        _, copied = set_up_seconds(project, runs=2)
    copy = f"cp -a clone-{number} copy && rm -rf copy"
    [plain] = median_seconds(lambda: subprocess.check_call(copy, shell=True, cwd=scratch), repeats=1)
    yield Row(f"{number:,} files: the same, with no overlays", copied, "s", plain, "`cp -a` and `rm -r`")


def set_up_seconds(project, runs):
    """Whole runs of a case that executes `true`, and ends there since nothing fails."""
    catalog, opened = runner_for(project)
    with opened as runner:
        done = [runner.run(catalog.cases["subject"][0], catalog.lessons["subject"], []) for _ in range(runs)]
    if any(one.outcome != "pass" for one in done):
        raise RuntimeError(done)
    return [one.seconds for one in done]


def runner_for(project):
    snapshot = project.repo.snapshot()
    return read_catalog(snapshot), open_runner(project.repo, None, snapshot, snapshot.config, Budget())


def run(runner, catalog, name, with_lesson):
    lessons = [lesson for lesson in catalog.lessons.values() if with_lesson or lesson.id != name]
    done = runner.run(catalog.cases[name][0], catalog.lessons[name], lessons)
    if done.outcome != ("pass" if with_lesson else "fail"):
        raise RuntimeError(f"{name}: {done}")
    return done


def without_overlays(scratch):
    """As with bubblewrap before 0.11."""
    old = scratch / "old" / "bwrap"
    old.parent.mkdir(exist_ok=True)
    old.write_text(
        f'#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"\n'
    )
    old.chmod(0o755)
    return mock.patch.dict(os.environ, PATH=f"{old.parent}:{os.environ['PATH']}")
