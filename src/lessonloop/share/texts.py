"""Every text in a proposal, found by walking the record, so that a new field cannot leave unseen."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from lessonloop.extract.drafts import SET_BY_CODE, within_limits
from lessonloop.extract.texts import rewrite, text_places
from lessonloop.records.proposal import Proposal


def plain(proposal: Proposal) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(proposal))
    return fields


def labelled(value: object, label: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from labelled(inner, f"{label}.{name}" if label else name)
    elif isinstance(value, list):
        for inner in value:
            yield from labelled(inner, label)
    else:
        yield label, value


def free_text(proposal: Proposal) -> str:
    texts = [holder[key] for holder, key in text_places(plain(proposal), SET_BY_CODE)]
    return "\n".join([*texts, *(proposal.guard.match if proposal.guard else ())])


def redacted(proposal: Proposal, redact: Callable[[list[str]], list[str]]) -> Proposal:
    fields = plain(proposal)
    rewrite(fields, redact, SET_BY_CODE)
    return within_limits(fields)
