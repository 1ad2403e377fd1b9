from lessonloop.redaction.vocabulary import Vocabulary


def unfamiliar(project, text):
    return Vocabulary.for_repo(project.repo).unfamiliar(text)


def test_ordinary_language_code_and_placeholders_are_familiar(project):
    text = "Don't rerun `pytest -xvs` on Python 3.11; <PERSON_1> wants parseHttpHeader in utf8 first.\\nStop."
    assert unfamiliar(project, text) == []


def test_what_no_detector_found_is_listed_once_in_order(project, fakes):
    login, password = fakes.login(), fakes.password()
    text = f"Give {password} to {login}, since Rose of Maple Harbor has order 88213377 for {login}."
    assert unfamiliar(project, text) == [password, login, "Rose", "Maple", "88213377"]


def test_a_word_is_familiar_once_it_is_committed(project):
    project.write({"app.py": "class ZorbaQueue: ...\nfrobnicate_all()\n"})
    assert unfamiliar(project, "Frobnicate the zorba, not zorb.") == ["Frobnicate", "zorba", "zorb"]
    project.commit()
    assert unfamiliar(project, "Frobnicate the zorba, not zorb.") == ["zorb"]
