import click


@click.command("remove")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(yes: bool) -> None:
    """Take lessonloop out of this repository, and leave its lessons as plain files.

    Shows each change and asks first. Nothing uncommitted is lost, and the remote is not touched.
    """
    from lessonloop.core.repo import Repo
    from lessonloop.setup.remove import remove

    remove(Repo.find(), yes=yes)
