from typing import TYPE_CHECKING

import click

from lessonloop.core.layout import LESSON_FOLDERS

if TYPE_CHECKING:
    from lessonloop.lessons.lesson import Destination


@click.command()
@click.argument("destination", type=click.Choice(list(LESSON_FOLDERS), case_sensitive=False))
@click.argument("lesson_id", metavar="ID")
@click.option("--case", "case_name", default="", metavar="NAME", help="Add a further case, under this name.")
def command(destination: "Destination", lesson_id: str, case_name: str) -> None:
    """Start a lesson by hand, with its case.

    A standard says how code is written here, a skill holds a flow, a known case is the fix for a failure,
    and a guard denies a call. A lesson that exists gets only the case.
    """
    from lessonloop.core.repo import Repo
    from lessonloop.core.terminal import say
    from lessonloop.lessons.screening import PLACEHOLDER
    from lessonloop.new import start_lesson

    for path in start_lesson(Repo.find(), destination, lesson_id, case_name):
        say(f"Wrote {path}")
    say(f"Next: replace each {PLACEHOLDER}, so that the case fails without the lesson and passes with it.")
    label = f"{lesson_id}/{case_name}" if case_name else lesson_id
    say(f"Watch it with `lessonloop run {label} --without`, and then with `lessonloop run {label}`.")
    say("Then run `lessonloop sync`, and `lessonloop gate --base HEAD` before you commit.")
