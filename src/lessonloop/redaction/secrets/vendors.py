"""Vendors' tokens, by Kingfisher's maintained rules. Only its scanner is used, which never calls out."""

from collections.abc import Iterator
from functools import cache

from kingfisher_sdk import Rules, Scanner

from lessonloop.core.state import download_cache
from lessonloop.redaction.secrets.values import fills_a_slot
from lessonloop.redaction.spans import Span

# These take in whole blocks, or run from a cut-off key to the end of the next. Our own rules do their work.
_TOO_WIDE = {"betterleaks.private-key", "betterleaks.kubernetes-secret-yaml"}
# Some rules take more than linear time, so a long text is scanned in overlapping parts.
_STEP, _OVERLAP = 16_000, 2_000


def vendor_tokens(text: str) -> Iterator[Span]:
    # One byte for each character, so that its offsets are ours. No token holds anything but ASCII.
    content = text.encode("ascii", errors="replace").replace(b"\0", b" ")
    for offset in range(0, len(content), _STEP):
        for finding in _scanner().scan(content[offset : offset + _STEP + _OVERLAP]):
            start, end = (offset + finding.location[edge] for edge in ("start_offset", "end_offset"))
            if finding.visible and finding.rule_id not in _TOO_WIDE and _is_real(text[start:end]):
                yield Span(start, end, "secret")


def _is_real(value: str) -> bool:
    value = value.strip("\"'")
    if "://" in value:
        return False  # The rules for URLs hide the password alone, and keep the address.
    return fills_a_slot(value.rpartition(":")[2] or value)


@cache
def _scanner() -> Scanner:
    return Scanner(Rules(cache_dir=download_cache() / "secret-rules"))
