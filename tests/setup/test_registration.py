import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.errors import BadFile
from lessonloop.core.layout import Layout
from lessonloop.lessons.registration import (
    EVENTS,
    missing_hooks,
    setting,
    with_hook_items,
    with_hooks,
    without_hooks,
)

OWN = {"matcher": "Bash", "hooks": [{"type": "command", "command": "python3 hooks/guard.py"}]}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('ab"\\{},: é\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["hooks", "a"]), inner),
    max_leaves=6,
)


@given(
    st.dictionaries(st.text('ab"}é', max_size=3), VALUES, min_size=1, max_size=4),
    st.sampled_from([None, 2, 4, "\t"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_adding_and_removing_leaves_every_other_byte(settings, indent, newline, encoding):
    before = (
        (json.dumps(settings, indent=indent, ensure_ascii=False) + "\n")
        .replace("\n", newline)
        .encode(encoding)
    )
    after = with_hooks(before, Layout())
    assert {key: value for key, value in json.loads(after).items() if key != "hooks"} == settings
    assert missing_hooks(after, Layout()) == []
    assert with_hooks(after, Layout()) == after
    assert without_hooks(after) == before


def test_other_hooks_stay_and_older_entries_of_ours_are_replaced():
    own = {"hooks": {"PreToolUse": [OWN], "Stop": []}, "model": "opus"}
    old = with_hooks(json.dumps(own).encode(), Layout("old"))
    assert missing_hooks(old, Layout()) == list(EVENTS)
    new = with_hooks(old, Layout())
    assert b"old" not in new
    assert json.loads(new)["hooks"]["PreToolUse"][0] == OWN
    assert json.loads(without_hooks(new)) == own


@pytest.mark.parametrize(
    "settings", [b'{\n"a": 1,\n}', b"// mine\n{}", b"[]", b'{"hooks": []}', b"[" * 100_000]
)
def test_settings_that_cannot_be_read_are_refused_by_name(settings):
    with pytest.raises(BadFile, match=r"\.claude/settings\.json:\d"):
        with_hooks(settings, Layout())


GEMINI = ".gemini/settings.json"
OURS = {"hooks": [{"command": "x; : lessonloop gemini"}]}
COMMENTED = """{
  "hooks": { // why
    // "AfterTool": [],
    "BeforeTool": [
      /* first */ {"hooks": [{"command": "http://a"}]} // beside
    ]
  } // last
}
"""


@pytest.mark.parametrize(
    "text", [COMMENTED, "{\n  // later\n}\n", "// {top}\n{}\n", '{\n  "hooks": {\n    // none\n  }\n}\n']
)
def test_comments_outlast_adding_and_removing(text):
    items = dict.fromkeys(("BeforeTool", "AfterTool"), OURS)
    after = with_hook_items(GEMINI, text.encode(), items)
    assert {event: one[-1] for event, one in setting(GEMINI, after, "hooks", dict).items()} == items
    assert with_hook_items(GEMINI, after, {}).decode() == text


@given(
    st.lists(st.sampled_from([OWN, OURS, {"hooks": OURS["hooks"] + OWN["hooks"]}]), max_size=3),
    st.sampled_from([{}, {"A": OURS}, {"B": OURS}]),
    st.data(),
)
def test_a_comment_at_any_place_leaves_the_meaning_of_an_edit_as_it_is(groups, items, data):
    lines = json.dumps({"hooks": {"A": groups}, "ui": 1}, indent=0).split("\n")
    text = "".join(line + data.draw(st.sampled_from(["", "\n", "// c,\n", "/* ] */"])) for line in lines)

    def meaning(text):
        hooks = setting(GEMINI, with_hook_items(GEMINI, text.encode(), items), "hooks", dict) or {}
        return {event: one for event, one in hooks.items() if one}

    assert meaning(text) == meaning("".join(lines))
