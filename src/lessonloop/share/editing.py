"""An author's edit of a proposal."""

import click

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile, Failure
from lessonloop.core.keys import choose
from lessonloop.core.terminal import progress, warn
from lessonloop.records.proposal import Proposal
from lessonloop.redaction.redactor import Redactor
from lessonloop.share.texts import plain, redacted

_FIXED = ("format", "id", "sessions")


def edit_proposal(proposal: Proposal, redactor: Redactor) -> Proposal:
    """An edit is redacted too. One that cannot be used goes back to the editor as it was left."""
    text = yamlfile.encode({name: value for name, value in plain(proposal).items() if name not in _FIXED})
    while True:
        try:
            text = click.edit(text, require_save=False, extension=".yaml") or ""
            edited = _parse(text, proposal)
            if edited == proposal:
                return proposal
            progress("Redacting the edit...")
            return redacted(edited, redactor.for_team)
        except (Failure, click.ClickException) as problem:
            warn(str(problem))
        if choose("edit again", "undo the edit") != "edit again":
            return proposal


def _parse(text: str, original: Proposal) -> Proposal:
    if not text.strip():
        raise BadFile("the proposal", "it is empty.", "To remove it, undo the edit and drop it.")
    fixed = yamlfile.encode({name: plain(original)[name] for name in _FIXED})
    return yamlfile.decode("the proposal", f"{text}\n{fixed}", Proposal)
