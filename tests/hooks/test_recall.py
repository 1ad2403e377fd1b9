import os

import pytest

from lessonloop.evidence import spool
from tests.support.hooks import STALE_SCHEMA, Hooks, failure, payload

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")


def batch(*results):
    calls = [{"tool_name": tool, "tool_input": {}, "tool_response": response} for tool, response in results]
    return payload("PostToolBatch", tool_calls=calls)


def test_gives_the_fix_once_per_session_with_no_enrolment(hooks, home):
    assert "The schema is generated.\n\nRun this, then try again:\n```sh\nmake schema" in hooks.recalled(
        failure()
    )
    assert not hooks.recalled(failure())
    assert hooks.recalled(failure(session_id="../two"))
    assert hooks.recalled(failure(agent_id="a-subagent"))
    assert not (home / "state").exists()
    assert hooks.project.git("status", "--porcelain") == ""


def test_failures_side_by_side_give_it_once(hooks):
    running = [hooks.start("recall") for _ in range(8)]
    for process in running:
        process.stdin.write(failure())
        process.stdin.close()
    given = 0
    for process in running:
        with process:
            given += bool(process.stdout.read())
    assert given == 1


def test_stays_quiet_for_other_errors_and_for_an_interrupt(hooks):
    assert not hooks.recalled(failure("Exit code 1\nstale: is the schema there?"))
    assert not hooks.recalled(failure(is_interrupt=True))


def test_sees_through_terminal_colours(hooks):
    assert hooks.recalled(failure("\x1b[1mschema\x1b[0m is \x1b[31mstale\x1b[0m\r\n"))


def test_covers_a_failed_edit_but_not_a_file_that_quotes_the_error(project):
    lesson = "---\ntool: Edit\nerror: ^String to replace not found\n---\nThese files use tabs.\n"
    hooks = Hooks(project, {"known-cases/tabs.md": lesson})
    error = "<tool_use_error>String to replace not found in file.</tool_use_error>"
    assert not hooks.recalled(batch(("Read", error), ("Edit", f"Updated: {error}"), ("Bash", {"a": 1})))
    answer = hooks.fire("recall", batch(("Read", "fine"), ("Edit", error)))["hookSpecificOutput"]
    assert answer["hookEventName"] == "PostToolBatch"
    assert "These files use tabs." in answer["additionalContext"]


def test_gives_three_at_most_and_the_rest_next_time(project):
    hooks = Hooks(project, {f"known-cases/case-{n}.md": STALE_SCHEMA for n in range(4)})
    assert [hooks.recalled(failure()).count("[lessonloop: ") for _ in range(3)] == [3, 1, 0]


def test_japanese_is_read_and_written_as_utf8_in_any_locale(project):
    hooks = Hooks(project, {"known-cases/設定.md": "---\nerror: 設定がありません\n---\n先に設定する。\n"})
    assert "先に設定する。" in hooks.recalled(
        failure("設定がありません"), LC_ALL="ja_JP.SJIS", PYTHONIOENCODING="cp932"
    )


def test_an_enrolled_clone_counts_it(hooks):
    enrolment = hooks.enrol()
    hooks.recalled(failure())
    [event] = spool.waiting(enrolment)
    assert (type(event), event.session_id, event.lesson) == (spool.Recall, "one", "stale-schema")


def ran(command, output):
    calls = [{"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": output}]
    return payload("PostToolBatch", tool_calls=calls)


def test_covers_a_red_run_that_exits_0_but_not_a_look_at_its_log(hooks):
    red = "E   RuntimeError: schema is stale\n1 failed in 0.1s"
    assert not hooks.recalled(ran("tail -2 ci.log", red))
    assert not hooks.recalled(batch(("Read", red), ("Bash", "fine")))
    assert not hooks.recalled(ran("pytest -s | tail -2", "schema is stale\n1 passed in 0.1s"))
    assert not hooks.recalled(ran("pytest; exit 1", f"Exit code 1\n{red}"))  # its failure event recalls it
    assert "make schema" in hooks.recalled(ran("pytest | tail -2", red))


@pytest.mark.parametrize("tool", ["Bash", "PowerShell"])
@pytest.mark.parametrize("lines", [0, 1000, 5000])
def test_finds_its_error_in_the_middle_of_a_long_red_run_in_each_shell(hooks, tool, lines):
    log = "".join(f"ok  shop/part_{number}\n" for number in range(lines))
    red = f"{log}--- FAIL: TestOrder\nschema is stale\n{log}FAIL\n"
    done = {"tool_name": tool, "tool_input": {"command": "go test ./... | tee log"}, "tool_response": red}
    assert hooks.recalled(payload("PostToolBatch", tool_calls=[done]))
    assert hooks.recalled(failure(red, tool_name=tool, session_id="two"))
