"""The tokens of JavaScript, CSS and their kin, without those that Prettier adds or takes away."""

import re
from collections.abc import Iterator

LANGUAGES = (
    *("jsonc", "json5", "js", "jsx", "mjs", "cjs", "javascript", "ts", "tsx", "mts", "cts"),
    *("typescript", "css", "scss", "less", "graphql", "gql", "html", "vue"),
)

_TOKEN = re.compile(
    r"""(?P<comment>//.*|/\*[\s\S]*?\*/)
    |(?P<string>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')
    |(?P<number>\#[\da-fA-F]{3,8}\b|(?:\d+\.?\d*|\.\d+)\w*)
    |[\w$]+|=>|[=!]==?|<=|&&|\|\||\?\?|\?\.|\*\*|\S""",
    re.VERBOSE,
)
_TEMPLATE_TEXT = re.compile(r"[`}](?:\\.|[^\\`])*?(?:`|\$\{)", re.DOTALL)
_REGEX = re.compile(r"/(?![/*>])(?:\\.|[^/\\\n])+/")
_JSX_SPACE = re.compile(r"""\{(["']) \1\}""")
# From the loosest to the tightest.
_OPERATORS = (
    *(",", "= => ? : yield", "|| ??", "&&", "|", "^", "&", "== != === !==", "< > <= in instanceof as"),
    *("+ -", "* / %", "**", "! await typeof new", ". ?. ( ["),
)
_BINDING = {operator: rank for rank, row in enumerate(_OPERATORS, 1) for operator in row.split()}
_BEFORE_A_VALUE = ("return", "throw", "default", "async", "{", "}", ";", "")
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


def tokens(text: str) -> list[str]:
    found = _without_idle_brackets(list(_scan(_JSX_SPACE.sub(" ", text))))
    kept: list[str] = []
    for token, following in zip(found, [*found[1:], ""], strict=False):
        is_last_comma = token == "," and (following in _CLOSING or following.startswith("//"))
        is_first_bar = token == "|" and kept[-1:] in (["="], [":"])
        if following == ":" and re.fullmatch(r'"[\w$]+"', token):
            kept.append(token[1:-1])
        elif not (token == ";" or is_last_comma or is_first_bar):
            kept.append(token)
    return kept


def _scan(text: str) -> Iterator[str]:
    """The text of a template and a regular expression are one token each, since their spaces count."""
    at, last, in_template = 0, "", list[bool]()  # for each open brace, whether a template opened it
    while token := _TOKEN.search(text, at):
        if token[0] == "{":
            in_template.append(False)
        resumes = token[0] == "}" and bool(in_template) and in_template.pop()
        whole = _TEMPLATE_TEXT.match(text, token.start()) if resumes or token[0] == "`" else None
        if whole and whole[0].endswith("{"):
            in_template.append(True)
        if last in ("(", "=", ",", ":", "[", "!", "&&", "||", "return"):
            whole = whole or _REGEX.match(text, token.start())
        at, last = (whole or token).end(), whole[0] if whole else _spelt(token)
        yield last


def _spelt(token: re.Match[str]) -> str:
    if token["string"]:
        return '"' + re.sub(r"""\\(["'])|(\\.)""", r"\1\2", token[0][1:-1]) + '"'
    if token["number"]:
        return re.sub(r"^0(?=\.)|\.0*$|(\.\d*[1-9])0+$", r"\1", token[0].lower())
    return " ".join(token[0].split()) if token["comment"] else token[0]


def _without_idle_brackets(found: list[str]) -> list[str]:
    """Drop the round brackets without which the operators would bind just the same."""
    kept: list[str] = []
    opened: list[tuple[int, int]] = []  # where each open bracket is, and the loosest operator within it
    for token, following in zip(found, [*found[1:], ""], strict=False):
        if token in _CLOSING and opened:
            start, loosest = opened.pop()
            before = kept[start - 1] if start else ""
            if kept[start] == "(" and _is_idle(before, kept[start + 1 : start + 2], loosest, following):
                del kept[start]
                if opened:
                    opened[-1] = opened[-1][0], min(opened[-1][1], loosest)
                continue
        elif opened and token in _BINDING and not (token == "," and following == ")"):
            opened[-1] = opened[-1][0], min(opened[-1][1], _BINDING[token])
        if token in _OPENING:
            opened.append((len(kept), len(_OPERATORS)))
        if (token, following) != (",", ")"):
            kept.append(token)
    return kept


def _is_idle(before: str, first: list[str], loosest: int, following: str) -> bool:
    is_call = before not in _BINDING and before not in _BEFORE_A_VALUE and not before.endswith("${")
    if is_call or not first:
        return False
    left = 1 if before in _OPENING else _BINDING.get(before, 1)
    is_nested_choice = left == loosest == _BINDING["?"]
    return first == ["<"] or ((loosest > left or is_nested_choice) and loosest >= _BINDING.get(following, 0))
