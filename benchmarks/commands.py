"""Start-up, and the time and memory of each command at ten times its usual input."""

import os
import sys

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process, seconds_and_megabytes
from benchmarks.extract import laptop
from lessonloop.hosts import host_of
from lessonloop.hosts.remote import Remote
from tests.gate.lessons import guard
from tests.support.fakes import Fakes
from tests.support.laptop import add_proposal
from tests.support.project import Project
from tests.support.proposals import proposal


def guard_number(number):
    text = f"---\ntool: Bash\nmatch: {{command: '^tool{number} run'}}\n---\nUse the wrapper.\n"
    return guard(f"no-tool{number}", text, blocks=[f"tool{number} run"])


def steps(folder, scale):
    """Each command's words and options, with the repository made ready for it."""
    enrolment, faker = laptop(folder, 500 * scale), Fakes().faker
    project = Project(enrolment.repo.root)
    yield ["init", "--yes"], {}
    yield ["install", "--yes", "--no-schedule"], {}
    for number in range(50 * scale):
        project.write(guard_number(number))
    yield ["sync"], {}
    project.commit({"CLAUDE.md": "".join(f"## Part {n}\n{faker.paragraph()}\n" for n in range(10 * scale))})
    yield ["gate", "--base", "HEAD"], {}
    yield ["audit"], {}
    yield ["extract"], {}
    yield ["note", "Keep prices in cents."], {}
    yield ["status"], {}
    for number in range(15 * scale):
        add_proposal(enrolment, proposal(faker.sentence(), id=f"idea-{number}", why=faker.paragraph()))
    yield ["share", "--yes"], {}
    yield ["propose"], {}
    yield ["report"], {}
    yield ["doctor"], {"exits": 1}
    requests = host_of(Remote.of(project.repo, project.repo.snapshot().config.share))
    for number in range(5 * scale):
        commit = project.repo.git.commit(["HEAD"], {f"standards/new-{number}.md": b"Advice."}, "Add")
        requests.open(f"new-{number}", commit, "Add", "")
    yield ["review"], {"stdin": b"s\n" * 5 * scale}
    yield ["adopt", "CLAUDE.md", "--yes"], {}
    yield ["new", "guard", "one-more"], {}
    prose = " ".join(f"{faker.sentence()} Ask {faker.name()}." for _ in range(180 * scale))
    yield ["redact"], {"stdin": prose.encode()}
    yield ["uninstall", "--yes"], {}


def measured(folder, scale):
    os.environ["LESSONLOOP_HOME"] = str(folder / "state")
    return {
        words[0]: seconds_and_megabytes(LESSONLOOP, *words, cwd=folder / "shop", **options)
        for words, options in steps(folder, scale)
    }


def rows(scratch):
    ours, bare = median_seconds(
        process(LESSONLOOP, "--help"), process(sys.executable, "-c", "pass"), repeats=25
    )
    yield Row("`--help`", ours, "s", bare, "the bare interpreter", max_ratio=10)
    usual, tenfold = measured(scratch / "usual", 1), measured(scratch / "tenfold", 10)
    for name, (seconds, megabytes) in tenfold.items():
        memory = f"{megabytes:.0f} MB, {megabytes / usual[name][1]:.1f}x"
        yield Row(f"`{name}`, tenfold input ({memory})", seconds, "s", usual[name][0], "usual", max_ratio=10)
