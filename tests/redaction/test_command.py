import re
import subprocess
import sys

import pytest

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
    text = f"{fakes.person()} <{fakes.email()}> called from {fakes.phone()} about {fakes.faker.iban()}"
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_SOCKETS], input=text, cwd=home, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("<WORD_1> <<EMAIL_1>> called from <PHONE_1> about <IBAN_1>", "")


def test_it_uses_the_repositorys_settings_and_changes_no_other_byte(project):
    project.commit({"extractor/config.yaml": "redaction: {private_names: [Bluebird]}"})
    result = project.run("redact", stdin=b"\xef\xbb\xbfbluebird\r\n\x1b[1m\xff\xfe ok")
    assert result.stdout_bytes == b"\xef\xbb\xbf<NAME_1>\r\n\x1b[1m\xff\xfe ok"


def test_utf16_is_refused_since_no_rule_could_read_it(project, fakes):
    result = project.run("redact", stdin=fakes.github_token().encode("utf-16"), exits=2)
    assert result.stdout == ""
    assert "Convert it to UTF-8" in result.stderr


@pytest.mark.skipif(not (SHARED / "redaction").is_dir(), reason="needs the labelled corpus")
def test_the_labelled_corpus_is_redacted_to_the_targets(home):
    folder = SHARED / "redaction"
    corpus = subprocess.run([sys.executable, "-B", folder / "gen_dev.py"], capture_output=True, check=True)
    (home / "corpus.jsonl").write_bytes(corpus.stdout)
    scorer = [sys.executable, "-B", folder / "score.py", "corpus.jsonl", "--", "lessonloop", "redact"]
    report = subprocess.run(scorer, cwd=home, capture_output=True, text=True, check=True).stdout
    secrets, people, kept = map(float, re.findall(r"([\d.]+)%", report.splitlines()[-1]))
    assert secrets >= 98.5
    assert people >= 90
    assert kept >= 99
