"""A fake scheduler program, first on PATH. It keeps its table in a folder, and never starts anything."""

import os
import plistlib
import shlex
from xml.etree import ElementTree

_SCRIPTS = {
    "crontab": """
        case $1 in
          -l) cat "$table" 2>/dev/null || { echo "no crontab for this user" >&2; exit 1; } ;;
          -) cat > "$table" ;;
        esac""",
    "systemctl": """
        unit=$HOME/.config/systemd/user/${4%.timer}
        case $2 in
          enable) [ -f "$unit.timer" ] && cp "$unit.service" "$table" ;;
          disable) rm "$table" ;;
          is-active) [ -f "$table" ] ;;
        esac""",
    "launchctl": """
        case "$1 $2" in
          "print gui/"*/*) [ -f "$table" ] ;;
          bootstrap*) [ ! -f "$table" ] && cp "$3" "$table" ;;
          bootout*) rm "$table" ;;
        esac""",
    "schtasks": """
        case "$1 $2" in
          "/Query /TN") [ -f "$table" ] ;;
          /Create*) cp "$6" "$table" ;;
          /Delete*) rm "$table" ;;
        esac""",
}
PROGRAMS = list(_SCRIPTS)


class FakeScheduler:
    def __init__(self, program, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.program = program
        self.table = folder / "table"
        (folder / program).write_text(f"#!/bin/sh\ntable={shlex.quote(str(self.table))}{_SCRIPTS[program]}\n")
        (folder / program).chmod(0o755)
        os.environ["PATH"] = os.pathsep.join([str(folder), os.environ["PATH"]])

    def forget(self):
        self.table.unlink()

    def command(self):
        """What the real scheduler would start."""
        if self.program == "launchctl":
            return plistlib.loads(self.table.read_bytes())["ProgramArguments"]
        if self.program == "schtasks":
            task = ElementTree.parse(self.table)
            arguments = shlex.shlex(task.findtext(".//{*}Arguments"), posix=True)
            arguments.quotes, arguments.whitespace_split = '"', True
            return [task.findtext(".//{*}Command"), *arguments]
        line = self.table.read_text().splitlines()[-1]
        if self.program == "crontab":
            return ["/bin/sh", "-c", line.split(maxsplit=5)[5].replace(r"\%", "%")]
        return shlex.split(line.removeprefix("ExecStart=").replace("%%", "%").replace("$$", "$"))
