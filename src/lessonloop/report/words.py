"""The report's figures as words, so that the terminal and the page say the same."""

from lessonloop.core.terminal import count
from lessonloop.report.activity import MIN_SESSIONS, MIN_WEEKS
from lessonloop.report.figures import DAYS_BEFORE
from lessonloop.report.model import Audit, LessonRecord, Rate, Report, ReviewTime, Spend, TrustRecord, Window

_UNKNOWN = "not known"
NO_TREND = (
    f"Too little data for a trend: it takes {MIN_WEEKS} weeks with at least {MIN_SESSIONS} sessions each."
)
NO_THEMES = "No mistake has come up in more than one session."
NO_LESSONS = "The default branch has no lessons."
REPEATS = (
    f"Sessions that made the lesson's mistake: of all in the {DAYS_BEFORE} days before it merged, "
    "and of those that had it loaded since it last changed."
)
HISTORY = "`lessonloop report --lesson ID` shows a lesson's history, and how to revert it."
EFFECTS = {
    "fewer": "fewer repeats",
    "recurs": "still recurs",
    "unclear": "no clear change",
    "too-few": "too few sessions",
}


def basis(report: Report) -> str:
    """Say which days and whose sessions the figures come from."""
    whose = "on this laptop" if report.scope == "laptop" else f"shared by {count(report.laptops, 'laptop')}"
    said = f"{report.since} to {report.day}: {count(report.sessions, 'session')} {whose}."
    if report.sessions or report.missing:
        return said
    said += " Older sessions are not counted."
    if report.laptops:
        return said
    return f"{said} Counts come from `lessonloop install`, then `extract`; the team's also need `share`."


def number(value: int | None) -> str:
    return _UNKNOWN if value is None else f"{value:,}"


def per_session(rate: Rate) -> str:
    return "-" if rate.per_session is None else f"{rate.per_session:.2f}"


def change(window: Window) -> str:
    now, before, earlier = window.now, window.before, f"the {window.days} days before"
    if now.per_session is None:
        return f"too little data: {now.sessions} of the {MIN_SESSIONS} sessions needed"
    if before.per_session is None:
        return f"too few sessions in {earlier} to compare"
    word = "no clear change" if window.trend == "unclear" else window.trend
    return f"{word} from {per_session(before)} in {earlier}"


def repeats(rate: Rate) -> str:
    return f"{rate.events:,} of {rate.sessions:,}" if rate.sessions else "-"


def in_review(lesson: LessonRecord, lead: str) -> str:
    return f"{lead}{lesson.repeats_in_review:,} in review" if lesson.repeats_in_review else ""


def seen(sessions: int, people: int) -> str:
    """With no people, it was all seen in code review."""
    if sessions and not people:
        return count(sessions, "pull request")
    return f"{count(sessions, 'session')}, {count(people, 'person', 'people')}"


def evidence(lesson: LessonRecord) -> str:
    said = seen(lesson.evidence.sessions, lesson.evidence.people) if lesson.evidence else "none recorded"
    return said if lesson.has_case else f"{said}; unproven"


def fired(lesson: LessonRecord) -> str:
    """Say how often a lesson was recalled or blocked a call. A guard that was a known case has both."""
    times = {"recall": lesson.recalls, "block": lesson.blocks}
    own = {"known-case": "recall", "guard": "block"}.get(lesson.destination)
    return ", ".join(count(total, noun) for noun, total in times.items() if total or noun == own) or "-"


def audit(found: Audit) -> str:
    return " ".join([f"Audit of {found.day}: {found.outcome.replace('-', ' ')}.", *found.flags])


def stages(report: Report) -> dict[str, int | None]:
    funnel = report.funnel
    return {
        "moments captured": funnel.captured,
        "proposals made": funnel.proposed,
        "proposals shared": funnel.shared,
        "distinct lessons": funnel.distinct,
        "put to review": funnel.opened,
        "merged": funnel.merged,
    }


def stages_note(report: Report) -> str:
    return (
        f"Moments are those of sessions that began on {report.since} or later. "
        "A proposal counts on the day when it was made, however old its sessions are."
    )


def review(time: ReviewTime) -> str:
    parts = ["No review has been timed; `lessonloop review` does that."]
    if time.median_minutes is not None:
        decisions = count(time.decisions, "decision")
        parts = [f"{time.median_minutes:g} minutes in the median week with a review; {decisions}."]
    if time.median_days_open is not None:
        parts.append(f"The median request was open for {time.median_days_open:g} days.")
    if time.waiting:
        parts.append(f"{time.waiting} open now.")
    return " ".join(parts)


def spend(spent: Spend) -> str:
    jobs = ", ".join(f"{job} ${dollars:,.2f}" for job, dollars in spent.by_job.items())
    return f"${spent.total:,.2f} at list prices: {jobs}."


def context(report: Report) -> str:
    tokens = report.context
    over = f", {tokens.standards - tokens.budget:,} over" if tokens.standards > tokens.budget else ""
    return (
        f"Standards take {tokens.standards:,} of the {tokens.budget:,} tokens in the budget{over}. "
        f"Outside it: skill descriptions {tokens.skills:,}, CLAUDE.md or AGENTS.md {tokens.instructions:,}."
    )


def evals(record: TrustRecord) -> str:
    return {
        "steady": f"steady, {record.rechecked} rechecked",
        "regressed": f"regressed: {', '.join(record.regressed)}",
        "model-free": "run on every change",
        "unchecked": "not rechecked",
    }[record.evals]


def standing(record: TrustRecord) -> str:
    """Say whether a destination has earned lighter review, or what it lacks."""
    return "earned" if record.lighter_review else f"not yet: {', '.join(record.unmet)}"


def criteria(report: Report) -> str:
    return (
        f"Lighter review takes {'; '.join(report.criteria)}. It means reading the lesson and the gate's "
        "verdict, and only skimming the case. A person still approves every merge."
    )
