"""`extract` runs while the agent is at work, and again when it has finished."""

import json

from tests.support.extractor import lesson, lines_of

EDIT = {"file_path": "cart.py", "old_string": "float", "new_string": "Cents"}


def last_digest(model_api):
    return [line for request in model_api.requests if (line := lines_of(request))][-1]


def test_a_review_that_is_acted_on_after_the_cut_is_not_lost(laptop, extractor, model_api):
    comments = json.dumps([{"body": "Money must never be a float here, please use the Cents type."}])
    session = laptop.session().user("Look at the review.").runs("gh api repos/a/b/pulls/1/comments", comments)
    session.save()
    laptop.extract()
    session.call("Edit", EDIT).save()
    laptop.extract()
    assert any("never be a float" in str(line.get("review_comments")) for line in last_digest(model_api))
    asked = len(model_api.requests)
    session.agent("Done.").save()
    laptop.extract()
    assert len(model_api.requests) == asked


def test_a_failure_that_is_cured_after_the_cut_is_read_again_with_its_ending(laptop, extractor, model_api):
    session = laptop.session().user("Start it.").fails("python -m shop", "error: the schema is stale")
    session.save()
    laptop.extract()
    session.call("Edit", EDIT).runs("ls").runs("python -m shop").save()
    laptop.extract()
    [failure] = [line for line in last_digest(model_api) if "failed" in line]
    assert (failure["passed"], failure["calls"]) == ("python -m shop", 3)
    assert sum(day.failures for day in laptop.days) == 1


def test_a_correction_that_is_evidence_already_gets_its_full_cost(laptop, extractor, model_api):
    extractor.lessons = {"in cents": lesson("Store money in cents.")}
    session = laptop.session().user("Add a price.").runs("ls").user("No, keep money in cents.")
    session.save()
    laptop.extract()
    asked = len(model_api.requests)
    session.runs("cat cart.py").call("Edit", EDIT).save()
    laptop.extract()
    [proposal] = laptop.proposals
    assert (proposal.cost.calls, proposal.cost.turns, len(model_api.requests)) == (2, 1, asked)


def test_extract_says_when_a_proposal_has_gained_evidence(laptop):
    laptop.detour().save()
    assert "more evidence" not in laptop.extract()
    laptop.detour().save()
    assert f"more evidence, now 2 sessions: {laptop.proposals[0].summary}" in laptop.extract()
