"""`python -m benchmarks proofs`: takes chosen themes of a kept team to the gate, side by side.

`propose` takes its themes in turn, which is too slow where each turn of each run is written out.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks._measure import Row, show_table
from benchmarks.lesson_yield.funnel import Stage, of_theme
from benchmarks.lesson_yield.model import open_api
from benchmarks.lesson_yield.records import case_kind, read_ledger
from benchmarks.lesson_yield.report import show_rows
from benchmarks.lesson_yield.team import COULD_NOT_RUN, Team
from tests.support.environment import replaced_environment

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_DAY = 60
_SET_ASIDE = {"state": "rejected", "rejection": {"sessions": 10**6, "reason": "Another theme is measured."}}
# A replay has no prompt cache, so each turn is charged in full.
_BUDGET = {"run": 20, "pull_request": 200, "week": 1000}


@click.command()
@click.argument("kept", type=_FOLDER)
@click.argument("themes", nargs=-1, required=True)
@click.option("--answers", type=_FOLDER, required=True, help="For requests and answers.")
@click.option(
    "--keep", type=_FOLDER, help="Build the scratch teams in this new folder, and leave them there."
)
def command(kept, themes, answers, keep):
    """Draft, try and gate THEMES of the team that `yield --keep KEPT` left, with agent runs."""
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        stack.enter_context(replaced_environment(folder / "benchmark"))
        model = stack.enter_context(open_api(answers, wait=True))
        with ThreadPoolExecutor(len(themes)) as pool:
            found = list(pool.map(lambda name: _prove(kept, name, Team(folder / name, model, name)), themes))
    rows = [(one["id"], case_kind(one), outcome.stage.title, outcome.reason) for one, outcome, _ in found]
    show_rows("Themes", ("Lesson", "Case", "Furthest stage", "Why it stopped"), rows)
    tried = [
        end.stage
        for one, end, _ in found
        if case_kind(one) == "agent" and end.stage >= Stage.PASSED_THEIR_TRIAL
    ]
    proven = tried.count(Stage.PROVEN)
    what = f"agent cases that passed their trial and were proven: {proven} of {len(tried)}"
    misses = show_table("Targets", [Row(what, 100 * proven / max(len(tried), 1), "%", at_least=50)])
    outages = [outage for *_, own in found for outage in own]
    if outages:
        print("\n### Could not run\n", *(f"- {outage}" for outage in outages), sep="\n")
    raise click.exceptions.Exit(COULD_NOT_RUN if outages else int(bool(misses)))


def _prove(kept, name, team):
    ci = team.ci
    ci.git("clone", "--mirror", "--shared", kept / "remote.git", team.remote)
    ci.git("clone", "--shared", team.remote, ".")
    ledger = read_ledger(ci)
    if name not in ledger.get("themes", {}):
        raise click.UsageError(f"The ledger in {kept} has no theme `{name}`.")
    member = next(iter(ledger["themes"][name]["members"]))
    for other in ledger["themes"].keys() - {name}:
        ledger["themes"][other] |= _SET_ASIDE | {"draft": None, "covered_by": ""}
    team.replace_ledger(ledger)
    team.lay_out(budget=_BUDGET)
    team.day = _DAY
    team.prove()
    theme = next(one for one in team.records.themes.values() if member in one.get("members", {}))
    return theme, of_theme(team.records, theme), team.records.outages
