import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lessonloop.setup.recipes import propose_setup
from tests.runner.cases import settings, shell_check
from tests.support.environment import NOWHERE, PROJECT

UV = "uv sync --frozen"
OFFLINE = "; mkdir -p ~/.config/uv; echo 'offline = true' > ~/.config/uv/uv.toml"
NPM = {"package.json": "{}", "package-lock.json": "{}"}
_SEARCH_PATH = os.pathsep.join(
    [str(PROJECT / ".cache/uv/bin"), str(PROJECT / ".cache/node/bin"), os.environ["PATH"]]
)  # before tests replace it


def fetched(tool, version):
    fetch = f"({tool} -v) >/dev/null 2>&1 || npm install --global --prefix ~/.local {tool}@{version}"
    return f"{fetch}; {tool} install --frozen-lockfile"


def inside(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


@pytest.mark.parametrize(
    ("files", "proposed"),
    [
        ({"go.sum": ""}, ""),
        ({"uv.lock": "", "pyproject.toml": "not toml"}, UV + OFFLINE),
        ({"uv.lock": "", "pyproject.toml": "[tool.uv.workspace]"}, f"{UV} --all-packages{OFFLINE}"),
        (
            {"uv.lock": "", "uv.toml": 'required-version = "0.9.1"'},
            f"uv tool install --no-config uv==0.9.1; hash -r; {UV}{OFFLINE}",
        ),
        (NPM | inside("tool", NPM), "npm ci"),
        (NPM | {"yarn.lock": ""}, ""),
        (NPM | {".gitignore": "package-lock.json"}, ""),
        (NPM | {"pnpm-lock.yaml": "lockfileVersion: '9.0'"}, fetched("pnpm", 10)),
        (NPM | {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, fetched("pnpm", 8)),
        (
            {"pnpm-lock.yaml": "", "package.json": '{"packageManager": "pnpm@9.1.0+a;b"}'},
            fetched("pnpm", "9.1.0"),
        ),
        (NPM | {"bun.lock": "", "package.json": '{"packageManager": "npm@11.0.0"}'}, "npm ci"),
        ({"bun.lockb": "", "package.json": "[]"}, fetched("bun", 1)),
        (
            {"uv.lock": ""} | inside("web $app", NPM) | inside("docs", NPM),
            f"{UV}; (cd './web $app'; npm ci){OFFLINE}",
        ),
    ],
)
def test_the_lock_files_choose_the_command(project, files, proposed):
    project.write(files)
    assert propose_setup(project.repo) == proposed


NODE = {
    "package.json": json.dumps({"name": "shop", "dependencies": {"price": "file:./price"}}),
    "price/package.json": json.dumps({"name": "price", "version": "1.0.0"}),
    "price/index.js": "module.exports = 'cents'",
}
PYTHON = {"pyproject.toml": '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\n'}


@pytest.mark.skipif(
    not shutil.which("bwrap", path=f"{PROJECT}/.cache/tools/bin:/usr/bin"), reason="needs bwrap"
)
@pytest.mark.parametrize(
    ("files", "lock", "check"),
    [
        (PYTHON, "uv lock --offline", "uv run python -c 'import sys; print(sys.prefix)' | grep .venv"),
        (
            NODE,
            "npm install --package-lock-only --offline --no-audit",
            "grep cents node_modules/price/index.js",
        ),
        (NODE, "pnpm install --lockfile-only --offline", "grep cents node_modules/price/index.js"),
        (NODE, "bun install --lockfile-only", "grep cents node_modules/price/index.js"),
    ],
    ids=["uv", "npm", "pnpm", "bun"],
)
def test_a_recipe_installs_a_project_for_a_case(project, files, lock, check):
    if not (program := shutil.which(lock.split()[0], path=_SEARCH_PATH)):
        pytest.skip(f"needs {lock.split()[0]}")
    os.environ["PATH"] += f"{os.pathsep}{Path(program).parent}"
    os.environ["HTTPS_PROXY"] = NOWHERE
    project.write(files | {".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n"})
    subprocess.run(lock.split(), cwd=project.root, check=True, capture_output=True)
    shutil.rmtree(project.root / "node_modules", ignore_errors=True)
    project.write(shell_check(check) | settings(gate={"setup": propose_setup(project.repo)}))
    assert "Running `gate.setup`" in project.run("run", "subject").stderr
