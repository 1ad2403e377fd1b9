"""What stays in the package until a team asks for a copy with `init --copy`."""

from pathlib import PurePosixPath

from lessonloop.core import shipped
from lessonloop.core.errors import WrongUsage
from lessonloop.core.files import Files, unix_lines
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.schemas import schema_files

SCHEMAS = "schemas"


def available_copies(snapshot: Snapshot) -> dict[str, Files]:
    """The files of each name that `--copy` takes: every prompt, the schemas, and the settings' defaults."""
    path = snapshot.layout.path
    prompts: dict[str, Files] = {
        PurePosixPath(name).stem: {path(name): unix_lines(content)}
        for name, content in shipped.matching("extractor/*.md").items()
    }
    defaults = b"# For reference: lessonloop reads only config.yaml.\n" + shipped.read(
        "extractor/config.yaml"
    )
    return prompts | {
        SCHEMAS: schema_files(snapshot),
        "defaults": {path("extractor/defaults.yaml"): unix_lines(defaults)},
    }


def copies_of(snapshot: Snapshot, names: tuple[str, ...]) -> dict[str, bytes]:
    available, files = available_copies(snapshot), dict[str, bytes]()
    for name in names:
        if (key := name.removesuffix(".md")) not in available:
            raise WrongUsage(f"There is no `{name}` to copy.", f"Use one of: {', '.join(available)}.")
        files |= available[key]
    return files
