"""What a person wants to know of a survey: what repeats, what worked, and where they had to step in."""

from collections import Counter
from dataclasses import dataclass, field

from lessonloop.core.terminal import count, say
from lessonloop.core.text import clip, one_line
from lessonloop.scan.survey import Survey
from lessonloop.transcripts.failures import telling_line
from lessonloop.transcripts.moment import Moment

SHOWN = 10
WIDTH = 110


@dataclass
class Theme:
    example: Moment
    times: int = 0
    sessions: set[str] = field(default_factory=set)

    @property
    def weight(self) -> tuple[int, bool, int]:
        return len(self.sessions), self.example.kind == "detour", self.times


def show_summary(survey: Survey) -> None:
    kinds: Counter[str] = Counter()
    themes: dict[str, Theme] = {}
    stops = []
    for moment in survey.moments():
        kinds[moment.kind] += 1
        if moment.kind != "human":
            _add(themes.setdefault(moment.signature, Theme(moment)), moment)
        elif moment.via in ("declined", "after-interrupt"):
            stops.append(moment)
    say(
        f"{count(len(survey.sessions), 'session')}: {count(kinds['human'], 'turn')} by a person, "
        f"{count(kinds['failure'], 'failure')} beyond routine slips, {count(kinds['detour'], 'detour')}.",
        bold=True,
    )
    ranked = sorted(themes.values(), key=lambda theme: theme.weight, reverse=True)
    _show_themes("Failures that came back in another session", [t for t in ranked if len(t.sessions) > 1])
    _show_themes("Failures of one session", [t for t in ranked if len(t.sessions) == 1])
    _show_stops(sorted(stops, key=lambda moment: moment.time, reverse=True))
    say(
        "\nMost corrections are ordinary prompts, which takes a model to see: `lessonloop extract` does that."
    )


def _add(theme: Theme, moment: Moment) -> None:
    if moment.kind == "detour":
        theme.example = moment
    else:
        theme.times += 1
        theme.sessions.add(moment.session)


def _heading(title: str, total: int) -> None:
    if total:
        say(f"\n{title}" + (f" ({SHOWN} of {total})" if total > SHOWN else ""), bold=True)


def _show_themes(title: str, themes: list[Theme]) -> None:
    _heading(title, len(themes))
    for theme in themes[:SHOWN]:
        example = theme.example
        say(f"  {clip(telling_line(example.text), WIDTH)}", fg="red")
        _detail("seen", f"{count(theme.times, 'time')} in {count(len(theme.sessions), 'session')}")
        _detail("call", example.call.gist if example.call else "")
        _detail("fixed by", " ; ".join(call.gist for call in example.fix))
        _detail("worked", example.instead.gist if example.instead else "")


def _show_stops(stops: list[Moment]) -> None:
    _heading("Where you stopped the agent, newest first", len(stops))
    for stop in stops[:SHOWN]:
        say(f"  {clip(one_line(stop.text), WIDTH)}", fg="cyan")
        _detail("after", f"{stop.call.tool} {stop.call.gist}" if stop.call else "")


def _detail(label: str, text: str) -> None:
    if text:
        say(f"    {label:9}{clip(one_line(text), WIDTH - 11)}")
