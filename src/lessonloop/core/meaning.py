"""What a file says, apart from all that a formatter may change. Equal meanings need no rewrite and no proof.

`init` stores hashes of meanings, so a change here makes unedited files look edited. tests/released/ notices.
"""

import ast
import functools
import io
import json
import re
import tokenize
import warnings
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import yaml

from lessonloop.core import script_tokens
from lessonloop.core.files import MAX_TEXT_BYTES
from lessonloop.core.text import one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_UNREADABLE = (ValueError, SyntaxError, RecursionError, MemoryError, yaml.YAMLError, tokenize.TokenError)

_FRONT_MATTER = re.compile(r"\A\s*---\n(.*?)^---$", re.DOTALL | re.MULTILINE)
_CRAMPED_HEADING = re.compile(r"(\A|\n\n)(#{1,6})(?=[^\W\d])")
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
_TABLE = re.compile(r"^.*\n(?=.*\|)[ \t|:]*-[ \t|:-]*$", re.MULTILINE)
_WIDE = "\u3000-\u9fff\uff00-\uffef"
_PROSE_SPELLINGS = (
    (r"\\([!-/:-@\[-`{-~])", r"\1"),  # escapes
    (r"_", "*"),  # the two marks of emphasis
    (r"<(\w+://[^\s>]+|[\w.+-]+@[\w.-]+)>", r"\1"),
    (r"\s+", " "),
    (r"^\[X\]", "[x]"),
    (r" ?([*|\[\]]) ?", r"\1"),
    (r"-{3,}|(?<=[|:])-+(?=[|:])", "---"),  # the line below a table's heading
    (r"""(\]\(\S+ )'([^']*)'\)""", r'\1"\2")'),  # a link's title
    (rf" (?=[{_WIDE}])|(?<=[{_WIDE}]) ", ""),  # these scripts are wrapped anywhere
)


def is_same(path: str, one: bytes | None, other: bytes | None) -> bool:
    """Whether two versions of a file differ only in their formatting. None is a missing file."""
    if one is None or other is None or one == other:
        return one == other
    return meaning(path, one) == meaning(path, other)


def meaning(path: str, content: bytes) -> str:
    """A text that is equal for all formattings of a file. The name's ending gives the language."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.hex()
    return content.hex() if "\0" in text else meaning_in(path.rpartition(".")[2], text)


@functools.lru_cache(maxsize=4096)
def meaning_in(language: str, text: str) -> str:
    """The meaning of `text`. In a language that is unknown here, only the ends of lines may differ."""
    text = trimmed(text)
    read = _READERS.get(language.lower(), str) if len(text) <= MAX_TEXT_BYTES else str
    try:
        return json.dumps(read(f"{text}\n"), sort_keys=True)
    except _UNREADABLE:
        return text


def markdown_meanings(text: str) -> list[object]:
    """The meaning of each block of a text, in order."""
    try:
        return list(json.loads(meaning_in("md", text)))
    except ValueError:
        return [text]


def trimmed(text: str) -> str:
    """`text` as the fixers of line ends, trailing spaces and a file's end leave it."""
    return "\n".join(line.rstrip(" \t\r") for line in text.split("\n")).rstrip("\n")


def trimmed_values(value: object) -> object:
    """Plain data whose texts of several lines are `trimmed`, since YAML shows those to such fixers."""
    if isinstance(value, dict):
        return {key: trimmed_values(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [trimmed_values(each) for each in value]
    return trimmed(value) if isinstance(value, str) and "\n" in value else value


def _json(text: str) -> object:
    try:
        return {"json": json.loads(text)}
    except ValueError:  # it may have comments
        return script_tokens.tokens(text)


def _yaml(text: str) -> object:
    """The events, in which an alias stays one word however much it stands for, and the comments."""
    resolver, events = yaml.resolver.Resolver(), []
    for event in yaml.parse(text, yaml.SafeLoader):
        said = [type(event).__name__, getattr(event, "anchor", None), getattr(event, "tag", None)]
        if isinstance(event, yaml.ScalarEvent):
            kind = resolver.resolve(yaml.ScalarNode, event.value, event.implicit)
            said += [kind, trimmed_values(event.value)]
        events.append(said)
    comments, end = [], 0
    tokens: Iterator[Any] = yaml.scan(text, yaml.SafeLoader)
    for token in tokens:
        comments += re.findall("#(.*)", text[end : token.start_mark.index])
        end = max(end, token.end_mark.index)
    return events, one_line(" ".join(comments))


def _python(text: str) -> object:
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    comments = sorted(one_line(token.string[1:]) for token in tokens if token.type == tokenize.COMMENT)
    with warnings.catch_warnings(action="ignore"):
        return _syntax(ast.parse(text)), comments


def _syntax(node: object) -> object:
    """A tree as plain data. Empty fields are left out, so that every version of Python gives the same."""
    if isinstance(node, list):
        runs = groupby(node, lambda each: isinstance(each, ast.Import | ast.ImportFrom))
        return [
            each
            for are_imports, run in runs
            for each in (sorted(_imports(list(run))) if are_imports else map(_syntax, run))
        ]
    if isinstance(node, ast.Expr) and isinstance(doc := getattr(node.value, "value", None), str):
        return one_line(doc)
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _syntax(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, fields]
    return node


def _imports(statements: list[ast.Import | ast.ImportFrom]) -> Iterator[str]:
    for each in statements:
        source = "." * each.level + (each.module or "") if isinstance(each, ast.ImportFrom) else ""
        yield from (f"{source} {name.name} {name.asname}" for name in each.names)


def _markdown(text: str) -> object:
    front_matter = _FRONT_MATTER.match(text)
    body = text[front_matter.end() :] if front_matter else text
    said: list[object] = [meaning_in("yaml", front_matter[1])] if front_matter else []
    heading = ""
    for token in markdown_blocks(_CRAMPED_HEADING.sub(r"\1\2 ", body.lstrip("\n"))):
        if token.type == "inline":
            said += _passages(token.content.rstrip(".,;:!") if heading else token.content)
        elif token.type in ("fence", "code_block"):
            said.append([token.info.strip(), _code(token.info, token.content)])
        elif token.type == "html_block":
            said.append(one_line(token.content))
        elif token.type == "list_item_open":  # formatters change bullets and numbers, and so join lists
            said.append(["step" if token.info else "item"])
        elif token.tag not in ("p", "ul", "ol"):
            said.append([token.tag, token.nesting])
        heading = token.tag if token.type == "heading_open" else ""
    return said


def markdown_blocks(text: str) -> "list[Token]":
    """The blocks of a text, each with its words as they were written."""
    return _block_parser().parse(text)


@functools.cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # imported late: most comparisons end at equal bytes

    # Without `reference`, a link's definition stays a paragraph, so that no word goes unseen.
    return MarkdownIt("commonmark", {"maxNesting": 200}).disable(["inline", "reference"])


def _passages(text: str) -> list[str]:
    """A paragraph, and the rows of a table that follows it at once. A row's outer bars are optional."""
    start = table.start() if (table := _TABLE.search(text)) else len(text)
    rows = (f"|{row.strip().strip('|')}|" for row in text[start:].splitlines())
    return [_prose(passage) for passage in (text[:start].strip(), *rows) if passage]


def _prose(text: str) -> str:
    parts = _CODE_SPAN.split(text)
    prose, spans = "\0".join(parts[::3]), parts[2::3]
    for pattern, replacement in _PROSE_SPELLINGS:
        prose = re.sub(pattern, replacement, prose)
    return "\0".join([prose, *map(one_line, spans)])


def _code(info: str, code: str) -> str:
    """Prettier and Ruff format code blocks too, and markdownlint takes out their tabs and `$ ` prompts."""
    language = re.split(r"[^\w]", info.strip())[0]
    return meaning_in(language, re.sub(r"(?m)^\$ ", "", code.replace("\t", " ")).lstrip("\n"))


_READERS: dict[str, Callable[[str], object]] = {
    "json": _json,
    **dict.fromkeys(("md", "markdown"), _markdown),
    **dict.fromkeys(("yml", "yaml"), _yaml),
    **dict.fromkeys(("py", "pyi", "python"), _python),
    **dict.fromkeys(script_tokens.LANGUAGES, script_tokens.tokens),
}
