import click


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
def command(text: tuple[str, ...]) -> None:
    """Add a correction by hand.

    It stays on this laptop. The next `extract` makes it a proposal or evidence, or says why not.
    """
    from lessonloop.core.repo import Repo
    from lessonloop.core.state import Enrolment
    from lessonloop.core.terminal import say
    from lessonloop.extract.note import add_note

    is_new = add_note(Enrolment.require(Repo.find()), " ".join(text))
    say("Noted." if is_new else "That is noted already.", nl=False)
    say(" The next `lessonloop extract` takes it up, and `lessonloop status` shows what became of it.")
