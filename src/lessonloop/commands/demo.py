import click


@click.command("demo")
def command() -> None:
    """Run the whole loop on bundled sessions in a scratch repository, with no key.

    Writes only to a new temporary folder.
    """
    import tempfile
    from pathlib import Path

    from lessonloop.demo.demo import run_demo

    run_demo(Path(tempfile.mkdtemp(prefix="lessonloop-demo-")).resolve())
