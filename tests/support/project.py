"""A real git repository that a test works in, as a user would."""

import contextlib
import subprocess
import textwrap

from click.testing import CliRunner

from lessonloop.cli import main
from lessonloop.core.repo import Repo


def lessonloop(*args, stdin=None, exits=0):
    """Run a command in this process. `exits=None` accepts any exit code."""
    result = CliRunner().invoke(main, [str(arg) for arg in args], input=stdin, catch_exceptions=False)
    assert exits is None or result.exit_code == exits, f"exit {result.exit_code}:\n{result.output}"
    return result


class Project:
    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root, files=None):
        root.mkdir(parents=True)
        project = cls(root)
        project.git("init")
        project.commit(files or {"README.md": "# Shop\n"})
        return project

    @property
    def repo(self):
        return Repo.find(self.root)

    def git(self, *args):
        done = subprocess.run(["git", *map(str, args)], cwd=self.root, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """Text is dedented; bytes are written as they are; None deletes."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def publish(self, remote):
        """Push to a new bare repository, as `origin`."""
        self.git("init", "--bare", remote)
        self.git("remote", "add", "origin", remote)
        self.git("push", "--set-upstream", "origin", "main")
        self.git("remote", "set-head", "origin", "main")
        return Project(remote)

    def clone(self, root):
        self.git("clone", self.root, root)
        return Project(root)

    def run(self, *args, **options):
        with contextlib.chdir(self.root):
            return lessonloop(*args, **options)


def dedent(text):
    return textwrap.dedent(text).removeprefix("\n")
