import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lessonloop.core.layout import Layout
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.lesson import KnownCase, parse_lesson, render_lesson

REPLAY = """replay:
  blocks: [{tool: Bash, input: {command: pip}}]
  allows: [{tool: Bash, input: {command: uv}}]
"""
FILES = {
    "standards/cents.md": "# Money\n\nKeep prices in cents, not €.\n\nMore.\n",
    "standards/README.md": "Not a lesson.\n",
    "skills/release/SKILL.md": "---\nname: release\ndescription: Cut a release.\nmodel: x\n---\nTag it.\n",
    "skills/release/notes.txt": "x",
    "known-cases/no.md": "---\nerror: on\nfix: make\n---\nRun make.\n",
    "hooks/guards/pip.md": "---\ntool: Bash\nmatch: {command: ^pip }\n---\nUse uv.\n",
    "evals/pip/case.yaml": REPLAY,
    "evals/pip/data/a.txt": "a",
    "evals/pip/more/case.yaml": REPLAY,
    "evals/pip/more/b.txt": "b",
}


def catalog(files):
    return read_catalog(Snapshot(Layout(), {path: text.encode() for path, text in files.items()}))


def test_all_four_destinations_and_further_cases_are_read():
    found = catalog(FILES)
    assert {lesson.id: lesson.summary for lesson in found.lessons.values()} == {
        "cents": "Money: Keep prices in cents, not €.",
        "release": "Cut a release.",
        "no": "Run make.",
        "pip": "Use uv.",
    }
    assert found.lessons["no"].meta.error == "on"
    assert found.lessons["release"].extras == {"notes.txt": b"x"}
    assert [(case.label, list(case.files)) for case in found.cases["pip"]] == [
        ("pip", ["data/a.txt"]),
        ("pip/more", ["b.txt"]),
    ]


def test_files_as_people_save_them_give_the_same_lessons():
    saved = {
        path.replace("SKILL.md", "skill.md").replace("cents.md", "cents.MD"): (
            text
            if path.endswith(".txt")
            else "\ufeff" + text.replace("\n", "\r\n").replace("error:", "Error:")
        )
        for path, text in FILES.items()
    }
    clean, found = catalog(FILES), catalog(saved)
    assert [lesson.advice for lesson in found.lessons.values()] == [x.advice for x in clean.lessons.values()]
    assert found.cases == clean.cases


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        (
            "known-cases/x.md",
            "\n---\nerror: a\nfixx: b\n---\nBody",
            "x.md:4: unknown key `fixx`. Did you mean `fix`?",
        ),
        ("known-cases/x.md", "Body", "missing required field `error`"),
        ("known-cases/x.md", "---\nerror: a\nfix: b\ninstead: c\n---\nBody", "not both"),
        ("standards/x.md", "---\npaths: a\nBody", "does not end"),
        ("standards/x.md", "---\npaths: a\n---\n", "has no text"),
        ("standards/$(x).md", "Body", "cannot be a lesson's id"),
        ("known-cases/cents.md", "---\nerror: a\n---\nBody", "standards/cents.md has the same id"),
        ("evals/x/case.yaml", "name: x", "exactly one of"),
        ("evals/x/case.yaml", "execution: {prompt: a}\ngraders: [{type: comand}]", "Did you mean `command`?"),
    ],
)
def test_a_bad_file_costs_only_itself(path, text, message):
    found = catalog({**FILES, path: text})
    [[problem]] = found.broken.values()
    assert message in str(problem)
    assert len(found.lessons) == 4


printable = st.text(st.characters(codec="utf-8", exclude_characters="\r"), min_size=1).filter(str.strip)


@example("a", "fix\n\n", "Body")
@given(printable | st.just("a\n---\nb"), printable, printable | st.just("---\nb"))
def test_a_rendered_lesson_reads_back(error, fix, body):
    lesson = parse_lesson("x", "known-case", "x.md", render_lesson(KnownCase(error, fix=fix), body))
    assert (lesson.meta, lesson.body) == (KnownCase(error, fix=fix), body.strip())
