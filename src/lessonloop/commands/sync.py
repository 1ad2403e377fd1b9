import click


@click.command("sync")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if anything is out of step.")
@click.option("--discard-edits", is_flag=True, help="Also replace generated files that were edited by hand.")
def command(check: bool, discard_edits: bool) -> None:
    """Compile lessons into the files that the agents load."""
    from lessonloop.core.repo import Repo
    from lessonloop.setup.agents import agent_changes
    from lessonloop.sync import sync

    sync(Repo.find(), check=check, discard_edits=discard_edits, more=agent_changes)
