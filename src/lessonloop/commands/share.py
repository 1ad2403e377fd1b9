import click


@click.command("share")
@click.option("--yes", is_flag=True, help="Show everything, and send all of it without asking.")
@click.option("--dry-run", is_flag=True, help="Show everything, and send nothing.")
@click.option(
    "--auto",
    type=click.Choice(["on", "off"], case_sensitive=False),
    help="Turn sharing by the daily run on or off.",
)
@click.option("--take-back", is_flag=True, help="Delete your inbox, and never send its proposals again.")
def command(yes: bool, dry_run: bool, auto: str | None, take_back: bool) -> None:
    """Show exactly what would leave this laptop, and send what you keep."""
    from lessonloop import share
    from lessonloop.core.repo import Repo
    from lessonloop.core.state import Enrolment
    from lessonloop.core.terminal import say

    if bool(auto) + dry_run + take_back > 1:
        raise click.UsageError("--auto, --dry-run and --take-back do not go together.")
    enrolment = Enrolment.require(Repo.find())
    if auto:
        say(share.set_automatic(enrolment, auto == "on"))
    elif take_back:
        share.take_back(enrolment, yes=yes)
    else:
        share.share(enrolment, "dry-run" if dry_run else "yes" if yes else "ask")
