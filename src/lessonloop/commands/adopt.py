import os
from pathlib import Path

import click


@click.command("adopt")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option(
    "--section", "titles", metavar="HEADING", multiple=True, help="Only this section. May be repeated."
)
@click.option("--id", "lesson_id", metavar="ID", help="The lesson's id, in place of one made from its name.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(path: Path | None, titles: tuple[str, ...], lesson_id: str | None, yes: bool) -> None:
    """Make a lesson of an existing skill, rule or section, word for word.

    PATH is a skill or rule under .claude/, the folder of either, or CLAUDE.md or AGENTS.md, each of whose
    sections becomes a standard and stays in its place. With no PATH, lists what can be adopted.
    """
    from lessonloop.adopt import adopt, show_candidates
    from lessonloop.core.repo import Repo
    from lessonloop.setup.folders import refuse_before_nesting

    repo = Repo.find()
    if path:
        refuse_before_nesting(repo)
        adopt(repo, Path(os.path.relpath(path.resolve(), repo.root)).as_posix(), titles, lesson_id, yes=yes)
    elif titles or lesson_id:
        raise click.UsageError("--section and --id need a PATH, such as CLAUDE.md.")
    else:
        show_candidates(repo)
