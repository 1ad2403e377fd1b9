from functools import partial

import click


@click.command("review")
@click.option(
    "--no-sandbox", is_flag=True, help="On plain branches, let the gate run cases without a sandbox."
)
@click.option(
    "--sync", "branch", metavar="BRANCH", help="Only bring a lesson branch's generated files in step."
)
def command(no_sandbox: bool, branch: str | None) -> None:
    """Accept, edit or reject the lessons that wait, one key each."""
    from lessonloop.core.repo import Repo
    from lessonloop.core.terminal import say
    from lessonloop.review.editing import resync

    if branch is not None:
        say(resync(Repo.find(), branch))
        return
    from lessonloop.gate.gate import gate_here
    from lessonloop.review.review import review

    repo = Repo.find()
    raise click.exceptions.Exit(review(repo, partial(gate_here, repo, sandbox=not no_sandbox)))
