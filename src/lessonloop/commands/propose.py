from pathlib import Path

import click


@click.command("propose")
@click.option(
    "--draft-to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Only draft and try, into this file. Needs no write access.",
)
@click.option(
    "--publish",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Only publish such a file. Runs no case and needs no model.",
)
@click.option(
    "--no-sandbox", is_flag=True, help="Run the drafts' commands unconfined, although nobody has read them."
)
def command(draft_to: Path | None, publish: Path | None, no_sandbox: bool) -> None:
    """Turn the team's shared proposals into a few tried lessons, a pull request each."""
    from lessonloop.core.repo import Repo
    from lessonloop.drafting.job import open_job, publish_file
    from lessonloop.propose.weekly import Proposer

    if publish and (draft_to or no_sandbox):
        raise click.UsageError("--publish drafts and runs nothing, so it takes no other option.")
    if publish:
        publish_file(Repo.find(), publish)
        return
    from lessonloop.code_review.run import CodeReview  # the job that publishes needs no extractor

    with open_job(Repo.find(), "propose", draft_to) as job:
        review = CodeReview.of(job.team)
        Proposer(job, sandbox=not no_sandbox, read_review=review.read if review else None).run()
