"""What is private anywhere in a session, and what the store keeps of the calls that worked."""

from lessonloop.store.sessions import Sessions
from tests.support.extractor import Extractor, lesson, lines_of
from tests.support.fakes import Fakes

RULE = "never run the lantern export by hand"
SUMMARY = "Never run the lantern export by hand."


class Listing(Extractor):
    def __init__(self, api, lessons, **listed):
        super().__init__(api, lessons)
        self.listed = listed

    def findings(self, request):
        return super().findings(request) | self.listed


def test_an_ordinary_word_stays_where_nothing_makes_it_private(laptop, model_api):
    Extractor(model_api, {RULE: lesson(SUMMARY)})
    laptop.session().user(RULE).save()
    laptop.session().user("Look.").runs("cat .env", "TENANT=lantern").save()
    laptop.extract()
    assert [one.summary for one in laptop.proposals] == [SUMMARY]


def test_a_word_that_a_tool_printed_as_a_customer_is_hidden_in_the_proposal_and_its_id(laptop, model_api):
    Extractor(model_api, {RULE: lesson(SUMMARY)})
    laptop.session().user("Look.").runs("cat .env", "DEBUG=1\nTENANT=lantern\n").user(RULE).save()
    laptop.extract()
    (proposal,) = laptop.proposals
    assert proposal.summary == "Never run the <ORG_1> export by hand."
    assert "lantern" not in repr(proposal)


def test_the_extractors_list_adds_to_what_is_hidden(laptop, model_api):
    Listing(model_api, {RULE: lesson(SUMMARY)}, customers=["lantern", "", "absent"], people=["Claude"])
    laptop.session().user(f"Claude, {RULE}").save()
    laptop.extract()
    assert [one.summary for one in laptop.proposals] == ["Never run the <ORG_1> export by hand."]
    assert {"people", "customers"} <= set(model_api.asked("Findings")[0].schema["required"])


def test_a_listed_person_is_hidden_although_a_tool_has_the_same_name(laptop, model_api):
    Listing(model_api, {RULE: lesson("Leave the export to Hugo.")}, people=["Hugo"])
    laptop.session().user(f"{RULE}, leave it to Hugo").save()
    laptop.extract()
    assert [one.summary for one in laptop.proposals] == ["Leave the export to <PERSON_1>."]


def test_a_name_that_was_listed_on_an_earlier_day_of_the_session_stays_private(laptop, model_api):
    extractor = Listing(model_api, {RULE: lesson(SUMMARY)}, customers=["lantern"])
    session = laptop.session().user("Our customer lantern has called.")
    session.save()
    laptop.extract()
    extractor.listed = {}
    session.user(RULE).save()
    laptop.extract()
    assert [one.summary for one in laptop.proposals] == ["Never run the <ORG_1> export by hand."]


def test_the_projects_own_subject_is_no_customer(laptop, model_api):
    laptop.project.commit({f"docs/{number}.md": "lantern\n" for number in range(10)})
    Listing(model_api, {RULE: lesson(SUMMARY)}, customers=["lantern"])
    laptop.session().user(RULE).save()
    laptop.extract()
    assert [one.summary for one in laptop.proposals] == [SUMMARY]


def test_a_password_that_a_tool_printed_reaches_no_model_when_it_is_repeated(laptop, extractor, model_api):
    password = "-".join(["cache", "kernel"])
    laptop.session().user("Look.").runs("cat .env", f"DB_PASSWORD={password}\n").user(
        f"try {password}"
    ).save()
    laptop.extract()
    assert lines_of(model_api.requests[0])[-1]["person"] == "try <SECRET_1>"


def test_of_a_call_that_worked_only_its_command_or_file_name_is_stored(laptop, extractor):
    fakes = Fakes()
    token, written, piped, sought = fakes.github_token(), fakes.login(), fakes.login(), fakes.login()
    session = laptop.session().user("Deploy.").runs(f"GH_TOKEN={token} make deploy")
    session.call("Write", {"file_path": "notes.md", "content": written}).call("Grep", {"pattern": sought})
    session.runs(f"cat > notes <<'END'\n{piped}\nEND").runs("ls").save()
    laptop.extract()
    assert laptop.read(lambda store: [one.call.input for one in Sessions(store).successes()]) == [
        {"command": "GH_TOKEN=<SECRET_1> make deploy"},
        {"file_path": "notes.md"},
        {"command": "cat > notes <<'END'\n\nEND"},
        {"command": "ls"},
    ]
    stored = b"".join(file.read_bytes() for file in laptop.enrolment.folder.glob("store.*"))
    assert [value for value in (token, written, piped, sought) if value.encode() in stored] == []


def test_a_guard_on_content_is_still_tried_on_what_was_written(laptop, model_api):
    guard = {"tool": "Edit|Write", "field": "content", "regex": r"print\("}
    Extractor(model_api, {"never print": lesson("Never print.", destination="guard", guard=guard)})
    session = laptop.session().user("Log it.").call("Write", {"file_path": "a.py", "content": "print(1)"})
    session.call("Write", {"file_path": "b.py", "content": "log(1)"}).user("never print").save()
    laptop.extract()
    assert (laptop.proposals[0].guard.calls_tried, laptop.proposals[0].guard.would_block) == (2, 1)
