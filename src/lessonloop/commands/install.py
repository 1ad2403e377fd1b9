import click

from lessonloop.commands import other_agents_option


@click.command("install")
@click.option("--no-schedule", is_flag=True, help="Schedule nothing; you run `lessonloop extract` yourself.")
@click.option("--auto-share", is_flag=True, help="Let the daily run share proposals without asking you.")
@click.option(
    "--secrets-in-file",
    is_flag=True,
    help="Save the daily run's secrets in a plain file, not in the keyring.",
)
@other_agents_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(
    no_schedule: bool, auto_share: bool, secrets_in_file: bool, other_agents: bool | None, yes: bool
) -> None:
    """Enrol this clone on this laptop, and schedule the daily run."""
    from lessonloop.core.errors import WrongUsage
    from lessonloop.core.repo import Repo
    from lessonloop.setup.install import install

    if no_schedule and secrets_in_file:
        raise WrongUsage("With `--no-schedule` no secret is saved.", "Leave out one of the two options.")
    install(
        Repo.find(),
        scheduled=not no_schedule,
        auto_share=auto_share,
        secrets_in_file=secrets_in_file,
        other_agents=other_agents,
        yes=yes,
    )
