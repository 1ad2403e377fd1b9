"""Changing every text in a record at once, as a redactor needs for consistent placeholders."""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any


def rewrite(plain: Any, change: Callable[[list[str]], Sequence[str]], keep: Container[str] = ()) -> None:
    """`plain` is decoded JSON, and is changed in place. `keep` names the fields that code has set."""
    places = list(text_places(plain, keep))
    for (holder, key), text in zip(places, change([holder[key] for holder, key in places]), strict=True):
        holder[key] = text


def text_places(plain: Any, keep: Container[str]) -> Iterator[tuple[Any, Any]]:
    """Each text in `plain`, as its list or mapping and its key there."""
    for key, value in plain.items() if isinstance(plain, dict) else enumerate(plain):
        if isinstance(value, str | list | dict) and key not in keep:
            yield from [(plain, key)] if isinstance(value, str) else text_places(value, keep)
