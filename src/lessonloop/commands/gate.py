import os
import re
from pathlib import Path

import click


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
def command(
    base: str | None,
    as_json: bool,
    no_sandbox: bool,
    weekly: bool,
    shard: tuple[int, int],
    folder: Path | None,
) -> None:
    """Pass a change only if each lesson's case fails without it and passes with it.

    Judges the work tree, with its uncommitted and untracked files, against its merge base with REF.
    Outside CI this is a rehearsal: it runs afresh, and is no attempt.
    """
    if not (base or weekly):
        raise click.UsageError("Name the branch that this change goes into, such as `--base origin/main`.")
    from lessonloop.attempts import AttemptLog
    from lessonloop.core.repo import Repo
    from lessonloop.core.terminal import in_workflow
    from lessonloop.gate.gate import gate, recheck
    from lessonloop.gate.output import annotate, commands_stopped, leave_receipt, report_as_json, show_report
    from lessonloop.gate.traces import Traces

    repo, ref, sandbox = Repo.find(), base or "HEAD", not no_sandbox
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
    if in_workflow() and report.lessons and shard[0] == 1:  # first, since GitHub keeps ten notices a step
        leave_receipt(AttemptLog.of(repo), err=as_json)
    annotate(report, err=as_json)
    raise click.exceptions.Exit(report.exit_code)
