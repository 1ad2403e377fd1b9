import os
import pkgutil
import subprocess
import sys

from click.testing import CliRunner

from lessonloop import commands
from lessonloop.cli import crash_report, main
from tests.support.project import lessonloop
from tests.support.transcript import Transcript


def process(*args, **environment):
    return subprocess.run([sys.executable, *args], capture_output=True, env=os.environ | environment)


def test_help_lists_every_command_and_imports_no_step():
    done = process("-X", "importtime", "-m", "lessonloop", "--help")
    for module in pkgutil.iter_modules(commands.__path__):
        assert f"\n  {module.name} " in done.stdout.decode()
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert {name.split(".")[1] for name in imported if name.startswith("lessonloop.")} <= {
        "cli",
        "commands",
        "core",
    }
    assert not imported & {"yaml", "msgspec", "anthropic", "rich"}


def test_wrong_usage_exits_with_2(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "No such command" in lessonloop("gaet", exits=2).stderr
    assert "Run this inside your project" in lessonloop("sync", exits=2).stderr


def test_a_shell_completes_commands_and_options():
    def complete(line):
        asked = {
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
            "_LESSONLOOP_COMPLETE": "bash_complete",
        }
        return CliRunner().invoke(main, env=asked, prog_name="lessonloop").stdout.split()

    assert complete("lessonloop re") == ["plain,remove", "plain,redact", "plain,review", "plain,report"]
    assert complete("lessonloop gate --ba") == ["plain,--base"]


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    Transcript().user("Go.").save()
    assert "\x1b[" in CliRunner().invoke(main, ["scan", "--all"], color=True).stdout
    assert "\x1b[" not in lessonloop("scan", "--all").stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" not in CliRunner().invoke(main, ["scan", "--all"], color=True).stdout


def test_text_that_the_locale_lacks_is_spelt_out():
    Transcript().declines("ls", "だめ").save()
    done = process("-m", "lessonloop", "scan", "--all", PYTHONIOENCODING="cp1252")
    assert (done.returncode, rb"\u3060\u3081" in done.stdout) == (0, True)


def test_a_crash_report_has_the_place_and_not_the_message():
    said = "words from a transcript"
    try:
        int(said)
    except ValueError as error:
        shown = str(crash_report(error))
    assert "test_cli.py" in shown
    assert "ValueError" in shown
    assert said not in shown
