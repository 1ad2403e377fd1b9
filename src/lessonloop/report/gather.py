"""Makes the report from its sources."""

from lessonloop.core.repo import INSTRUCTION_FILES, Snapshot
from lessonloop.core.text import estimate_tokens
from lessonloop.gate.limits import always_loaded
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.sync import always_loaded_tokens
from lessonloop.propose.ledger import today
from lessonloop.report import process
from lessonloop.report.activity import Activity
from lessonloop.report.effects import lesson_records
from lessonloop.report.model import FORMAT, Context, Report
from lessonloop.report.rates import MIN_WEEKS
from lessonloop.report.sources import Sources
from lessonloop.report.trust import CRITERIA, trust_records


def gather(sources: Sources) -> Report:
    catalog = read_catalog(sources.snapshot)
    activity = Activity(sources.counts, today())
    weeks = activity.weeks()
    return Report(
        format=FORMAT,
        repository=sources.repo.root.name,
        day=activity.today,
        since=activity.since,
        scope=sources.scope,
        laptops=activity.laptops,
        sessions=activity.total(activity.since).sessions,
        missing=sources.missing + _unreadable(catalog),
        windows=activity.windows(),
        weeks=weeks,
        has_trend=sum(week.corrections.per_session is not None for week in weeks) >= MIN_WEEKS,
        themes=process.recurring_themes(sources.ledger) if sources.ledger else None,
        lessons=lesson_records(sources, catalog, activity),
        funnel=process.funnel(sources, activity),
        review=process.review_time(sources, activity.since, activity.today),
        spend=process.spend(sources, activity),
        context=_context(sources.snapshot, catalog),
        trust=trust_records(sources, catalog, activity.today),
        criteria=CRITERIA,
    )


def _unreadable(catalog: Catalog) -> list[str]:
    lost = {name: problems[0] for name, problems in catalog.broken.items() if name not in catalog.lessons}
    return [f"The lesson {name}: {problem}" for name, problem in lost.items()]


def _context(snapshot: Snapshot, catalog: Catalog) -> Context:
    lessons = catalog.lessons.values()
    present = [path for path in INSTRUCTION_FILES if path in snapshot.files]
    loaded = [path for path in present if path != "AGENTS.md"] or present  # a CLAUDE.md turns it off
    return Context(
        standards=always_loaded(lessons),
        budget=snapshot.config.gate.always_loaded_tokens,
        skills=sum(always_loaded_tokens(lesson) for lesson in lessons if lesson.destination == "skill"),
        instructions=sum(estimate_tokens(snapshot.files[path].decode(errors="replace")) for path in loaded),
    )
