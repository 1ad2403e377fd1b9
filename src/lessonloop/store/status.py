"""The funnel and the health, as `status` prints them."""

from datetime import datetime

from lessonloop.core.terminal import count, say
from lessonloop.core.text import clip
from lessonloop.store.database import Store, today
from lessonloop.store.funnel import Funnel, read_funnel
from lessonloop.store.health import LOSSES, RECENT_DAYS, Health, read_health

_SHOWN = 10


def show_status(store: Store, *, everything: bool) -> None:
    funnel, health = read_funnel(store), read_health(store)
    sections = {
        "Funnel": _stages(funnel, health),
        "Proposals that wait for `lessonloop share`": [
            f"{summary}\n    {name}, {count(sessions, 'session')}"
            for name, sessions, summary in funnel.proposals
        ],
        "Notes": [f"{note}\n    {fate}" for note, fate in funnel.notes],
        f"Set aside in the last {RECENT_DAYS} days": [
            f"{clip(what, 200)}\n    {why}" for what, why in funnel.set_aside
        ],
        f"Lost in the last {RECENT_DAYS} days": [
            f"{lost:>7,}  {LOSSES[name]}" for name, lost in health.losses.items()
        ],
        "Health": _health(health, int(store.total("tokens", today()))),
    }
    for number, (title, lines) in enumerate(section for section in sections.items() if section[1]):
        say("\n" * bool(number) + title, bold=True)
        shown = lines if everything else lines[:_SHOWN]
        for line in shown:
            say(f"  {line}")
        if len(shown) < len(lines):
            say(f"  and {len(lines) - len(shown):,} more: `lessonloop status --all`", dim=True)


def _stages(funnel: Funnel, health: Health) -> list[str]:
    captured, ideas = funnel.captured, funnel.ideas
    nouns = {"human": "human turn", "failure": "failure", "detour": "detour", "note": "note", "flow": "flow"}
    kinds = ", ".join(count(captured[kind], noun) for kind, noun in nouns.items() if captured[kind])
    stages = [
        (funnel.sessions, "sessions read"),
        (captured.total(), "moments captured" + (kinds and f": {kinds}")),
        (health.pending, "wait for a model"),
        (funnel.corrections, "were corrections"),
        (ideas.total(), f"lessons drafted, {ideas['set-aside']:,} of them set aside"),
        (ideas["drafted"] + ideas["approved"], "wait for one of a day's places"),
        (ideas["waiting"], "wait for you to share them"),
        (ideas["dropped"], "dropped by you"),
        (ideas["shared"], "shared, and with the team"),
        (ideas["merged"], "merged"),
    ]
    return [f"{number:>7,}  {what}" for number, what in stages]


def _health(health: Health, tokens: int) -> list[str]:
    if not health.last_run:
        return ["`lessonloop extract` has not run yet."]
    lines = [
        f"Last run: {_when(health.last_run)}, " + (f"failed. {health.problem}" if health.problem else "fine.")
    ]
    if health.problem:
        lines.append(f"Last good run: {_when(health.last_success)}.")
    if not health.has_model:
        lines.append("No model was found. Set ANTHROPIC_API_KEY, or put `claude` on PATH.")
    return [*lines, f"Last scheduled run: {_when(health.last_daily_run)}.", f"Tokens used today: {tokens:,}."]


def _when(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else "never"
