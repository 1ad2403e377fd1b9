import click


@click.command("install")
@click.option("--no-schedule", is_flag=True, help="Schedule nothing; you run `lessonloop extract` yourself.")
@click.option("--auto-share", is_flag=True, help="Let the daily run share proposals without asking you.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(no_schedule: bool, auto_share: bool, yes: bool) -> None:
    """Enrol this clone on this laptop, and schedule the daily run."""
    from lessonloop.core.repo import Repo
    from lessonloop.setup.install import install

    install(Repo.find(), scheduled=not no_schedule, auto_share=auto_share, yes=yes)
