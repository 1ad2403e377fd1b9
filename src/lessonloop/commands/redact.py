import sys

import click


@click.command()
def command() -> None:
    """Copy standard input to standard output, as a proposal would be sent.

    Secrets, people, customers and unfamiliar words are replaced. Inside a repository it also uses that
    repository's settings, authors and words.
    """
    from lessonloop.core.config import Redaction
    from lessonloop.core.errors import WrongUsage
    from lessonloop.core.repo import Repo
    from lessonloop.redaction.redactor import Redactor

    try:
        repo = Repo.find()
    except WrongUsage:
        repo = None
    redactor = Redactor.for_repo(repo, repo.snapshot().config) if repo else Redactor(None, Redaction())
    content = sys.stdin.buffer.read()
    if b"\0" in content:
        raise WrongUsage("The input is not UTF-8 text: it holds a NUL byte.", "Convert it to UTF-8.")
    (redacted,) = redactor.for_team([content.decode(errors="surrogateescape")]).texts
    click.echo(redacted.encode(errors="surrogateescape"), nl=False)
