import click


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def command(as_json: bool) -> None:
    """Find a loop that looks alive and learns nothing.

    It tries the hooks, asks the daily run's models one short question each, and mends nothing. It exits 1 for
    a problem, and 3 where there is none but a check could not be made.
    """
    import json

    import msgspec

    from lessonloop.core.repo import Repo
    from lessonloop.core.terminal import progress
    from lessonloop.doctor.doctor import FORMAT, conclude, examine, show

    results = []
    for result in examine(Repo.find()):
        results.append(result)
        if as_json:
            progress(f"{result.check}: {result.status}")
        else:
            show(result)
    if as_json:
        click.echo(json.dumps({"format": FORMAT, "checks": msgspec.to_builtins(results)}, indent=2))
    conclude(results)
