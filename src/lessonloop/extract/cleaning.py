"""Makes items fit for a model: paths relative to the repository, and no secrets."""

import functools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from lessonloop.extract.job import Job
from lessonloop.extract.texts import rewrite
from lessonloop.redaction.words import is_ordinary
from lessonloop.store.items import Item
from lessonloop.transcripts.failures import signature
from lessonloop.transcripts.moment import Moment

_TEXTS = ("text", "cwd", "task", "pasted", "said_before", "signature", "call", "fix", "instead")
_ASKS_FOR_A_SECRET = re.compile(r"pass(?:word|phrase|code)|secret|token|api.?key", re.IGNORECASE)


def clean(job: Job, items: Sequence[Item], context: Sequence[str] = ()) -> list[Item]:
    """Texts are redacted whole and together: a cut secret, or one seen without its label, would escape.

    A secret in `context` is hidden in the items too.
    """
    plain = [json.loads(msgspec.json.encode(item.moment)) for item in items]
    texts = [{name: moment[name] for name in _TEXTS if moment.get(name)} for moment in plain]
    for item, fields in zip(items, texts, strict=True):
        rewrite(fields, functools.partial(_relative, _roots(item.moment.cwd, job.repo.root)))
        for call in filter(None, (fields.get("call"), fields.get("instead"))):
            call["input"] = _labelled(call["input"])
    answers = [f"password: {item.moment.text.strip()}" for item in items if _hands_over(item.moment)]
    rewrite([texts, answers, list(context)], job.redactor.all_for_model)
    moments = (msgspec.convert(moment | fields, Moment) for moment, fields in zip(plain, texts, strict=True))
    return [Item(item.id, item.kind, _signed(moment)) for item, moment in zip(items, moments, strict=True)]


def _hands_over(moment: Moment) -> bool:
    """One word in answer to "What is the password?" has its label in the question."""
    word = moment.text.strip(" \n.!")
    if len(word.split()) != 1 or not word.isascii() or not _ASKS_FOR_A_SECRET.search(moment.said_before):
        return False
    return not is_ordinary(word)


def _labelled(fields: dict[str, str]) -> dict[str, str]:
    """In a tool that we do not know, only its field's name may tell that a value is a password."""
    if fields.keys() & {"command", "file_path"} or fields.keys() <= {"all fields"}:
        return fields
    return {"all fields": json.dumps(fields, ensure_ascii=False)}


def _signed(moment: Moment) -> Moment:
    """A signature of the raw error could hold a secret, in a shape that the redactor no longer knows."""
    if not (moment.signature and moment.call):
        return moment
    return msgspec.structs.replace(moment, signature=signature(moment.call.tool, moment.text))


@functools.lru_cache(maxsize=256)
def _roots(cwd: str, own: Path) -> re.Pattern[str]:
    """This clone, and the work tree that the session ran in, which may be another or gone."""
    folders = [Path(cwd), *Path(cwd).parents] if os.path.isabs(cwd) else []
    theirs = next((str(folder) for folder in folders if os.path.lexists(folder / ".git")), cwd)
    roots = sorted({str(own), theirs} - {"", ".", "/"}, key=len, reverse=True)
    either = "|".join(re.escape(root) for root in roots if root == str(own) or re.match(r"/|\w:", root))
    return re.compile(
        rf"(?<![\w.])(?:{either})(?:/\.claude/worktrees/[\w.-]+)?(?:([/\\](?=[\w.@]))|(?![\w-]|\.\w))"
    )


def _relative(roots: re.Pattern[str], texts: list[str]) -> list[str]:
    return [roots.sub(lambda found: "" if found[1] else ".", text) for text in texts]
