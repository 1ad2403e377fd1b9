"""How far each moment, stated lesson and theme got, and why it went no further."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from benchmarks.lesson_yield.records import state_of, waits_for_an_agent

NEEDS_AN_AGENT = "needs an agent run"


class Stage(IntEnum):
    SESSIONS = 0
    MOMENTS = 1
    READ_BY_THE_MODEL = 2
    LESSONS_STATED = 3
    KEPT_BY_THE_SKEPTIC = 4
    PROPOSED = 5
    SHARED = 6
    THEMES = 7
    REACHED_THE_DRAFTER = 8
    PASSED_THEIR_TRIAL = 9
    ON_A_BRANCH = 10
    PROVEN = 11

    @property
    def title(self):
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, order=True)
class Outcome:
    stage: Stage
    """The furthest that was reached."""
    reason: str = ""


@dataclass(frozen=True)
class Level:
    stage: Stage
    count: int
    losses: Counter
    """What reached this stage and not the next, by reason."""


def of_moment(moment):
    if moment.state != "done":
        what = "flow" if moment.kind == "flow" else "moment"
        return Outcome(Stage.MOMENTS, moment.reason or f"the {what} still waited for the model")
    if moment.statement:
        return Outcome(Stage.LESSONS_STATED)
    # A flow's reason is in the model's own words, so no two would be grouped.
    return Outcome(
        Stage.READ_BY_THE_MODEL,
        f"a flow that gave no skill: {moment.reason}" if moment.kind == "flow" else moment.reason,
    )


def of_statement(records, statement):
    match statement.state:
        case "drafted":
            return Outcome(Stage.LESSONS_STATED, "still waited for the skeptic, or for a second session")
        case "approved":
            return Outcome(Stage.KEPT_BY_THE_SKEPTIC, "still waited for one of a day's places")
        case "waiting":
            return Outcome(Stage.PROPOSED, "`share` did not send it")
        case "shared":
            theme = records.theme_of(statement)
            return (
                of_theme(records, theme) if theme else Outcome(Stage.SHARED, "`propose` did not take it in")
            )
    return Outcome(Stage.LESSONS_STATED, statement.reason or statement.state)


def of_theme(records, theme):
    state, reason = state_of(theme), theme.get("reason") or "`propose` stopped before its turn"
    if state == "open":
        return _of_branch(records.reports.get(theme["id"]))
    if state == "ready":
        return Outcome(Stage.PASSED_THEIR_TRIAL, reason)
    if waits_for_an_agent(theme) and not records.agent_runs:
        return Outcome(Stage.REACHED_THE_DRAFTER, NEEDS_AN_AGENT)
    return Outcome(
        Stage.REACHED_THE_DRAFTER if state in ("failed", "not-needed") or "draft" in theme else Stage.THEMES,
        reason,
    )


def _of_branch(report):
    if not report:
        return Outcome(Stage.ON_A_BRANCH, "`gate` gave no report")
    refusals = [
        f"{one['verdict']}: {one['message']}" for one in report["lessons"] if one["verdict"] != "proven"
    ]
    refusals += [f"{one['code']}: {one['message']}" for one in report["findings"] if one["refuses"]]
    if refusals or not report["lessons"]:
        return Outcome(Stage.ON_A_BRANCH, refusals[0] if refusals else "`gate` found no lesson to prove")
    return Outcome(Stage.PROVEN)


def of_known(records, lesson, statements):
    """`statements` are those that say this known lesson."""
    if statements:
        return max(of_statement(records, statement) for statement in statements)
    if not lesson.places:
        return Outcome(Stage.SESSIONS, "never stated, and it has no place to look at")
    times = set().union(*(place.times_nearby() for place in lesson.places))
    # A flow has only the time of its first call, which says little about where it is.
    near = [of_moment(one) for one in records.moments if one.time in times and one.kind != "flow"]
    if not near:
        return Outcome(Stage.SESSIONS, "never stated: no moment was captured near its place")
    fates = Counter(outcome.reason or "cited for another lesson" for outcome in near)
    listed = "; ".join(f"{reason} ({count})" for reason, count in fates.most_common())
    stage = min(max(near).stage, Stage.READ_BY_THE_MODEL)
    return Outcome(stage, f"never stated. Captured near its place: {listed}")


def levels(records):
    empty = Counter({"no moment was captured in it": records.sessions - records.sessions_with_moments})
    moments = [of_moment(moment) for moment in records.moments]
    statements = [of_statement(records, statement) for statement in records.statements]
    themes = [of_theme(records, theme) for theme in records.themes.values()]
    found = [Level(Stage.SESSIONS, records.sessions, +empty)]
    for stage in list(Stage)[1:]:
        outcomes = moments if stage < Stage.LESSONS_STATED else statements if stage < Stage.THEMES else themes
        losses = Counter(_heading(one.reason) for one in outcomes if one.stage == stage != Stage.PROVEN)
        if stage == Stage.SHARED:
            losses["joined another's theme"] = sum(one.stage > stage for one in statements) - len(themes)
        found.append(Level(stage, sum(one.stage >= stage for one in outcomes), +losses))
    return found


def _heading(reason):
    """For display only: a reason without the details that follow its first colon or line."""
    return re.split(r": |\n", reason, maxsplit=1)[0]
