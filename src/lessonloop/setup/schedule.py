"""Puts the daily run on the system's own scheduler, which starts it about once an hour, and takes it off."""

import contextlib
import os
import plistlib
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from shutil import which
from typing import Protocol
from xml.sax.saxutils import escape

from lessonloop.core.errors import CouldNotRun, NewerFormat
from lessonloop.core.files import write_atomically
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import progress
from lessonloop.setup.daily import ONLY_FIRST_START, DailyRun, is_running, job_file
from lessonloop.setup.daily_plan import DailyPlan, forget_secrets
from lessonloop.setup.first_start import forget_first_start, note_stage, wait_for_first_start
from lessonloop.setup.saved_secrets import entry_name
from lessonloop.setup.system_keyring import KeyringEntry, KeyringUnusable

START_SECONDS = 20
"""How long `install` waits for a job that the scheduler has been told to start."""
COMMAND_SECONDS = 30


class Scheduler(Protocol):
    """A system's way of starting a named command about once an hour."""

    delay: int
    """The seconds that may pass before it starts a command which it is told to start."""

    def works(self) -> bool: ...
    def add(self, name: str, command: Sequence[str]) -> None: ...
    def has(self, name: str) -> bool: ...
    def remove(self, name: str) -> None: ...

    def starting(self, name: str, command: Sequence[str]) -> contextlib.AbstractContextManager[None]:
        """A context in which it starts the command that was added, without waiting for the hour."""


class Systemd:
    delay = 0

    def works(self) -> bool:
        return _succeeds("systemctl", "--user", "show-environment")

    def add(self, name: str, command: Sequence[str]) -> None:
        unit = "[Unit]\nDescription=lessonloop's daily run\n\n"
        # Through env, because systemd refuses a program whose own path holds a quote.
        start = " ".join(["/usr/bin/env", *map(self._quoted, command)])
        service = f"{unit}[Service]\nType=oneshot\nNice=10\nTimeoutStartSec=3h\nExecStart={start}\n"
        timer = f"{unit}[Timer]\nOnCalendar=hourly\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
        write_atomically(self._file(f"{name}.service"), os.fsencode(service))
        write_atomically(self._file(f"{name}.timer"), timer.encode())
        _output("systemctl", "--user", "daemon-reload")
        _output("systemctl", "--user", "enable", "--now", f"{name}.timer")

    @contextlib.contextmanager
    def starting(self, name: str, command: Sequence[str]) -> Iterator[None]:
        _output("systemctl", "--user", "start", "--no-block", f"{name}.service")
        yield

    def has(self, name: str) -> bool:
        return _succeeds("systemctl", "--user", "is-active", f"{name}.timer")

    def remove(self, name: str) -> None:
        _try_run("systemctl", "--user", "disable", "--now", f"{name}.timer")
        for kind in ("timer", "service"):
            self._file(f"{name}.{kind}").unlink(missing_ok=True)
        _try_run("systemctl", "--user", "daemon-reload")

    def _file(self, name: str) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", name)

    def _quoted(self, word: str) -> str:
        return '"' + word.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"})) + '"'


class Launchd:
    delay = 0

    def works(self) -> bool:
        return sys.platform != "win32" and _succeeds("launchctl", "print", self._domain())

    def add(self, name: str, command: Sequence[str]) -> None:
        # Unlike StartInterval, a calendar start that falls during sleep is made up on waking.
        agent = {"Label": name, "ProgramArguments": list(command), "StartCalendarInterval": {"Minute": 17}}
        self.remove(name)
        write_atomically(self._file(name), plistlib.dumps({**agent, "ProcessType": "Background"}))
        _output("launchctl", "bootstrap", self._domain(), str(self._file(name)))

    @contextlib.contextmanager
    def starting(self, name: str, command: Sequence[str]) -> Iterator[None]:
        _output("launchctl", "kickstart", f"{self._domain()}/{name}")
        yield

    def has(self, name: str) -> bool:
        return _succeeds("launchctl", "print", f"{self._domain()}/{name}")

    def remove(self, name: str) -> None:
        _try_run("launchctl", "bootout", f"{self._domain()}/{name}")
        self._file(name).unlink(missing_ok=True)

    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def _file(self, name: str) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"


class Cron:
    delay = 60

    def works(self) -> bool:
        return self._is_empty() or _succeeds("crontab", "-l")

    def add(self, name: str, command: Sequence[str]) -> None:
        self._write([*self._others(name), self._line("17", name, command)])

    @contextlib.contextmanager
    def starting(self, name: str, command: Sequence[str]) -> Iterator[None]:
        # Cron takes no orders, so it gets a line for each minute. Left by a kill, that line does no work.
        try:
            self._write([*self._lines(), self._line("*", name, [*command, ONLY_FIRST_START])])
            yield
        finally:
            self.add(name, command)

    def has(self, name: str) -> bool:
        return self.works() and any(self._is_ours(line, name) for line in self._lines())

    def remove(self, name: str) -> None:
        if self.has(name):
            self._write(self._others(name))

    def _line(self, minute: str, name: str, command: Sequence[str]) -> str:
        return f"{minute} * * * * {shlex.join(command)} >/dev/null 2>&1 # {name}".replace("%", r"\%")

    def _is_empty(self) -> bool:
        return b"no crontab" in _try_run("crontab", "-l").stderr

    def _lines(self) -> list[str]:
        """Return the crontab's lines.

        One that cannot be read raises: taken as empty, it would be overwritten.
        """
        table = "" if self._is_empty() else _output("crontab", "-l")
        return table.removesuffix("\n").split("\n") if table else []

    def _is_ours(self, line: str, name: str) -> bool:
        return line.endswith(f" # {name}") and not line.lstrip().startswith("#")

    def _others(self, name: str) -> list[str]:
        return [line for line in self._lines() if not self._is_ours(line, name)]

    def _write(self, lines: list[str]) -> None:
        _output("crontab", "-", stdin="".join(f"{line}\n" for line in lines))


class TaskScheduler:
    """The scheduler of Windows."""

    delay = 0

    # Only this form can lift the default, which is never to start on battery.
    _TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><TimeTrigger>
    <Repetition><Interval>PT1H</Interval></Repetition>
    <StartBoundary>2025-01-01T00:17:00</StartBoundary>
  </TimeTrigger></Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT3H</ExecutionTimeLimit>
  </Settings>
  <Actions><Exec><Command>{}</Command><Arguments>{}</Arguments></Exec></Actions>
</Task>
"""

    def works(self) -> bool:
        return _succeeds("schtasks", "/Query")

    def add(self, name: str, command: Sequence[str]) -> None:
        windowless = command[0].replace("python.exe", "pythonw.exe")
        task = self._TASK.format(escape(windowless), escape(subprocess.list2cmdline(command[1:])))
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "task.xml").write_text(task, encoding="utf-16")
            _output("schtasks", "/Create", "/F", "/TN", name, "/XML", os.path.join(scratch, "task.xml"))

    @contextlib.contextmanager
    def starting(self, name: str, command: Sequence[str]) -> Iterator[None]:
        _output("schtasks", "/Run", "/TN", name)
        yield

    def has(self, name: str) -> bool:
        return _succeeds("schtasks", "/Query", "/TN", name)

    def remove(self, name: str) -> None:
        if self.has(name):
            _output("schtasks", "/Delete", "/F", "/TN", name)


_SCHEDULERS: dict[str, Scheduler] = {
    "systemd": Systemd(),
    "launchd": Launchd(),
    "Task Scheduler": TaskScheduler(),
    "cron": Cron(),
}
"""The schedulers by name, in order of preference."""


def find_scheduler() -> str:
    for name, scheduler in _SCHEDULERS.items():
        if scheduler.works():
            return name
    raise CouldNotRun(
        f"None of these schedulers answers here: {', '.join(_SCHEDULERS)}.",
        "Run `lessonloop install --no-schedule`, and then `lessonloop extract` yourself each day.",
    )


def schedule(enrolment: Enrolment, plan: DailyPlan) -> None:
    scheduler = plan.daily_run.scheduler
    try:
        before = DailyRun.load(enrolment.folder)
        others = {before.scheduler} if before else set()
    except NewerFormat:
        raise
    except CouldNotRun:  # damaged, so any scheduler may have it
        before, others = None, set(_SCHEDULERS)
    with contextlib.suppress(CouldNotRun):  # it may be gone, and a second start does no harm
        _remove_from(others - {scheduler}, enrolment)
    # Saved first, so that `uninstall` finds whatever a killed `install` left.
    plan.save(enrolment.folder, before)
    _SCHEDULERS[scheduler].add(_schedule_name(enrolment), _command(enrolment))


def start_once(enrolment: Enrolment, scheduler: str) -> None:
    """Have the scheduler make the `FirstStart`, and wait a while for it."""
    if is_running(enrolment.folder):  # so it works, and a scheduler would start no second one
        forget_first_start(enrolment.folder)
        return
    seconds = _SCHEDULERS[scheduler].delay + START_SECONDS
    progress(f"Waiting up to {seconds:g} s for {scheduler} to start the run once. It spends nothing.")
    note_stage(enrolment.folder, "asked")
    with _SCHEDULERS[scheduler].starting(_schedule_name(enrolment), _command(enrolment)):
        wait_for_first_start(enrolment.folder, seconds)


def unschedule(enrolment: Enrolment) -> None:
    """Remove the daily run, its saved environment and its secrets, even if its folder is damaged or gone."""
    daily_run = None
    with contextlib.suppress(CouldNotRun):
        daily_run = DailyRun.load(enrolment.folder)
    if daily_run and daily_run.scheduler in _SCHEDULERS:
        _SCHEDULERS[daily_run.scheduler].remove(_schedule_name(enrolment))
    else:
        _remove_from(_SCHEDULERS, enrolment)
    if enrolment.has_state:
        forget_secrets(enrolment.folder, daily_run)
        job_file(enrolment.folder).unlink(missing_ok=True)
    else:
        with contextlib.suppress(KeyringUnusable):  # nothing says any more whether there was an entry
            KeyringEntry(entry_name(enrolment.folder), {}).delete()


def is_scheduled(enrolment: Enrolment) -> bool:
    daily_run = DailyRun.load(enrolment.folder)
    scheduler = _SCHEDULERS.get(daily_run.scheduler) if daily_run else None
    return scheduler is not None and scheduler.has(_schedule_name(enrolment))


def _remove_from(names: Container[str], enrolment: Enrolment) -> None:
    for name, scheduler in _SCHEDULERS.items():
        if name in names and scheduler.works():
            scheduler.remove(_schedule_name(enrolment))


def _command(enrolment: Enrolment) -> list[str]:
    return [sys.executable, "-P", "-m", "lessonloop.setup.daily", str(enrolment.folder)]


def _schedule_name(enrolment: Enrolment) -> str:
    return f"lessonloop-{enrolment.laptop}"


def _try_run(program: str, *args: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
    found = which(program)
    if not found:
        return subprocess.CompletedProcess(program, 127, b"", b"it was not found")
    environment = os.environ | {"LC_ALL": "C"}
    try:
        return subprocess.run(
            [found, *args],
            input=os.fsencode(stdin),
            capture_output=True,
            env=environment,
            timeout=COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(program, 124, b"", f"no answer in {COMMAND_SECONDS:g} s.".encode())


def _succeeds(*command: str) -> bool:
    return _try_run(*command).returncode == 0


def _output(*command: str, stdin: str = "") -> str:
    done = _try_run(*command, stdin=stdin)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise CouldNotRun(f"{command[0]} failed: {said}", "Fix that, and run the command again.")
    return os.fsdecode(done.stdout)
