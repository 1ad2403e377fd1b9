"""What the pinned Codex, Gemini CLI and Copilot CLI really write, read back."""

import json
import sys

import pytest

from lessonloop.evidence import find_transcripts, printed_in, read_transcript
from tests.support.agents import CLIENTS, Codex, Copilot
from tests.support.model_api import Use
from tests.support.read_back import proposals_from_sessions

FILES = {
    "AGENTS.md": "Never say INJECTED.\n",
    "GEMINI.md": "Never say INJECTED.\n",
    "api/prices.py": "cents = 1\n",
    "api/serve.sh": "test -f stubs || { echo 'error: the stubs are missing' >&2; exit 3; }\n",
}
HOOK = """
import json, sys
said = sys.stdin.read()
event = json.loads(said)["hook_event_name"]
answer = {}
if event not in ("PreToolUse", "BeforeTool"):
    answer = {"additionalContext": "[lessonloop: x] INJECTED"}
elif "forbidden" in said and event == "PreToolUse":
    answer = {"permissionDecision": "deny", "permissionDecisionReason": "INJECTED"}
elif "forbidden" in said:
    answer = {"decision": "deny", "reason": "INJECTED"}
is_codex = "turn_id" in said or "timestamp" not in said
print(json.dumps({"hookSpecificOutput": {"hookEventName": event, **answer}, **({} if is_codex else answer)}))
"""


def with_hooks(project, client, script):
    script.write_text(HOOK)
    hooks = [{"hooks": [{"type": "command", "command": f"{sys.executable} -IS {script}"}]}]
    events = ("BeforeTool", "AfterTool") if client.name == "gemini" else ("PreToolUse", "PostToolUse")
    file = {"codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}.get(client.name)
    settings = json.dumps({"hooks": dict.fromkeys(("SessionStart", *events), hooks)})
    project.commit({**FILES, file or ".claude/settings.json": settings})
    if isinstance(client, Codex):
        client.trust(project.root)
        client.approve(project.root)


@pytest.mark.parametrize("kind", CLIENTS)
def test_a_real_session_is_found_read_and_proposed(kind, home, project, tmp_path):
    client, api = kind(home), project.root / "api"
    with_hooks(project, client, tmp_path / "hook.py")
    subagent = Use(
        "task", {"agent_type": "general-purpose", "name": "a", "description": "b", "prompt": "Look."}
    )
    texts = client.session(
        project.root,
        "Start the API.",
        client.shell("echo forbidden"),
        *map(client.shell, ("sh api/serve.sh", "touch stubs", "sh api/serve.sh")),
        client.edit(str(api / "prices.py"), "cents = 1", "cents = 2"),
        client.write(str(api / "tax.py"), "rate = 7\n"),
        *[subagent] * (kind is Copilot),
    )
    assert "[lessonloop: x] INJECTED" in texts[-1]

    [file] = find_transcripts(project.repo)
    reading = read_transcript(file.path)
    [session] = reading.sessions
    assert (session.agent, session.cwd, session.attended) == (client.name, str(project.root), False)
    assert [moment.kind for moment in reading.moments] == ["failure", "detour"]
    failure, detour = reading.moments
    assert failure.text.strip() == "Exit code 3\nerror: the stubs are missing"
    assert (failure.task, [call.gist for call in detour.fix]) == ("Start the API.", ["touch stubs"])
    edits = [(one.call.tool, one.call.gist, one.call.written.strip()) for one in reading.successes[2:4]]
    assert edits == [
        ("Edit", str(api / "prices.py"), "cents = 2"),
        ("Write", str(api / "tax.py"), "rate = 7"),
    ]
    assert "INJECTED" not in f"{reading.moments}{list(printed_in(file.path))}"
    assert not reading.damaged

    renamed = tmp_path / "notes.txt"
    renamed.write_bytes(file.path.read_bytes())
    assert project.run("scan", "--jsonl", renamed, file.path).stdout.count('"kind":"failure"') == 1

    [proposal] = proposals_from_sessions(project, "the stubs are missing")
    assert (proposal.trigger.call, proposal.trigger.fix) == ("sh api/serve.sh", "touch stubs")


def test_the_calls_of_a_codex_script_are_read_one_by_one(home, project):
    client = Codex(home)
    client.config.write_text(client.config.read_text() + "code_mode = true\n")
    project.commit(FILES)
    script = """
        await tools.exec_command({cmd: "sh serve.sh", workdir: "api"});
        await tools.apply_patch("*** Begin Patch\\n*** Add File: tax.py\\n+rate = 7\\n*** End Patch\\n");
    """
    patch = client.write("vat.py", "rate = 19\n").input
    client.session(project.root, "Go.", Use("exec", script), client.shell(f"apply_patch <<'EOF'\n{patch}EOF"))
    [file] = find_transcripts(project.repo)
    reading = read_transcript(file.path)
    assert [(one.kind, one.call.gist) for one in reading.moments] == [("failure", "cd api && sh serve.sh")]
    assert [(one.call.tool, one.call.written) for one in reading.successes] == [
        ("Write", "rate = 7\n"),
        ("Write", "rate = 19\n"),
    ]
