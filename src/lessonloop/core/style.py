"""Writes JSON, YAML and Markdown as Prettier would, so that a team's format check passes on our files."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import msgspec
import yaml

from lessonloop.core.meaning import markdown_blocks, meaning_in, trimmed

_WIDTH = 80
_EMPHASIS = re.compile(r"`[^`]*`|(?<![\w*\\])\*(\w(?:[^*_`\n]*\w)?)\*(?![\w*])")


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


def tidy_markdown(text: str) -> str:
    """`text` with Prettier's bullets, emphasis and blank lines. Tables and code stay as they are."""
    lines = trimmed(text.strip()).split("\n")
    blocks = [token for token in markdown_blocks("\n".join(lines)) if token.map]
    for token in blocks:
        start, end = token.map or (0, 0)
        if token.type == "list_item_open" and token.markup in "*+":
            lines[start] = re.sub(r"^( *)[*+] ", r"\1- ", lines[start])
        elif token.type == "inline":
            lines[start:end] = [
                _EMPHASIS.sub(lambda found: f"_{found[1]}_" if found[1] else found[0], line)
                for line in lines[start:end]
            ]
    starts = [token.map[0] for token in blocks if token.map and not token.level]
    parts = ("\n".join(lines[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False))
    tidied = "\n\n".join(part.rstrip("\n") for part in parts)
    return tidied if meaning_in("md", tidied) == meaning_in("md", text.strip()) else text.strip()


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
        self.event.style = "|" if "\n" in text else None
        style: str = super().choose_scalar_style()
        if style != "'" or "\\" in text or '"' in text:
            return style
        return '"' if "'" in text else self.quote


class _SingleQuoting(_DoubleQuoting):
    quote = "'"
