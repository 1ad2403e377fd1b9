"""The model stand-in as each provider serves it, and the set-up of each kind of credentials against it."""

import base64
import contextlib
import ctypes
import hashlib
import hmac
import json
import os
import re
import socket
import struct
import sys
import zlib
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from tests.support import model_api
from tests.support.environment import CLAUDE
from tests.support.model_api import Error, ModelApi, Request

SECRET = "-".join(["planted", "credential", "for", "a", "stand-in"])
BEARER = {"authorization": f"Bearer {SECRET}"}

_ROUTES = {
    "bedrock": r"/bedrock/model/(?P<model>[^/]+)/invoke(?P<stream>-with-response-stream)?",
    "vertex": r"/vertex/v1/projects/shop/locations/europe-west1/publishers/anthropic/models/"
    r"(?P<model>[^:]+):(?:rawPredict|(?P<stream>streamRawPredict))",
    **{name: rf"/{name}/v1/messages" for name in ("anthropic", "foundry", "mantle", "aws")},
}
_CLONE_NEWNET, _SET_FLAGS, _UP_AND_RUNNING = 0x40000000, 0x8914, 0x41


class Providers(ModelApi):
    """Answers only at `provider`'s address, and only with the headers of `demands` or a right signature."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.provider, self.demands, self.signed_for = "anthropic", {}, None
        self.refused, self.exchanges, self.identity_tokens = [], [], 0
        self.token_seconds, self.exchange_status = 3600, 200

    def set_up(self, kind):
        """Make this process a person's, or a job's, that has this kind."""
        for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
            os.environ.pop(name, None)
        os.environ |= {
            "LESSONLOOP_CLAUDE": str(CLAUDE),
            "ANTHROPIC_BASE_URL": f"{self.url}/anthropic",
            # Whatever a client would ask of another host ends here.
            "HTTPS_PROXY": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
        }
        self.provider, self.demands, variables = KINDS[kind](self)
        os.environ |= variables


def write_settings(**settings):
    _write(Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json"), settings)


def log_in(token=SECRET):
    login = {"accessToken": token, "refreshToken": f"{SECRET}-renewal", "expiresAt": 4102444800000}
    login |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
    _write(Path(os.environ["CLAUDE_CONFIG_DIR"], ".credentials.json"), {"claudeAiOauth": login})


def _write(file, content):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(content))


def _workspace_key(api):
    variables = {"ANTHROPIC_API_KEY": SECRET, "ANTHROPIC_CUSTOM_HEADERS": "anthropic-workspace-id: wrkspc_1"}
    return "anthropic", {"x-api-key": SECRET, "anthropic-workspace-id": "wrkspc_1"}, variables


def _gateway(api):
    headers = f"X-Team: shop\nX-Gateway-Key: {SECRET}-too"
    write_settings(env={"ANTHROPIC_AUTH_TOKEN": SECRET, "ANTHROPIC_CUSTOM_HEADERS": headers})
    return "anthropic", BEARER | {"x-team": "shop", "x-gateway-key": f"{SECRET}-too"}, {}


def _helper(api):
    Path.home().joinpath("key").write_text(f"{SECRET}\n")
    write_settings(apiKeyHelper="cat key")
    return "anthropic", BEARER | {"x-api-key": SECRET}, {}


def _login(api):
    log_in()
    return "anthropic", BEARER, {}


def _console_login(api):
    _write(Path(os.environ["CLAUDE_CONFIG_DIR"], ".claude.json"), {"primaryApiKey": SECRET})
    return "anthropic", {"x-api-key": SECRET}, {}


def _identity(api):
    variables = {
        "ANTHROPIC_FEDERATION_RULE_ID": "fdrl_1",
        "ANTHROPIC_ORGANIZATION_ID": "org-1",
        "ANTHROPIC_SERVICE_ACCOUNT_ID": "svac_1",
        "ANTHROPIC_WORKSPACE_ID": "",
        "ANTHROPIC_API_KEY": "",
        "GITHUB_ACTIONS": "true",
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{api.url}/github/token?api-version=2.0",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": f"{SECRET}-of-the-job",
    }
    return "anthropic", BEARER, variables


def _aws(api, switch, url, service=None):
    api.signed_for = service
    keys = {"AWS_ACCESS_KEY_ID": "DUMMY", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": f"{SECRET}-2"}
    proof = keys | {"AWS_BEARER_TOKEN_BEDROCK": ""} if service else {"AWS_BEARER_TOKEN_BEDROCK": SECRET}
    return {f"CLAUDE_CODE_USE_{switch}": "1", "AWS_REGION": "eu-west-1", "AWS_PROFILE": "", **url, **proof}


def _bedrock(api, service=None):
    url = {"ANTHROPIC_BEDROCK_BASE_URL": f"{api.url}/bedrock"}
    return "bedrock", {} if service else BEARER, _aws(api, "BEDROCK", url, service)


def _bedrock_gateway(api):
    variables = {"CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": SECRET}
    return "bedrock", BEARER, _bedrock(api)[2] | variables | {"AWS_BEARER_TOKEN_BEDROCK": ""}


def _mantle(api):
    url = {"ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{api.url}/mantle"}
    return "mantle", {}, _aws(api, "MANTLE", url, "bedrock-mantle")


def _platform_on_aws(api):
    own = {"ANTHROPIC_AWS_BASE_URL": f"{api.url}/aws", "ANTHROPIC_AWS_WORKSPACE_ID": "wrkspc_1"}
    variables = _aws(api, "ANTHROPIC_AWS", own, "aws-external-anthropic")
    return "aws", {"anthropic-workspace-id": "wrkspc_1"}, variables


def _vertex(api):
    """The file that Google's action for GitHub writes, with a token service on loopback."""
    Path.home().joinpath("subject").write_text(f"{SECRET}-subject")
    account = {"type": "external_account", "audience": "pool", "token_url": f"{api.url}/google/token"}
    account |= {"subject_token_type": "urn:ietf:params:oauth:token-type:jwt"}
    _write(Path.home() / "google.json", account | {"credential_source": {"file": f"{Path.home()}/subject"}})
    variables = {
        "CLAUDE_CODE_USE_VERTEX": "true",
        "ANTHROPIC_VERTEX_BASE_URL": f"{api.url}/vertex/v1",
        "CLOUD_ML_REGION": "europe-west1",
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "GOOGLE_APPLICATION_CREDENTIALS": f"{Path.home()}/google.json",
    }
    return "vertex", BEARER, variables


def _foundry(api, demands, **proof):
    url = f"{api.url}/foundry"
    return "foundry", demands, {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": url, **proof}


KINDS = {
    "key": lambda api: ("anthropic", {"x-api-key": SECRET}, {"ANTHROPIC_API_KEY": SECRET}),
    "workspace-key": _workspace_key,
    "gateway": _gateway,
    "helper": _helper,
    "subscription": lambda api: ("anthropic", BEARER, {"CLAUDE_CODE_OAUTH_TOKEN": SECRET}),
    "login": _login,
    "console-login": _console_login,
    "identity": _identity,
    "bedrock-sigv4": lambda api: _bedrock(api, "bedrock"),
    "bedrock-bearer": _bedrock,
    "bedrock-gateway": _bedrock_gateway,
    "mantle": _mantle,
    "platform-on-aws": _platform_on_aws,
    "vertex": _vertex,
    "foundry": lambda api: _foundry(api, {"x-api-key": SECRET}, ANTHROPIC_FOUNDRY_API_KEY=SECRET),
    "foundry-token": lambda api: _foundry(api, BEARER, ANTHROPIC_FOUNDRY_AUTH_TOKEN=SECRET),
}


@contextlib.contextmanager
def only_loopback():
    """Give this thread, and what it starts, a network of its own, where the system allows that."""
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    with open("/proc/thread-self/ns/net") if libc else contextlib.nullcontext() as before:
        if not libc or libc.unshare(_CLONE_NEWNET):
            yield
            return
        try:
            with socket.socket() as any_socket:
                libc.ioctl(any_socket.fileno(), _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
            yield
        finally:
            assert libc.setns(before.fileno(), _CLONE_NEWNET) == 0


class _Handler(model_api._Handler):
    def do_GET(self):
        url = urlsplit(self.path)
        wanted = {"api-version": ["2.0"], "audience": ["https://api.anthropic.com"]}
        is_the_job = self.headers["authorization"] == f"Bearer {SECRET}-of-the-job"
        if url.path != "/github/token" or parse_qs(url.query) != wanted or not is_the_job:
            return self._fail(Error(403))
        self.server.identity_tokens += 1
        return self._send(
            200, "application/json", json.dumps({"value": f"jwt-{self.server.identity_tokens}"})
        )

    def do_POST(self):
        api, content = self.server, self.rfile.read(int(self.headers["content-length"]))
        path = urlsplit(self.path).path
        if path in ("/anthropic/v1/oauth/token", "/google/token"):
            api.exchanges.append(content.decode())
            token = {"access_token": SECRET, "expires_in": api.token_seconds}
            return self._send(api.exchange_status, "application/json", json.dumps(token))
        route = re.fullmatch(_ROUTES[api.provider], path)
        missing = [name for name, value in api.demands.items() if self.headers[name] != value]
        if not route or missing or (api.signed_for and not self._is_signed(content)):
            api.refused.append(path)
            if missing == ["anthropic-workspace-id"]:
                return self._fail(Error(400, "This key requires the anthropic-workspace-id header."))
            return self._fail(Error(401 if route else 404))
        body = json.loads(content)
        if model := route.groupdict().get("model"):
            assert "model" not in body
            body |= {"model": unquote(model), "stream": bool(route["stream"])}
        return self._answer(Request(body, {name.lower(): value for name, value in self.headers.items()}))

    def _answer(self, request):
        self.server.requests.append(request)
        reply = self.server.reply_to(request)
        if isinstance(reply, Error):
            return self._fail(reply)
        message = model_api._message(request, reply, self.server.usage)
        if not request.body.get("stream"):
            return self._send(200, "application/json", json.dumps(message))
        if self.server.provider != "bedrock":
            return self._send(200, "text/event-stream", model_api.event_stream(message))
        self.send_response(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream")
        self.end_headers()
        for name, data in model_api._events(message):
            self.wfile.write(_aws_event({"type": name, **data}))
        return None

    def _is_signed(self, content):
        """AWS's Signature Version 4, worked out here so that the library does not check itself."""
        given = dict(re.findall(r"(\w+)=([^,]+)", self.headers.get("authorization", "")))
        if "Signature" not in given or self.headers["x-amz-security-token"] != f"{SECRET}-2":
            return False
        url, time, names = urlsplit(self.path), self.headers["x-amz-date"], given["SignedHeaders"]
        headers = "".join(f"{name}:{' '.join(self.headers[name].split())}\n" for name in names.split(";"))
        asked = ["POST", quote(url.path), url.query, headers, names, hashlib.sha256(content).hexdigest()]
        scope = [time[:8], "eu-west-1", self.server.signed_for, "aws4_request"]
        text = [
            "AWS4-HMAC-SHA256",
            time,
            "/".join(scope),
            hashlib.sha256("\n".join(asked).encode()).hexdigest(),
        ]
        key = f"AWS4{SECRET}".encode()
        for part in (*scope, "\n".join(text)):
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == given["Signature"]


def _aws_event(event):
    """One frame of AWS's binary event stream."""
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
