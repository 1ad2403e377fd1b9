"""Each hook as a whole process, beside a bare interpreter, with 200 guards and 200 known cases."""

import argparse
import itertools
import os
import random
import sys
from pathlib import Path

from faker import Faker

from benchmarks._measure import Row, median_seconds, process
from lessonloop.core.layout import Layout
from lessonloop.evidence import spool
from lessonloop.lessons.lesson import Guard, KnownCase, render_lesson
from lessonloop.lessons.registration import hook_command
from tests.support.hooks import LESSONS, LINT_FIRST, Hooks, call, failure, payload
from tests.support.project import Project

REPEATS = 41
NO_MATCH, ALL_WORDS = 1.2, 1.55
BARE = "python3 -I -S -c pass"
PROGRAMS = ["git", "npm", "docker", "make", "pytest", "cargo", "kubectl", "uv", "psql", "terraform"]
COMMANDS = [r"^{0} {1}\b", r"^{0}\s+.*--{1}[= ]{2}", r"(?i)\b{0} ({1}|{2}) -f", r"^(\S+/)?{0} \w+ {1}-{2}$"]
ERRORS = [r"No module named '?{1}_{2}", r"{0}: .*\b{1} {2} failed", r"(?i)error \d+: ({1}|{2}) is locked"]
TRACE = (
    '  File "/srv/shop/orders/views.py", line 41, in total\n    return sum(items)\nTypeError: bad operand\n'
)


def lessons(fake):
    def pattern(shapes):
        return fake.random.choice(shapes).format(fake.random.choice(PROGRAMS), *fake.words(2))

    files = {**LESSONS, "hooks/guards/lint-first.md": LINT_FIRST}
    for number in range(199):
        guard = Guard("Bash", {"command": pattern(COMMANDS)})
        if number % 5 == 0:
            guard = Guard(
                "Write|Edit", {"file_path": rf"^{fake.word()}/.*\.py$", "content": fake.word() + r"\("}
            )
        files[f"hooks/guards/guard-{number}.md"] = render_lesson(guard, fake.paragraph())
        files[f"known-cases/case-{number}.md"] = render_lesson(KnownCase(pattern(ERRORS)), fake.paragraph())
    return files


def rows(scratch):
    fake = Faker()
    fake.random = random.Random(7)
    hooks = Hooks(Project.create(scratch / "shop"), lessons(fake))
    enrolment = hooks.enrol()
    root = hooks.project.root
    os.environ["CLAUDE_PROJECT_DIR"] = str(root)
    sessions = itertools.count()

    def compare(what, name, stdin, target, answers=False):
        def job(*command):
            def run():
                fresh = stdin.replace(b'"one"', b'"%d"' % next(sessions))
                if bool(process(*command, stdin=fresh, cwd=root)().stdout) != answers:
                    raise RuntimeError(f"{name} gave the wrong answer for: {what}")

            return run

        bare = process(sys.executable, "-I", "-S", "-c", "pass")
        script = job(sys.executable, "-I", "-S", f"hooks/{name}.py")
        registered = job("/bin/sh", "-c", hook_command(name, Layout()))
        base, direct, whole = median_seconds(bare, script, registered, repeats=REPEATS)
        yield Row(f"`{name}.py`, {what}", direct, baseline=base, against=f"`{BARE}`", max_ratio=target)
        yield Row(
            "the same, by the registered command", whole, baseline=base, against=f"`{BARE}`", max_ratio=target
        )

    yield from compare("a failure", "capture", failure(TRACE), NO_MATCH)
    spool.acknowledge(enrolment, [event.id for event in spool.waiting(enrolment)])
    for number in range(10_000):
        (enrolment.folder / "spool" / f"{number}-1.hook.1").write_bytes(failure(TRACE))
    spool.acknowledge(enrolment, [])
    yield from compare("10,000 events waiting", "capture", failure(TRACE), NO_MATCH)
    yield from compare("a 100 KB failure", "capture", failure(TRACE * 1000), NO_MATCH)

    source = Path(argparse.__file__).read_text(encoding="utf-8")[:100_000]
    written = call(tool="Write", file_path=f"{root}/src/shell.py", content=source)
    yield from compare("no match", "guard", call("git status --short && pytest -q tests | tail -5"), NO_MATCH)
    yield from compare("all of a rule's words", "guard", call("uv pip install x"), ALL_WORDS)
    yield from compare("all of a rule's words in a 100 KB Write", "guard", written, ALL_WORDS)
    yield from compare("the words of a rule with a step", "guard", call("git log --grep commit"), ALL_WORDS)
    yield from compare("a match", "guard", call("cd api && pip install x"), 2.8, answers=True)
    yield from compare("a match that requires a step", "guard", call("git commit"), 2.8, answers=True)

    log = "".join(
        f"tests/test_{fake.word()}.py::test_{'_'.join(fake.words(3))} PASSED\n" for _ in range(2000)
    )
    yield from compare("no match", "recall", failure(TRACE), NO_MATCH)
    yield from compare("no match, a 10 KB error", "recall", failure(TRACE * 100), NO_MATCH)
    yield from compare("100 KB read", "recall", batch("Read", source), NO_MATCH)
    yield from compare("a command's output", "recall", batch("Bash", TRACE * 30), NO_MATCH)
    yield from compare("100 KB of a test's log", "recall", batch("Bash", log[:100_000]), NO_MATCH)
    yield from compare("100 KB of code from a command", "recall", batch("Bash", source), NO_MATCH)
    yield from compare("a match", "recall", failure(TRACE + "schema is stale"), 2.8, answers=True)


def batch(tool, output):
    done = {"tool_name": tool, "tool_input": {"command": "make | tee log"}, "tool_response": output}
    return payload("PostToolBatch", tool_calls=[done])
