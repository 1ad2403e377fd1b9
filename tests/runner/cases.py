"""Lessons and cases as files. The lesson under test is always called `subject`."""

import json
import os

from tests.support.model_api import bash

ADVICE = "Keep money in whole cents."
PROMPT = "Add a price to the order."
BUILD = "sh build.sh"
BUILD_SCRIPT = {"build.sh": "test -e schema.txt || { echo 'schema.txt is missing'; exit 2; }\n"}


def lesson(path, body="Do as this says.", **front_matter):
    return {path: f"---\n{json.dumps(front_matter)}\n---\n{body}\n"}


def case(lesson_id="subject", scaffold=None, **spec):
    files = {}
    if scaffold is not None:
        spec["context"] = {"scaffold_script": "scaffold.sh"}
        files[f"evals/{lesson_id}/scaffold.sh"] = scaffold
    return files | {f"evals/{lesson_id}/case.yaml": json.dumps(spec)}


def known_case(lesson_id="subject", error="schema.txt is missing", **advice):
    return lesson(f"known-cases/{lesson_id}.md", error=error, **advice) | BUILD_SCRIPT


def repro(fails=BUILD, quiet="AssertionError", timeout_seconds=60, **spec):
    return case(repro={"fails": fails, "quiet": [quiet], "timeout_seconds": timeout_seconds}, **spec)


def shell_check(check, **spec):
    """A known case that passes only when `check` succeeds in its workspace."""
    known = lesson("known-cases/subject.md", error="ready: No such file", fix='touch "$TMPDIR/ready"')
    return known | repro('cat "$TMPDIR/ready"', graders=[command(check)], **spec)


def guard(lesson_id="subject", pattern=r"^pip install\b"):
    return lesson(f"hooks/guards/{lesson_id}.md", "Use uv.", tool="Bash", match={"command": pattern})


def replay(blocks="pip install requests", allows="uv add requests", lesson_id="subject"):
    blocked, allowed = ([{"tool": "Bash", "input": {"command": line}}] for line in (blocks, allows))
    return case(lesson_id, replay={"blocks": blocked, "allows": allowed})


def standard():
    return {"standards/subject.md": ADVICE}


def agent(*graders, prompt=PROMPT, execution=None, **spec):
    return case(
        execution={"prompt": prompt, **(execution or {})}, graders=graders or [command("true")], **spec
    )


def command(run):
    return {"type": "command", "run": run}


def settings(**sections):
    return {"extractor/config.yaml": json.dumps(sections)}


def shell_output(bench, model_api, line, files=None):
    """What the real client's shell tool printed for `line`."""
    model_api.script(PROMPT, bash(f"{{ {line}\n}} 2>&1; true"))
    run = bench.run(standard() | agent() | (files or {}))
    assert run.outcome == "pass", run.detail
    results = [m["content"] for m in model_api.requests[-1].body["messages"] if m["role"] == "user"]
    return results[-1][0]["content"]


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def put_on_path(*folders):
    os.environ["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
