"""A draft's code blocks, as markdownlint wants them. tests/setup/test_formatters.py asks Prettier."""

import pytest

from lessonloop.core.markdown import tidy_markdown


@pytest.mark.parametrize(
    ("drafted", "tidied"),
    [
        (
            "1. Go.\n2. Run:\n   ```sh\n   make\n   ```\n   Wait.\n3. Stop.",
            "1. Go.\n2. Run:\n\n   ```sh\n   make\n   ```\n\n   Wait.\n\n3. Stop.",
        ),
        ("- a\n- ```sh\n  make\n  ```", "- a\n\n- ```sh\n  make\n  ```"),
        ("> Run:\n> ```sh\n> make\n> ```", "> Run:\n>\n> ```sh\n> make\n> ```"),
        ("~~~\napps/\n~~~", "```text\napps/\n```"),
        ("~~~markdown\n# A\n```json\n{ }\n```\n~~~", "````Markdown\n# A\n```json\n{ }\n```\n````"),
        ("```ts title=a\nf( 1 )\n```", "```TS title=a\nf( 1 )\n```"),
        ("```tsv\na\n```", "```tsv\na\n```"),
        ("~~~\nnever closed", "~~~\nnever closed"),
    ],
)
def test_a_block_is_set_apart_and_named_and_its_code_stays(drafted, tidied):
    assert tidy_markdown(drafted) == tidy_markdown(tidied) == tidied
