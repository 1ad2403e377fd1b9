import os
import re
import subprocess
import sys

import pytest
from lessonloop.redaction.download import SHA256, fetch_name_model, has_name_model, model_folder
from lessonloop.redaction.name_model import load_name_model

from lessonloop.core.errors import CouldNotRun
from tests.support.environment import SHARED

WITHOUT_SOCKETS = """
import sys
from lessonloop.cli import main

def refuse(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("used the network", flush=True)
        raise RuntimeError(event)

sys.addaudithook(refuse)
main(["redact"])
"""


def test_it_works_outside_a_repository_and_without_the_network(home, fakes):
    fetch_name_model()
    text = f"{fakes.person()} <{fakes.email()}> called from {fakes.phone()}"
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_SOCKETS], input=text, cwd=home, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("<PERSON_1> <<EMAIL_1>> called from <PHONE_1>", "")


def test_it_uses_the_repositorys_settings_and_changes_no_other_byte(project):
    project.commit({"extractor/config.yaml": "redaction: {private_names: [Bluebird]}"})
    result = project.run("redact", stdin=b"\xef\xbb\xbfbluebird\r\n\x1b[1m\xff\xfe ok")
    assert result.stdout_bytes == b"\xef\xbb\xbf<NAME_1>\r\n\x1b[1m\xff\xfe ok"


def test_utf16_is_refused_since_no_rule_could_read_it(project, fakes):
    result = project.run("redact", stdin=fakes.github_token().encode("utf-16"), exits=2)
    assert result.stdout == ""
    assert "Convert it to UTF-8" in result.stderr


def test_without_the_model_nothing_is_written(home, fakes):
    os.environ.update(LESSONLOOP_CACHE=str(home / "empty"), HF_HUB_OFFLINE="1")
    done = subprocess.run(
        ["lessonloop", "redact"], input=fakes.person(), cwd=home, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (3, "")
    assert "could not be downloaded" in done.stderr
    assert not has_name_model()


def test_a_model_with_another_checksum_is_never_loaded(home):
    os.environ["LESSONLOOP_CACHE"] = str(home / "damaged")
    model_folder().mkdir(parents=True)
    for name in SHA256:
        (model_folder() / name).write_text("{}")
    with pytest.raises(CouldNotRun, match="checksum"):
        load_name_model()
    assert not has_name_model()


@pytest.mark.skipif(not (SHARED / "redaction").is_dir(), reason="needs the labelled corpus")
def test_the_labelled_corpus_is_redacted_to_the_targets(home):
    folder = SHARED / "redaction"
    corpus = subprocess.run([sys.executable, "-B", folder / "gen_dev.py"], capture_output=True, check=True)
    (home / "corpus.jsonl").write_bytes(corpus.stdout)
    scorer = [sys.executable, "-B", folder / "score.py", "corpus.jsonl", "--", "lessonloop", "redact"]
    report = subprocess.run(scorer, cwd=home, capture_output=True, text=True, check=True).stdout
    secrets, people, kept = map(float, re.findall(r"([\d.]+)%", report.splitlines()[-1]))
    assert secrets >= 96
    assert people >= 93
    assert kept >= 97
