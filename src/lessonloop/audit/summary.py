"""What an audit found, for the terminal and for the job's summary page."""

from collections.abc import Iterator, Mapping, Sequence

from lessonloop.core.terminal import count
from lessonloop.lessons.sync import always_loaded_tokens
from lessonloop.propose.job import Job
from lessonloop.propose.summary import show_page

_HEADINGS = {
    "stopped-working": "Stopped working",
    "not-needed": "No longer needed; retirement is proposed, unless you have turned it down",
    "earns-its-tokens": "Had no case, and a drafted one shows that it helps; that case is proposed",
    "no-effect-shown": "Has no case, and the agent passes the drafted ones without it; consider deleting it",
    "unproven": "Has no case, and none could be drafted",
    "needed": "Still needed, and still working",
}


def show_audit(job: Job, done: Sequence[str], put_off: Mapping[str, Sequence[str]], has_model: bool) -> None:
    audits, lessons = job.team.ledger.audits, job.team.catalog.lessons
    spend = f"${job.budget.dollars:.2f} of this week's ${job.budget.max_dollars:.2f} spent"
    lines = [f"Audited {len(done):,} of {count(len(lessons), 'lesson')}; {spend}."]
    if not has_model:
        lines.append("There is no model, so contradictions were not looked for and no case was drafted.")
    for outcome, heading in _HEADINGS.items():
        found = {name: audits[name].flags for name in done if audits[name].outcome == outcome}
        lines += _section(job, heading, found)
    lines += _section(job, "Not tried, or not to the end; these go first next time", put_off)
    show_page("lessonloop audit", "\n".join(lines))


def _section(job: Job, heading: str, flags: Mapping[str, Sequence[str]]) -> Iterator[str]:
    if flags:
        yield f"\n{heading} ({len(flags):,})"
    for name, own in flags.items():
        tokens = always_loaded_tokens(job.team.catalog.lessons[name])
        yield f"  {name}" + (f" ({count(tokens, 'token')} in every session)" if tokens else "")
        yield from (f"    ! {flag}" for flag in own)
