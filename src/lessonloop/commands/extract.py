from pathlib import Path

import click

from lessonloop.commands import other_agents_option


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--daily", is_flag=True, help="Run as the schedule does: also share, if you opted in to that.")
@other_agents_option
def command(paths: tuple[Path, ...], daily: bool, other_agents: bool | None) -> None:
    """Turn this repository's new sessions into at most three proposals a day.

    PATHS are further transcripts, or folders of them, from any repository.
    """
    from lessonloop.core import sending
    from lessonloop.core.repo import Repo
    from lessonloop.core.state import Enrolment
    from lessonloop.core.terminal import say
    from lessonloop.extract.run import extract
    from lessonloop.lessons.registration import was_removed
    from lessonloop.store.database import open_store
    from lessonloop.store.proposals import Outbox

    enrolment = Enrolment.require(Repo.find())
    if other_agents is not None:
        sending.choose(other_agents)
    if daily and was_removed(enrolment.repo):
        say("The team has taken lessonloop out of this repository. Run `lessonloop uninstall`.")
        return

    def share_if_opted_in() -> None:
        with open_store(enrolment) as store:
            opted_in = Outbox(store).automatic
        if opted_in:
            from lessonloop.share import share_automatically

            say(share_automatically(enrolment))

    extract(enrolment, paths, share_if_opted_in if daily else None)
