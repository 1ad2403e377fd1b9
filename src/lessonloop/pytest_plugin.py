"""`pytest evals/` runs a team's cases. Every pytest run loads this module, so the rest is imported late."""

from pathlib import Path

import pytest

_CASE_FILES = ("case.yaml", "case.yml")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("lessonloop").addoption(
        "--lessonloop-no-sandbox", action="store_true", help="run cases on this machine, with no sandbox"
    )


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Skip cases unless they are asked for, as they cost money. Skip their fixtures always."""
    if "evals" not in collection_path.parts:
        return None
    folders = [collection_path, *collection_path.parents]
    if not any(folder.parent.name == "evals" and _holds_cases(folder) for folder in folders):
        return None
    wanted = collection_path.is_dir() or collection_path.name.lower() in _CASE_FILES
    return None if wanted and _was_asked_for(collection_path, config) else True


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name.lower() not in _CASE_FILES or not _was_asked_for(file_path, parent.config):
        return None
    from lessonloop.pytest_cases import CaseFile

    return CaseFile.from_parent(parent, path=file_path)


def _holds_cases(folder: Path) -> bool:
    return any(any(folder.glob(f"{depth}{name}")) for depth in ("", "*/") for name in _CASE_FILES)


def _was_asked_for(path: Path, config: pytest.Config) -> bool:
    """Whether the command line names this `evals` folder, or something in it."""
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        return False
    evals = next((folder for folder in path.parents if folder.name == "evals"), None)
    named = ((config.invocation_params.dir / word.partition("::")[0]).resolve() for word in config.args)
    return evals is not None and any(one.is_relative_to(evals.resolve()) for one in named)
