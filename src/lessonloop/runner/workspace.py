"""A workspace: one run's copy of the repository. Only its shell touches it."""

import contextlib
import json
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path
from shlex import join, quote

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files, is_script, remove_tree, write_files
from lessonloop.core.layout import Layout
from lessonloop.lessons.case import Case, runnable_files
from lessonloop.runner.journal import Journal
from lessonloop.runner.limits import MAX_OUTPUT_BYTES
from lessonloop.runner.processes import PYTHON, Done, Oversight, TimedOut
from lessonloop.runner.run import BrokenCase
from lessonloop.runner.sandbox import Box

_INSIDE = Path(__file__).with_name("inside")


class Workspace:
    """One run's copy of the repository. Making it checks the case's programs, and runs its scaffold."""

    def __init__(self, box: Box, case: Case, layout: Layout, journal: Journal) -> None:
        self.box, self.case, self.layout, self.journal = box, case, layout, journal
        # Before the scaffold, which may put a `git` of its own first on PATH.
        self.shell_path, self.git, self.first_commit = self._look_around()
        if case.scaffold:
            self._run_scaffold()
        if case.scaffold and case.basis == "agent":
            self.run_inside(
                "history.forget_deleted", "Erasing what the scaffold deleted", start=self.first_commit
            )

    def execute(self, command: str, what: str) -> Done:
        """Run a command of the case or of a lesson, in the case's shell."""
        done = self.start([self.shell_path, "-c", command], what, {})
        self.journal.add(f"$ {command} (exit {done.code})", done.output)
        return done

    def start(
        self,
        words: list[str],
        what: str,
        env: Mapping[str, str],
        stdin: str = "/dev/null",
        oversight: Oversight | None = None,
    ) -> Done:
        """Run a program to its end, within the case's time limit. `what` names it in a message."""
        variables = join(f"{name}={value}" for name, value in {"SHELL": self.shell_path, **env}.items())
        script = f"export {variables}; exec {join(words)} <{quote(stdin)}"
        try:
            return self.box.shell.run(script, what, self.case.timeout_seconds, oversight)
        except TimedOut as late:
            raise BrokenCase(late.cause, "Make it quicker, or raise the case's `timeout_seconds`.") from None

    def grade(self, command: str, what: str) -> Done:
        """Run a grader's command, with the case's files at `$CASE_DIR`."""
        with self._case_files() as folder:
            return self.start([self.shell_path, "-c", command], what, {"CASE_DIR": folder})

    def has(self, path: str) -> bool:
        return self.box.shell.run(f"[ -e ./{quote(path)} ]", "Looking for a file").code == 0

    def read(self, path: str, whole: bool = False) -> str | None:
        """A file's text. Of a very large one only the start, or with `whole` an `OverLimit`."""
        file, show = f"./{quote(path)}", "cat" if whole else f"head -c {MAX_OUTPUT_BYTES}"
        done = self.box.shell.run(f"[ -f {file} ] && exec {show} {file}", f"Reading {path}")
        return None if done.code else done.output.removeprefix("\ufeff").replace("\r\n", "\n")

    def arrange(self, script: str, what: str) -> str:
        """Run a step of the runner's own, and return its output. Raises `CouldNotRun` if it fails."""
        done = self.box.shell.run(script, what)
        if done.code:
            raise CouldNotRun(f"{what} failed ({done.ending}).", "Check what the case does to the workspace.")
        return done.output

    def run_inside(self, function: str, what: str, **arguments: object) -> None:
        """Call a function of `inside/` in the workspace. It is also told of git, and of the run's folders."""
        arguments |= {"program": self.git, "own_folders": self.box.writable}
        files = {f"inside/{file.name}": file.read_bytes() for file in _INSIDE.glob("*.py")}
        start = (
            f"import json,sys;sys.path.append(sys.argv[1]);from inside import {function.partition('.')[0]};"
            f"{function}(**json.load(sys.stdin))"
        )
        with self.given("step", files | {"arguments": json.dumps(arguments).encode()}) as folder:
            words = [str(PYTHON), "-I", "-S", "-B", "-c", start, folder]
            done = self.box.shell.run(f"exec {join(words)} <{quote(folder)}/arguments", what)
        if done.code:
            raise BrokenCase(f"{what} failed ({done.ending}).", "Check what the case does to the repository.")

    @contextlib.contextmanager
    def given(self, name: str, files: Files) -> Iterator[str]:
        """A folder of `files` that the run can read while the context lasts, and never write."""
        write_files(self.box.given_from / name, files)
        try:
            yield f"{self.box.given}/{name}"
        finally:
            remove_tree(self.box.given_from / name)

    @contextlib.contextmanager
    def noting_created(self, wanted: bool) -> Iterator[list[str]]:
        """A list that holds, once the context has ended, the files that were made in it."""
        created: list[str] = []
        before = self._list_files() if wanted else set()
        yield created
        created += sorted(self._list_files() - before) if wanted else []

    def _list_files(self) -> set[str]:
        script = "find . -name .git -prune -o ! -type d -print0 2>/dev/null"
        return {path[2:] for path in self.box.shell.run(script, "Listing the files").output.split("\0")[:-1]}

    def _look_around(self) -> tuple[str, str, str]:
        """Check that the programs that the case needs are there. Returns its shell, git and the commit."""
        names = [self.case.spec.shell, "git", *self.case.spec.requires]
        script = f'for name in {join(names)}; do command -v "$name" || echo; done'
        script += "; git --git-dir=.git rev-parse HEAD 2>/dev/null || echo HEAD"
        *paths, commit = self.arrange(script, "Looking for programs").splitlines()
        if missing := [name for name, path in zip(names, paths, strict=True) if not path]:
            cause = f"The case needs {', '.join(f'`{name}`' for name in missing)}, not found on PATH."
            raise BrokenCase(cause, "Install it on this machine or with `gate.setup`, or correct the case.")
        return paths[0], paths[1], commit

    def _run_scaffold(self) -> None:
        if b"clone" in self.case.files[self.case.scaffold]:
            # A local `git clone` links these files, and refuses those of an overlay's lower layer.
            renew = "cd .git && cp -R objects renewed && rm -rf objects && mv renewed objects"
            self.box.shell.run(renew, "Preparing git's files")
        with self._case_files() as folder:
            script = posixpath.join(folder, self.case.scaffold)
            words = (
                [script]
                if is_script(runnable_files(self.case)[self.case.scaffold])
                else [self.shell_path, script]
            )
            done = self.start(words, "The scaffold", {"CASE_DIR": folder})
        self.journal.add(f"Scaffold (exit {done.code})", done.output)
        if done.code:
            raise BrokenCase(f"The scaffold failed ({done.ending}).", f"Correct {self.case.scaffold}.")

    def _case_files(self) -> contextlib.AbstractContextManager[str]:
        return self.given("case", runnable_files(self.case))
