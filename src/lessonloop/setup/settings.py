"""The team's config.yaml, as `init` starts it and adds to it."""

import io
import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from lessonloop.core.config import Config, read_config
from lessonloop.core.errors import BadFile
from lessonloop.core.files import as_text

# The quotes are there for a formatter to change: `Style` learns the team's choice from them.
STARTER = f"""\
# lessonloop's settings. `lessonloop init --copy defaults` lists them all.
models:
  agent: "{Config().models.agent}" # the model that your team works with
propose:
  rota: [] # the reviewers' GitHub logins
""".encode()


def with_setup(path: str, content: bytes, setup: str, *, even_if_blank: bool) -> bytes:
    """`content` with `gate.setup`, unless it has one."""

    def edit(settings: Any) -> None:
        section = _key(settings, "gate")
        gate = settings[section] = settings.get(section) or CommentedMap()
        key = _key(gate, "setup")
        if key not in gate:
            gate.insert(0, key, setup)
        elif even_if_blank:
            gate[key] = setup

    def wanted(before: Config) -> Config:
        return replace(before, gate=replace(before.gate, setup=before.gate.setup or setup))

    return _edited(path, content, edit, wanted)


def with_agents(path: str, content: bytes, agents: tuple[str, ...]) -> bytes:
    def edit(settings: Any) -> None:
        settings[_key(settings, "agents")] = names = CommentedSeq(agents)
        names.fa.set_flow_style()

    return _edited(path, content, edit, lambda before: replace(before, agents=agents))


def _edited(
    path: str, content: bytes, edit: Callable[[Any], None], wanted: Callable[[Config], Config]
) -> bytes:
    """Comments, quotes, indents and line ends stay.

    All stays as it is where it cannot be read, or is written in a way that the edit would damage.
    """
    try:
        before, text = read_config(path, content), as_text(path, content)
        if wanted(before) == before:
            return content
        edited = _rewritten(text, edit)
        if read_config(path, edited.encode()) != wanted(before):
            return content
    except (BadFile, YAMLError):
        return content
    return edited.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()


def _rewritten(text: str, edit: Callable[[Any], None]) -> str:
    editor, written = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 10_000
    editor.explicit_start = bool(re.search("^---", text, re.MULTILINE))
    nested = re.search(r"^\w+:.*\n( +)\w", text, re.MULTILINE)
    indent, dash = len(nested[1]) if nested else 2, load_yaml_guess_indent(text)[2] or 0
    editor.indent(mapping=indent, sequence=dash + 2, offset=dash)
    settings = editor.load(text)
    if settings is None:  # nothing but comments, which ruamel.yaml would drop
        written.write(f"{text.rstrip()}\n".lstrip())
        settings = CommentedMap()
    edit(settings)
    editor.dump(settings, written)
    return written.getvalue()


def _key(mapping: Any, name: str) -> str:
    """`name` as the team spelt it."""
    return next((key for key in mapping if str(key).lower() == name), name)
