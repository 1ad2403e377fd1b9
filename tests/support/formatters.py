"""Formatters for a test's repository: the real ones, and a few rewrites modelled on what Prettier 3 does."""

import json
import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.support.environment import PROJECT

PRETTIER = shutil.which("prettier", path=PROJECT / ".cache/prettier/node_modules/.bin")
NODE = shutil.which("node")
needs_prettier = pytest.mark.skipif(not (PRETTIER and NODE), reason="needs Prettier, which .ci/run installs")

ODD_SETTINGS = ("--single-quote", "--use-tabs", "--tab-width=4", "--no-semi")
ODDER_SETTINGS = (*ODD_SETTINGS, "--print-width=50", "--prose-wrap=always", "--end-of-line=crlf")


def prettier(project, *args):
    done = subprocess.run([NODE, PRETTIER, *args, "."], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def ruff_format(project):
    options = ["--isolated", "--no-cache", "--line-length=60", "--config=format.quote-style='single'"]
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", *options], cwd=project.root, check=True)


def reformat(project):
    """Rewrite every file as Prettier with `ODDER_SETTINGS` roughly would, and then as Ruff does."""
    for name in project.git("ls-files", "--cached", "--others").splitlines():
        file = project.root / name
        if file.exists() and (rewrite := _REWRITES.get(file.suffix)):
            project.write({name: rewrite(project.read(name)).replace("\n", "\r\n").encode()})
    ruff_format(project)


def _yaml(text):
    text = re.sub(r"""(?m)^( *[\w-]+: | *- )"([^"'\\\n]*)"(?= *#|$)""", r"\1'\2'", text)
    text = re.sub(r"(?m)^( *)(\w+): \[(\"[^\n]*\")\]$", r"\1\2:\n\1  [\n\1    \3,\n\1  ]", text)
    return re.sub(r"(?<=\S) {2,}# ", " # ", text)


def _markdown(text):
    _, front_matter, body = text.split("---\n", 2) if text.startswith("---\n") else ("", "", text)
    blocks = re.sub(r"(?m)^(#+ .*)\n(?=\S)", r"\1\n\n", body.strip()).split("\n\n")
    body = "\n\n".join(map(_block, blocks)) + "\n"
    return f"---\n{_yaml(front_matter)}---\n\n{body}" if front_matter else body


def _block(text):
    if text.startswith("```ts"):
        return text.replace('"', "'").replace(";", "")
    if re.fullmatch(r"[A-Za-z][A-Za-z ,.'*\n]*", text):
        text = re.sub(r"(?<!\*)\*(\w+)\*", r"_\1_", text)
        return textwrap.fill(text, 30, break_long_words=False)
    return re.sub(r"(?m)^\* ", "- ", text)


_REWRITES = {
    ".json": lambda text: json.dumps(json.loads(text), indent="\t") + "\n",
    ".yml": _yaml,
    ".yaml": _yaml,
    ".md": _markdown,
}
