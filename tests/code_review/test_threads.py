"""Which threads count, and what of them a model is shown."""

import pytest

from tests.code_review.pulls import ASKS, BOT, FILLER, PIP, RIGHT, WRONG
from tests.propose.shop import configure, states
from tests.support.fakes import Fakes


@pytest.fixture(autouse=True)
def _only_read(team):
    configure(team.shop, "propose: {max_open: 0}")


def comments(team):
    return sorted(entry.get("reviewer") or entry["review_bot"] for entry in team.entries)


def test_a_change_is_found_however_the_pull_request_was_rewritten_and_merged(team):
    team.opens().comment("squashed").push().merge()
    team.opens().comment("merged").push().merge("merge")
    team.opens(fork=True).comment("forked").push().merge()
    rebased = team.opens().comment("rebased")
    team.hub.edit_in_browser("main", {"other.txt": "meanwhile\n"})
    rebased.push(onto="main").merge()
    pruned = team.opens().comment("pruned").push(onto="main").merge()
    team.hub.git.run("gc", "--prune=now")
    assert not team.hub.git.commit_of(pruned.pull.review_comments[0]["original_commit_id"])
    team.opens(WRONG.replace("\n", "\r\n")).comment("windows").push(RIGHT.replace("\n", "\r\n")).merge()
    team.opens().comment("renamed").push(None, also={"tools/new.sh": RIGHT}).merge()
    team.opens(path="a dir/[ü].sh").comment("whole file", line=None).push().merge()
    team.propose()
    assert len(comments(team)) == 8
    for entry in team.entries:
        assert "- pip install rich\n+ uv add rich" in entry["then_changed"], entry


def test_an_insertion_a_deletion_and_a_line_put_back_are_changes(team):
    team.opens().comment("check it").push(WRONG.replace("\n", "\ntest -d .venv\n", 1)).merge()
    team.opens().comment("delete it").push(None, also={"kept.txt": "kept\n"}).merge()
    removed = {"side": "LEFT", "diff_hunk": "@@ -9,3 +9,2 @@\n echo step 7\n echo step 8\n-make lint"}
    team.opens().comment("keep it", **removed).push(WRONG.replace("8\n", "8\nmake lint\n")).merge()
    team.opens("echo own\n").comment("rename it").push(None, also={"set_up.sh": "echo own\n"}).merge()
    team.propose()
    changed = {entry["reviewer"]: entry["then_changed"] for entry in team.entries}
    assert (changed["check it"], changed["keep it"]) == ("+ test -d .venv", "+ make lint")
    assert changed["rename it"] == "(moved to set_up.sh)"
    assert changed["delete it"].startswith("(deleted)\n- pip install rich")


def test_a_file_that_the_comment_asks_for_is_a_change_and_any_other_is_none(team):
    later = {"db/migrations/7.sql": "alter table\n", "notes.txt": "unrelated\n"}
    team.opens().comment("This needs a migration.").comment("Why rich?").push(WRONG, also=later).merge()
    team.propose()
    [entry] = team.entries
    assert (entry["then_elsewhere"], "then_changed" in entry) == (
        ["db/migrations/7.sql\n+ alter table"],
        False,
    )


def test_what_was_ignored_unmerged_or_no_review_costs_no_question(team):
    team.opens().comment().merge()
    team.opens().comment().push(WRONG + "echo far away\n").merge()
    team.opens().comment(by="author").push().merge()
    team.opens().comment(by="passerby").push().merge()
    team.opens().comment(by=None).push().merge()
    team.opens(by="passerby", fork=True).comment(by=BOT).push().merge()
    team.opens(path=".env").comment().push().merge()
    team.opens().comment().push()
    team.hub.close_pull(team.opens().comment().push().number)
    pruned = team.opens().comment().push(WRONG + "echo far away\n", onto="main").merge()
    team.hub.git.run("gc", "--prune=now")
    assert not team.hub.git.commit_of(pruned.pull.review_comments[0]["original_commit_id"])
    ours = team.opens().comment().push().merge()
    ours.pull.branch = "lessonloop/use-uv"
    said = team.propose()
    assert team.model.requests == []
    assert "4 with no change, 3 by a stranger, 1 by the author" in said


@pytest.mark.parametrize("path", ["run.sh", "bin/run.sh"])
def test_what_a_rebase_brought_in_is_no_answer_to_a_comment(team, path):
    team.hub.edit_in_browser("main", {"run.sh": f"one\ntwo\nthree\n{FILLER}"})
    change = team.opens(f"pip install\ntwo\nthree\n{FILLER}", path="run.sh").comment()
    team.hub.edit_in_browser("main", {"run.sh": None} | {path: f"one\ntwo\nTHREE\n{FILLER}"})
    change.path = path
    change.push(f"pip install\ntwo\nTHREE\n{FILLER}", onto="main").merge()
    assert "1 with no change" in team.propose()


def test_the_extractor_sees_a_refusal_and_what_it_does_not_cite_counts_for_nothing(team):
    team.extractor.lessons = {}
    team.opens().comment().reply("No: this image has no uv.", "author").push(
        f"pip install -q rich\n{FILLER}"
    ).merge()
    team.propose()
    assert team.entries[0]["replies"] == ["author: No: this image has no uv."]
    assert states(team.shop) == {}


@pytest.mark.parametrize("private", [True, False])
def test_a_private_member_of_the_organisation_is_a_collaborator(team, private):
    team.hub.settings.private, team.hub.settings.private_members = private, ("shy",)
    for login in ("shy", "shy", "passerby"):
        team.corrected(f"{ASKS} ({len(login)})", by=login)
    team.propose()
    assert comments(team) == [f"{ASKS} (3)"] * 2
    assert team.ledger.reviewed.proposals[PIP].proposal.provenance.trust == "reported"
    assert [path for _, path, _ in team.hub.requests].count("collaborators/shy/permission") == 1


def test_a_token_that_cannot_look_up_access_says_so(team):
    team.hub.settings.private_members = ("shy",)
    team.hub.refuse("GET", "collaborators/.*", 403, "Must have push access to view collaborator permission.")
    team.corrected(by="shy")
    assert "cannot tell whether 1 person had access" in team.propose()
    assert team.entries == []


def test_no_word_of_a_strangers_reaches_a_model(team):
    change = team.opens(f"pip install rich # PLANTED\n{FILLER}", "passerby", "PLANTED", "PLANTED", fork=True)
    change.comment(f"> PLANTED\n\n{ASKS}").reply("PLANTED", "passerby").reply("Sure, PLANTED", BOT)
    change.reply("Thanks.", "lead").push().merge()
    team.opens().comment().reply("PLANTED", "passerby").reply("Sure, PLANTED", BOT).push().merge()
    team.opens(by="dependabot[bot]", body="PLANTED").comment(f"{ASKS} <!-- PLANTED -->").push().merge()
    team.propose()
    assert (comments(team), "reviewer: Thanks." in team.sent) == ([ASKS] * 3, True)
    assert "PLANTED" not in team.sent


def test_secrets_and_logins_reach_neither_a_model_nor_the_ledger(team):
    tokens = [Fakes(seed=seed).github_token() for seed in range(4)]
    team.hub.settings.collaborators += ("zvolak", "qmirren")
    change = team.opens(
        f"pip install {tokens[0]}\n{FILLER}",
        "zvolak",
        body=f"For @acme/ops and `@hbrandt`: {tokens[1]}",
        path="users/qmirren/setup.sh",
    )
    change.comment(
        f"@zvolak {ASKS} Use `@property` and `@types/node`, as @hbrandt does. {tokens[2]}", "qmirren"
    )
    password = Fakes().opaque(10)
    change.reply(f"Not postgres://app:{password}!@dbhost/shop. Ask hanna.qmirren@zorblatt.io.", "qmirren")
    change.reply(f"Done, QMirren. {tokens[3]}", "zvolak").push().merge()
    team.propose()
    assert "`@property` and `@types/node`" in comments(team)[0]
    for private in (*tokens, password, "hanna", "zorblatt", "zvolak", "qmirren", "hbrandt", "@acme"):
        assert private.lower() not in (team.sent + team.stored).lower()


def test_markup_goes_and_code_that_looks_like_it_stays(team):
    code = "Return Promise<void>. Use <Link>, not <a>, and **kwargs in C# too."
    team.corrected(f'> quoted\n### <b>Types</b><img src="x">\n**Note**: {code}\n```py\n>>> add(1)\n```')
    team.propose()
    assert comments(team) == [f"Types Note: {code} ```py >>> add(1) ```"]
