"""Managed settings, in scratch folders and a stand-in for the registry."""

import contextlib
import json
import os
import plistlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from lessonloop.doctor import managed

ONLY_MANAGED = {"allowManagedHooksOnly": True}


def write(file, settings):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(plistlib.dumps(settings) if file.suffix == ".plist" else json.dumps(settings).encode())
    return file


@pytest.fixture
def files(home, monkeypatch):
    monkeypatch.setattr(managed, "PROFILES", home / "profiles")
    return Path(os.environ["LESSONLOOP_MANAGED_SETTINGS"])


def found():
    return " ".join(one.problem for one in managed.blocked_hooks())


def test_doctor_names_the_setting_and_its_file(project, files):
    file = write(files / "managed-settings.json", ONLY_MANAGED)
    assert f"`allowManagedHooksOnly` is on in {file}" in project.run("doctor", exits=1).stdout


def test_the_last_drop_in_decides(files):
    write(files / "managed-settings.json", ONLY_MANAGED)
    write(files / "managed-settings.d/10-team.json", {"allowManagedHooksOnly": False})
    assert found() == ""
    write(files / "managed-settings.d/20-lock.json", {"disableAllHooks": True})
    assert "`disableAllHooks` is on" in found()
    assert "20-lock.json" in found()


def test_the_servers_settings_replace_the_files_unless_they_ask_to_merge(files, home):
    write(files / "managed-settings.json", ONLY_MANAGED)
    remote = write(home / ".claude/remote-settings.json", {})
    assert "managed-settings.json" in found()
    write(remote, {"model": "opus"})
    assert found() == ""
    write(remote, {"model": "opus", "managedSourcesBehavior": "merge"})
    assert "managed-settings.json" in found()
    write(remote, ONLY_MANAGED)
    assert "remote-settings.json" in found()


@pytest.mark.parametrize("folder", ["", "dev"])
def test_a_macs_configuration_profile(files, monkeypatch, folder):
    monkeypatch.setattr(managed, "sys", SimpleNamespace(platform="darwin"))
    os.environ["LOGNAME"] = "dev"
    profile = write(managed.PROFILES / folder / "com.anthropic.claudecode.plist", ONLY_MANAGED)
    assert str(profile) in found()
    profile.write_bytes(profile.read_bytes()[:-20])
    assert found() == ""


@pytest.mark.parametrize("hive", ["HKEY_LOCAL_MACHINE", "HKEY_CURRENT_USER"])
def test_the_registry_of_windows(files, monkeypatch, hive):
    def open_key(*key):
        if key != (hive, r"SOFTWARE\Policies\ClaudeCode"):
            raise FileNotFoundError
        return contextlib.nullcontext({"Settings": (json.dumps(ONLY_MANAGED), 1)})

    hives = {name: name for name in ("HKEY_LOCAL_MACHINE", "HKEY_CURRENT_USER")}
    monkeypatch.setitem(
        sys.modules, "winreg", SimpleNamespace(OpenKey=open_key, QueryValueEx=dict.get, **hives)
    )
    monkeypatch.setattr(managed, "sys", SimpleNamespace(platform="win32"))
    assert hive in found()


@pytest.mark.parametrize("content", [b"", b"[true]", b"\xff{", b'{"allowManagedHooksOnly": null}'])
def test_a_file_that_says_nothing_is_passed_over(files, content):
    write(files / "managed-settings.json", {}).write_bytes(content)
    assert found() == ""
