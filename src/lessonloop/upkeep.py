"""What today's checks say against merged lessons. It blocks no change: `audit` and `doctor` show it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lessonloop.core.files import is_within
from lessonloop.core.shell import shell_commands
from lessonloop.evidence.harm import DISPOSABLE, harm_in, removed_by
from lessonloop.evidence.hiding import hiding_in
from lessonloop.lessons.case import Case
from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.lesson import KnownCase
from lessonloop.lessons.screening import screen
from lessonloop.lessons.tokens import TokenCount

_HEAVIEST = 3


def faults_of_merged(catalog: Catalog, codebase: Codebase, token_limit: int) -> dict[str, list[str]]:
    """By lesson, why the gate would refuse it today before running anything."""
    faults: dict[str, list[str]] = defaultdict(list)
    for name, lesson in catalog.lessons.items():
        cases = catalog.cases.get(name, [])
        refusals = (one for one in screen(lesson, cases, codebase) if one.refuses)
        faults[name] += [f"{one.message} {one.remedy}".strip() for one in refusals]
        if isinstance(lesson.meta, KnownCase):
            faults[name] += _faults_of_advice(lesson.meta, cases, codebase)
    for words, tokens in TokenCount(codebase).shares(list(catalog.lessons.values())).items():
        total = left = sum(tokens.values())
        for name in sorted(tokens, key=tokens.__getitem__, reverse=True)[:_HEAVIEST]:
            if left > token_limit:
                cause = f"It is {tokens[name]:,} of {total:,} {words}; {token_limit:,} are allowed."
                faults[name].append(f"{cause} Shorten it, retire it, or narrow its `paths`.")
            left -= tokens[name]
    return {name: found for name, found in faults.items() if found}


def _faults_of_advice(known: KnownCase, cases: Sequence[Case], codebase: Codebase) -> Iterator[str]:
    """The flaws that can be read off a known case's command. A run finds more."""
    command = known.fix or known.instead
    if harm := harm_in(command):
        yield f"{harm}."
    # A further command may make the files again, which only a run could show.
    for lost in removed_by(command) if len(shell_commands(command)) == 1 else ():
        if not DISPOSABLE.search(lost) and any(
            is_within(path, posixpath.normpath(lost)) for path in codebase.paths
        ):
            yield f"Its advice deletes or empties `{lost}`, which git tracks."
    for repro in (case.spec.repro for case in cases if known.instead):
        # The pattern stands in for the error, which only a run could show.
        if repro and (how := hiding_in(repro.fails, known.error, known.instead)):
            yield f"Its `instead` hides the failure: it {how}."
