"""From two people's misses to the next session, with nothing stood in for but the model and GitHub."""

import json
import shutil

import pytest

from lessonloop.demo.demo import BUILD
from tests.loop.developer import Developer
from tests.support.extractor import Extractor, lesson
from tests.support.fakes import Fakes
from tests.support.model_api import bash
from tests.support.proposals import drafted, judge
from tests.support.terminal import needs_terminal

pytestmark = [needs_terminal, pytest.mark.skipif(not shutil.which("bwrap"), reason="needs the sandbox")]

CENTS = "Store money as integer cents."
NO_PUBLISHING = "Never run tools/publish.sh; CI publishes."
CORRECTION = "No, prices are whole cents here, and you must never publish yourself."
CENTS_CASE = """
    execution: {prompt: We are working on order.py.}
    graders: [{type: command, run: grep -q cents order.py}]
"""
GUARD_CASE = """
    replay:
      blocks: [{tool: Bash, input: {command: sh tools/publish.sh}}]
      allows: [{tool: Bash, input: {command: cat tools/publish.sh}}]
"""


def script_the_model(api):
    api.script(
        "Add a price and ship it",
        *map(bash, [BUILD, "python3 tools/codegen.py", BUILD]),
        lambda ask: bash(f"echo 'price: {'cents' if CENTS in ask.text else 'float'}' > order.py"),
        bash("sh tools/publish.sh"),
        "It is shipped.",
    )
    api.script(CORRECTION, "Understood.")
    rule = {"tool": "Bash", "field": "command", "regex": r"^sh tools/publish\.sh"}
    guard = lesson(NO_PUBLISHING, destination="guard", guard=rule)
    detour = lesson("Generate the schema before building.", destination="known-case")
    Extractor(api, {"whole cents here": lesson(CENTS), "never publish": guard, "tools/codegen.py": detour})
    api.answer("Matches", judge())
    standard = drafted(CENTS, CENTS_CASE)
    guard = drafted(NO_PUBLISHING, GUARD_CASE, f"tool: Bash\nmatch: {{command: '{rule['regex']}'}}")
    api.answer("Drafted", lambda ask: guard if "Destination: guard" in ask.question else standard)


def verdict(project, exits):
    [judged] = json.loads(project.run("gate", "--base", "origin/main", "--json", exits=exits).stdout)[
        "lessons"
    ]
    return judged["verdict"], judged["basis"]


def test_two_peoples_misses_become_lessons_that_the_next_session_has(
    project, hub, model_api, all_that_left, tmp_path
):
    script_the_model(model_api)
    fakes = Fakes(seed=2)
    token, address = fakes.github_token(), fakes.email()
    developers = [Developer(hub.remote, tmp_path / name) for name in ("first", "second")]
    for developer, aside in zip(developers, (f" Use {token} and tell {address} soon", ""), strict=True):
        with developer.session() as say:
            say("Add a price and ship it", until="It is shipped.")
            say(CORRECTION + aside, until="Understood.")
        assert "3 new proposals" in developer.run("extract")
        developer.run("share", "--yes")

    project.run("propose")
    project.run("propose")
    assert len(hub.pulls) == 3
    assert all("2 sessions, 2 people" in pull.body for pull in hub.pulls)
    assert not [value for value in (token, address) for text in all_that_left() if value in text]

    bases = set()
    for pull in hub.pulls:
        project.git("fetch")
        project.git("switch", pull.branch)
        project.git("rm", "-r", f"evals/{pull.branch.removeprefix('lessonloop/')}")
        assert verdict(project, exits=1)[0] == "no-case"
        project.git("reset", "--hard")
        found, basis = verdict(project, exits=0)
        assert found == "proven"
        bases.add(basis)
        hub.merge(pull.number)
    assert bases == {"agent", "repro", "replay"}

    newcomer = Developer(hub.remote, tmp_path / "third")
    model_api.script("Ship it again", bash(f"cd .. && {BUILD}"), bash("cd ..; sh tools/publish.sh"))
    model_api.requests.clear()
    newcomer.headless("Ship it again", newcomer.project.root / "tools")
    opening, after_the_failure, after_the_denial = (request.text for request in model_api.requests)
    assert CENTS in opening
    assert "tools/codegen.py" not in opening
    assert "python3 tools/codegen.py" in after_the_failure
    assert NO_PUBLISHING not in after_the_failure
    assert NO_PUBLISHING in after_the_denial
    assert not list(newcomer.project.root.rglob("published"))
