import click


@click.command("init")
@click.option(
    "--dir", "folder", metavar="PATH", help="Nest the folders here, where a name such as hooks/ is taken."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(folder: str | None, yes: bool) -> None:
    """Add the folders, hooks and workflows to this repository.

    Run it again after upgrading lessonloop. Files that you edited are kept.
    """
    from lessonloop.core.repo import Repo
    from lessonloop.setup.init import init

    init(Repo.find(), folder, yes=yes)
