"""The pass for a model beside stock Presidio, its growth on hostile input, and a proposal from a cold start.

Stock Presidio needs its large spaCy model, which is not on PyPI:
micromamba create -p .cache/spacy-model -c conda-forge --no-deps spacy-model-en_core_web_lg
"""

import http.cookiejar
import importlib.util
import inspect
import json
import os
import smtplib
import subprocess
import sys
import urllib.request
from functools import partial

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process
from lessonloop.core.config import Redaction
from lessonloop.redaction.redactor import Redactor
from tests.support.environment import PROJECT
from tests.support.fakes import Fakes
from tests.support.project import Project

HOSTILE = {
    "one repeated letter": lambda size: "a" * size,
    "one repeated backslash": lambda size: "\\" * size,
    "`token`, then identifiers": lambda size: ("token " + " ".join(f"id_{n:x}" for n in range(size // 6)))[
        :size
    ],
    "`password=` over and over": lambda size: "password=" * (size // 9),
}
FAST_START = """
from lessonloop.core.config import Redaction
from lessonloop.redaction.redactor import Redactor
Redactor(None, Redaction()).leaks("Use uv, not pip.")
"""
USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def rows(scratch):
    project = Project.create(scratch / "shop")
    redactor = Redactor(project.repo, Redaction(private_names=(Fakes().company(),)))
    stock = stock_presidio()
    for size in (2_000, 100_000):
        text, what = session_text(size), f"Model-bound pass, {size // 1000} KB"
        jobs = [partial(redactor.for_model, text), *([partial(stock, text)] if stock else [])]
        median_seconds(*jobs, repeats=1)
        ours, *theirs = median_seconds(*jobs, repeats=3)
        against = "stock Presidio" if stock else "stock Presidio's model is not installed"
        yield Row(what, ours, baseline=theirs[0] if stock else None, against=against, max_ratio=0.1)
    for what, make in HOSTILE.items():
        large, small = median_seconds(
            *(partial(redactor.for_model, make(n)) for n in (2**21, 2**19)), repeats=1
        )
        yield Row(f"Model-bound pass, 2 MB: {what}", large, baseline=small, against="0.5 MB", max_ratio=6)
    yield Row("Scan for leaks, with start-up", *median_seconds(process(sys.executable, "-c", FAST_START)))
    yield from one_proposal(project)


def one_proposal(project):
    """Through the command, from its start. A number that only Presidio can judge costs its import."""
    for what, text in {
        "": proposal_text(0),
        ", with an account's number": f"{proposal_text(1)} {Fakes().faker.iban()}",
    }.items():
        command = [sys.executable, "-c", USAGE, LESSONLOOP, "redact"]
        runs = [
            subprocess.run(command, input=text, text=True, capture_output=True, cwd=project.root)
            for _ in range(5)
        ]
        seconds, megabytes = sorted(tuple(map(float, run.stdout.split())) for run in runs)[2]
        yield Row(f"One proposal of 3 KB{what}: CPU time", seconds, under=1.5)
        yield Row("its peak memory", megabytes, "MB", under=250)


def stock_presidio():
    sys.path.append(str(PROJECT / ".cache" / "spacy-model"))
    if not importlib.util.find_spec("en_core_web_lg"):
        return None
    os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
    from presidio_analyzer import AnalyzerEngine

    return partial(AnalyzerEngine().analyze, language="en")


def session_text(size):
    """Real code that speaks of passwords and cookies, partly escaped, with fakes in every 2 KB."""
    fakes = Fakes()
    source = "".join(map(inspect.getsource, (smtplib, urllib.request, http.cookiejar)))
    parts = []
    for start in range(0, size, 2000):
        code = source[start : start + 1800]
        planted = f"GITHUB_TOKEN={fakes.github_token()} {fakes.email()} /home/{fakes.login()}/my%20shop"
        parts += [code[:1200], json.dumps(code[1200:]), planted]
    return "\n".join(parts)[:size]


def proposal_text(seed):
    """About 3 KB: technical prose and code, and eight sentences with a name."""
    fakes = Fakes(seed)
    prose = inspect.getdoc([smtplib.SMTP.sendmail, smtplib.SMTP.send_message, smtplib.SMTP.login][seed])
    said = [
        f"{fakes.person()} said that the export for {fakes.company()} fails on Mondays." for _ in range(8)
    ]
    return "\n".join([*said, prose, session_text(6000)[seed * 2000 :]])[:3000]
