import click


@click.command("uninstall")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(yes: bool) -> None:
    """Undo `install`: stop capturing, and remove the daily run."""
    from lessonloop.core.repo import Repo
    from lessonloop.setup.install import uninstall

    uninstall(Repo.find(), yes=yes)
