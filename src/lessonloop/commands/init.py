from typing import Any

import click


@click.command("init")
@click.option("--dir", "folder", metavar="PATH", help="Nest the folders here.")
@click.option(
    "--credentials",
    type=click.Choice(["anthropic", "bedrock", "vertex", "foundry", "identity"]),
    help="How the workflows reach the model. By default as before, or else as you do.",
)
@click.option("--agents", metavar="NAMES", help="Who else gets the lessons: codex, gemini, copilot, cursor.")
@click.option(
    "--adopt-skills/--no-adopt-skills", default=None, help="Make lessons of the skills in .claude/skills."
)
@click.option(
    "--copy",
    "copies",
    metavar="NAME",
    multiple=True,
    help="Add a prompt to edit (such as `draft`), the `schemas` for editors, or the settings' `defaults`.",
)
@click.option("--upgrade", is_flag=True, help="Replace the files of another build with the same version.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(**options: Any) -> None:
    """Add the hooks, settings and workflows to this repository.

    Run it again after upgrading lessonloop. Files that you edited are kept.
    """
    from lessonloop.core.repo import Repo
    from lessonloop.setup.init import InitOptions, init

    init(Repo.find(), InitOptions(**options))
