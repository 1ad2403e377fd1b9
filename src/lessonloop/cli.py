"""The entry point: finds a command, and turns whatever stops it into an exit code."""

import atexit
import gc
import importlib
import io
import sys
from typing import Any

import click

from lessonloop.core.errors import CouldNotRun, Failure

_SECTIONS = {
    "Try it": ("try", "scan", "demo"),
    "Set up": ("init", "install", "uninstall", "remove", "doctor"),
    "On your laptop": ("extract", "note", "share", "status", "redact"),
    "For the team": ("propose", "review", "gate", "report", "audit"),
    "By hand": ("new", "run", "adopt", "sync"),
}


class _Commands(click.Group):
    """A group that imports each command only when it is needed, and reports every failure one way."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:9}", _load(name).get_short_help_str(120)) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a lesson may hold text that the locale lacks
            sys.stdout.reconfigure(errors="backslashreplace")
        # A command keeps most of what it loads, so a collection, also the one at exit, finds little.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            failure: Failure = CouldNotRun("Interrupted.", "Run the command again to go on.")
        except Failure as expected:
            failure = expected
        except OSError as error:
            failure = CouldNotRun(f"{error}.", "Check the path, its permissions and the free disk space.")
        except Exception as error:
            failure = crash_report(error)
        from lessonloop.core.terminal import warn

        warn(str(failure))
        raise click.exceptions.Exit(failure.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lessonloop")
def main() -> None:
    """Turn your team's real misses with Claude Code into small lessons, each proven by an eval.

    Exit codes: 0 fine, 1 refused, 2 wrong usage, 3 could not run.
    """


def crash_report(error: Exception) -> CouldNotRun:
    """Describe a crash by its type and place. Its message is left out, as that can quote a transcript."""
    import platform
    import traceback
    from importlib.metadata import version

    frames = "".join(traceback.format_tb(error.__traceback__))
    return CouldNotRun(
        f"{frames}lessonloop {version('lessonloop')} crashed with {type(error).__name__} "
        f"on Python {platform.python_version()}, {platform.system()}.",
        "Please report the lines above; they hold no text from your sessions.",
    )


def _load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"lessonloop.commands.{name}").command
    return command
