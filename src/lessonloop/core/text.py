"""Small pure helpers for text that several steps show or send."""

import re
import unicodedata

BYTES_PER_TOKEN = 4


def one_line(text: str) -> str:
    return " ".join(text.split())


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, keeping the start."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def slug(text: str, limit: int = 48) -> str:
    """A name that is safe as a path, a ref and a shell word, whatever `text` holds. May be empty."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall(r"[a-z0-9]+", plain))
    return words if len(words) <= limit else words[: limit + 1].rsplit("-", 1)[0][:limit]


def fenced(text: str, language: str = "text") -> str:
    """`text` as a Markdown code block that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def head(text: str, limit: int) -> str:
    """The start of `text`, cut between words, since the redactor may not recognise half a secret."""
    if len(text) <= limit:
        return text
    end = limit
    while end and text[end].isascii() and not text[end].isspace():
        end -= 1
    return text[:end] + "…"


def start_and_end(text: str, limit: int) -> str:
    """`text` without its middle, cut between words as `head` cuts."""
    if len(text) <= limit:
        return text
    return f"{head(text, limit // 2)}\n{head(text[-limit // 2 - 1 :][::-1], limit // 2)[::-1]}"
