"""Writes a Markdown paragraph's emphasis and tables as Prettier does."""

import re

from rich.cells import cell_len

_MARKS = re.compile(
    r"(?P<ticks>`+).+?(?P=ticks)|\\.|\]\(\S+\)|<[^<>\s]+>|\w+://\S*[^\s*_]"  # taken as they are
    r"|(?<![^\s>])[*_](?!\S)|(?<=[^\W_])_+(?=[^\W_])"  # no marks: alone, or inside a word
    r"|(?<![\w*/.])(?P<mark>\*{2,3}(?![*/])|\*(?![*/._])|_(?!_)|__(?!\w+__))(?!\s)"
    r"(?P<words>(?:`[^`]*`|[^`])+?)(?<![\s/\\])(?!(?<=[_*])\*(?!\*))(?P=mark)(?![\w*])"
    r"|(?P<stray>[*_])",
    re.DOTALL,
)
_EMPHASIS = {1: "_{}_", 2: "**{}**", 3: "**_{}_**"}
_TABLE = re.compile(r"^( *)\|.*\|\n\1\|(?: *:?-+:? *\|)+(?:\n\1\|.*\|)*$", re.MULTILINE)
_BAR = re.compile(r"(?<!\\)\|")


def tidy_paragraph(text: str) -> str:
    return _TABLE.sub(_aligned, _MARKS.sub(_mark, text))


def _mark(found: re.Match[str]) -> str:
    """A glob's stars and the ends of `__init__` are escaped, or Prettier would rewrite them as emphasis."""
    if found["mark"]:
        return _EMPHASIS[len(found["mark"])].format(_MARKS.sub(_mark, found["words"]))
    return f"\\{found[0]}" if found["stray"] else found[0]


def _aligned(table: re.Match[str]) -> str:
    rows = [[cell.strip() for cell in _BAR.split(line)[1:-1]] for line in table[0].split("\n")]
    if len(set(map(len, rows))) > 1:
        return table[0]
    columns = [_column(*column) for column in zip(*rows, strict=True)]
    lines = [f"{table[1]}| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return "\n" * bool(table.start() and not table[1]) + "\n".join(lines)


def _column(heading: str, rule: str, *cells: str) -> list[str]:
    width = max(3, *map(cell_len, (heading, *cells)))

    def padded(cell: str) -> str:
        room = width - cell_len(cell)
        left = 0 if rule[-1] != ":" else room // 2 if rule[0] == ":" else room
        return " " * left + cell + " " * (room - left)

    return [padded(heading), rule[0] + "-" * (width - 2) + rule[-1], *map(padded, cells)]
