import os
import time

import pytest

from lessonloop.core import shipped
from lessonloop.core.config import Config, Propose
from lessonloop.core.errors import CouldNotRun
from lessonloop.hosts.github_api import Address, GitHubClient, GitHubRefusal, Pull, Repository, User
from lessonloop.hosts.github_settings import check_settings
from tests.support.github_api import GitHubApi
from tests.support.github_schemas import check
from tests.support.project import Project

DOT_COM = Address("https://api.github.com", "acme/shop")
posix_only = pytest.mark.skipif(os.name == "nt", reason="puts a shell script on PATH")


@pytest.fixture
def github(project, github_api):
    return GitHubClient.for_repo(project.repo)


@pytest.fixture
def other_host(tmp_path):
    api = GitHubApi(Project.create(tmp_path / "other"), tmp_path / "other-host")
    api.settings.private = False
    api.route("GET", "/blob", lambda call: f"token of {call.login or 'nobody'}".encode())
    yield api
    api.close()


def put_on_path(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://github.com/acme/shop", DOT_COM),
        ("https://user:word@GitHub.com/acme/shop.git/", DOT_COM),
        ("git@github.com:acme/shop.git", DOT_COM),
        ("ssh://git@ssh.github.com:443/acme/shop.git", DOT_COM),
        ("https://acme.ghe.com/acme/shop", Address("https://api.acme.ghe.com", "acme/shop")),
        ("https://github.com.example.com/acme/shop", None),
        ("https://github.com@example.com/acme/shop", None),
        ("https://github.com/acme/..", None),
        ("git@example.com:acme/shop.git", None),
        ("file:///srv/github.com/acme/shop.git", None),
        (r"C:\acme\shop", None),
    ],
)
def test_a_remote_is_github_by_its_host(url, address):
    del os.environ["GITHUB_API_URL"]
    assert Address.of_remote(url) == address


def test_the_environment_of_another_repository_or_host_is_not_used():
    os.environ.update(GITHUB_API_URL="https://git.example.com/api/v3", GITHUB_REPOSITORY="acme/shop")
    assert Address.of_remote("/tmp/demo/remote.git") is None
    assert Address.of_remote("https://example.org/acme/shop") is None
    assert Address.of_remote("git@git.example.com:a/b").graphql == "https://git.example.com/api/graphql"
    with pytest.raises(CouldNotRun, match=r"this repository is on github\.com"):
        Address.of_remote("https://github.com/acme/shop")
    with pytest.raises(CouldNotRun, match="unencrypted"):
        Address("http://git.example.com", "acme/shop")


@posix_only
def test_an_ssh_alias_is_looked_through(tmp_path):
    del os.environ["GITHUB_API_URL"]
    put_on_path(tmp_path, "ssh", '[ "$*" = "-G work" ] && echo "hostname github.com"')
    assert Address.of_remote("work:acme/shop.git") == DOT_COM


@posix_only
def test_gh_is_asked_for_the_token_of_this_host(github, tmp_path):
    del os.environ["GITHUB_TOKEN"]
    put_on_path(tmp_path, "gh", '[ "$*" = "auth token --hostname 127.0.0.1" ] && echo dummy-token-of-lead')
    assert github.get("/user", User).login == "lead"


def test_the_token_never_follows_a_link_or_a_redirect_to_another_host(github, github_api, other_host):
    github_api.route("GET", "zip", lambda call: call.headers.update(location=f"{other_host.url}/blob"))
    github_api.route(
        "GET", "list", lambda call: call.headers.update(link=f'<{other_host.url}/x>; rel="next"') or []
    )
    assert github.download("zip") == b"token of nobody"
    with pytest.raises(CouldNotRun, match="another host"):
        list(github.pages("list", dict))
    assert len(other_host.requests) == 1


def test_paging_goes_on_through_rate_limits_and_outages(github, github_api):
    github_api.page_size = 2
    for number in range(5):
        github_api.open_pull(f"branch-{number}", fork=True)
    github_api.rate_limit(2)
    github_api.refuse("GET", "pulls", 503, headers={"retry-after": "0"})
    assert [pull.number for pull in github.pages("pulls", Pull)] == [5, 4, 3, 2, 1]


def test_a_lasting_limit_ends_the_run_and_says_when_to_try(github, github_api):
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 1800)}
    github_api.refuse("GET", "", 403, "API rate limit exceeded", headers=spent)
    with pytest.raises(CouldNotRun, match="in 30 minutes"):
        github.get("", Repository)
    github_api.rate_limit(4)
    with pytest.raises(GitHubRefusal, match="rate limit"):
        github.find("", Repository)


def test_a_write_is_not_repeated_after_an_outage_and_a_refusal_is_quoted(github, github_api):
    github_api.refuse("POST", "pulls", 502)
    for words in ("502", "Validation Failed: No commits between main and main"):
        with pytest.raises(GitHubRefusal, match=words):
            github.post("pulls", head="main", base="main", title="Nothing")
    assert len(github_api.requests) == 2


def test_offline_and_garbled_answers_are_could_not_run(github, github_api):
    github_api.route("GET", "", lambda call: b"<html>Sign in to the network</html>")
    with pytest.raises(CouldNotRun, match="cannot be read"):
        github.get("", Repository)
    github_api.close()
    with pytest.raises(CouldNotRun, match="cannot be reached"):
        github.get("", Repository)


@pytest.mark.parametrize("body", [{"head": "x"}, {"head": "x", "base": "main", "reviewer": "lead"}])
def test_the_stand_in_refuses_what_the_schema_lacks(body):
    with pytest.raises(ValueError, match=r"base|reviewer"):
        check("ReposOwnerRepoPullsPostBody", body)


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("uses_rulesets", False, None),
        ("required_checks", ("tests",), "not a required check"),
        ("allow_auto_merge", False, "--enable-auto-merge"),
        ("actions_may_open_pulls", False, "can_approve_pull_request_reviews=true"),
        ("secrets", (), "gh secret set ANTHROPIC_API_KEY"),
        ("disabled_workflows", ("lessonloop-gate.yml",), "gh workflow enable lessonloop-gate.yml"),
        ("collaborators", ("lead",), "reviewer is on the rota"),
    ],
)
def test_each_wrong_setting_is_found_with_its_fix(project, github, github_api, setting, value, words):
    project.commit(shipped.matching(".github/workflows/lessonloop-*.yml"))
    project.git("push")
    setattr(github_api.settings, setting, value)
    with github_api.acting_as("lead"):
        findings = check_settings(github, Config(propose=Propose(rota=("reviewer",))))
    assert [(words in f"{each.problem} {each.fix}", each.certain) for each in findings] == [
        (True, True)
    ] * bool(words)


def test_a_setting_that_the_token_may_not_see_is_not_taken_for_right(github, github_api):
    with github_api.acting_as("reviewer"):
        findings = check_settings(github, Config())
    assert [each.problem[:21] for each in findings if not each.certain] == ["Only an administrator"] * 2
    assert any("no workflow lessonloop-gate.yml" in each.problem for each in findings)


@pytest.mark.live
def test_the_real_api_answers_as_the_stand_in_does(live_settings):
    """Reads only. Needs LESSONLOOP_LIVE_GITHUB_REPOSITORY (`owner/name`) and LESSONLOOP_LIVE_GITHUB_TOKEN."""
    os.environ["GITHUB_TOKEN"] = live_settings["GITHUB_TOKEN"]
    github = GitHubClient(Address("https://api.github.com", live_settings["GITHUB_REPOSITORY"]))
    assert github.get("", Repository).default_branch
    assert all(pull.head.sha for pull in github.pages("pulls", Pull, state="open"))
    assert "Nobody is asked to review lessons." in [each.problem for each in check_settings(github, Config())]
