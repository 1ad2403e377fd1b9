"""The shell commands in a repository's own scripts, workflows, task files and docs."""

import json
import re
import textwrap
import tomllib
from collections.abc import Iterator

import yaml

MAX_LINE = 400

_SCRIPT = re.compile(r"\.(?:ba|z)?sh$|(?:^|/)(?:\.husky|\.githooks|\.?mise[-/]tasks|scripts?|bin)/[^.]+$")
_RECIPES = re.compile(r"(?i)(?:^|/)(?:(?:gnu)?makefile|\.?justfile|[^/]+\.mk)$")
_TASKS = re.compile(
    r"(?i)(?:^|/)(?:(?:package|composer|deno)\.json|(?:\.?mise|pyproject)\.toml"
    r"|(?:\.github/.+|\.circleci/config|\.gitlab-ci|taskfile|lefthook|\.pre-commit-config)\.ya?ml)$"
)
_DOC = re.compile(r"(?i)\.mdx?$")
_FOREIGN = re.compile(r"(?:^|/)(?:node_modules|vendor|third[_-]party|testdata|fixtures)/")
_COMMAND_KEYS = {"run", "script", "scripts", "before_script", "cmd", "cmds", "command", "entry"}
_FENCED = re.compile(r"(?ms)^[ \t]*```(\w*)[^\n]*\n(.*?)^[ \t]*```")


def rank(path: str) -> int | None:
    """How soon to read a file, where not all can be; None for one that holds no commands of the team's."""
    kinds = (_TASKS, _RECIPES, _SCRIPT, _DOC)
    found = next((at for at, kind in enumerate(kinds) if kind.search(path)), None)
    return None if _FOREIGN.search(path) else found


def commands_of(path: str, content: bytes) -> list[str]:
    """A shell line each. A file that cannot be parsed has none."""
    try:
        scripts = list(_scripts(path, content.decode(errors="replace").replace("\r\n", "\n")))
    except (ValueError, yaml.YAMLError, RecursionError):
        return []
    lines = (line.strip() for script in scripts for line in _without_documents(script).split("\n"))
    return [line for line in lines if 0 < len(line) <= MAX_LINE and not line.startswith("#")]


def _scripts(path: str, text: str) -> Iterator[str]:
    if _TASKS.search(path):
        parse = {"json": json.loads, "toml": tomllib.loads}.get(path.rpartition(".")[2], _load_yaml)
        yield from _values(parse(text), set())
    elif _RECIPES.search(path):
        yield "\n".join(re.findall(r"(?m)^[ \t]+[@+-]*(.*)", _joined(text)))
    elif _DOC.search(path):
        for language, block in _FENCED.findall(text):
            if prompted := re.findall(r"(?m)^[ \t]*\$ (.*)", block):
                yield from prompted
            elif language in ("sh", "bash", "zsh", "shell"):
                yield textwrap.dedent(block)
    elif path.endswith("sh") or re.match(r"#!.*sh\b|(?!#!)[^\0]*\Z", text):
        yield text


def _load_yaml(text: str) -> object:
    return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _values(value: object, seen: set[int], is_command: bool = False) -> Iterator[str]:
    """The texts below a key that names a command. `seen` keeps YAML's aliases from multiplying them."""
    if isinstance(value, str) and is_command:
        yield value
    elif isinstance(value, dict | list) and id(value) not in seen:
        seen.add(id(value))
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(inner, seen, is_command or key in _COMMAND_KEYS)


def _joined(script: str) -> str:
    return re.sub(r"[ \t]?\\\n\s*", " ", script)


def _without_documents(script: str) -> str:
    """Here-documents are prose."""
    return re.sub(r"(?ms)<<-?\s*['\"]?(\w+)['\"]?[^\n]*\n.*?^[ \t]*\1$", "", _joined(script))
