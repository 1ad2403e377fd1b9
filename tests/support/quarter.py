"""A simulated team's 13 weeks, written through real git, lesson requests, the inbox and the ledger.

Look at it under `time_machine.travel(END)`. The sessions are seeded, and kept, so that a test can count them.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

import time_machine

from lessonloop import counts, ledger, reviews
from lessonloop.attempts import FORMAT, RECHECK, Attempt, AttemptLog, Past
from lessonloop.core.config import Share
from lessonloop.core.git import ANONYMOUS
from lessonloop.core.layout import Layout
from lessonloop.hosts.plain_git import PlainGit
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import send_to_inbox
from lessonloop.lessons.lesson import Evidence, Guard, KnownCase, Skill, Standard, render_lesson
from tests.support.project import Project

START = datetime(2026, 9, 7, 12, tzinfo=UTC)
END = START + timedelta(days=90)
LAPTOPS = [f"{number:x}" * 16 for number in range(8, 16)]
REVERTED_IN_WEEK = 9

CASES = {
    "standard": "execution: {prompt: Do the task.}\ngraders: [{type: file_exists, path: done}]\n",
    "known-case": "repro: {fails: 'false', quiet: [another error]}\n",
    "guard": "replay:\n  blocks: [{tool: Bash, input: {command: a}}]\n"
    "  allows: [{tool: Bash, input: {command: b}}]\n",
}


@dataclass(frozen=True)
class Draft:
    """Opened on the Monday of its week, and decided on the Wednesday."""

    week: int
    id: str
    destination: str
    text: str
    fate: str = "accepted"
    without: float = 0.03
    """The share of sessions that make its mistake."""
    with_it: float = 0
    pattern: str = ""
    escalates: bool = False

    @property
    def branch(self):
        return f"{self.id}-as-guard" if self.escalates else self.id

    @property
    def decided(self):
        return day(self.week, 2)

    @property
    def evidence(self):
        return Evidence(sessions=2 + round(self.without * 80), people=min(2 + round(self.without * 30), 8))


def _known(week, name, error, fix, without=0.03, fate="accepted"):
    return Draft(week, name, "known-case", f"On `{error}`, run `{fix}`.", fate, without, without / 8, error)


DRAFTS = [
    Draft(
        1, "uv-not-pip", "standard", "Add dependencies with `uv add`, never with pip.", "edited", 0.2, 0.12
    ),
    _known(1, "stale-protobufs", "No module named shop_pb2", "make protos", 0.15),
    Draft(2, "money-in-cents", "standard", "Store money as whole cents, never as a float.", without=0.18),
    _known(2, "test-database-down", "port 5432 refused", "make db-up", 0.14),
    Draft(3, "terse-replies", "standard", "Keep replies under three lines.", "rejected"),
    _known(3, "lockfile-out-of-date", "lockfile needs to be updated", "uv lock", 0.1),
    Draft(4, "cut-a-release", "skill", "Cut a release: changelog, version, tag, then publish.", without=0.08),
    _known(4, "missing-fixtures", "fixtures/catalog.json not found", "make fixtures", fate="edited"),
    Draft(
        5, "applied-migrations", "guard", "Never edit an applied migration.", without=0.09, pattern="^db/0"
    ),
    _known(5, "port-in-use", "address already in use", "make stop"),
    Draft(6, "mock-the-clock", "standard", "Mock the clock in every test.", "reverted"),
    _known(6, "old-snapshots", "snapshot is obsolete", "make snapshots", 0.12),
    Draft(7, "aware-datetimes", "standard", "Give every datetime a time zone.", without=0.07, with_it=0.06),
    _known(7, "untranslated-strings", "catalog is out of date", "make messages", 0.02),
    Draft(8, "uv-not-pip", "guard", "Use `uv add`, not pip.", without=0.2, pattern="^pip ", escalates=True),
    _known(9, "stale-assets", "manifest entry is missing", "make assets", 0.2),
    _known(10, "search-index-empty", "index_not_found", "make index", 0.1),
    _known(11, "submodule-missing", "vendor/tax is empty", "make vendor", 0.02),
    Draft(12, "paginate-lists", "standard", "Paginate every endpoint that returns a list.", "open", 0.05),
]


@dataclass
class Session:
    day: date
    laptop: str
    corrections: int
    failures: int
    loaded: set = field(default_factory=set)
    mistakes: set = field(default_factory=set)
    recalls: set = field(default_factory=set)
    blocks: set = field(default_factory=set)


@dataclass
class Quarter:
    project: Project
    remote: Project
    sessions: list


def day(week, weekday=0):
    return START + timedelta(weeks=week, days=weekday)


def build_quarter(root):
    """A clone at `root`, with a bare remote beside it. The gate's history goes to the current state home."""
    with time_machine.travel(day(-1)):
        project = Project.create(root)
        remote = Remote.of(project.repo, Share())  # published at the end, which saves hundreds of fetches
    records = [record for draft in DRAFTS if (record := _propose_and_review(project, remote, draft))]
    sessions = list(_sessions(random.Random(1)))
    with time_machine.travel(END):
        reviews.record_reviews(remote, records)
        ledger.write_ledger(remote, _ledger())
        AttemptLog.of(project.repo).add(Past(FORMAT, dict(_attempts())))
        for laptop in LAPTOPS:
            send_to_inbox(remote, laptop, [], _counts([each for each in sessions if each.laptop == laptop]))
    project.git("reset", "--hard", "main")
    published = project.publish(root.with_name("remote.git"))
    project.git("push", "origin", "refs/lessonloop/*:refs/lessonloop/*", "refs/heads/*:refs/heads/*")
    return Quarter(project, published, sessions)


def _files(draft, addition=""):
    metas = {
        "standard": lambda: Standard(evidence=draft.evidence),
        "skill": lambda: Skill(name=draft.id, description=draft.text, evidence=draft.evidence),
        "known-case": lambda: KnownCase(draft.pattern, fix="true", evidence=draft.evidence),
        "guard": lambda: Guard("Bash", {"command": draft.pattern}, evidence=draft.evidence),
    }
    example = "\n\n" + "The wrong version stands beside the right one.\n" * len(draft.id)
    body = draft.text + (example if draft.destination == "standard" else "") + addition
    return {
        f"standards/{draft.id}.md": None,
        Layout().lesson_path(draft.destination, draft.id): render_lesson(metas[draft.destination](), body),
        Layout().case_path(draft.id): CASES.get(draft.destination, CASES["standard"]).encode(),
    }


def _commit(remote, changes, message, when):
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), when.isoformat())
    return remote.git.commit(["main"], changes, message, ANONYMOUS | dates)


def _propose_and_review(project, remote, draft):
    requests, title = PlainGit(remote), f"{'Strengthen' if draft.escalates else 'Add'} {draft.id}"
    if draft.week == REVERTED_IN_WEEK:
        [undone] = (each for each in DRAFTS if each.fate == "reverted")
        revert = _commit(remote, dict.fromkeys(_files(undone)), f'Revert "Add {undone.id}"', day(draft.week))
        project.git("update-ref", "refs/heads/main", revert)
    with time_machine.travel(day(draft.week), tick=False):
        request = requests.open(
            draft.branch, _commit(remote, _files(draft), title, day(draft.week)), title, ""
        )
    if draft.fate == "open":
        return None
    with time_machine.travel(draft.decided, tick=False):
        if draft.fate == "rejected":
            requests.reject(request, "A matter of taste.")
        else:
            files = _files(draft, "\nSee the handbook." * (draft.fate == "edited"))
            project.git("update-ref", "refs/heads/main", _commit(remote, files, title, draft.decided))
            requests.record_merge(request)
    return reviews.Review(
        format=reviews.FORMAT,
        request=request.key,
        lesson=draft.id,
        destination=draft.destination,
        change="escalate" if draft.escalates else "add",
        decision="rejected" if draft.fate == "rejected" else "accepted",
        edited=draft.fate == "edited",
        seconds={"edited": 420, "rejected": 60}.get(draft.fate, 180),
        day=draft.decided.date(),
    )


def _in_force(today):
    """By lesson id, the draft that a session of this day has loaded."""
    merged = (d for d in DRAFTS if d.fate not in ("rejected", "open") and d.decided.date() < today)
    return {d.id: d for d in merged if d.fate != "reverted" or today < day(REVERTED_IN_WEEK).date()}


def _sessions(chance):
    for today in (day(week, weekday).date() for week in range(13) for weekday in range(5)):
        loaded = _in_force(today)
        for laptop in (laptop for laptop in LAPTOPS for _ in range(chance.randint(1, 4))):
            session = Session(today, laptop, int(chance.random() < 0.15), chance.randint(0, 1), set(loaded))
            for draft in ({draft.id: draft for draft in DRAFTS} | loaded).values():
                _meet(session, draft, chance.random())
            yield session


def _meet(session, draft, luck):
    has_it = draft.id in session.loaded
    if luck < (draft.with_it if has_it else draft.without):
        session.mistakes.add(draft.id)
        if draft.destination == "known-case":
            session.failures += 2
            session.recalls |= {draft.id} if has_it else set()
        else:
            session.corrections += 1
    elif has_it and draft.destination == "guard" and luck < draft.without / 2:
        session.blocks.add(draft.id)


def _counts(sessions):
    totals, lessons = defaultdict(Counter), defaultdict(lambda: defaultdict(Counter))
    for one in sessions:
        moments = one.corrections + one.failures + 3
        totals[one.day].update(
            sessions=1, corrections=one.corrections, failures=one.failures, captured=moments
        )
        for name, ids in {
            "loaded": one.loaded,
            "repeats_loaded": one.mistakes & one.loaded,
            "repeats_unloaded": one.mistakes - one.loaded,
            "recalls": one.recalls,
            "blocks": one.blocks,
        }.items():
            for lesson_id in ids:
                lessons[one.day][lesson_id][name] += 1
    days = {
        when: counts.Day(
            **total,
            proposed=int(when.weekday() in (0, 3)),
            shared=int(when.weekday() == 4),
            dollars=0.02,
            lessons={name: counts.LessonDay(**sums) for name, sums in lessons[when].items()},
        )
        for when, total in totals.items()
    }
    return counts.Counts(counts.FORMAT, days)


def _ledger():
    themes = [
        ledger.Theme(
            draft.branch,
            draft.text,
            draft.destination,
            made_by="escalation" if draft.escalates else None,
            state={"reverted": "rejected", "rejected": "rejected", "open": "open"}.get(draft.fate, "merged"),
            sessions=draft.evidence.sessions,
            people=draft.evidence.people,
            first_seen=day(draft.week).date(),
            members={} if draft.escalates else {f"{LAPTOPS[0]}/{draft.id}": draft.evidence.sessions},
            lesson=draft.id if draft.fate not in ("rejected", "open") else "",
        )
        for draft in DRAFTS
    ]
    for number in range(30):
        name = f"seen-once-{number}"
        seen = {"sessions": 1, "people": 1, "members": {f"{LAPTOPS[1]}/{name}": 1}}
        themes.append(ledger.Theme(name, name, "standard", first_seen=day(number % 13).date(), **seen))
    weeks = {
        ledger.week_of(day(week)): ledger.Week(
            dollars={"propose": 1.5} | ({"audit": 4} if week % 4 == 3 else {})
        )
        for week in range(1, 13)
    }
    audits = {
        "money-in-cents": ledger.Audited(day(11).date(), "", "needed"),
        "aware-datetimes": ledger.Audited(
            day(11).date(), "", "needed", flags=("It names shop/clock.py, which is gone.",)
        ),
    }
    return ledger.Ledger(
        ledger.FORMAT, themes={theme.id: theme for theme in themes}, weeks=weeks, audits=audits
    )


def _attempts():
    """A proof costs $1.20, and a recheck $0.20. `aware-datetimes` fails its last recheck."""

    def attempt(when, scope, name, verdict, dollars):
        return f"{name} {when}", Attempt(when, scope, name, name, frozenset(), "", verdict, 1, dollars)

    for draft in (each for each in DRAFTS if each.destination in ("standard", "skill")):
        yield attempt(day(draft.week, 1), "a branch", draft.id, "proven", 1.2)
    for week in range(13):
        for name, draft in _in_force(day(week, 2).date()).items():
            if draft.destination in ("standard", "skill"):
                verdict = "regressed" if (name, week) == ("aware-datetimes", 12) else "proven"
                yield attempt(day(week, 2), RECHECK, name, verdict, 0.2)
