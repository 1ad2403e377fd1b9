"""`scan` beside `json.loads` on every line."""

import random
import re
import sys
import uuid

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process, seconds_and_megabytes
from tests.support.environment import SHARED
from tests.support.transcript import Transcript

BASELINE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        try: json.loads(line)
        except ValueError: pass
"""


def made_up_session(rng):
    session = Transcript()
    for step in range(200):
        output = "\n".join(f'{line}: value = compute("{step}")' for line in range(rng.randrange(200)))
        if step % 10 == 0:
            session.user(f"Now do step {step}.").fails(f"make step{step}", f"error: step {step} is stale")
        session.agent("Looking at it.").runs(f"cat {step}.py", output, toolUseResult={"stdout": output})
    return session


def corpus(folder, sessions, size):
    """Copies with new ids and years, so that none counts as a duplicate."""
    folder.mkdir()
    written = copy = 0
    while written < size:
        copy += 1
        for content in sessions:
            fresh = re.sub(rb'("(?:uuid|sessionId)": ?"|"toolu_)', rb"\g<1>%d" % copy, content)
            fresh = re.sub(rb'("timestamp": ?")\d{4}', rb"\g<1>%d" % (2000 + copy), fresh)
            written += (folder / f"{uuid.uuid4()}.jsonl").write_bytes(fresh)
    return folder


def beside_json_loads(folder, what, target):
    baseline, *ours = median_seconds(
        process(sys.executable, "-c", BASELINE, folder),
        process(LESSONLOOP, "scan", folder),
        process(LESSONLOOP, "scan", "--jsonl", folder),
        repeats=3,
    )
    for command, seconds in zip(("scan", "scan --jsonl"), ours, strict=True):
        yield Row(f"`{command}`, {what}", seconds, "s", baseline, "`json.loads`", max_ratio=target)


def rows(scratch):
    sessions, source = [path.read_bytes() for path in SHARED.glob("transcripts/**/*.jsonl")], "real"
    if not sessions:
        rng = random.Random(1)
        sessions, source = [made_up_session(rng).save().read_bytes() for _ in range(8)], "made-up"
    for label, size, target in (
        ("14 MB", 10**7, None),
        ("100 MB", 10**8, None),
        ("1 GB", 10**9, 0.25),
    ):
        folder = corpus(scratch / label, sessions, size)
        yield from beside_json_loads(folder, f"{label} of {source} sessions", target)
    _, peak = seconds_and_megabytes(LESSONLOOP, "scan", folder)
    yield Row("`scan`, 1 GB, largest process", peak, "MB", under=100)
