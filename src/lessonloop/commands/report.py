from pathlib import Path

import click


@click.command("report")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write it as one page with charts, which works offline.",
)
@click.option("--lesson", metavar="ID", help="Show one lesson's history, and how to revert it.")
@click.option("--laptop", is_flag=True, help="Count this laptop's sessions, not those that the team shared.")
def command(as_json: bool, html: Path | None, lesson: str | None, laptop: bool) -> None:
    """Show whether the lessons work, and what the loop costs.

    The team's view uses shared counts only, and names no person.
    """
    if html and (as_json or lesson is not None):
        raise click.UsageError("--html goes with neither --json nor --lesson.")

    import json

    import msgspec

    from lessonloop.core.repo import Repo
    from lessonloop.report.figures import compute_report
    from lessonloop.report.inputs import read_inputs
    from lessonloop.report.one_lesson import show_story, story_of
    from lessonloop.report.page import write_page
    from lessonloop.report.terminal import show

    inputs = read_inputs(Repo.find(), laptop)
    report = compute_report(inputs)
    story = None if lesson is None else story_of(inputs, report, lesson)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(story or report), indent=2))
    elif html:
        write_page(report, html)
    elif story:
        show_story(story)
    else:
        show(report)
