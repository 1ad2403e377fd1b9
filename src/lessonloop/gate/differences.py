"""Comparing cases and settings by what they mean, however they are laid out."""

from typing import Any

import msgspec
from deepdiff import DeepDiff

from lessonloop.lessons.case import Case
from lessonloop.runner.case_files import runnable_files

# More entries in these lists only make a case harder to pass.
_DEMANDS = ("graders", "blocks", "allows", "quiet")


def substance(case: Case) -> dict[str, Any]:
    """All that can change a case's outcome."""
    spec = msgspec.structs.replace(
        case.spec, schema_version=None, name="", description="", tags=(), runs=None
    )
    plain: dict[str, Any] = msgspec.to_builtins(spec)
    plain |= plain.pop("repro", {}) | plain.pop("replay", {})
    plain["graders"] = [{**grader, "name": ""} for grader in plain.get("graders", ())]
    files = {path: held.decode(errors="backslashreplace") for path, held in runnable_files(case).items()}
    return plain | {"is_quiet": case.is_quiet, "files": files}


def is_as_strict(new: Case, old: Case) -> bool:
    after, before = substance(new), substance(old)
    demands = [(before.pop(name, ()), after.pop(name, ())) for name in _DEMANDS]
    return before == after and all(entry in now for was, now in demands for entry in was)


def difference(before: object, after: object) -> str:
    return str(DeepDiff(before, after, verbose_level=2, threshold_to_diff_deeper=0).pretty())
