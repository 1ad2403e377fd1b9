"""The rule in words that `remove` leaves in a guard's place."""

import pytest

from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.lessons.plain import plain_rule


@pytest.mark.parametrize(
    ("tool", "call"),
    [
        ("Edit", "a call to `Edit`"),
        ("Edit|Write", "a call to `Edit` or `Write`"),
        ("mcp__.*", "a call (to a tool that matches `mcp__.*`)"),
    ],
)
def test_it_names_the_tools(tool, call):
    lesson = Lesson("old", "guard", "", "", Guard(tool, {"file_path": "^old/"}), "It is frozen.")
    assert plain_rule(lesson).decode().startswith(f"Do not make {call} whose `file_path` matches `^old/`.")
