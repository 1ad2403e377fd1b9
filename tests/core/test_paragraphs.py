"""A draft's emphasis and tables. tests/setup/test_formatters.py asks Prettier."""

import pytest

from lessonloop.core.markdown import tidy_markdown


@pytest.mark.parametrize(
    ("drafted", "tidied"),
    [
        ("*One*, __do not__ and **`a*` b**", "_One_, **do not** and **`a*` b**"),
        ("a/*.ts and b/**/*.js", r"a/\*.ts and b/\*\*/\*.js"),
        ("__init__.py and _private", r"\_\_init\_\_.py and \_private"),
        ("* 2 * a_b, [c](d/_e_) and `_f`", "- 2 * a_b, [c](d/_e_) and `_f`"),
        ("|a|long|\n|-|-:|\n|`b`|1|", "| a   | long |\n| --- | ---: |\n| `b` |    1 |"),
        ("|a|b|\n|-|-|\n|`c|d`|1|", "|a|b|\n|-|-|\n|`c|d`|1|"),
    ],
)
def test_marks_are_prettiers_and_names_are_not_taken_for_emphasis(drafted, tidied):
    assert tidy_markdown(drafted) == tidy_markdown(tidied) == tidied
