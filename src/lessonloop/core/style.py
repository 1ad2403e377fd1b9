"""Writes JSON and YAML as Prettier would, so that a team's format check passes on our files."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

_WIDTH = 80
_PRETTIER_SETTINGS = (".prettierrc*", "prettier.config.*", "package.json")
_SINGLE_QUOTE = re.compile(rb"""(?m)^(?:(?!//|#).)*\bsingleQuote["']?\s*[:=]\s*true""")


@dataclass(frozen=True)
class Style:
    """The settings in which teams commonly differ. These are Prettier's defaults."""

    quote: str = '"'
    json_indent: str = "  "
    yaml_indent: int = 2

    @classmethod
    def shown_by(cls, json_file: bytes, yaml_file: bytes) -> "Style":
        """The style into which the team's formatter has put two files that we wrote in the default one."""
        indent = re.search(rb'\n([ \t]+)"', json_file)
        quote = re.search(rb"""^ *\w+: (["'])[^"'\\\n]*\1""", yaml_file, re.MULTILINE)
        nested = re.search(rb"^\w+:.*\n( {2,9})\w", yaml_file, re.MULTILINE)
        return cls(
            quote[1].decode() if quote else cls.quote,
            indent[1].decode() if indent else cls.json_indent,
            len(nested[1]) if nested else cls.yaml_indent,
        )

    @classmethod
    def asked_for_in(cls, root: Path) -> "Style":
        """The quotes that Prettier's settings name. They may be a program, so they are searched, not run."""
        files = (file for name in _PRETTIER_SETTINGS for file in root.glob(name) if file.is_file())
        return cls("'") if any(_SINGLE_QUOTE.search(file.read_bytes()) for file in files) else cls()

    def requoted(self, yaml_file: bytes) -> bytes:
        """A file of ours in the default style, with this one's quotes."""
        text = yaml_file.decode()
        tokens: list[Any] = list(yaml.scan(text, yaml.SafeLoader))
        for token in tokens:
            start, end = token.start_mark.index, token.end_mark.index
            if isinstance(token, yaml.ScalarToken) and re.fullmatch(r'''"[^"'\\]*"''', text[start:end]):
                text = text[:start] + self.quote + text[start + 1 : end - 1] + self.quote + text[end:]
        return text.encode()

    def json(self, value: object, depth: int = 0, used: int = 0) -> str:
        """`used` is the width of what stands on the line besides the value and the indent."""
        flat, indent = json.dumps(value, ensure_ascii=False), self.json_indent * depth
        if not isinstance(value, dict | list | tuple) or not value:
            return flat
        fits = len(indent.expandtabs(self.yaml_indent)) + used + len(flat) <= _WIDTH
        if fits and not _always_breaks(value):
            return flat
        keys = [f"{self.json(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
        lines = [
            indent + self.json_indent + key + self.json(each, depth + 1, len(key) + (place < len(value)))
            for place, (key, each) in enumerate(zip(keys, _members(value), strict=True), 1)
        ]
        return "\n".join([flat[0], ",\n".join(lines), indent + flat[-1]])

    def yaml(self, value: object) -> str:
        """`value` is a struct, plain data, or a node whose scalars keep their types as they were written."""
        dumper = _SingleQuoting if self.quote == "'" else _DoubleQuoting
        options: Any = {"Dumper": dumper, "allow_unicode": True, "width": math.inf}
        if isinstance(value, yaml.Node):
            return str(yaml.serialize(value, indent=self.yaml_indent, **options))
        return str(yaml.dump(msgspec.to_builtins(value), indent=self.yaml_indent, sort_keys=False, **options))


def _members(value: Any) -> list[object]:
    return list(value.values() if isinstance(value, dict) else value)


def _always_breaks(value: object) -> bool:
    """Prettier keeps an object open, and opens a list of several lists that each have several members."""
    if not isinstance(value, list | tuple):
        return isinstance(value, dict) and bool(value)
    is_grid = len(value) > 1 and all(isinstance(each, list | tuple) and len(each) > 1 for each in value)
    return is_grid or any(map(_always_breaks, value))


class _DoubleQuoting(yaml.SafeDumper):
    quote = '"'
    event: Any

    def ignore_aliases(self, data: object) -> bool:
        return True

    def expect_node(self, *args: Any, **kinds: Any) -> None:
        if isinstance(self.event, yaml.CollectionStartEvent):
            self.event.flow_style = False
        super().expect_node(*args, **kinds)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent a list below its key, and keep an item's first key right behind the dash."""
        outer = self.indent
        super().increase_indent(flow, False)
        if self.sequence_context and outer is not None and not flow:
            self.indent = outer + 2

    def choose_scalar_style(self) -> str:
        text = self.event.value
        if re.search("[\x85\u2028\u2029]", text):  # line breaks to YAML, which survive only as escapes
            return '"'
        if text.endswith("\n\n") or text == "\n":  # as a block it needs `...`, which ends front matter
            return '"'
        self.event.style = "|" if "\n" in text else None
        style: str = super().choose_scalar_style()
        if style != "'" or "\\" in text or '"' in text:
            return style
        return '"' if "'" in text else self.quote


class _SingleQuoting(_DoubleQuoting):
    quote = "'"
