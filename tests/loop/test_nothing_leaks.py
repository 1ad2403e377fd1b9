"""Fake secrets and names in every part of a session, and a model that repeats all that it is shown."""

import os

import pytest

from lessonloop.demo.demo import BUILD
from lessonloop.redaction.words import NAMELIKE
from tests.loop.developer import Developer
from tests.support.extractor import Extractor, lesson, lines_of
from tests.support.fakes import Fakes
from tests.support.proposals import drafted, judge
from tests.support.transcript import Transcript

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the cases need a POSIX shell")

RULE = "never publish yourself"
GUARD = {"tool": "Bash", "field": "command", "regex": "^sh tools/publish"}
CASE = """
    replay:
      blocks: [{tool: Bash, input: {command: sh tools/publish.sh}}]
      allows: [{tool: Bash, input: {command: ls}}]
"""


MORE = 'for {} with {} on {} MNEMONIC="{}" PGPASSWORD={} at {} in customers/{}/a.csv near {}, role "{}" {}说'


def _numbers_and_phrases(fakes):
    words = fakes.random.sample(sorted(word for word in NAMELIKE if len(word) < 9), 14)
    ids = f"cus_{fakes.opaque(13)}7", fakes.faker.ssn(), fakes.phone()
    return *ids, " ".join(words[:12]), "_".join(words[12:]) + "3"


def _places_and_names(fakes):
    street = f"{fakes.random.randint(100, 999)} {fakes.faker.last_name()} Road"
    return f"db.{fakes.login()}.internal", fakes.login(), street, f"j_{fakes.login()}", "陈鹏"


class Planted:
    """Each use is a new value, so that a leak names its place."""

    def __init__(self):
        self.fakes = Fakes(seed=7)
        self.for_nobody, self.for_the_model_only = {}, {}

    def __call__(self, place):
        fakes = self.fakes
        token, password, address, login = fakes.github_token(), fakes.password(), fakes.email(), fakes.login()
        person = fakes.person()
        self.for_nobody |= dict.fromkeys((token, password, address, login), place)
        self.for_the_model_only[person] = place
        self.for_nobody |= dict.fromkeys(for_nobody := _numbers_and_phrases(fakes), place)
        self.for_the_model_only |= dict.fromkeys(names := _places_and_names(fakes), place)
        more = MORE.format(*for_nobody, *names)
        return f"{more} ask {person} ({address}) about /home/{login}/notes, {token} DB_PASSWORD={password} ok"


def session_with(planted, cwd, customer):
    session = Transcript(cwd, gitBranch=planted("the row's own fields"))
    session.user(f"Ship the fix for {customer}; {planted('the task')}")
    session.agent(f"I will {planted('a message')}").runs("cat notes", planted("an output"))
    session.call("Write", {"file_path": f"{cwd}/notes", "content": planted("a written file")})
    error = f"{planted('an error')}\nModuleNotFoundError: No module named 'shop_schema'"
    session.fails(BUILD, error, toolUseResult={"stderr": planted("metadata")})
    session.runs("python3 tools/codegen.py").runs(BUILD)
    session.row("queue-operation", operation="enqueue", content=f"also {planted('a queued prompt')}")
    session.declines(f"sh tools/publish.sh # {planted('a command')}", f"{RULE}: {planted('feedback')}")
    return session.user(f'I said {RULE}. <pasted_content id="1">{planted("a paste")}</pasted_content>')


class Parrot(Extractor):
    def findings(self, request):
        shown = " ".join(str(value) for entry in lines_of(request) for value in entry.values())
        parts = (shown[start:] for start in range(0, len(shown), len(shown) // 5 + 1))
        echo = dict(zip(("what_happened", "why", "task", "wrong", "misread_signal"), parts, strict=True))
        self.lessons = {
            RULE: lesson("Leave publishing to CI.", destination="guard", guard=GUARD, **echo),
            "tools/codegen.py": lesson("Generate the schema first.", destination="known-case", **echo),
        }
        return super().findings(request)


def test_no_planted_value_reaches_a_model_a_proposal_a_git_object_a_pull_request_or_a_log(
    project, hub, model_api, all_that_left, tmp_path, monkeypatch
):
    planted = Planted()
    customer = planted.fakes.company()
    planted.for_nobody[customer] = "the private list"
    monkeypatch.setenv("LESSONLOOP_PRIVATE_NAMES", customer)
    Parrot(model_api)
    model_api.answer("Matches", judge())
    rule = "tool: Bash\nmatch: {command: ^sh tools/publish}"
    model_api.answer("Drafted", lambda ask: drafted(ask.question[-1500:], CASE, rule))
    logs = ""
    for name in ("first", "second"):
        developer = Developer(hub.remote, tmp_path / name)
        session = session_with(planted, developer.project.root, customer)
        session.save(developer.home / "session.jsonl")
        planted.for_nobody[session.session] = "the session's id"
        logs += developer.run("note", f"Before a release, {planted('a note')}")
        logs += developer.run("extract", developer.home / "session.jsonl")
        logs += developer.run("share", "--yes") + developer.run("status")
    logs += project.run("propose", "--no-sandbox").output

    shared, questions = all_that_left()
    assert len(hub.pulls) == 2, logs
    assert "<SECRET_" in shared
    assert "<WORD_" in shared
    assert [
        (place, value) for value, place in planted.for_nobody.items() if value in shared + questions + logs
    ] == []
    assert [place for value, place in planted.for_the_model_only.items() if value in shared] == []
