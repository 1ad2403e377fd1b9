import click


@click.command()
@click.option("--all", "everything", is_flag=True, help="Show long lists in full.")
def command(everything: bool) -> None:
    """Show the funnel on this laptop, what became of each note, and what was set aside or lost."""
    from lessonloop.core.repo import Repo
    from lessonloop.core.state import Enrolment
    from lessonloop.status import show_status
    from lessonloop.store.database import open_store

    enrolment = Enrolment.require(Repo.find())
    with open_store(enrolment) as store:
        show_status(enrolment, store, everything=everything)
