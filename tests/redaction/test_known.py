import os
import unicodedata

import pytest

from lessonloop.core.config import Redaction
from lessonloop.core.errors import BadFile
from lessonloop.redaction.known import PRIVATE_NAMES_VARIABLE, private_names_file
from lessonloop.redaction.redactor import Leak, Redactor


def redactor_of(project, **settings):
    return Redactor(project.repo, Redaction(**settings))


def save_list(content):
    private_names_file().parent.mkdir(parents=True, exist_ok=True)
    private_names_file().write_bytes(content)


@pytest.mark.parametrize(
    "spelling",
    ["Blåbär Works", "BLABAR_WORKS", "blabar-works", "BlabarWorks", "Bl%C3%A5b%C3%A4r%20Works"],
)
def test_a_listed_name_is_hidden_in_every_spelling(spelling):
    redactor = Redactor(None, Redaction(private_names=("Blåbär Works Ltd",)))
    for written in (spelling, unicodedata.normalize("NFD", spelling)):
        assert redactor.for_model(f"tenants/{written}/config") == "tenants/<NAME_1>/config"


def test_a_listed_name_is_hidden_inside_an_identifier_but_not_inside_a_word():
    redactor = Redactor(None, Redaction(private_names=("Orch", "青空商事")))
    assert redactor.for_model("getOrchUser orchprod torch orchard 青空商事の件") == (
        "get<NAME_1>User <NAME_1>prod torch orchard <NAME_2>の件"
    )


def test_names_can_be_listed_outside_the_repository(project):
    save_list("\ufeff# customers\r\nBluebird\r\n\r\n".encode())
    os.environ[PRIVATE_NAMES_VARIABLE] = "Old Mill\nRedstart"
    redactor = redactor_of(project)
    assert redactor.for_model("customers: bluebird, old mill") == "customers: <NAME_1>, <NAME_2>"
    assert redactor.leaks("\nredstart") == [Leak("name", 2)]


@pytest.mark.parametrize(
    "listed",
    [
        "zorblatt, quenmark",
        "zorblatt;quenmark",
        "zorblatt  # the pilot\nquenmark # and its rival, still",
        "  # customers\n- zorblatt\n- 'quenmark'",
        '["zorblatt", "quenmark"]',
        "Zorblatt, Inc.\nquenmark\t",
    ],
)
@pytest.mark.parametrize("where", ["file", "variable", "setting"])
def test_a_list_as_people_type_it(project, listed, where):
    save_list(listed.encode() * (where == "file"))
    os.environ[PRIVATE_NAMES_VARIABLE] = listed * (where == "variable")
    redactor = redactor_of(project, private_names=(listed,) * (where == "setting"))
    assert (
        redactor.for_model("zorblatt and quenmark, the pilot inc") == "<NAME_1> and <NAME_2>, the pilot inc"
    )


def test_a_home_folder_is_hidden_although_the_repository_has_its_name(project, fakes):
    login = fakes.login()
    project.commit({"package.json": f'{{"name": "@{login}/shop"}}'})
    assert project.run("redact", stdin=f"/Users/{login}/shop").stdout == "/Users/<USER_1>/shop"


def test_a_list_that_cannot_be_read_stops_redaction(project):
    save_list("Bluebird".encode("utf-16"))
    with pytest.raises(BadFile, match="not UTF-8"):
        redactor_of(project)


def test_git_authors_and_the_user_are_hidden_without_the_model(project, fakes):
    surname, login, user = fakes.login().title(), fakes.login(), fakes.login()
    project.git(
        "commit", "--allow-empty", "--message=Change", f"--author=Rose {surname} <{login}@example.com>"
    )
    os.environ["LOGNAME"] = user
    assert redactor_of(project).for_model("Prices rose.") == "Prices rose."
    assert redactor_of(project).for_model(
        f"Rose {surname}: Rose saw it, and prices went up. {login}/fix {user}"
    ) == ("<PERSON_1>: <PERSON_1> saw it, and prices went up. <USER_1>/fix <USER_2>")


def test_a_repository_without_commits_will_do(project, fakes):
    project.git("checkout", "--orphan", "empty")
    assert redactor_of(project).for_team([fakes.email()]).texts == ["<EMAIL_1>"]


def test_the_repositorys_own_dependencies_are_kept(project):
    text = "Ask Marisol about the schema."
    assert redactor_of(project).for_team([text]).texts != [text]
    assert redactor_of(project, keep=("marisol",)).for_team([text]).texts == [text]
    project.commit({"web/package.json": '{"dependencies": {"marisol": "^2"}}'})
    assert redactor_of(project).for_team([text]).texts == [text]


def test_a_listed_name_is_hidden_even_if_it_is_a_dependency_or_kept(project):
    project.commit({"requirements.txt": "bluebird==1.0\n"})
    redactor = redactor_of(project, private_names=("Bluebird",), keep=("Bluebird",))
    assert redactor.for_team(["Bluebird is down."]).texts == ["<NAME_1> is down."]
