"""What `init` writes below `.github/`, and the shared action's own steps."""

import base64
import hashlib
import io
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import get_args

import pytest
import yaml

from lessonloop.core.config import Gate
from lessonloop.core.files import write_files
from lessonloop.models.kinds import SECRETS, Family
from lessonloop.setup.client import CHECKSUMS
from lessonloop.setup.package import Package, find_package
from lessonloop.setup.parts import lock_sections
from lessonloop.setup.workflows import ACTION, with_package, workflow_files
from tests.support.environment import PROJECT
from tests.support.workflow import run_job

LOCK = ".github/lessonloop/requirements.txt"
WHEEL = ".github/lessonloop/0123/lessonloop-1-py3-none-any.whl"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the steps are for Ubuntu")


def test_the_lock_is_that_of_uv_lock_and_every_line_has_a_hash_and_no_host():
    lock = (PROJECT / LOCK).read_text(encoding="utf-8")
    assert lock == runpy.run_path(PROJECT / ".ci/lock.py")["lock_text"](), "Run `uv run .ci/lock.py`."
    sections = lock_sections(lock)
    for line in (line for lines in sections.values() for line in lines):
        assert re.fullmatch(r"[\w-]+==[\w.]+( +--hash=sha256:[0-9a-f]{64})+", line)
    assert "://" not in lock
    assert not re.search("anthropic|presidio|numpy|boto", str(sections[""]))
    assert Gate().claude_version in CHECKSUMS


def test_this_repository_runs_the_files_that_it_ships():
    files = workflow_files(Package("."), "anthropic")
    assert files == {path: (PROJECT / path).read_bytes().replace(b"\r\n", b"\n") for path in files}


@pytest.mark.parametrize("family", get_args(Family))
def test_only_a_job_that_cannot_write_gets_the_credentials_of_its_kind(family):
    files = workflow_files(Package(WHEEL), family)
    workflows = [yaml.safe_load(content) for path, content in files.items() if "/workflows/" in path]
    jobs = {name: job for workflow in workflows for name, job in workflow["jobs"].items()}
    mark = {"anthropic": "AUTH_TOKEN", "identity": "FEDERATION"}.get(family, f"USE_{family.upper()}")
    assert {name for name, job in jobs.items() if mark in str(job)} == {"cases", "draft"}
    for name, job in jobs.items():
        writes = {what for what, level in job.get("permissions", {}).items() if level == "write"}
        if name in ("cases", "draft"):
            assert writes == (set() if family == "anthropic" else {"id-token"})
            assert "LESSONLOOP_APP" not in str(job)
            assert ("ANTHROPIC_API_KEY" in str(job)) == (family == "anthropic")
        else:
            assert "id-token" not in writes
            assert not re.search("|".join([*SECRETS, "sandbox", "client "]), str(job))


@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline", "--strict-collection", "."]])
def test_the_files_of_every_kind_pass_the_linters(project, linter):
    if not shutil.which(linter[0]):
        pytest.skip(f"needs {linter[0]}")
    for family in get_args(Family):
        files = workflow_files(Package(WHEEL), family)
        project.write({path.replace("/lessonloop-", f"/{family}-"): text for path, text in files.items()})
    done = subprocess.run(linter, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("written", ['"old"', "'old'", "old", "\r\n      'old'"])
def test_the_source_is_replaced_however_it_was_formatted(written):
    action = f"env:\n  LESSONLOOP_SOURCE: {written} # ours\n".encode()
    assert yaml.safe_load(with_package(action, Package(WHEEL))) == {"env": {"LESSONLOOP_SOURCE": WHEEL}}


@pytest.mark.parametrize(
    ("rules", "extra"),
    [
        ({".gitignore": "dist/\nwheels/\n", ".gitattributes": "* text=auto eol=lf\n*.psd filter=lfs\n"}, []),
        ({".gitattributes": "* text eol=lf\n*.whl binary\n"}, []),
        ({".gitignore": "*.txt\n"}, [".gitignore"]),
        ({".gitattributes": "* eol=crlf\n"}, [".gitattributes"]),
        ({".gitignore": "*.whl\n", ".gitattributes": "*.whl filter=lfs\n"}, [".gitattributes", ".gitignore"]),
    ],
)
def test_the_wheel_gets_rules_of_its_own_only_where_it_needs_them(project, rules, extra):
    project.write(rules)
    package = find_package(project.repo)
    files = workflow_files(package, "anthropic")
    assert sorted(os.path.basename(path) for path in package.files if "/.git" in path) == extra
    project.commit(files)
    assert project.repo.git.files("HEAD", [".github"]) == files
    assert find_package(project.repo) == package


def wheel_of(name, files):
    info, archive = f"{name}-1.dist-info", io.BytesIO()
    files |= {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(archive, "w") as wheel:
        for path, text in files.items():
            wheel.writestr(zipfile.ZipInfo(path), text)
    return archive.getvalue()


def judge(word):
    """A wheel in lessonloop's place, which says which one it is."""
    return wheel_of("lessonloop", {"lessonloop/setup/parts.py": f"import needed; print('judge: {word}')"})


@pytest.fixture(scope="module")
def pip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    for bundled in Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl"):
        shutil.unpack_archive(bundled, folder, "zip")
        return folder / "pip"
    pytest.skip("needs a Python that bundles pip")


@pytest.fixture
def install(project, tmp_path, pip):
    """Runs the action with the real pip, on an index of one package, in a repository that has Git LFS."""
    needed = wheel_of("needed", {"needed.py": ""})
    job = "jobs:\n  a:\n    steps:\n      - uses: ./.github/lessonloop\n"
    # Installing pip takes seconds, so this Python lends each environment one.
    python = f'#!/bin/sh\n"{sys.executable}" "$@" --without-pip && cp "$(dirname "$0")/pip" "$4/bin"'
    programs = {"python3.12": python.encode(), "pip": f'#!/bin/sh\n"${{0%pip}}python" "{pip}" "$@"'.encode()}
    write_files(
        tmp_path / "runner", {"needed-1-py3-none-any.whl": needed, "job.yml": job.encode(), **programs}
    )
    lock = f"needed==1 --hash=sha256:{hashlib.sha256(needed).hexdigest()}\n# part: client\nabsent==1\n"
    action = workflow_files(Package(WHEEL), "anthropic")[ACTION]
    rules = "*.psd filter=lfs\n.github export-ignore\n"
    project.commit({ACTION: action, LOCK: lock, WHEEL: judge("base"), ".gitattributes": rules, "a.psd": "x"})
    project.publish(tmp_path / "remote.git")

    def install(change, default_branch="main"):
        project.commit(change)
        env = {"PATH": f"{tmp_path}/runner:{os.environ['PATH']}", "PIP_NO_INDEX": "1"}
        env["PIP_FIND_LINKS"] = str(tmp_path / "runner")
        env["GIT_CONFIG_PARAMETERS"] = "'filter.lfs.smudge=false' 'filter.lfs.required=true'"
        context = {"github.event.repository.default_branch": default_branch}
        return run_job(tmp_path / "runner/job.yml", "a", project.root, context, env, skip=None)

    return install


@on_linux
def test_a_change_brings_neither_its_own_judge_nor_its_own_lock(install):
    job = install({WHEEL: judge("change"), LOCK: "other==1\n", "venv.py": "print('judge: trap')"})
    assert (job.code, re.findall("judge: .*", job.log)) == (0, ["judge: base"]), job.log
    assert install({}, default_branch="not-fetched").code


@on_linux
def test_an_upgrade_is_checked_by_what_it_installs(install, project):
    newer = WHEEL.replace("0123", "4567")
    job = install({newer: judge("upgrade"), ACTION: project.read(ACTION).replace(WHEEL, newer)})
    assert "judge: upgrade" in job.log


@on_linux
def test_a_dependency_with_another_hash_is_not_installed(install, tmp_path):
    (tmp_path / "runner/needed-1-py3-none-any.whl").write_bytes(wheel_of("needed", {"needed.py": "# new"}))
    job = install({})
    assert (job.code, "DO NOT MATCH THE HASHES" in job.log, "judge:" in job.log) == (1, True, False)


@pytest.fixture
def parts(project, tmp_path):
    """Runs the action's last line with an empty lock, and returns what it told the runner."""

    def parts(names, exits=0, **env):
        told = tmp_path / "told"
        told.write_text("")
        env |= dict.fromkeys(["GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT"], str(told))
        env |= {"GITHUB_WORKSPACE": str(project.root), "RUNNER_TEMP": str(tmp_path)}
        command = [sys.executable, "-I", "-m", "lessonloop.setup.parts", os.devnull, "main", names]
        env |= {"GITHUB_SERVER_URL": "https://github.invalid"}
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == exits, done.stderr
        return (
            done.stderr if exits else dict(line.partition("=")[::2] for line in told.read_text().splitlines())
        )

    return parts


@on_linux
def test_the_client_is_installed_only_with_the_checksum_that_the_default_branch_gives(
    project, parts, tmp_path
):
    archive, program = io.BytesIO(), b"#!/bin/sh\necho 2.0.1\n"
    with tarfile.open(fileobj=archive, mode="w:gz") as package:
        entry = tarfile.TarInfo("package/claude")
        entry.size = len(program)
        package.addfile(entry, io.BytesIO(program))
    checksum = f"sha512-{base64.b64encode(hashlib.sha512(archive.getvalue()).digest()).decode()}"
    for name in ("claude-code-linux-x64", "claude-code-linux-arm64"):
        for version in ("2.0.1", Gate().claude_version):
            write_files(
                tmp_path / "npm", {f"@anthropic-ai/{name}/-/{name}-{version}.tgz": archive.getvalue()}
            )
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "npm")) as npm:
        threading.Thread(target=npm.serve_forever, args=[0.01], daemon=True).start()
        client = partial(parts, "client", NPM_CONFIG_REGISTRY=f"http://127.0.0.1:{npm.server_port}")
        assert "has another checksum" in client(exits=3)
        project.commit({"extractor/config.yaml": "gate: {claude_version: 2.0.1}"})
        project.git("switch", "-c", "change")
        project.commit(
            {"extractor/config.yaml": f"gate: {{claude_version: 2.0.1, claude_checksum: {checksum}}}"}
        )
        assert "set `gate.claude_checksum` to what `npm view" in client(exits=3)
        assert not (tmp_path / "claude").exists()
        project.git("branch", "--force", "main")
        assert subprocess.check_output([client()["LESSONLOOP_CLAUDE"]]) == b"2.0.1\n"
        npm.shutdown()


@on_linux
def test_githubs_cache_is_named_by_the_command_and_the_manifests(project, parts):
    def key(change):
        project.commit(change)
        return parts("setup-cache").get("cache-key")

    assert key({}) is None
    first = key({"extractor/config.yaml": "gate: {setup: npm ci}", "web/package-lock.json": "1"})
    assert key({"app.js": "", "evals/a/package.json": ""}) == first
    assert key({"web/package-lock.json": "2"}) != first
    assert "Choose `parts` from" in parts("cache", exits=2)
