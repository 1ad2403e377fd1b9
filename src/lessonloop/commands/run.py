from pathlib import Path

import click


@click.command()
@click.argument("case")
@click.option("--without", is_flag=True, help="Leave the case's lesson out. The case should then fail.")
@click.option(
    "--keep", type=click.Path(path_type=Path), metavar="DIR", help="Copy the workspace to this new folder."
)
@click.option("--no-sandbox", is_flag=True, help="Run the case unconfined. It is code: read it first.")
def command(case: str, without: bool, keep: Path | None, no_sandbox: bool) -> None:
    """Run one case once, and show all that happened.

    CASE is a lesson's id, ID/NAME for a further case, or a path. It takes the work tree's files and
    settings, and records nothing. Exits with 0 if the case passes and with 1 if it fails, in either arm.
    """
    from lessonloop.core.repo import Repo
    from lessonloop.run import run_case

    raise click.exceptions.Exit(run_case(Repo.find(), case, not without, keep, sandbox=not no_sandbox))
