"""The errors of PowerShell 7 here are as `pwsh` 7.6 prints them."""

import pytest

from lessonloop.evidence import read_transcript
from tests.support.transcript import Transcript

STALE = "error: the schema is stale"
UNKNOWN = "The term 'pnpm' is not recognized as a name of a cmdlet, function, script"


def moments(tool, failed, error, *then):
    session = Transcript().call(tool, {"command": failed}, f"Exit code 1\n{error}", failed=True)
    for command in then:
        session.call(tool, {"command": command})
    return read_transcript(session.save()).moments


def told(found):
    return [(one.kind, one.signature, one.call, one.fix, one.instead, one.cost.calls) for one in found]


@pytest.mark.parametrize(
    ("tool", "look"),
    [
        ("Monitor", "ls"),
        ("PowerShell", "Get-ChildItem"),
        ("PowerShell", r"get-childitem .\schema -Recurse | Select-Object -First 20 | Format-Table"),
        ("PowerShell", r"Set-Location schema; gc .\schema.json | sls stale"),
        ("PowerShell", "Test-Path schema; Get-Command schema -ErrorAction SilentlyContinue"),
        ("PowerShell", "Get-ChildItem schema | Where-Object { $_.Name -like 'gen*' }"),
    ],
)
def test_a_detour_is_the_same_in_each_shell(tool, look):
    in_bash = moments("Bash", "npm run build", STALE, "ls", "npm run gen", "npm run build")
    assert [call.gist for call in in_bash[1].fix] == ["npm run gen"]
    assert told(moments(tool, "npm run build", STALE, look, "npm run gen", "npm run build")) == told(in_bash)


@pytest.mark.parametrize(
    ("then", "remedy"),
    [
        ([r"& .\tools\gen.ps1", "npm run build 2>&1 | Select-Object -Last 20"], ["./tools/gen.ps1"]),
        (["npm run gen; if ($?) { npm run build }"], ["npm run gen && npm run build"]),
        (["$env:SCHEMA = 'new'; npm run build"], ["export SCHEMA='new'; npm run build"]),
        (["npm run gen", "npm run build | Out-Null"], []),
        (["Set-Content schema.json '{}'", "npm run build"], []),
    ],
)
def test_powershells_own_ways_to_cure_or_to_hide(then, remedy):
    detours = [one for one in moments("PowerShell", "npm run build", STALE, *then) if one.kind == "detour"]
    assert [call.gist for one in detours for call in one.fix or [one.instead]] == remedy


@pytest.mark.parametrize(
    "error",
    [
        f"pnpm: {UNKNOWN} file, or executable program.\nCheck the spelling of the name.",
        f"pnpm: C:\\shop\\go.ps1:1\nLine |\n   1 |  pnpm install\n     |  ~~~~\n"
        f"     | {UNKNOWN}\n     | file.",
        f"pnpm : {UNKNOWN}\r\nAt line:1 char:1\r\n+ pnpm install\r\n+ ~~~~\r\n"
        "    + CategoryInfo          : ObjectNotFound: (pnpm:String) [], CommandNotFoundException\r\n"
        "    + FullyQualifiedErrorId : CommandNotFoundException",
        "'pnpm' is not recognized as an internal or external command,\noperable program or batch file.",
    ],
)
def test_a_missing_program_has_one_signature_even_where_the_line_exits_0(error):
    [in_bash] = moments("Bash", "pnpm install", "bash: pnpm: command not found")
    session = Transcript().call("PowerShell", {"command": "pnpm install; Write-Host done"}, f"{error}\ndone")
    session.call("PowerShell", {"command": "Get-Content old.log; Write-Host done"}, f"{error}\ndone")
    for [failure] in (moments("PowerShell", "pnpm install", error), read_transcript(session.save()).moments):
        assert (failure.signature, failure.routine) == (in_bash.signature, False)


def test_a_scripts_message_is_its_cause_and_a_mistyped_path_is_noise():
    thrown = 'Exception: t.ps1:1\nLine |\n   1 |  throw "it is stale"\n     |  ~~~~~\n     | it is stale'
    assert moments("PowerShell", "./t.ps1", thrown)[0].signature == "Bash: it is stale"
    missing = "Get-Content: Cannot find path 'C:\\shop\\nope.txt' because it does not exist."
    assert moments("PowerShell", "Get-Content nope.txt", missing)[0].noise


def test_a_monitor_that_fails_later_is_a_failure_of_its_command():
    session = Transcript().call("Monitor", {"command": "make watch"}, "Monitor started (task b1).")
    session.user(
        f"<task-notification><tool-use-id>{session.last_call_id}</tool-use-id><status>failed</status>"
        '<summary>Monitor "watch" script failed (exit 2)</summary></task-notification>'
    )
    [failure] = read_transcript(session.save()).moments
    assert (failure.call.tool, failure.call.gist) == ("Bash", "make watch")
