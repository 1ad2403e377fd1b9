import click


@click.command("share")
@click.option("--yes", is_flag=True, help="Show everything, and send all of it without asking.")
@click.option("--dry-run", is_flag=True, help="Show everything, and send nothing.")
@click.option(
    "--auto",
    type=click.Choice(["on", "off"], case_sensitive=False),
    help="Turn sharing by the daily run on or off.",
)
def command(yes: bool, dry_run: bool, auto: str | None) -> None:
    """Show exactly what would leave this laptop, and send what you keep."""
    from lessonloop.core.repo import Repo
    from lessonloop.core.state import Enrolment
    from lessonloop.core.terminal import say
    from lessonloop.share import set_automatic, share

    if auto and dry_run:
        raise click.UsageError("--auto and --dry-run do not go together.")
    enrolment = Enrolment.require(Repo.find())
    if auto:
        say(set_automatic(enrolment, auto == "on"))
    else:
        share(enrolment, "dry-run" if dry_run else "yes" if yes else "ask")
