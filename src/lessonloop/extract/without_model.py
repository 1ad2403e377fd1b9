"""What code alone can propose, when there is no model to ask."""

import re
from collections.abc import Iterator

import msgspec

from lessonloop.core.shell import shell_commands
from lessonloop.core.text import clip, head, one_line
from lessonloop.evidence.failures import telling_line
from lessonloop.extract.digest import Entry, entries_of
from lessonloop.extract.extraction import Extraction
from lessonloop.extract.grounding import is_dictated
from lessonloop.extract.proposing import BLANK_PROPOSAL, from_note, keep_proposal, scope_of, trigger_of
from lessonloop.lessons.lesson import Provenance
from lessonloop.proposal import Proposal

_RISKY_WORD = re.compile(
    r"--(?:no-verify|no-gpg-sign|force|insecure|break-system-packages)\b|(?:^|/)sudo$|://"
)
_RISKY_GIT_FLAGS = {"add": "f", "push": "f", "commit": "n"}
_SHELLS = {"sh", "bash", "zsh", "dash"}


def propose_without_model(extraction: Extraction) -> None:
    """Propose what code alone can: notes, and failures with a safe fix. The rest stays pending."""
    pending = extraction.moments.pending("note", "failure", "detour")
    with extraction.store.transaction():
        for entry in entries_of(extraction.moments, pending):
            if entry.stored.kind == "note":
                keep_proposal(extraction, from_note(entry), [entry], by_model=False)
            elif entry.stored.kind == "detour" and not is_dictated(entry.moment):
                proposal = _from_detour(entry)
                if proposal.right and not _has_risky_fix(proposal):
                    keep_proposal(extraction, proposal, [entry], by_model=False)


def _from_detour(entry: Entry) -> Proposal:
    """Build a known case, with no model, from a failure and the command that put it right."""
    moment, trigger = entry.moment, trigger_of(entry.moment, with_remedy=True)
    error, remedy = telling_line(moment.text), trigger.instead or trigger.fix
    advice = f"run `{_short(remedy)}` " + ("instead" if trigger.instead else "and try again")
    return msgspec.structs.replace(
        BLANK_PROPOSAL,
        summary=f'When `{_short(trigger.call)}` fails with "{_short(error)}", {advice}.',
        destination="known-case",
        destination_reason="The failure names itself when it comes back, and its fix is a command.",
        what_happened=f"`{trigger.call}` failed: {error}",
        should_have=f"Run `{remedy}` " + ("in its place." if trigger.instead else "first."),
        pattern="failure with a known fix",
        misread_signal=error,
        correction_kind="environment",
        quote=error,
        provenance=Provenance(scope_of(moment), "detour", "verified", None, (moment.signature,)),
        task=moment.task,
        wrong=trigger.call,
        right=remedy,
        trigger=trigger,
    )


def _short(text: str) -> str:
    return clip(head(one_line(text), 110), 112)


def _has_risky_fix(proposal: Proposal) -> bool:
    """Whether the fix switches a check off or fetches code. That works, but takes a skeptic to judge."""
    return bool(set(_risks_in(proposal.right)) - set(_risks_in(proposal.wrong)))


def _risks_in(line: str) -> Iterator[str]:
    """Name each way in which a shell line forces something, hides a failure or runs fetched code."""
    for command in shell_commands(line):
        words, program = command.words, command.program.rpartition("/")[2]
        yield from (risk for word in words for risk in _RISKY_WORD.findall(word))
        letters = "".join(word for word in words if re.fullmatch(r"-\w+", word))
        if "git" in words:
            yield from (
                f"git {verb}" for verb, flag in _RISKY_GIT_FLAGS.items() if verb in words and flag in letters
            )
        if command.is_piped_into and program in _SHELLS:
            yield "| sh"
        if command.follows == "||" and program in ("true", ":"):
            yield "|| true"
        for script in (
            *command.stdin,
            *(word for word in words if re.search(r"[\s|]", word)),
        ):  # as for `sh -c`
            if len(script) < len(line):
                yield from _risks_in(script)
