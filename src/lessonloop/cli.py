"""The entry point: finds a command, and turns whatever stops it into an exit code."""

import importlib
import pkgutil
from typing import Any

import click

from lessonloop import commands
from lessonloop.core.errors import CouldNotRun, Failure


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        found: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return found

    def invoke(self, ctx: click.Context) -> Any:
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
            from lessonloop.core.crash import report

            failure = report(error)
        from lessonloop.core.terminal import warn

        warn(str(failure))
        raise click.exceptions.Exit(failure.exit_code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lessonloop")
def main() -> None:
    """Turn your team's real misses with Claude Code into small lessons, each proven by an eval.

    Exit codes: 0 fine, 1 refused, 2 wrong usage, 3 could not run.
    """
