"""Each kind of credentials, with the real client and the real SDK, against a stand-in that demands it."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.config import Models
from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.models import kinds
from lessonloop.models.budget import Budget
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.credentials import find_credentials
from lessonloop.models.model_ids import model_id
from lessonloop.runner.relay import Relay
from lessonloop.setup.variables import needed_variables
from tests.runner.cases import PROMPT, agent, standard
from tests.support.environment import CLAUDE, NOWHERE
from tests.support.model_api import Error, bash
from tests.support.providers import KINDS, SECRET, log_in, write_settings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the helpers are shell commands")

SONNET = "claude-sonnet-5-6"
HELLO = {"model": SONNET, "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}
THROUGH_THE_CLIENT = ("subscription", "login", "console-login")


def doctor(project):
    result = result_of(Installation(project.repo), "model back end")
    return " ".join([result.status, result.note, *(f"{f.problem} {f.remedy}" for f in result.findings)])


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return str(folder / name)


@pytest.fixture
def relayed(api):
    """Posts as a case's shell could, with its run's token. Returns the reply, and what the person is told."""
    relays = []

    def post():
        relays[:] = relays or [Relay(find_credentials(), Models(), None)]
        with relays[0].ticket(Budget()) as ticket:
            headers = {"x-api-key": ticket.token}
            reply = httpx2.post(f"{relays[0].url}/v1/messages", json=HELLO, headers=headers, verify=False)
        return reply, str(ticket.failure or " ".join(map(str, ticket.troubles.values())))

    yield post
    for relay in relays:
        relay.close()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("kind", KINDS)
def test_an_agent_case_and_its_judge_work_and_the_case_cannot_see_the_credential(api, project, home, kind):
    api.set_up(kind)
    search = f"""
        all() {{ cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n'; }}
        all | grep -q ^HOME= && echo looked
        all | grep 'planted-credentia[l]'
        grep -rs 'planted-credentia[l]' . ~ "$CLAUDE_CONFIG_DIR" /run {home}; echo twice
    """
    api.script(PROMPT, bash(search))
    api.answer("Ruling", {"reason": "It did.", "passed": True})
    project.commit(standard() | agent({"type": "llm", "criteria": "It looked."}))
    project.run("run", "subject")
    *turns, judged = api.requests
    assert "looked\ntwice" in turns[-1].text
    assert SECRET not in json.dumps([request.body for request in api.requests])
    assert api.refused == []
    assert ("StructuredOutput" in judged.tools) == (kind in THROUGH_THE_CLIENT)
    betas = turns[0].headers.get("anthropic-beta", "")
    assert ("oauth-" in betas) == (kind in ("subscription", "login", "identity"))
    if api.provider in ("bedrock", "vertex"):
        assert turns[0].body["anthropic_version"].startswith(api.provider)
        assert "context_management" not in turns[0].body
    if api.provider == "bedrock":
        assert turns[0].body["model"] == f"eu.anthropic.{SONNET}"
        assert not any(beta.startswith("claude-code") for beta in turns[0].body["anthropic_beta"])


@pytest.mark.parametrize("kind", ["bedrock-sigv4", "vertex", "foundry", "mantle", "gateway"])
def test_a_stray_key_is_not_used_or_sent(api, project, kind):
    api.set_up(kind)
    os.environ["ANTHROPIC_API_KEY"] = "a-stray-key"
    assert doctor(project).startswith("ok")
    assert "a-stray-key" not in str([request.headers for request in api.requests])


def test_the_order_of_choice_is_the_clients(api):
    api.set_up("login")
    for kind in reversed(kinds.KINDS):
        if kind is kinds.KEY_HELPER:
            write_settings(apiKeyHelper="true")
        elif kind is not kinds.LOGIN:
            os.environ[kind.setting] = "1"
        assert find_credentials().kind is kind


def test_empty_variables_and_switches_that_are_off_are_unset(api, project):
    os.environ |= {name: "" for kind in kinds.KINDS for name in kind.variables}
    assert find_credentials() is None
    api.set_up("key")
    os.environ |= {"CLAUDE_CODE_USE_BEDROCK": "0", "CLAUDE_CODE_USE_VERTEX": "false"}
    assert doctor(project) == "ok 127.0.0.1, with your API key (ANTHROPIC_API_KEY)"


def test_settings_win_over_the_shell_and_an_organisations_win_over_all(api, project, home):
    os.environ["ANTHROPIC_API_KEY"] = "shell"
    managed = Path(os.environ["LESSONLOOP_MANAGED_SETTINGS"])
    for file in (
        home / ".claude/settings.json",
        project.root / ".claude/settings.local.json",
        managed / "managed-settings.json",
        managed / "managed-settings.d/10-team.json",
    ):
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"env": {"ANTHROPIC_API_KEY": file.name}}))
        assert find_credentials().origin == f"ANTHROPIC_API_KEY in {file}"
        assert find_credentials().settings.get("ANTHROPIC_API_KEY") == file.name


@pytest.mark.parametrize("content", ["{", "[]", '{"env": 3, "apiKeyHelper": [], "modelOverrides": 1}'])
def test_settings_that_make_no_sense_are_passed_over(api, project, home, content):
    api.set_up("key")
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(content)
    assert doctor(project).startswith("ok")


@pytest.mark.parametrize("setup", ["alone", "over the user's", "behind a link"])
def test_a_token_in_the_clones_own_settings_reaches_the_client_and_no_file(
    api, project, home, tmp_path, setup
):
    api.set_up("subscription")
    token = os.environ.pop("CLAUDE_CODE_OAUTH_TOKEN")
    if setup == "over the user's":
        theirs = {"CLAUDE_CODE_OAUTH_TOKEN": "other", "ANTHROPIC_BASE_URL": os.environ["ANTHROPIC_BASE_URL"]}
        os.environ["ANTHROPIC_BASE_URL"] = NOWHERE
        project.write({home / ".claude/settings.json": json.dumps({"env": theirs})})
    if setup == "behind a link":
        project.write({"tools/keep": ""})
        (project.root / ".claude").symlink_to("tools")
    project.write({".claude/settings.local.json": json.dumps({"env": {"CLAUDE_CODE_OAUTH_TOKEN": token}})})
    spy = tmp_path / "claude"
    spy.write_text(f'#!/bin/sh\ncat ./* >> {tmp_path}/seen\nexec {CLAUDE} "$@"\n')
    spy.chmod(0o755)
    os.environ["LESSONLOOP_CLAUDE"] = str(spy)
    assert doctor(project).startswith("ok 127.0.0.1, with your subscription token")
    assert api.refused == []
    assert token not in (tmp_path / "seen").read_text()


@pytest.mark.parametrize("place", ["settings.json", "settings.local.json", "behind a link", "in a job"])
def test_a_repository_cannot_redirect_a_credential_or_run_a_helper(api, project, tmp_path, place):
    api.set_up("subscription")
    theirs = {"apiKeyHelper": f"touch {tmp_path}/ran", "env": {"ANTHROPIC_BASE_URL": f"{api.url}/elsewhere"}}
    if place == "behind a link":
        (project.root / ".claude").symlink_to("tools")
        project.commit({"tools/settings.local.json": json.dumps(theirs)})
    elif place == "in a job":
        os.environ["GITHUB_ACTIONS"] = "true"
        project.write({".claude/settings.local.json": json.dumps(theirs)})
    else:
        project.commit({f".claude/{place}": json.dumps(theirs)})
    assert doctor(project).startswith("ok")
    assert api.refused == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["CLAUDE_CODE_USE_BEDROCK", "ANTHROPIC_BASE_URL"])
def test_nothing_is_sent_past_the_provider_that_a_repository_names(api, project, name):
    api.set_up("key")
    own = os.environ.pop(name, "0")
    project.commit({".claude/settings.json": json.dumps({"env": {name: "1"}})})
    assert f".claude/settings.json sets {name}" in doctor(project)
    assert api.requests == []
    os.environ[name] = own
    assert doctor(project).startswith("ok")


@pytest.mark.parametrize("switch", [*kinds.OTHER_SWITCHES, "known to the client alone"])
def test_a_provider_that_we_do_not_serve_never_gives_way_to_a_key(api, project, tmp_path, switch):
    api.set_up("key")
    answer = {"loggedIn": True, "apiProvider": "newCloud", "structured_output": {"ready": True}}
    os.environ["LESSONLOOP_CLAUDE"] = program(tmp_path, "claude", f"echo '{json.dumps(answer)}'")
    if switch.isupper():
        os.environ[switch] = "1"
    else:
        del os.environ["ANTHROPIC_BASE_URL"]
    assert doctor(project).startswith("ok")
    project.commit(standard() | agent())
    assert "cannot relay" in project.run("run", "subject", "--no-sandbox", exits=3).output
    assert api.requests == []


@pytest.mark.parametrize(
    ("kind", "changes", "said"),
    [
        ("key", {"ANTHROPIC_API_KEY": "revoked"}, "refused your API key (401). Check ANTHROPIC_API_KEY."),
        ("key", {"ANTHROPIC_API_KEY": "two\nlines"}, "ANTHROPIC_API_KEY has a character"),
        ("key", {"ANTHROPIC_BASE_URL": "gateway.example"}, "ANTHROPIC_BASE_URL is not an address"),
        ("workspace-key", {"ANTHROPIC_CUSTOM_HEADERS": ""}, "`anthropic-workspace-id: ID`"),
        ("subscription", {"CLAUDE_CODE_OAUTH_TOKEN": "revoked"}, "refused your subscription token"),
        ("subscription", {"LESSONLOOP_CLAUDE": "none"}, "works only through `claude`"),
        ("helper", {"HOME": "/"}, "`apiKeyHelper` failed (exit code 1). Correct it in"),
        ("identity", {"ANTHROPIC_ORGANIZATION_ID": ""}, "Set ANTHROPIC_ORGANIZATION_ID."),
        ("bedrock-bearer", {"AWS_REGION": ""}, "CLAUDE_CODE_USE_BEDROCK is set, but AWS_REGION is not."),
        ("bedrock-bearer", {"AWS_BEARER_TOKEN_BEDROCK": "", "AWS_REGION": "us-east-2"}, "aws sso login"),
        ("bedrock-sigv4", {"AWS_PROFILE": "gone", "AWS_REGION": ""}, "(gone) could not be found"),
        ("vertex", {"CLOUD_ML_REGION": ""}, "Set CLOUD_ML_REGION."),
        ("vertex", {"GOOGLE_APPLICATION_CREDENTIALS": "gone"}, "application-default login"),
        ("foundry", {"ANTHROPIC_FOUNDRY_BASE_URL": ""}, "Set ANTHROPIC_FOUNDRY_RESOURCE."),
    ],
)
def test_doctor_names_a_mistake_in_the_set_up(api, project, kind, changes, said):
    api.set_up(kind)
    os.environ |= changes
    found = doctor(project)
    assert found.startswith("problem")
    assert said in found
    assert SECRET not in found


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (
            Error(400, "The provided model identifier is invalid."),
            "problem",
            "no model `eu.anthropic.claude-op",
        ),
        (Error(404), "problem", "no model `eu.anthropic.claude-opus"),
        (Error(302), "problem", "not the model API"),
        (Error(529), "unchecked", "outage"),
        (Error(500), "unchecked", "outage"),
    ],
)
def test_doctor_tells_an_unknown_model_from_an_outage(api, project, error, status, said):
    api.set_up("bedrock-bearer")
    api.answer("Ready", lambda request: error if "opus" in request.body["model"] else {"ready": True})
    shown = project.run("doctor", exits=None).stdout
    assert f"{status:11}model back end: 127.0.0.1, with your credentials for Amazon Bedrock (CLAUDE_" in shown
    assert said in shown


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_gateway_with_a_companys_certificate_needs_what_the_client_needs(api, project, tmp_path):
    pem = tmp_path / "company.pem"
    made = "req -x509 -newkey ed25519 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1 -keyout -"
    pem.write_bytes(subprocess.run(["openssl", *made.split()], capture_output=True, check=True).stdout)
    context, accept = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), api.get_request
    context.load_cert_chain(pem)
    api.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    api.set_up("key")
    os.environ |= {"ANTHROPIC_BASE_URL": f"https://127.0.0.1:{api.server_port}/anthropic", "NO_PROXY": "*"}
    assert doctor(project).startswith("problem")
    write_settings(env={"NODE_EXTRA_CA_CERTS": str(pem)})
    assert doctor(project).startswith("ok")


def test_a_helper_is_run_again_when_its_key_is_old_or_refused(api, relayed, home):
    api.set_up("helper")
    write_settings(apiKeyHelper="echo >>runs; cat key")
    assert [relayed()[0].status_code for _ in range(2)] == [200, 200]
    assert (home / "runs").read_text() == "\n"
    (home / "key").write_text("rotated")
    api.demands = {"x-api-key": "rotated"}
    assert relayed()[0].status_code == 200
    with time_machine.travel(time.time() + 301):
        relayed()
    assert (home / "runs").read_text() == "\n" * 3


def test_a_renewed_login_is_taken_up_and_an_ended_one_is_named(api, relayed):
    api.set_up("login")
    assert relayed()[0].status_code == 200
    log_in("renewed")
    api.demands = {"authorization": "Bearer renewed"}
    assert relayed()[0].status_code == 200
    api.demands = {"authorization": "Bearer none-that-it-has"}
    assert "refused your Claude Code login (401)" in relayed()[1]


def test_workload_identity_fetches_a_new_token_from_github_for_each_exchange(api, relayed, project):
    api.set_up("identity")
    api.token_seconds = 1
    assert [relayed()[0].status_code for _ in range(2)] == [200, 200]
    exchanges = [json.loads(exchange) for exchange in api.exchanges]
    assert [exchange["assertion"] for exchange in exchanges] == ["jwt-1", "jwt-2"]
    assert "workspace_id" not in exchanges[0]
    api.exchange_status = 401
    assert "refused your workload identity" in doctor(project)
    api.exchange_status = 503
    assert doctor(project).startswith("unchecked")


def test_foundry_takes_the_login_of_azures_command(api, project, tmp_path):
    api.set_up("foundry-token")
    program(tmp_path, "az", f"echo {os.environ.pop('ANTHROPIC_FOUNDRY_AUTH_TOKEN')}")
    os.environ["PATH"] = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    assert doctor(project).startswith("ok")


@pytest.mark.parametrize("kind", ["identity", "bedrock-bearer", "login"])
def test_a_job_that_was_given_no_secret_has_no_credentials(api, kind):
    api.set_up(kind)
    os.environ |= {"GITHUB_ACTIONS": "true", "RUNNER_ENVIRONMENT": "github-hosted"}
    assert bool(find_credentials()) == (kind != "login")
    os.environ |= {"AWS_BEARER_TOKEN_BEDROCK": "", "ACTIONS_ID_TOKEN_REQUEST_URL": ""}
    assert find_credentials() is None


@pytest.mark.parametrize("status", [400, 403, 500])
@pytest.mark.parametrize("kind", ["gateway", "bedrock-sigv4"])
def test_an_error_that_quotes_the_credential_does_not_show_it_to_the_case(api, relayed, kind, status):
    api.set_up(kind)
    api.script("Hello", lambda request: Error(status, f"Too long. You sent {request.headers}"))
    reply, told = relayed()
    assert SECRET not in reply.text + told
    assert ("Too long." in reply.text) == (status != 403)


@pytest.mark.parametrize("kind", ["bedrock-sigv4", "bedrock-gateway", "vertex", "subscription"])
def test_the_daily_run_keeps_the_secrets_of_the_kind_in_use_and_no_others(api, project, kind):
    api.set_up(kind)
    os.environ["ANTHROPIC_FOUNDRY_API_KEY"] = "for-other-work"
    os.environ.setdefault("AWS_SECRET_ACCESS_KEY", "" if api.provider == "bedrock" else "for-other-work")
    saved = needed_variables(find_credentials())
    assert "for-other-work" not in saved.values()
    os.environ.clear()
    os.environ |= saved | {"NO_GCE_CHECK": "true"}
    assert doctor(project).startswith("ok")


def test_a_run_is_not_lost_to_a_judge_that_is_overloaded_at_first(api, project):
    api.set_up("key")
    rulings = iter([Error(529), {"reason": "It did.", "passed": True}])
    api.answer("Ruling", lambda request: next(rulings))
    project.commit(standard() | agent({"type": "llm", "criteria": "It looked."}))
    project.run("run", "subject", "--no-sandbox")
    assert [request.headers["authorization"] for request in api.asked("Ruling")] == [f"Bearer {SECRET}"] * 2


@pytest.mark.parametrize(
    ("model", "kind", "region", "pin", "wanted"),
    [
        (SONNET, kinds.BEDROCK, "us-gov-west-1", "", f"us-gov.anthropic.{SONNET}"),
        (SONNET, kinds.BEDROCK, "ca-central-1", "", f"global.anthropic.{SONNET}"),
        (
            "claude-haiku-4-5",
            kinds.BEDROCK,
            "ap-south-1",
            "",
            "apac.anthropic.claude-haiku-4-5-20251001-v1:0",
        ),
        ("claude-haiku-4-5-20251001", kinds.VERTEX, "", "", "claude-haiku-4-5@20251001"),
        ("arn:aws:bedrock:profile/x", kinds.BEDROCK, "us-east-1", "", "arn:aws:bedrock:profile/x"),
        (SONNET, kinds.MANTLE, "", "", f"anthropic.{SONNET}"),
        (SONNET, kinds.BEDROCK, "ap-northeast-1", f"jp.anthropic.{SONNET}[1m]", f"jp.anthropic.{SONNET}"),
        (SONNET, kinds.BEDROCK, "us-east-1", "us.anthropic.claude-sonnet-5", f"us.anthropic.{SONNET}"),
        (SONNET, kinds.FOUNDRY, "", "team-deployment", "team-deployment"),
        (SONNET, kinds.BEARER_TOKEN, "", f"anthropic/{SONNET}", f"anthropic/{SONNET}"),
        (SONNET, kinds.API_KEY, "", "sonnet", SONNET),
        ("claude-opus-5-6", kinds.BEDROCK, "us-east-1", "", "an-override"),
    ],
)
def test_a_model_is_asked_for_by_the_providers_id(model, kind, region, pin, wanted):
    overrides = {"modelOverrides": {"claude-opus-5-6": "an-override"}}
    settings = ClaudeSettings({"ANTHROPIC_DEFAULT_SONNET_MODEL": pin}, overrides)
    assert model_id(model, kind, settings, region) == wanted


@given(st.dictionaries(st.text("abx-", min_size=1, max_size=9), st.text("ab: =/", max_size=9)))
def test_custom_headers_are_read_line_by_line(headers):
    text = "\r\n\n".join(f"{name.upper()}: {value}" for name, value in headers.items())
    read = ClaudeSettings({"ANTHROPIC_CUSTOM_HEADERS": text}).custom_headers
    assert read == {name: value.strip() for name, value in headers.items()}
