"""Drives a program in a real terminal, and reads what a person would see."""

import sys
import time
from pathlib import Path

import pexpect
import pyte
import pytest

LESSONLOOP = str(Path(sys.executable).with_name("lessonloop"))
PATIENCE = 90

needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")


class Terminal:
    """A context manager. The screen is tall, so that nothing scrolls out of sight."""

    def __init__(self, *command, cwd, env=None, rows=400, columns=160):
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self._seen = 0
        program, *args = map(str, command)
        self._child = pexpect.spawn(program, args, cwd=cwd, env=env, dimensions=(rows, columns))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._child.close(force=True)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_for(self, words, anywhere=False):
        """Until `words` appear below what was last waited for, or `anywhere` for a program that redraws."""
        deadline = time.monotonic() + PATIENCE
        while (place := self.text.find(words, 0 if anywhere else self._seen)) < 0:
            assert self._read() and time.monotonic() < deadline, f"no {words!r} in:\n{self.text}"  # noqa: PT018
        self._seen = place + len(words)

    def press(self, key, at="?"):
        """Answer the one-key question that ends in `at`. Keys that come before it listens are discarded."""
        self.wait_for(at)
        assert self._child.waitnoecho(PATIENCE), self.text
        self._child.send(key)

    def type(self, text):
        self._child.send(text)

    def finish(self):
        """The exit code."""
        deadline = time.monotonic() + PATIENCE
        while self._read():
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
        self._child.close()
        return self._child.exitstatus

    def style_of(self, words):
        """The pyte character that `words` first start with."""
        row = next(number for number, line in enumerate(self.screen.display) if words in line)
        return self.screen.buffer[row][self.screen.display[row].index(words)]

    def _read(self):
        """False once the program has ended."""
        data = b""
        try:
            while True:
                data += self._child.read_nonblocking(65536, timeout=0.05 if data else 1)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return bool(data)
        finally:
            self._stream.feed(data)


def editor(folder, *edits):
    """An EDITOR that makes one (old, new) replacement, in every file that it is given, on each call."""
    script = folder / "editor.py"
    script.write_text(
        f"import sys, pathlib\ncalls = pathlib.Path({str(folder / 'editor.calls')!r})\n"
        f"old, new = {edits!r}[len(calls.read_text())]\ncalls.write_text(calls.read_text() + '.')\n"
        "for path in map(pathlib.Path, sys.argv[1:]):\n"
        "    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))\n",
        encoding="utf-8",
    )
    (folder / "editor.calls").write_text("")
    return f'"{Path(sys.executable).as_posix()}" -I -S "{script.as_posix()}"'
