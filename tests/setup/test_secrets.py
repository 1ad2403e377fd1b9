"""Where the daily run's secrets are kept, and what it does without them."""

import json
import os
import secrets
import shutil
import subprocess
import sys

import pytest

from lessonloop.core.state import Enrolment
from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.models import kinds
from lessonloop.setup import system_keyring
from lessonloop.setup.daily import job_file, last_succeeded, log_file, run_if_due
from lessonloop.setup.daily_plan import DailyPlan
from lessonloop.setup.system_keyring import KeyringEntry, KeyringUnusable
from lessonloop.setup.variables import split_secrets
from tests.support.environment import DUMMY_KEY, NOWHERE, choose_keyring
from tests.support.schedulers import FakeScheduler
from tests.support.transcript import Transcript

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the fake schedulers need /bin/sh")

SECRET = secrets.token_hex(12)
PROXY = f"http://me:{SECRET}/#@127.0.0.1:9"


class Laptop:
    def __init__(self, project, home, tmp_path):
        self.project, self.home, self.everything = project, home, tmp_path
        self.cron = FakeScheduler("crontab", tmp_path / "bin")

    def install(self, *options, exits=0):
        said = self.project.run("install", "--yes", *options, exits=exits).output
        self.folder = Enrolment.require(self.project.repo).folder
        return said

    def run_as_scheduled(self):
        Transcript(self.project.root).agent("I ran the tests.").user("No, run make schema first.").save()
        (self.folder / "daily/started").unlink(missing_ok=True)
        return subprocess.run(self.cron.command(), env={"HOME": str(self.home)}, timeout=120).returncode

    def holding(self, secret):
        files = (file for file in self.everything.rglob("*") if file.is_file())
        return [file for file in files if secret.encode() in file.read_bytes()]

    def doctor(self, check):
        result = result_of(Installation(self.project.repo), check)
        return " ".join(
            [result.status, result.note, *(f"{it.problem} {it.remedy}" for it in result.findings)]
        )

    def install_as_released(self):
        self.install("--secrets-in-file")
        job = json.loads(job_file(self.folder).read_text())
        job["environment"].pop("PYTHON_KEYRING_BACKEND", None)
        job["environment"]["ANTHROPIC_ADMIN_KEY"] = SECRET
        released = {name: job[name] for name in ("scheduler", "root", "environment")}
        job_file(self.folder).write_text(json.dumps({"format": 1, **released}))


@pytest.fixture
def laptop(project, home, tmp_path):
    return Laptop(project, home, tmp_path)


@pytest.fixture
def api(model_api, home):
    """Without `claude`, which is slow to start."""
    os.environ["LESSONLOOP_CLAUDE"] = str(home / "no-claude-here")
    model_api.answer("Ready", {"ready": True})
    return model_api


def got_the_key(api):
    return api.requests and all(DUMMY_KEY in str(request.headers) for request in api.requests)


def test_the_scratch_environment_has_no_keyring_even_for_a_job_that_gets_only_home():
    for _ in range(2):
        with pytest.raises(KeyringUnusable, match="no secure keyring"):
            KeyringEntry("lessonloop", {}).read()
        os.environ.pop("PYTHON_KEYRING_BACKEND", None)


def test_the_key_goes_to_the_keyring_and_from_there_to_the_run_and_doctor(laptop, api, keyring):
    said = laptop.install()
    assert "save ANTHROPIC_API_KEY for that run in the system's keyring" in said
    assert "all that was saved for it" in said
    del os.environ["ANTHROPIC_API_KEY"]
    laptop.run_as_scheduled()
    assert got_the_key(api)
    assert laptop.doctor("model back end").startswith("ok")
    assert laptop.doctor("saved secrets") == "ok in the system's keyring"
    assert laptop.holding(DUMMY_KEY) == []


@pytest.mark.parametrize(
    "kind", [kind for kind in kinds.KINDS if kind.setting.isupper()], ids=lambda k: k.name
)
def test_no_secret_of_any_kind_is_left_for_the_file(project, keyring, kind):
    os.environ |= {kind.setting: "1"} | dict.fromkeys(kind.secrets, SECRET)
    plan = DailyPlan.here("cron", project.root)
    assert plan.for_keyring.keys() == set(kind.secrets)
    assert SECRET not in repr(plan)


def test_nor_is_one_in_an_address_or_under_a_saved_prefix(laptop, keyring):
    needed = {
        "https_proxy": PROXY,
        "ALL_PROXY": f"me:{SECRET}@127.0.0.1:9",
        "ANTHROPIC_BASE_URL": f"{NOWHERE}/?key={SECRET}",
        "GITHUB_API_URL": f"http://{SECRET}@127.0.0.1:9",
        "ANTHROPIC_SOMETHING_NEW": SECRET,
    }
    unused = dict.fromkeys(("ANTHROPIC_ADMIN_KEY", "LESSONLOOP_GITHUB_TOKEN", "LESSONLOOP_APP_KEY"), SECRET)
    harmless = {
        "ANTHROPIC_DEFAULT_HAIKU_MODEL": "mine",
        "HTTP_PROXY": NOWHERE,
        "LESSONLOOP_PRIVATE_NAMES": "zed",
    }
    os.environ |= needed | unused | harmless
    assert SECRET not in laptop.install()
    assert laptop.holding(SECRET) == []
    assert json.loads(keyring.text)["secrets"] == needed
    assert harmless.items() <= json.loads(job_file(laptop.folder).read_text())["environment"].items()


def test_a_back_end_that_is_not_the_systems_is_given_nothing(laptop, api, keyring, home):
    own = "import fake_keyring\nclass Plain(fake_keyring.Keyring): pass\n"
    (keyring.folder / "plain_keyring.py").write_text(own)
    choose_keyring(home, "plain_keyring.Plain", keyring.folder)
    assert "no secure keyring" in laptop.install()
    assert keyring.entries == []


def test_install_again_and_uninstall_delete_what_is_stale(laptop, api, keyring):
    laptop.install()
    os.environ["ANTHROPIC_API_KEY"] = SECRET
    laptop.install("--secrets-in-file")
    assert (keyring.entries, laptop.holding(SECRET)) == ([], [job_file(laptop.folder)])
    assert laptop.doctor("saved secrets").endswith("as you asked")
    laptop.install()
    assert SECRET in keyring.text
    assert laptop.holding(SECRET) == []
    laptop.project.run("uninstall", "--yes")
    assert keyring.entries == []
    laptop.install()
    del os.environ["ANTHROPIC_API_KEY"]
    laptop.install()
    assert keyring.entries == []


@pytest.mark.parametrize("command", ["remove", "uninstall"])
def test_so_do_remove_and_an_uninstall_whose_state_is_gone(laptop, api, keyring, command):
    laptop.project.run("init", "--yes")
    laptop.project.commit()
    laptop.install()
    assert keyring.entries
    if command == "uninstall":
        shutil.rmtree(laptop.folder)
    laptop.project.run(command, "--yes")
    assert keyring.entries == []


def test_uninstall_names_an_entry_that_it_could_not_delete(laptop, api, keyring):
    laptop.install()
    keyring.becomes("locked")
    assert f"Delete `{keyring.entries[0].stem}`" in laptop.project.run("uninstall", "--yes").stderr
    assert laptop.cron.table.read_text() == ""


def test_a_keyring_that_refuses_the_secrets_stops_install(laptop, api, keyring):
    keyring.becomes("full")
    said = laptop.install(exits=3)
    assert "--secrets-in-file" in said
    assert DUMMY_KEY not in said
    assert laptop.holding(DUMMY_KEY) == []


@pytest.mark.parametrize("trouble", ["locked", "waiting", "emptied", "from another install"])
def test_a_run_that_cannot_read_its_secrets_ends_and_asks_nobody(laptop, api, keyring, monkeypatch, trouble):
    laptop.install()
    if trouble == "emptied":
        keyring.entries[0].unlink()
    elif trouble == "from another install":
        earlier = job_file(laptop.folder).read_bytes()
        laptop.install()
        job_file(laptop.folder).write_bytes(earlier)
    else:
        keyring.becomes(trouble)
    if trouble == "waiting":
        monkeypatch.setattr(system_keyring, "UNATTENDED_SECONDS", 1)
        monkeypatch.setattr(system_keyring, "ATTENDED_SECONDS", 1)
    Transcript(laptop.project.root).agent("I ran the tests.").user("No, run make schema first.").save()
    assert run_if_due(laptop.folder) == 3
    assert "cannot read its secrets" in log_file(laptop.folder).read_text()
    assert laptop.doctor("model back end").startswith("problem  The daily run's secrets cannot be read")
    assert not api.requests


def test_the_first_start_shows_a_keyring_that_only_the_terminal_can_open(laptop, api, keyring):
    laptop.cron.starts_with(f"printf locked > {keyring.folder / 'state'}; job")
    said = laptop.install()
    assert "Started by cron, the daily run cannot read its secrets" in said
    assert "--secrets-in-file" in said
    assert "cannot read its secrets" in laptop.doctor("schedule")
    keyring.becomes("open")
    laptop.run_as_scheduled()
    assert laptop.doctor("schedule").startswith("ok")


def test_without_a_keyring_no_other_credentials_are_sent_to_the_gateway(laptop, api, home):
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/settings.json").write_text('{"apiKeyHelper": "echo for-other-work"}')
    said = laptop.project.run("install", exits=2).output
    assert "will use no model" in said
    assert "--secrets-in-file" in said
    laptop.install()
    assert laptop.run_as_scheduled() == 0
    assert "--secrets-in-file" in laptop.doctor("model back end")
    assert not api.requests
    assert laptop.holding(DUMMY_KEY) == []


@pytest.mark.parametrize(
    ("variables", "status", "uses"),
    [
        ({}, {"loggedIn": True}, "api.anthropic.com, with your Claude Code login"),
        ({}, {"loggedIn": False}, "no model"),
        ({}, {"loggedIn": True, "apiProvider": "gateway"}, "no model"),
        ({"ANTHROPIC_BASE_URL": NOWHERE}, {"loggedIn": True}, "no model"),
        ({"ANTHROPIC_CUSTOM_HEADERS": f"route: {SECRET}"}, {"loggedIn": True}, "no model"),
        ({"HTTPS_PROXY": PROXY}, {"loggedIn": True}, "no model"),
        (
            {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_BEARER_TOKEN_BEDROCK": SECRET},
            {"loggedIn": True},
            "no model",
        ),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "GITHUB_API_URL": PROXY}, {}, "Amazon Bedrock"),
    ],
)
def test_without_a_keyring_the_login_serves_only_on_the_same_route(project, home, variables, status, uses):
    """Only the plan is made, so nothing is sent."""
    claude = home / "claude"
    claude.write_text(
        f"#!/bin/sh\n[ -z \"$ANTHROPIC_API_KEY\" ] && echo '{json.dumps(status)}' || echo {{}}\n"
    )
    claude.chmod(0o755)
    del os.environ["ANTHROPIC_BASE_URL"]
    os.environ |= {"ANTHROPIC_API_KEY": SECRET, "LESSONLOOP_CLAUDE": str(claude), **variables}
    plan = DailyPlan.here("cron", project.root)
    assert uses in plan.step
    assert ("LESSONLOOP_NO_MODEL" in plan.daily_run.environment) == (uses == "no model")
    assert SECRET not in repr(plan)
    assert os.environ["ANTHROPIC_API_KEY"] == SECRET


def test_a_released_job_works_on_and_its_secrets_move_once_the_keyring_opens(laptop, api, keyring):
    laptop.install_as_released()
    keyring.becomes("locked")
    laptop.run_as_scheduled()
    assert got_the_key(api)
    assert "holds ANTHROPIC_ADMIN_KEY, ANTHROPIC_API_KEY in plain text" in laptop.doctor("saved secrets")
    keyring.becomes("open")
    (laptop.folder / "daily/succeeded").unlink(missing_ok=True)
    laptop.run_as_scheduled()
    assert laptop.holding(DUMMY_KEY) == laptop.holding(SECRET) == []
    assert laptop.doctor("model back end").startswith("ok")
    laptop.project.run("uninstall", "--yes")
    assert keyring.entries == []


def test_secrets_that_were_asked_into_the_file_stay_there(laptop, keyring):
    os.environ["ANTHROPIC_API_KEY"] = SECRET
    laptop.install("--secrets-in-file")
    run_if_due(laptop.folder)
    assert last_succeeded(laptop.folder)
    assert (keyring.entries, laptop.holding(SECRET)) == ([], [job_file(laptop.folder)])


_BUS = """<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""
_SESSION = """
printf 'a password' | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
for _ in $(seq 100); do
  "$0" -c 'import secretstorage as s; s.Collection(s.dbus_init()).ensure_not_locked()' && break; sleep 0.1
done
echo "$DBUS_SESSION_BUS_ADDRESS"; read -r _; kill $!; wait
"""


@pytest.fixture
def secret_service(home, tmp_path):
    """GNOME's keyring in the scratch home, on a bus of its own that can start no other service."""
    if not all(map(shutil.which, ("dbus-run-session", "gnome-keyring-daemon"))):
        pytest.skip("needs dbus-run-session and gnome-keyring-daemon")
    (tmp_path / "bus.conf").write_text(_BUS)
    command = ["dbus-run-session", f"--config-file={tmp_path / 'bus.conf'}", "sh", "-c", _SESSION]
    with subprocess.Popen(
        [*command, sys.executable], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as session:
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = session.stdout.readline().strip()
        # The library is left to find it, as on a desktop.
        del os.environ["PYTHON_KEYRING_BACKEND"]
        shutil.rmtree(home / ".config/python_keyring")
        yield


def test_with_a_real_secret_service_from_a_job_that_has_no_bus(laptop, api, secret_service):
    import secretstorage

    with secretstorage.dbus_init() as bus:
        collection = secretstorage.Collection(bus)
        laptop.install()
        assert "all that was saved for it" in laptop.install()
        [item] = collection.get_all_items()
        assert DUMMY_KEY.encode() in item.get_secret()
        laptop.run_as_scheduled()
        assert got_the_key(api)
        assert laptop.holding(DUMMY_KEY) == []
        laptop.project.run("uninstall", "--yes")
        assert list(collection.get_all_items()) == []

        laptop.install()
        collection.lock()
        (laptop.folder / "daily/succeeded").unlink(missing_ok=True)
        assert laptop.run_as_scheduled() == 3
        assert "locked" in log_file(laptop.folder).read_text()


@pytest.mark.parametrize(
    ("path", "is_secret"),
    [
        ("", False),
        ("/api/v1beta1/anthropic/", False),
        ("/llm-proxy/us-east-1/AI", False),
        (f"/{secrets.token_hex(8)}a1b/v1", True),
        ("/t/Xk3pQ9zr/anthropic", True),
        ("/v1/3f2b8c1e-7a4d-4e9b-b1c6-5d0e8f7a2c93", True),
        ("/correct-horse-battery-staple", True),
        ("/#key", True),
    ],
    ids=range(8),
)
def test_a_token_in_the_path_of_an_address_is_a_secret(path, is_secret):
    _, hidden = split_secrets({"ANTHROPIC_BASE_URL": f"https://gateway.example:8443{path}"})
    assert bool(hidden) == is_secret
