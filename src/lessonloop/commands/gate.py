import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

if TYPE_CHECKING:
    from lessonloop.core.repo import Repo


def _shard(context: click.Context, option: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write it as 2/4, for the second of four shards.")
    return int(found[1]), int(found[2])


@click.command()
@click.option(
    "--base", metavar="REF", help="What the change will be merged into; the settings come from there."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--no-sandbox", is_flag=True, help="Run cases unconfined. They are code: read them first.")
@click.option(
    "--recheck", "weekly", is_flag=True, help="Judge no change; run the agent cases of REF or HEAD again."
)
@click.option("--shard", default="1/1", metavar="I/N", callback=_shard, help="Run one part of a large suite.")
@click.option(
    "--traces",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep what was said and done in each run there, a file each.",
)
@click.option("--plan", is_flag=True, help="Run nothing; say which parts and how many shards are needed.")
@click.option(
    "--claim",
    type=click.Choice(["gate", "recheck", "propose", "audit"]),
    help="In Actions, claim that job's money, for the next step to publish.",
)
@click.option("--settle", is_flag=True, help="In Actions, replace the job's claim by what it has spent.")
def command(
    base: str | None,
    as_json: bool,
    no_sandbox: bool,
    weekly: bool,
    shard: tuple[int, int],
    folder: Path | None,
    plan: bool,
    claim: Literal["gate", "recheck", "propose", "audit"] | None,
    settle: bool,
) -> None:
    """Pass a change only if each lesson's case fails without it and passes with it.

    Judges the work tree, with its uncommitted and untracked files, against its merge base with REF.
    Outside CI this is a rehearsal: it proves afresh, and is no attempt.
    """
    if sum(map(bool, (plan, claim, settle))) > 1:
        raise click.UsageError("--plan, --claim and --settle are separate steps; give one of them.")
    if not (base or weekly or settle or claim not in (None, "gate")):
        raise click.UsageError("Name the branch that this change goes into, such as `--base origin/main`.")
    from lessonloop.core.repo import Repo

    repo, ref = Repo.find(), base or "HEAD"
    if plan:
        from lessonloop.gate.needs import needs_of_change, needs_of_recheck, show_needs

        show_needs((needs_of_recheck if weekly else needs_of_change)(repo, ref), as_json)
    elif claim:
        from lessonloop.gate.gate import publish_claim

        publish_claim(repo, "recheck" if weekly else claim, ref, shard)
    elif settle:
        from lessonloop.claims import settle_published_claim

        settle_published_claim(repo)
    else:
        raise click.exceptions.Exit(_judge(repo, ref, weekly, not no_sandbox, shard, folder, as_json))


def _judge(
    repo: "Repo",
    ref: str,
    weekly: bool,
    sandbox: bool,
    shard: tuple[int, int],
    folder: Path | None,
    as_json: bool,
) -> int:
    from lessonloop.attempts import AttemptLog
    from lessonloop.claims import PUBLISHED, leave_receipt
    from lessonloop.core.terminal import in_workflow
    from lessonloop.gate.gate import gate, recheck
    from lessonloop.gate.output import annotate, commands_stopped, report_as_json, show_report
    from lessonloop.gate.traces import Traces

    traces = Traces(folder) if folder else None
    in_ci = in_workflow() or os.environ.get("CI", "").lower() in ("true", "1")
    with commands_stopped(err=as_json):
        if weekly:
            report = recheck(repo, ref, sandbox, traces)
        else:
            report = gate(repo, ref, sandbox=sandbox, shard=shard, is_rehearsal=not in_ci, traces=traces)
        if as_json:
            click.echo(report_as_json(report))
        else:
            show_report(report)
    # A workflow of 0.1.0 has no step that settles. This goes first, since GitHub keeps ten notices a step.
    if in_workflow() and report.lessons and PUBLISHED not in os.environ:
        leave_receipt(AttemptLog.of(repo), err=as_json)
    annotate(report, err=as_json)
    return report.exit_code
