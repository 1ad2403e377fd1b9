import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.lessons.hard_inputs import hard_inputs
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.regex_analysis import needs, parse
from lessonloop.lessons.rules import pattern_problems


def problems(meta):
    return " ".join(pattern_problems(Lesson("a", "guard", "", "", meta, "No.")))


@pytest.mark.parametrize(
    "pattern",
    [
        r"^pip3? install\b",
        r"(^|[;&|]\s*)(python3?\s+-m\s+)?pip\s+install",
        r"git\s+push\s+.*--force(?!-with-lease)",
        r"^rm\s+(-\w+\s+)*-\w*r\w*\s+/",
        r"^git\s+(\S+\s+)*--no-verify",
        r"(\d{1,3}\.){3}\d{1,3}:\d+ refused",
        r"(?i)module(not)?found.*['\"]shop(\.\w+)*['\"]",
        r".*Error.*schema.*stale.*",
        r'"(?:[^"\\]|\\.)*" is locked',
        r"(?:[\w.-]+/)+migrations/",
        r"([0-9a-f]{40} ?)+is bad",
        r"[\s\S]*設定[^\n]{0,200}ない",
        r"^(?!uv run).*\bpytest\b",
        r"Exit code 137",
        r"\.py$",
        r"(\w+) \1 twice",
        r"^docker\s+.*\s+--privileged",
        r"^git\s+push\s+.*--force.*\s+main",
        r"^aws\s+.*\s+.*\s+--force",
        r"^psql\s+.*-c\s+.*DROP\s+.*TABLE.*;",
    ],
)
def test_ordinary_patterns_pass(pattern):
    assert problems(KnownCase(pattern)) == ""


@pytest.mark.parametrize(
    "pattern",
    [
        r"(a+)+$",
        r"^(\w+\s?)*$",
        r"(a|aa)+b",
        r"(a|a)*b",
        r"(\d|\w\w?)+!",
        r"(.*,)+x",
        r"(.*a){12}",
        r"(x*y*)*z",
        r"(?i)(ab|AB)+c",
        r"(?=(a+)+b)",
        r"(a{1,5}){1,50}b",
        r"(a?){30}a{30}",
        r"(\w{1,8}){1,8}(\w{1,8}){1,8}!",
        r".*.*.*=",
        r"\s*\s*\s*x",
        r".*a.*b.*c.*d",
        r"(\S+ *)*x",
        r".*.*.*.*x",
        r"^git (\S+\s*)+--force",
        r"^rm( -\w+| \S+)* /$",
        r"([^,]+)+$",
        r"(foobarbaz|foobar(baz)?)+x",
        r"(?s)(.|\n)*x",
    ],
)
def test_patterns_that_can_hang_are_refused(pattern):
    assert "can hang" in problems(KnownCase(pattern))


@pytest.mark.parametrize("pattern", [".*", ".", "^", "a|", r"\w+", r"\S", "x?", "[a-z]", r"\b", "^(?!uv)"])
def test_patterns_that_match_everything_are_refused(pattern):
    assert "matches everything" in problems(Guard("Bash", {"command": pattern}))


def test_the_exit_code_line_alone_matches_everything():
    assert "matches everything" in problems(KnownCase(r"Exit code \d+"))


def test_one_narrow_field_is_enough():
    assert problems(Guard("*", {"file_path": ".*", "content": "print"})) == ""


@pytest.mark.parametrize(
    ("meta", "problem"),
    [
        (KnownCase("(oops"), "`error` is not a regular expression"),
        (KnownCase("a{99999999999}"), "`error` is not a regular expression"),
        (KnownCase("(" * 490 + "a" + ")" * 490), "`error` is not a regular expression"),
        (KnownCase("oops", tool="Bash("), "`tool` is not a regular expression"),
        (KnownCase("a++b"), "Python 3.9"),
        (Guard("Bash", {"command": "^git commit"}, "(lint"), "`requires` is not a regular expression"),
        (Guard("Bash", {"command": "^git commit"}, "(l+)+int"), "`requires` can hang"),
        (Guard("Bash", {"command": "^git commit"}, ".*"), "`requires` matches everything"),
        (KnownCase("a" * 1001), "over the limit"),
    ],
)
def test_unusable_patterns_say_why(meta, problem):
    assert problem in problems(meta)


def test_a_hanging_pattern_is_stopped_from_any_thread_and_costs_no_other_its_answer():
    patterns = [r"(q+)+$", r"^podman\s+.*\s+--privileged", r"(r|r)*s", r"^oc\s+.*\s+--all"]
    with ThreadPoolExecutor() as threads:
        assert [bool(found) for found in threads.map(problems, map(KnownCase, patterns))] == [1, 0, 1, 0]


@given(st.deferred(lambda: PATTERNS), st.sampled_from(["({})*x", "^(?!{}+)[^a-c]+$", "(a)?(?(1){}|b+)"]))
def test_hard_inputs_can_be_built_for_any_pattern(inner, shape):
    assert all(len(text) < 2000 for text in hard_inputs(parse(shape.format(f"(?:{inner})"))))


def test_needs_keep_whole_words_across_a_shared_prefix():
    assert needs([r"^(pip|Poetry|pdm)3?\s+install"]) == [["install"], ["pdm", "pip", "poetry"]]
    assert ["pip", "poetry"] in needs(["pip|poetry"])


PATTERNS = st.recursive(
    st.sampled_from(["ab", "a", "Bc", "c d", ".", r"\d", "[ab]", "é", r"\.", "(?!zz)", "(?i:xy)"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{}{}", "(?:{}|{})", "({})?{}", "(?:{}){{1,2}}{}"]), inner, inner
    ),
    max_leaves=6,
)


@given(st.data(), PATTERNS)
def test_whatever_a_pattern_matches_holds_the_words_that_it_needs(data, pattern):
    text = data.draw(st.from_regex(re.compile(pattern), fullmatch=True)).lower()
    assert all(any(word in text for word in words) for words in needs([pattern]))
