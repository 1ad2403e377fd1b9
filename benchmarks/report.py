"""`report` and `doctor` as whole processes, on a team and on one ten times its size."""

import json
import random
from datetime import UTC, datetime, timedelta

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process
from lessonloop.core.formats import encode
from lessonloop.counts import FORMAT, Counts, Day, LessonDay
from tests.support.project import Project
from tests.support.proposals import share

WORKING_DAYS = 65


def counts(chance, lessons):
    def day():
        sessions = chance.randint(1, 6)
        seen = {f"lesson-{n}": LessonDay(sessions, int(chance.random() < 0.05)) for n in range(lessons)}
        return Day(sessions, chance.randint(0, 4), chance.randint(0, 9), 20, dollars=0.02, lessons=seen)

    today = datetime.now(UTC).date()
    return Counts(FORMAT, {today - timedelta(back * 7 // 5): day() for back in range(WORKING_DAYS)})


def team(root, laptops, lessons):
    """With a commit for each lesson. Also returns what the laptops shared."""
    project, chance = Project.create(root), random.Random(1)
    project.run("init", "--yes")
    for number in range(lessons):
        project.commit({f"known-cases/lesson-{number}.md": f"---\nerror: fault {number};\n---\nMend it."})
    project.run("sync")
    project.commit()
    shared = [counts(chance, lessons) for _ in range(laptops)]
    for laptop, numbers in enumerate(shared):
        share(project, laptop, counts=numbers)
    project.publish(root.with_suffix(".git"))
    project.git("push", "origin", "refs/lessonloop/*:refs/lessonloop/*")
    return project, [encode(numbers) for numbers in shared]


def rows(scratch):
    usual, _ = team(scratch / "usual", 50, 50)
    people, shared = team(scratch / "people", 500, 50)
    lessons, _ = team(scratch / "lessons", 50, 500)
    reports = [
        process(LESSONLOOP, "report", "--html", scratch / "report.html", cwd=project.root)
        for project in (usual, people, lessons)
    ]
    small, many, long, parsed = median_seconds(*reports, lambda: all(map(json.loads, shared)), repeats=3)
    yield Row("`report --html`, 50 laptops, 50 lessons", small)
    yield Row("the same, 500 laptops", many, baseline=small, against="50 laptops", max_ratio=10)
    yield Row("the same, 500 laptops", many, baseline=parsed, against="`json.loads` of their counts alone")
    yield Row("the same, 500 lessons", long, baseline=small, against="50 lessons", max_ratio=10)
    doctors = (process(LESSONLOOP, "doctor", cwd=project.root, exits=1) for project in (usual, lessons))
    small, long = median_seconds(*doctors, repeats=3)
    what = "`doctor`, 500 lessons, not enrolled, no model"
    yield Row(what, long, baseline=small, against="50 lessons", max_ratio=10)
