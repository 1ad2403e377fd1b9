"""npm's `claude.cmd` is never started. Its stand-in here could not be: it is a batch file."""

import os
from pathlib import Path

import pytest

from lessonloop.models.client import find_claude
from tests.support.environment import CLAUDE

PACKAGE = r"node_modules\@anthropic-ai\claude-code"
NPM = f'@ECHO off\r\nSET dp0=%~dp0\r\n"%dp0%\\{PACKAGE}\\bin\\claude.exe"   %*\r\n'


def put(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    file.chmod(0o755)
    return file


@pytest.fixture
def shim(tmp_path):
    os.environ["LESSONLOOP_CLAUDE"] = str(tmp_path / "Zoë's npm" / "claude.CMD")
    os.environ["PATH"] = os.pathsep.join([str(tmp_path / "native"), os.environ["PATH"]])
    return Path(os.environ["LESSONLOOP_CLAUDE"])


def behind(shim):
    return put(shim.parent / PACKAGE.replace("\\", "/") / "bin/claude.exe")


@pytest.mark.parametrize(
    "text",
    [
        NPM,
        f'@SETLOCAL\r\n@"%~dp0\\{PACKAGE}\\bin\\claude.exe"   %*\r\n',
        '@"%~dp0\\..\\Zoë\'s npm\\second\\claude.cmd"   %*\r\n',
        '@"{exe}" %*',
    ],
    ids=["npm", "pnpm", "yarn", "by hand"],
)
def test_the_program_behind_each_kind_of_shim(shim, text):
    put(shim, text.format(exe=behind(shim)))
    put(shim.parent / "second/claude.cmd", NPM.replace("%dp0%", "%dp0%\\.."))
    assert find_claude() == str(behind(shim))


@pytest.mark.parametrize("text", [f'"%dp0%\\node.exe" "%dp0%\\{PACKAGE}\\cli.js" %*', '"%~dp0claude.CMD" %*'])
def test_a_shim_with_no_program_behind_it_is_not_used(shim, tmp_path, capsys, text):
    put(shim, text)
    put(shim.with_name("node.exe"))
    assert find_claude() is None
    assert "LESSONLOOP_CLAUDE" in capsys.readouterr().err
    native = put(tmp_path / "native/claude.exe")
    assert find_claude() == str(native)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_doctor_reaches_the_real_client_through_a_shim(project, shim):
    put(shim, NPM)
    program = behind(shim)
    program.unlink()
    program.symlink_to(CLAUDE)
    assert "ok         Claude Code settings" in project.run("doctor", exits=1).stdout
