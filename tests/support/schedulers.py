"""A fake scheduler program, first on PATH. It keeps its table in a folder, and starts a job only if asked."""

import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

_SCRIPTS = {
    "crontab": """
        case $1 in
          -l) cat "$table" 2>/dev/null || { echo "no crontab for this user" >&2; exit 1; } ;;
          -) cat > "$table"; ! grep -q '^\\* .* # lessonloop-' "$table" || start ;;
        esac""",
    "systemctl": """
        unit=$HOME/.config/systemd/user/${4%.timer}
        case $2 in
          enable) [ -f "$unit.timer" ] && cp "$unit.service" "$table" ;;
          start) [ -f "${unit%.service}.timer" ] && start ;;
          disable) rm "$table" ;;
          is-active) [ -f "$table" ] ;;
        esac""",
    "launchctl": """
        case "$1 $2" in
          "print gui/"*/*) [ -f "$table" ] ;;
          bootstrap*) [ ! -f "$table" ] && cp "$3" "$table" ;;
          "kickstart gui/"*/*) [ -f "$table" ] && start ;;
          bootout*) rm "$table" ;;
        esac""",
    "schtasks": """
        case "$1 $2" in
          "/Query /TN") [ -f "$table" ] ;;
          /Create*) cp "$6" "$table" ;;
          "/Run /TN") [ -f "$table" ] && start ;;
          /Delete*) rm "$table" ;;
        esac""",
}
PROGRAMS = list(_SCRIPTS)


class FakeScheduler:
    def __init__(self, program, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.program = program
        self.table = folder / "table"
        self.starts_with("job")
        os.environ["PATH"] = os.pathsep.join([str(folder), os.environ["PATH"]])

    def starts_with(self, line):
        """`line` is what it does when told to start the job, which `job` does."""
        job = shlex.join([sys.executable, "-IS", __file__, self.program, str(self.table)])
        head = f"#!/bin/sh\ntable={shlex.quote(str(self.table))}; job() {{ {job}; }}; start() {{ {line}; }}"
        self.table.with_name(self.program).write_text(f"{head}{_SCRIPTS[self.program]}\n")
        self.table.with_name(self.program).chmod(0o755)

    def forget(self):
        self.table.unlink()

    def command(self):
        """What the real scheduler would start."""
        return _command(self.program, self.table)


def _command(program, table):
    if program == "launchctl":
        return plistlib.loads(table.read_bytes())["ProgramArguments"]
    if program == "schtasks":
        task = ElementTree.parse(table)
        arguments = shlex.shlex(task.findtext(".//{*}Arguments"), posix=True)
        arguments.quotes, arguments.whitespace_split = '"', True
        return [task.findtext(".//{*}Command"), *arguments]
    line = table.read_text().splitlines()[-1]
    if program == "crontab":
        return ["/bin/sh", "-c", line.split(maxsplit=5)[5].replace(r"\%", "%")]
    return shlex.split(line.removeprefix("ExecStart=").replace("%%", "%").replace("$$", "$"))


if __name__ == "__main__":
    subprocess.run(_command(sys.argv[1], Path(sys.argv[2])), cwd="/", env={"HOME": os.environ["HOME"]})
