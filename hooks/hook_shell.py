"""Splits a shell line into simple commands. It runs nothing, and takes any text, well-formed or not."""

import re

MAX_DEPTH = 32

_REDIRECTIONS = ("<<<", "<<-", "&>>", "<<", ">>", ">&", "<&", "&>", ">|", "<", ">")
_WORD_ENDS = " \t\r\n;&|()<>"
_PLAIN = re.compile(rf"""[^{_WORD_ENDS}'"\\$`]*""")
_PLAIN_IN_QUOTES = re.compile(r'[^"\\$`]*')
_PIECE = re.compile(
    r"(?:[ \t\r]|\\\n)*(?:(?P<nothing>#.*|\Z)|(?P<bracket>[()])|(?P<process>[<>]\()"
    rf"|(?P<redirection>(?=&?>|<))|(?P<operator>&&|\|[|&]|;;|[|&;\n])|(?P<word>{_PLAIN.pattern}))"
)
"""What comes next in a command. Of a word, it takes the part before any quote or expansion."""


class Simple:
    def __init__(self) -> None:
        self.words: list[str] = []
        self.redirections: list[str] = []
        self.stdin: list[str] = []  # here-documents and here-strings
        self.operator = ";"  # what joins it to the next command


def split(line: str, depth: int = 0) -> list[Simple]:
    """Commands inside `$(...)` and backticks come after the others."""
    reader = _Reader(line, depth)
    return reader.commands() + reader.nested


def split_outermost(line: str) -> list[Simple]:
    """Without the commands inside `$(...)` and backticks."""
    return _Reader(line, 0).commands()


class _Reader:
    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.nested: list[Simple] = []
        self.documents: list[tuple[Simple, str, bool]] = []

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def take(self, *tokens: str) -> str:
        if self.text.startswith(tokens, self.at):
            for token in tokens:
                if self.text.startswith(token, self.at):
                    self.at += len(token)
                    return token
        return ""

    def until(self, end: str) -> str:
        start, found = self.at, self.text.find(end, self.at)
        stop = len(self.text) if found < 0 else found
        self.at = stop + len(end)
        return self.text[start:stop]

    def run_of(self, characters: "re.Pattern[str]") -> str:
        run = found[0] if (found := characters.match(self.text, self.at)) else ""
        self.at += len(run)
        return run

    def commands(self, inside: bool = False) -> list[Simple]:
        found = [Simple()]
        brackets = 0
        while self.at < len(self.text) and (piece := _PIECE.match(self.text, self.at)):
            self.at, kind = piece.end(), piece.lastgroup
            if kind == "operator":
                if piece[kind] == "\n":
                    self.read_documents()
                else:
                    ended = found[-2] if len(found) > 1 and not found[-1].words else found[-1]
                    ended.operator = piece[kind]
                if found[-1].words or found[-1].redirections:
                    found.append(Simple())
            elif kind == "bracket":
                brackets += 1 if piece[kind] == "(" else -1
                if inside and brackets < 0:
                    break
                found.append(Simple())
            else:
                self.extend(found[-1], piece)
        return [command for command in found if command.words or command.redirections]

    def extend(self, command: Simple, piece: "re.Match[str]") -> None:
        if piece.lastgroup == "word":
            word = self.word(piece["word"])
            if word.isdigit() and (redirection := self.take(*_REDIRECTIONS)):
                self.redirect(command, word + redirection)
            else:
                command.words.append(word)
        elif piece.lastgroup == "redirection":
            self.redirect(command, self.take(*_REDIRECTIONS))
        elif piece.lastgroup == "process":
            command.words.append(self.substitution())

    def redirect(self, command: Simple, operator: str) -> None:
        while self.take(" ", "\t"):
            pass
        start = self.at
        target = self.word()
        if operator == "<<<":
            command.stdin.append(target)
        elif operator in ("<<", "<<-"):
            self.documents.append((command, target, self.text[start : self.at] == target))
        else:
            command.redirections.append(operator + target if operator[-1] == "&" else f"{operator} {target}")

    def read_documents(self) -> None:
        for command, end, expands in self.documents:
            lines = []
            while self.peek() and (line := self.until("\n")).strip() != end:
                lines.append(line)
            command.stdin.append("\n".join(lines))
            if expands and self.depth < MAX_DEPTH:
                body = _Reader(command.stdin[-1], self.depth + 1)
                body.quoted("")
                self.nested += body.nested
        self.documents = []

    def word(self, start: str = "") -> str:
        parts = [start]
        while (character := self.peek()) and character not in _WORD_ENDS:
            if plain := self.run_of(_PLAIN):
                parts.append(plain)
            elif self.take("'"):
                parts.append(self.until("'"))
            elif self.take("$'"):
                parts.append(self.escaped("'"))
            elif self.take('"', '$"'):
                parts.append(self.quoted('"'))
            elif self.take("\\"):
                parts.append(self.take(self.peek()).strip("\n"))
            else:
                parts.append(self.expansion())
        return "".join(parts)

    def quoted(self, end: str) -> str:
        parts = []
        while (character := self.peek()) and character != end:
            if character in "$`":
                parts.append(self.expansion())
            elif character == "\\" and (escape := self.take('\\"', "\\\\", "\\$", "\\`", "\\\n")):
                parts.append(escape[1].strip("\n"))
            else:
                parts.append(self.run_of(_PLAIN_IN_QUOTES) or self.take(character))
        self.at += 1
        return "".join(parts)

    def escaped(self, end: str) -> str:
        parts = []
        while self.peek() and not self.take(end):
            parts.append((self.take(f"\\{end}", "\\\\") or self.take(self.peek()))[-1])
        return "".join(parts)

    def expansion(self) -> str:
        if self.take("$(("):
            return f"$(({self.until('))')}))"
        if self.take("$("):
            return self.substitution()
        if self.take("`"):
            inner = self.escaped("`")
            self.nested += split(inner, self.depth + 1) if self.depth < MAX_DEPTH else []
            return "$(…)"
        return self.take(self.peek())

    def substitution(self) -> str:
        if self.depth < MAX_DEPTH:
            self.depth += 1
            inner = self.commands(inside=True)
            self.nested += inner
            self.depth -= 1
        return "$(…)"
