"""What holds for any text."""

import json
from urllib.parse import quote

from hypothesis import given, settings
from hypothesis import strategies as st

from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.redaction.text import Span, views
from tests.support.fakes import Fakes

FRAGMENTS = [
    *"\n \"'\\%=:@/<>-.",
    *("\\n", "\\u00e9", "\\ud83d", "%20", "%C3%A9", "\x1b[31m", "\r\n", "&quot;", "\u0301", "\udc80", "İ"),
    *("password", " is ", "token: ", "Thanks ", " and ", " -p", "://", "/home/", "C:\\Users\\", "<SECRET_1>"),
]
KINDS = ["github_token", "anthropic_key", "aws_key_id", "email"]


def fake(kinds):
    return st.builds(
        lambda seed, kind: getattr(Fakes(seed), kind)(), st.integers(0, 999), st.sampled_from(kinds)
    )


def texts(*kinds):
    pieces = st.one_of(st.sampled_from(FRAGMENTS), st.text(max_size=5), fake([*KINDS, "password", *kinds]))
    return st.lists(pieces, max_size=15).map("".join)


def coloured(text):
    return "\x1b[1;31m".join(text[start : start + 7] for start in range(0, len(text), 7))


DISGUISES = [
    str,
    coloured,
    json.dumps,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(coloured(text)),
    lambda text: quote(text, safe=""),
    lambda text: "".join(f"\\u{ord(letter):04x}" for letter in text),
]


@settings(max_examples=300)
@given(text=texts("login"))
def test_the_fast_pass_leaves_nothing_for_a_second_one(redactor, text):
    once = redactor.for_model(text)
    assert redactor.for_model(once) == once
    assert redactor.leaks(once) == []


@settings(max_examples=30)
@given(fields=st.lists(texts("person", "company", "phone"), max_size=2))
def test_the_full_pass_leaves_nothing_for_a_second_one(redactor, fields):
    once = redactor.for_team(fields).texts
    assert redactor.for_team(once).texts == once
    assert not any(map(redactor.leaks, once))


@given(value=fake(KINDS), disguise=st.sampled_from(DISGUISES))
def test_a_disguise_hides_nothing_from_the_redactor(redactor, value, disguise):
    redacted = redactor.for_model(disguise(f"first\n{value}\nlast"))
    assert PLACEHOLDER.sub("@", views(redacted)[-1].text).strip('"') == "first\n@\nlast"


@given(value=fake(KINDS), head=texts(), tail=texts())
def test_no_surroundings_save_a_secret(redactor, value, head, tail):
    assert value[-10:] not in redactor.for_model(f"{head} {value} {tail}")


@given(value=fake(["password"]), number=st.integers(1, 99))
def test_a_value_found_once_is_hidden_everywhere_under_a_new_placeholder(redactor, value, number):
    assert redactor.all_for_model([f"cd {value}/ <SECRET_{number}>", f"password={value}"]) == [
        f"cd <SECRET_{number + 1}>/ <SECRET_{number}>",
        f"password=<SECRET_{number + 1}>",
    ]


@given(text=texts())
def test_a_view_maps_back_in_order_and_within_the_text(text):
    for view in views(text):
        spans = [view.in_original(Span(at, at + 1, "secret")) for at in range(len(view.text))]
        assert spans == sorted(spans)
        assert all(0 <= span.start < span.end <= len(text) for span in spans)
