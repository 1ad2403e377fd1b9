"""The lessons that exist already, so that a reworded repeat raises a counter."""

from collections.abc import Iterable, Sequence

from lessonloop.core.text import clip
from lessonloop.extract.digest import Entry, json_line
from lessonloop.extract.job import Job

_MOST_LESSONS, _MOST_IDEAS, _SUMMARY = 500, 200, 200


class Known:
    """Merged lessons by their ids, and this laptop's ideas as `#1`, which no lesson can be called."""

    def __init__(self, job: Job, *, with_ideas: bool = True) -> None:
        self._job = job
        summaries = job.ideas.summaries(_MOST_IDEAS) if with_ideas else {}
        self._ideas = {f"#{idea}": idea for idea in summaries}
        lessons = list(job.lessons.values())[:_MOST_LESSONS]
        self._summaries = {lesson.id: lesson.summary for lesson in lessons}
        self._summaries |= {name: summaries[idea] for name, idea in self._ideas.items()}

    def render(self) -> str:
        texts = self._job.redactor.all_for_model(list(self._summaries.values()))
        lines = (
            json_line({"lesson": name, "says": clip(text, _SUMMARY)})
            for name, text in zip(self._summaries, texts, strict=True)
        )
        return "Known lessons:\n" + ("\n".join(lines) or "(none)")

    def add_repeat(self, name: str, entries: Sequence[Entry]) -> None:
        """Count `entries` for the lesson of this name, if there is one."""
        if name in self._ideas:
            add_evidence(self._job, self._ideas[name], entries)
        elif name in self._summaries:
            for entry in entries:
                if entry.item.kind != "flow":
                    self._job.ideas.add_repeats(name, entry.sessions)
                self._job.items.settle(entry.alike, f"a repeat of the merged lesson {name}")


def add_evidence(job: Job, idea: int, entries: Iterable[Entry]) -> None:
    for entry in entries:
        job.ideas.add_evidence(idea, entry.sessions)
        job.ideas.add_topics(idea, filter(None, [entry.moment.signature]))
        job.items.settle(entry.alike, "evidence", idea)
