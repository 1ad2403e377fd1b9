"""The whole benchmark on made-up sessions, with the test in the place of whoever answers the requests."""

import json
import re
import subprocess
import sys
from pathlib import Path

import anthropic
import pytest

from benchmarks.lesson_yield import history
from benchmarks.lesson_yield.agent_turns import AgentTurns, blocks_of
from benchmarks.lesson_yield.answers import Answers
from benchmarks.lesson_yield.model import ReplayApi
from tests.support.environment import PROJECT
from tests.support.extractor import KEEP, lesson
from tests.support.project import Project
from tests.support.proposals import drafted
from tests.support.transcript import Transcript

ERROR = "error: the schema module is missing"
SHOP = {
    "build.sh": f"test -f schema.gen || {{ echo '{ERROR}'; exit 1; }}\n",
    "generate.sh": "touch schema.gen\n",
}
KNOWN = """\
| # | Lesson | Place | Result |
|--:|---|---|---|
| 1 | generate before a build | aaaaaaaa:2, and one more | |
| 2 | prices are in cents | aaaaaaaa:7-8 | |
| 3 | `a \\| b` hides a failure | aaaaaaaa:40 | |
| 4 | of another team | cccccccc:1 | |
| 5 | no blue buttons | bbbbbbbb:7 | |
| 6 | with no place | | |
"""
FINDINGS = {
    ERROR: lesson("Generate the schema before a build.", destination="known-case", right="sh generate.sh"),
    "in cents": lesson("Keep prices in cents."),
    "never blue": lesson("Buttons are never blue."),
}
AGENT_CASE = """\
execution: {prompt: Add a price to the shop.}
graders: [{type: regex, pattern: cents}]
"""


@pytest.fixture
def arguments(tmp_path):
    Project.create(tmp_path / "shop", SHOP)
    for letter, correction in (("a", "No, we keep prices in cents."), ("b", "No, buttons are never blue.")):
        session = Transcript("/home/ada/shop", letter * 8).user("Build the shop.")
        session.fails("sh build.sh", ERROR).runs("sh generate.sh").runs("sh build.sh").user(correction)
        for _ in range(40):
            session.agent("Working.")
        if letter == "b":
            session.user("Again: prices are in cents.")
        session.save(tmp_path / "transcripts" / f"{session.session}.jsonl")
    (tmp_path / "known.md").write_text(KNOWN)
    paths = (tmp_path / name for name in ("transcripts", "shop", "known.md"))
    return [sys.executable, "-m", "benchmarks", "yield", *paths]


def part(request, name):
    return re.search(rf"<{name}-\w+>\n(.*)\n</{name}-", request.read_text(), re.DOTALL)[1]


def answer_file(request):
    return Path(re.search(r"^    (.*\.answer\.json)$", request.read_text(), re.MULTILINE)[1])


def scripted_answer(request):
    fields, text = json.loads(part(request, "schema"))["properties"], part(request, "input")
    lines = [json.loads(line) for line in text.splitlines() if line.startswith('{"')]
    if "lessons" in fields:
        cited = {
            words: [{"n": line["n"], "quote": words} for line in lines if words in json.dumps(line)]
            for words in FINDINGS
        }
        lessons = [FINDINGS[words] | {"evidence": evidence} for words, evidence in cited.items()]
        return {"corrections": [], "repeats": [], "lessons": lessons, "people": [], "customers": []}
    if "verdict" in fields:
        too_specific = {"reason": "It is about one page.", "verdict": "too-specific"}
        return too_specific if "Buttons are never blue" in text else KEEP
    if "decline" in fields:
        return drafted("Keep prices in cents.", AGENT_CASE, "{}")
    if "sentences" in fields:
        numbers = map(int, re.findall(r'"number": (\d+)', text))
        return {"rule": "", "sentences": [{"number": n, "why": "", "kind": "exercised"} for n in numbers]}
    if "junk" in fields:
        matches = [
            {
                "known": known,
                "stated": [line["stated"] for line in lines if "stated" in line and word in line["says"]],
            }
            for known, word in ((1, "schema"), (2, "cents"), (5, "blue"))
        ]
        return {"matches": matches, "junk": []}
    return {"matches": [{"item": new, "relation": "different", "other": ""} for new in ("N1", "N2")]}


def test_answers_given_as_it_goes_reach_a_proof_and_are_replayed(arguments, tmp_path):
    printed = []
    with subprocess.Popen([*arguments, "--wait"], cwd=PROJECT, stdout=subprocess.PIPE, text=True) as first:
        try:
            for line in map(str.strip, first.stdout):
                assert not line.startswith("Unusable answer")
                if line.endswith(".request.md"):
                    answer_file(Path(line)).write_text(json.dumps(scripted_answer(Path(line))))
                else:
                    printed.append(line)
            first.wait()
        finally:
            first.kill()
    output = "\n".join(printed)
    assert "| 1 | generate before a build | proven |  |" in output
    assert "| 2 | prices are in cents | reached the drafter | needs an agent run |" in output
    assert "| sessions | never stated: no moment was captured near its place |" in output
    assert "| lessons stated | too-specific, says the skeptic: It is about one page. |" in output
    assert "|  |  | 1 | too-specific, says the skeptic |" in output
    assert "| lessons proven | 1 |  |  | at least 1 |" in output
    assert "drafter: 2 of 4 | 50 % |  |  | **missed:** at least 75 % |" in output
    assert first.returncode == 1

    second = subprocess.run(
        [*arguments, "--keep", tmp_path / "team"], cwd=PROJECT, capture_output=True, text=True
    )
    assert second.stdout.strip() == output.strip()
    assert "Open: 0." in second.stdout


def test_a_request_with_no_answer_is_listed_and_stops_only_its_laptop(arguments, tmp_path):
    Transcript("/Users/bob/shop").agent("Nothing happens.").save(tmp_path / "transcripts" / "other.jsonl")
    done = subprocess.run(arguments, cwd=PROJECT, capture_output=True, text=True)
    [request] = (tmp_path / "answers").iterdir()
    assert done.returncode == 3
    assert "Laptops: 2." in done.stdout
    assert "### Could not run\n\n- ada: `extract` has a request with no answer.\n\n" in done.stdout
    assert f"- {request} (ada: extract)" in done.stdout
    assert "prices in cents" in part(request, "input")
    assert part(request, "system-prompt").strip() == (PROJECT / "extractor/extract.md").read_text().strip()


def ask(api):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    with anthropic.Anthropic(
        api_key=api.key, base_url=api.url_for("test"), timeout=1.5, max_retries=0
    ) as client:
        return client.messages.create(
            model="any",
            max_tokens=100,
            messages=[{"role": "user", "content": "How many?"}],
            output_config={"format": {"type": "json_schema", "schema": schema}},
        )


def test_an_unusable_answer_is_reported_and_the_wait_outlasts_the_timeout(tmp_path):
    said, tries = [], ["{", '{"n": "one"}', '{"n": []}', '{"n": null}', '{"n": 1}']

    def announce(line):
        said.append(line)
        answer_file(Path(said[0])).write_text(tries[len(said) - 1])

    with ReplayApi(Answers(tmp_path / "answers", announce), wait=True) as api:
        assert ask(api).content[0].text == '{"n":1}'
    assert len(said) == len(tries)
    assert all(line.startswith(f"Unusable answer {answer_file(Path(said[0]))}") for line in said[1:])


def test_each_run_of_an_agent_has_keys_of_its_own_on_any_day():
    def keys(day):
        turns, found = AgentTurns(), []
        for _ in range(2):
            body = {"model": "any", "messages": [{"role": "user", "content": f"It is {day}. Build."}]}
            opening = turns.request(body)
            call = blocks_of(opening, {"text": "", "calls": [{"tool": "Bash", "input": {"command": "date"}}]})
            result = [{"type": "tool_result", "content": day}]
            body["messages"] += [{"role": "assistant", "content": call}, {"role": "user", "content": result}]
            found += [opening.key, turns.request(body).key]
        return found

    assert keys("2026-01-01") == keys("2026-05-06")
    assert len(set(keys("2026-01-01"))) == 4


def test_a_known_lesson_has_only_the_places_of_this_history(tmp_path):
    (tmp_path / "known.md").write_text(f"| Other | Table |\n|---|---|\n| 7 | x |\n\n{KNOWN}")
    known = history.read_known(tmp_path / "known.md", [tmp_path / "aaaaaaaa-1.jsonl"])
    places = {one.number: [(place.first, place.last) for place in one.places] for one in known}
    assert places == {1: [(2, 2)], 2: [(7, 8)], 3: [(40, 40)], 4: [], 5: [], 6: []}
