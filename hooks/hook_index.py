"""Looks before parsing: which rules could match a payload at all.

`lessonloop sync` lists the words that each rule's patterns need. Most payloads lack them for every rule,
and then the hook ends without having imported `json` or `re`.
"""

import marshal

from hook_base import CACHE, RULES, Clone, attempt, exists, read, replace, system

Needs = list[list[bytes]]
"""One word of each inner list must be there."""
Index = dict[str, tuple[Needs, Needs, bool]]
"""By each rule's file name, what it needs of the tool's name and of the text, and whether it has a step."""

FORMAT = 2
MAX_TOOL_NAME = 200


def candidates(clone: Clone, kind: str, payload: bytes, start: bytes) -> list[str]:
    """The file names of the rules whose words all occur in `payload` after `start`."""
    at = payload.find(start)
    if at < 0:
        return []
    tools = b" ".join([part[:MAX_TOOL_NAME] for part in payload.split(b'"tool_name"')[1:]]).lower()
    text = payload[at + len(start) :].lower().translate(None, b"\\\"'")  # as the shell drops its quotes
    if len(text) > 16 * 1024:
        text = b" ".join(set(text.split()))
    index = _index(f"{clone.root}/{RULES}/{kind}", kind)
    return [
        name for name, (of_tool, of_text, _) in index.items() if _has(tools, of_tool) and _has(text, of_text)
    ]


def guards_with_steps(clone: Clone) -> list[str]:
    """The file names of the guards that require a step, as the guard hook found them before the call."""
    names = read(f"{CACHE}/guards.steps").decode(errors="replace").splitlines()
    return [name for name in names if exists(f"{clone.root}/{RULES}/guards/{name}")]


def _has(text: bytes, needs: Needs) -> bool:
    for words in needs:
        for word in words:
            if text.find(word) >= 0:
                break
        else:
            return False
    return True


def _index(folder: str, kind: str) -> Index:
    cache_name = f"{kind}.index"
    stamps = _stamps(folder)
    known, needs = _cached(cache_name) if stamps else ({}, {})
    if known == stamps:
        return needs
    from hook_rules import needs_of

    needs = {
        name: needs[name] if known.get(name) == stamps[name] else needs_of(f"{folder}/{name}")
        for name in sorted(stamps)
    }
    with_steps = "\n".join(name for name, (_, _, has_step) in needs.items() if has_step)
    attempt(lambda: replace(CACHE, f"{kind}.steps", with_steps.encode()))
    attempt(lambda: replace(CACHE, cache_name, marshal.dumps((FORMAT, stamps, needs))))
    return needs


def _cached(cache_name: str) -> tuple[dict[str, int], Index]:
    try:
        cached_format, stamps, needs = marshal.loads(read(f"{CACHE}/{cache_name}"))
    except (EOFError, ValueError, TypeError):
        return {}, {}
    return (stamps, needs) if cached_format == FORMAT else ({}, {})


def _stamps(folder: str) -> dict[str, int]:
    """A number for each rule file that changes whenever the file does."""
    stamps = {}
    try:
        entries = system.scandir(folder)
    except OSError:
        return {}
    for entry in entries:
        try:
            if entry.name.endswith(".json") and entry.is_file():
                found = entry.stat()
                stamps[entry.name] = hash((found.st_mtime_ns, found.st_ctime_ns, found.st_size))
        except OSError:  # git is replacing it
            continue
    return stamps
