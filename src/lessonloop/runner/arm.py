"""The lessons of one run, and the files that they come to."""

from collections.abc import Sequence
from dataclasses import dataclass

from lessonloop.core.files import Files
from lessonloop.core.layout import Layout
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.sync import generated_files


class Compiler:
    """Compiles each lesson once, although hundreds of arms hold it."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        # By identity, since a lesson cannot be hashed. It is kept too, so that its id is not used again.
        self._compiled: dict[int, tuple[Lesson, Files]] = {}

    def compile(self, lessons: Sequence[Lesson]) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for lesson in lessons:
            if id(lesson) not in self._compiled:
                self._compiled[id(lesson)] = lesson, generated_files([lesson], self.layout)
            files.update(self._compiled[id(lesson)][1])
        return files


@dataclass(frozen=True)
class Arm:
    subject: Lesson
    lessons: Sequence[Lesson]
    compiler: Compiler

    @property
    def has_subject(self) -> bool:
        """An earlier version of the subject is just another lesson."""
        return any(one.id == self.subject.id and one.advice == self.subject.advice for one in self.lessons)

    def generated(self) -> Files:
        return self.compiler.compile(self.lessons)

    def sources(self) -> Files:
        files = {}
        for lesson in self.lessons:
            path = self.compiler.layout.lesson_path(lesson.destination, lesson.id)
            files[path] = lesson.text.encode()
            files |= {f"{path.rpartition('/')[0]}/{name}": content for name, content in lesson.extras.items()}
        return files
