"""YAML that a person wrote, read into a typed value, with the file and line of any mistake.

The target type decides what a scalar means, so `no`, `on` and `1.10` stay text where text is wanted.
"""

import difflib
import functools
import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect as kinds

from lessonloop.core.errors import BadFile

T = TypeVar("T")

MAX_DEPTH = 24
MAX_VALUES = 20_000  # after aliases are expanded

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_PASTED = re.compile("^```|\xa0", re.MULTILINE)
_ANY = kinds.AnyType()
_type_info: Callable[[Any], kinds.Type] = functools.cache(kinds.type_info)


def decode(path: str, text: str, target: type[T], first_line: int = 1, *, last_key_wins: bool = False) -> T:
    reader = _Reader(path, first_line, last_key_wins)
    root = reader.compose(text)
    plain = {} if root is None or _is_blank(root) else reader.value(root, _type_info(target), "$", 0)
    try:
        return msgspec.convert(plain, target, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `")
        place = place.rstrip("`")
        where = f"`{place.removeprefix('$.')}`: " if place else ""
        line = reader.lines.get(place, first_line)
        raise BadFile(path, f"{where}{problem.rstrip('.')}.", "Correct it there.", line) from None


def encode(value: object) -> str:
    """YAML as a person would write it. Structs with `omit_defaults` keep it short."""
    return yaml.dump(
        msgspec.to_builtins(value), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110
    )


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        if re.search("[\x85\u2028\u2029]", value):  # line breaks to YAML, which survive only as escapes
            return super().represent_scalar(tag, value, '"')
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")


def _folded(name: str) -> str:
    """`name` without letter case and separators, so that `max-turns` and `MaxTurns` are one key."""
    return re.sub(r"[-_\s]", "", name.lower())


class _Reader:
    """Turns YAML nodes into plain values, guided by the target type, and notes the line of each."""

    def __init__(self, path: str, first_line: int, last_key_wins: bool) -> None:
        self.path = path
        self.first_line = first_line
        self.last_key_wins = last_key_wins
        self.lines: dict[str, int] = {}
        self.values = 0

    def bad(self, mark: Any, problem: str, remedy: str) -> BadFile:
        return BadFile(self.path, problem, remedy, self.first_line + (mark.line if mark else 0))

    def compose(self, text: str) -> yaml.Node | None:
        try:
            root: yaml.Node | None = yaml.compose(text, _Loader)
        except (yaml.YAMLError, RecursionError) as error:
            problem = getattr(error, "problem", None) or str(error).splitlines()[0]
            remedy = "Indent with spaces, and put text that holds `: `, `#` or `\\` in single quotes."
            if pasted := _PASTED.search(text):
                line = self.first_line + text.count("\n", 0, pasted.start())
                what = "a code fence" if pasted[0] == "```" else "a no-break space"
                remedy = f"Line {line} has {what}, as pasted text may; remove it. {remedy}"
            raise self.bad(getattr(error, "problem_mark", None), f"not YAML: {problem}.", remedy) from None
        return root

    def check_limits(self, mark: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.bad(mark, f"nested more than {MAX_DEPTH} levels deep.", "Flatten it.")
        if self.values > MAX_VALUES:
            raise self.bad(mark, f"more than {MAX_VALUES:,} values, counting aliases.", "Use fewer.")

    def value(self, node: yaml.Node, kind: kinds.Type, place: str, depth: int) -> Any:
        self.values += 1
        self.check_limits(node.start_mark, depth)
        self.lines[place] = self.first_line + node.start_mark.line
        kind = self.narrow(node, kind)
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, kind, place, depth + 1)
        if isinstance(node, yaml.SequenceNode) or isinstance(kind, kinds.CollectionType):
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            item_kind = getattr(kind, "item_type", _ANY)
            return [self.value(item, item_kind, f"{place}[{i}]", depth + 1) for i, item in enumerate(items)]
        if isinstance(kind, kinds.BoolType):
            return _BOOLEANS.get(node.value.lower(), node.value)
        if isinstance(kind, kinds.LiteralType):
            return self.choose(node, [*map(str, kind.values)], "value")
        return node.value

    def mapping(self, node: yaml.MappingNode, kind: kinds.Type, place: str, depth: int) -> dict[str, Any]:
        fields = _fields(kind) if isinstance(kind, kinds.StructType) else None
        found: dict[str, Any] = {}
        seen = set()
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.bad(key.start_mark, "a key is not plain text.", "Put the value in quotes.")
            name = key.value if fields is None else self.choose(key, fields, "key")
            if name in seen and not self.last_key_wins:
                raise self.bad(key.start_mark, f"`{name}` is given twice.", "Keep one of them.")
            seen.add(name)
            if not _is_blank(item):
                item_kind = getattr(kind, "value_type", _ANY) if fields is None else fields[name]
                found[name] = self.value(item, item_kind, f"{place}.{name}", depth)
        return found

    def narrow(self, node: yaml.Node, kind: kinds.Type) -> kinds.Type:
        """The member of a union that `node` is written as."""
        if isinstance(kind, kinds.Metadata):
            return self.narrow(node, kind.type)
        if not isinstance(kind, kinds.UnionType):
            return kind
        members = [member for member in kind.types if not isinstance(member, kinds.NoneType)]
        structs = [member for member in members if isinstance(member, kinds.StructType)]
        if not (structs and isinstance(node, yaml.MappingNode)):
            return self.narrow(node, next((m for m in members if m not in structs), members[0]))
        by_tag = {str(struct.tag): struct for struct in structs}
        for key, item in node.value:
            if _folded(str(key.value)) == structs[0].tag_field:
                return by_tag[self.choose(item, by_tag, "value")]
        return structs[0] if len(structs) == 1 else _ANY

    def choose(self, node: yaml.Node, names: Collection[str], what: str) -> str:
        """The valid name that `node` spells, in any letter case."""
        written = node.value if isinstance(node, yaml.ScalarNode) else "…"
        if written in names:
            return written
        valid = {_folded(name): name for name in names}
        if _folded(written) in valid:
            return valid[_folded(written)]
        nearest = [
            valid[name] for name in difflib.get_close_matches(_folded(written), valid, n=1, cutoff=0.5)
        ]
        remedy = f"Did you mean `{nearest[0]}`?" if nearest else f"Use one of: {', '.join(valid.values())}."
        raise self.bad(node.start_mark, f"unknown {what} `{written[:80]}`.", remedy)


def _fields(kind: kinds.StructType) -> dict[str, kinds.Type]:
    tag: dict[str, kinds.Type] = {kind.tag_field: kinds.LiteralType((kind.tag,))} if kind.tag_field else {}
    return {field.encode_name: field.type for field in kind.fields} | tag
