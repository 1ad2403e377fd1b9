from pathlib import Path

import click

from lessonloop.commands import other_agents_option


@click.command("try")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Agree to what it will send and spend, without being asked.")
@click.option(
    "--max-dollars",
    type=click.FloatRange(0, 10_000, min_open=True),
    metavar="N",
    help="The most that it may spend. By default 5, or twice the estimate.",
)
@click.option(
    "--no-sandbox", is_flag=True, help="Run the drafts' commands unconfined, although nobody has read them."
)
@click.option("--no-setup", is_flag=True, help="Do not install the dependencies that your lock files name.")
@other_agents_option
@click.option("--keep", is_flag=True, help="Write the lessons last shown into the work tree. Costs nothing.")
def command(
    paths: tuple[Path, ...],
    yes: bool,
    max_dollars: float | None,
    no_sandbox: bool,
    no_setup: bool,
    other_agents: bool | None,
    keep: bool,
) -> None:
    """Show the top three lessons in this repository's sessions, with no set-up.

    Runs the whole loop in a scratch clone, and changes nothing here. It first says what it will send and
    spend. PATHs are further transcripts, or folders of them, from any repository.
    """
    from lessonloop.core.repo import Repo

    if keep and (paths or max_dollars or no_sandbox or no_setup or other_agents is not None):
        raise click.UsageError("--keep reads and runs nothing, so it takes no PATH and no other option.")
    if keep:
        from lessonloop.tryout.keep import keep as keep_lessons

        keep_lessons(Repo.find())
    else:
        from lessonloop.tryout.run import Options, try_out

        try_out(
            Repo.find(),
            Options(
                paths, yes, max_dollars, sandbox=not no_sandbox, setup=not no_setup, other_agents=other_agents
            ),
        )
