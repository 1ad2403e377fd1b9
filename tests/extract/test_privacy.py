import msgspec

from lessonloop.core.config import Share
from lessonloop.core.state import Enrolment
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import read_inbox
from tests.support.extractor import lesson, lines_of
from tests.support.fakes import Fakes
from tests.support.project import Project
from tests.support.transcript import Transcript


def test_planted_values_reach_no_model_proposal_or_output(laptop, extractor, model_api):
    fakes = Fakes()
    token, key, email, login = fakes.github_token(), fakes.anthropic_key(), fakes.email(), fakes.login()
    planted = f"{token} {email} /home/{login}/notes"
    session = laptop.session().user(f"Deploy with {planted}").agent(f"Using {planted}")
    session.fails(f"deploy {planted}", f"error: bad credentials {planted}", toolUseResult={"stderr": key})
    session.runs(f"login {token} {email}").runs(f"deploy {planted}").user(
        f"Always log in first. {planted}"
    ).save()
    output = laptop.project.run("note", f"Rotate {planted}").output
    extractor.lessons["login <"] = lesson("Log in first.", destination="known-case")
    output += laptop.extract() + laptop.status()

    assert len(laptop.proposals) == 2
    left = (
        output + msgspec.json.encode(laptop.proposals).decode() + " ".join(r.text for r in model_api.requests)
    ).lower()
    assert [
        value for value in (token[4:14], key[13:23], email, login, session.session) if value.lower() in left
    ] == []


def test_a_secret_that_a_limit_would_cut_is_hidden_first(laptop, extractor, model_api):
    token = Fakes().github_token()
    session = laptop.session()
    for padding in range(170, 200, 10):
        session.agent("x " * (padding // 2) + token).user(f"turn {padding}")
    session.save()
    laptop.extract()
    assert "ghp_" not in model_api.requests[0].text


def as_shared(laptop):
    laptop.project.run("share", "--yes")
    [shared] = read_inbox(Remote.of(laptop.project.repo, Share())).proposals
    return shared.proposal


def test_a_name_is_hidden_in_every_field_and_in_the_id(laptop, extractor):
    name = Fakes().person()
    laptop.session().user(f"Ask {name} before a release.").save()
    extractor.lessons[f"Ask {name}"] = lesson(f"Ask {name} before a release.", why=f"{name} owns it.")
    laptop.extract()
    proposal = as_shared(laptop)
    assert proposal.summary == "Ask <WORD_1> before a release."
    assert name.split()[-1].lower() not in msgspec.json.encode(proposal).decode().lower()


def test_a_name_listed_while_a_turn_waits_is_hidden_too(laptop, extractor, model_api):
    laptop.project.write({"extractor/config.yaml": "models: {backend: none}"})
    laptop.session().user("The bluebird export is late.").save()
    laptop.extract()
    laptop.project.write({"extractor/config.yaml": "redaction: {private_names: [bluebird]}"})
    laptop.extract()
    assert lines_of(model_api.requests[0])[0]["person"] == "The <NAME_1> export is late."


def test_text_leaves_the_disk_when_it_is_no_longer_needed(laptop, extractor, clock):
    transcript = (
        laptop.session()
        .user("an early private remark")
        .runs("a private command")
        .user("the last remark")
        .save()
    )
    laptop.extract()
    assert b"early private" not in laptop.stored
    assert b"private command" in laptop.stored
    transcript.unlink()
    laptop.live_through(clock, weeks=5)
    laptop.extract()
    assert b"private" not in laptop.stored
    assert b"last remark" not in laptop.stored


def test_the_fields_of_an_unknown_tool_are_redacted_with_their_names(laptop, extractor, model_api):
    fakes = Fakes()
    fields = {"host": "db", "password": "tulip-garden", "session": fakes.github_token()}
    laptop.session().call("mcp__db__connect", fields, "error: no route", failed=True).user(
        "Try again."
    ).save()
    laptop.extract()
    question = model_api.requests[0].question
    assert [value in question for value in fields.values()] == [True, False, False]


def test_a_name_in_an_error_is_hidden_in_the_signature_too(laptop):
    name = Fakes().person()
    session = laptop.session().fails("./build", f"error: the lock is held by {name} since noon")
    session.runs("make gen").runs("./build").save()
    laptop.extract()
    proposal = as_shared(laptop)
    assert name.split()[-1].lower() not in msgspec.json.encode(proposal).decode().lower()


def test_a_password_whose_label_is_elsewhere_in_the_session_is_hidden(laptop, extractor, model_api):
    fakes = Fakes()
    answered, exported = fakes.password(), fakes.password()
    session = laptop.session().user("Deploy it.").agent("What is the password?").user(answered)
    session.runs(f"export DB_PASSWORD={exported}").runs("ls").user(f"Never print {exported} again.")
    session.agent("Shall I rotate the token?").user("perfect").save()
    laptop.extract()
    said = [line["person"] for line in lines_of(model_api.requests[0])]
    assert said == ["Deploy it.", "<SECRET_1>", "Never print <SECRET_2> again.", "perfect"]


def test_the_daily_run_prunes_what_try_has_left(laptop, clock, tmp_path):
    other = Project.create(tmp_path / "other")
    transcript = Transcript(other.root).user("the last remark").runs("a private command").save()
    other.run("try")
    tried = Enrolment.for_trying(other.repo).folder

    def left():
        return b"".join(file.read_bytes() for file in tried.glob("*.sqlite"))

    assert b"private command" in left()
    transcript.unlink()
    for _ in range(14):
        laptop.extract("--daily")
        clock(7)
    assert b"private command" not in left()
