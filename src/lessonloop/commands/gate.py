import re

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
def command(base: str | None, as_json: bool, no_sandbox: bool, weekly: bool, shard: tuple[int, int]) -> None:
    """Pass a change only if each lesson's case fails without it and passes with it.

    Judges the work tree, with its uncommitted and untracked files, against its merge base with REF.
    """
    if not (base or weekly):
        raise click.UsageError("Name the branch that this change goes into, such as `--base origin/main`.")
    from lessonloop.core.repo import Repo
    from lessonloop.gate.gate import gate, recheck
    from lessonloop.gate.output import annotate, commands_stopped, note_rerun, report_as_json, show_report

    repo, ref, sandbox = Repo.find(), base or "HEAD", not no_sandbox
    with commands_stopped(err=as_json):
        report = recheck(repo, ref, sandbox) if weekly else gate(repo, ref, sandbox=sandbox, shard=shard)
        note_rerun(report)
        if as_json:
            click.echo(report_as_json(report))
        else:
            show_report(report)
    annotate(report, err=as_json)
    raise click.exceptions.Exit(report.exit_code)
