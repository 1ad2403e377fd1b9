"""Verdicts through the real hooks, with no key."""

import os
import shutil

import pytest

from lessonloop.gate.gate import gate as gate_commit
from tests.gate.lessons import GUARD, edit, gate, guard, known_case, merged, replay_case, standard, without

WIDER = GUARD.replace("^pip install", "^pip3? install")


def test_a_guard_is_proven_by_replay(shop):
    edit(shop, guard())
    lesson = gate(shop).lesson
    assert {key: lesson[key] for key in ("id", "verdict", "basis", "runs")} == {
        "id": "no-pip",
        "verdict": "proven",
        "basis": "replay",
        "runs": 2,
    }


def test_the_users_diff_settings_do_not_stop_the_gate(shop):
    edit(shop, guard())
    shop.git("config", "diff.orderFile", ".gitorder")
    assert gate(shop).verdicts == {"no-pip": "proven"}


@pytest.mark.parametrize("calls", [{"blocks": ["pip3 install x"]}, {"allows": ["pip install -e ."]}])
def test_a_guard_that_misses_or_overreaches_does_not_help(shop, calls):
    edit(shop, guard(**calls))
    assert gate(shop, exits=1).verdicts == {"no-pip": "does-not-help"}


def test_a_second_guard_for_the_same_call_is_not_reproduced(shop):
    merged(shop, guard())
    edit(shop, guard("no-pip-again"))
    assert gate(shop, exits=1).verdicts == {"no-pip-again": "not-reproduced"}
    assert "other guards already block" in shop.run("gate", "--base", "main", exits=1).stdout


def test_a_known_case_is_proven_by_its_fix(shop, sandbox):
    edit(shop, known_case())
    lesson = gate(shop).lesson
    assert (lesson["verdict"], lesson["basis"]) == ("proven", "repro")


def test_a_wrong_fix_is_refused(shop, sandbox):
    edit(shop, known_case(fix="touch something.else"))
    assert gate(shop, exits=1).verdicts == {"schema": "does-not-help"}


@pytest.mark.skipif(os.name == "nt", reason="makes links")
def test_with_no_sandbox_only_what_executes_nothing_runs_until_that_is_waived(shop, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("git", "sh", "bash", "touch", "head", "cp", "rm", "mkdir", "cat"):
        (tools / name).symlink_to(shutil.which(name))
    os.environ["PATH"] = str(tools)
    edit(shop, known_case() | guard())
    assert gate(shop, exits=3).verdicts == {"schema": "could-not-run", "no-pip": "proven"}
    assert gate(shop, "--no-sandbox").verdicts == {"schema": "proven", "no-pip": "proven"}


def test_every_change_runs_the_model_free_cases(shop, sandbox):
    merged(shop, known_case() | guard())
    shop.write({"README.md": "# Another name\n"})
    assert sorted(gate(shop)["still_pass"]) == ["no-pip", "schema"]
    shop.write({"build.sh": "echo 'schema.gen is missing' >&2; exit 1\n"})
    assert gate(shop).codes == {"outdated": False}
    edit(
        shop,
        guard("no-add", GUARD.replace("^pip install", "^uv add req"), blocks=["uv add req"], allows=["ls"]),
    )
    assert gate(shop, exits=1).verdicts == {"no-add": "proven", "no-pip": "regressed"}


def test_a_wider_pattern_is_proven_against_the_bases_version(shop):
    merged(shop, guard())
    edit(shop, guard(text=WIDER))
    assert "base's version" in gate(shop, exits=1).lesson["message"]
    edit(shop, {"evals/no-pip/case.yaml": replay_case(allows=["pip3 list"])})
    edit(shop, {"evals/no-pip/pip3/case.yaml": replay_case(blocks=["pip3 install x"])})
    assert [trial["case"] for trial in gate(shop).lesson["trials"]] == ["no-pip/pip3", "no-pip"]


def test_a_rewording_is_proven_against_absence(shop):
    merged(shop, guard())
    edit(shop, guard(text=GUARD.replace("Use `uv add`.", "Run `uv add` instead.")))
    report = gate(shop)
    assert "without the lesson" in report.lesson["message"]
    assert report.codes == {"unread": False}


def test_evidence_alone_needs_no_proof(shop):
    merged(shop, standard())
    edit(
        shop, {"standards/money.md": "---\nevidence: {sessions: 9}\n---\n" + shop.read("standards/money.md")}
    )
    assert gate(shop)["lessons"] == []


def test_a_rename_with_its_cases_needs_no_proof(shop):
    merged(shop, standard())
    edit(shop, without(standard()) | standard("cents"))
    report = gate(shop)
    assert (report["lessons"], report["removed"], report.codes) == ([], [], {})


def test_only_one_lesson_can_be_the_renamed_one(shop):
    merged(shop, guard())
    edit(shop, without(guard()) | guard("one") | guard("two"))
    assert gate(shop, exits=1).verdicts == {"two": "not-reproduced"}


def test_a_scripts_line_ends_need_no_proof(shop):
    merged(shop, standard() | {"evals/money/check.sh": b"true\n"})
    edit(shop, {"evals/money/check.sh": b"\xef\xbb\xbftrue\r\n"})
    assert gate(shop)["lessons"] == []


def test_a_lesson_may_go_with_its_cases(shop):
    merged(shop, standard())
    edit(shop, without(standard()))
    assert gate(shop)["removed"] == ["money"]
    assert "Removed: money" in shop.run("gate", "--base", "main").stdout


def test_text_becomes_a_guard_with_a_new_case(shop):
    merged(shop, standard("no-pip", "Use `uv add`, never pip."))
    edit(shop, {"standards/no-pip.md": None} | guard())
    report = gate(shop)
    assert (report.lesson["verdict"], report.lesson["basis"], report["removed"]) == ("proven", "replay", [])


def test_a_weakened_case_is_shown_and_must_prove_its_lesson_again(shop):
    merged(shop, guard(blocks=["pip install a", "pip install b"]))
    edit(shop, guard(blocks=["pip install a"]))
    report = gate(shop)
    assert report.verdicts == {"no-pip": "proven"}
    assert "pip install b" in report.finding("weakened")["detail"]


def test_a_stricter_case_only_has_to_pass(shop):
    merged(shop, guard())
    edit(shop, guard(allows=["uv add requests", "pip list"]))
    report = gate(shop)
    assert (report["lessons"], report.codes, report["still_pass"]) == ([], {}, ["no-pip"])


def test_what_the_base_gained_meanwhile_is_not_part_of_the_change(shop):
    shop.git("branch", "work")
    merged(shop, standard())
    shop.git("switch", "work")
    edit(shop, guard())
    report = gate(shop)
    assert (report.verdicts, report["removed"]) == ({"no-pip": "proven"}, [])


def test_the_work_tree_and_index_are_left_as_they_were(shop):
    edit(shop, guard())
    shop.git("add", "hooks")
    before = shop.git("status", "--porcelain"), shop.git("for-each-ref")
    gate(shop)
    assert (shop.git("status", "--porcelain"), shop.git("for-each-ref")) == before


def test_a_commit_is_judged_without_the_work_tree(shop):
    shop.git("switch", "-c", "lesson")
    merged(shop, guard())
    shop.git("switch", "main")
    edit(shop, {"standards/unproven.md": "Be careful."})
    report = gate_commit(shop.repo, "main", "lesson")
    assert (report.exit_code, [lesson.id for lesson in report.lessons]) == (0, ["no-pip"])


def test_files_as_people_save_them_are_no_change(shop):
    merged(shop, standard() | {"CLAUDE.md": "# Shop\nBe brief.\n"})
    files = [*standard(), "CLAUDE.md"]
    edit(shop, {path: b"\xef\xbb\xbf" + shop.read(path).replace("\n", "\r\n").encode() for path in files})
    report = gate(shop)
    assert (report["lessons"], report.codes) == ([], {})


def test_shards_run_each_case_once_and_keep_agent_cases_in_the_first(shop):
    for name in ("a", "b", "c"):
        edit(shop, guard(name, GUARD.replace("pip", f"{name}pt"), blocks=[f"{name}pt install x"]))
    shop.commit()
    edit(shop, standard())
    first, second = gate(shop, "--shard", "1/2", exits=3), gate(shop, "--shard", "2/2")
    assert sorted(first["still_pass"] + second["still_pass"]) == ["a", "b", "c"]
    assert (first.verdicts, second.verdicts) == ({"money": "could-not-run"}, {})


@pytest.mark.parametrize("options", [[], ["--base", "nowhere"], ["--base", "main", "--shard", "3/2"]])
def test_wrong_usage(shop, options):
    shop.run("gate", *options, exits=2)
