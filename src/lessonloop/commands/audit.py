from pathlib import Path

import click


@click.command("audit")
@click.option(
    "--due", is_flag=True, help="Only lessons not audited in four weeks, or since a change of model."
)
@click.option(
    "--draft-to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Leave what is proposed in this file, for `propose --publish`. Needs no write access.",
)
@click.option("--no-sandbox", is_flag=True, help="Run the cases' commands unconfined.")
def command(due: bool, draft_to: Path | None, no_sandbox: bool) -> None:
    """Try merged lessons again, and propose to mend or retire them."""
    from lessonloop.audit import audit
    from lessonloop.core.repo import Repo
    from lessonloop.drafting.job import open_job

    with open_job(Repo.find(), "audit", draft_to) as job:
        audit(job, only_due=due, sandbox=not no_sandbox)
