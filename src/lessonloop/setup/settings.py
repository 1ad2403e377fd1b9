"""The team's config.yaml, as `init` starts it and adds to it."""

import io
import re
from typing import Any

from msgspec.structs import replace
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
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
    """`content` with `gate.setup`, unless it has one. Comments, quotes, indents and line ends stay.

    It stays as it is, too, where it cannot be read or is written in a way that the edit would damage.
    """
    try:
        before, text = read_config(path, content), as_text(path, content)
        if before.gate.setup or not setup:
            return content
        edited = _with_setup(text, setup, even_if_blank)
        if read_config(path, edited.encode()) != replace(before, gate=replace(before.gate, setup=setup)):
            return content
    except (BadFile, YAMLError):
        return content
    return edited.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()


def _with_setup(text: str, setup: str, even_if_blank: bool) -> str:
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
    section = _key(settings, "gate")
    gate = settings[section] = settings.get(section) or CommentedMap()
    key = _key(gate, "setup")
    if key in gate and not even_if_blank:
        return text
    if key not in gate:
        gate.insert(0, key, setup)
    gate[key] = setup
    editor.dump(settings, written)
    return written.getvalue()


def _key(mapping: Any, name: str) -> str:
    """`name` as the team spelt it."""
    return next((key for key in mapping if str(key).lower() == name), name)
