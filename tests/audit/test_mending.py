"""Known cases that the code has left behind, and merged lessons that fail today's checks."""

import shutil

import pytest

from tests.gate.lessons import CONFIG, edit, gate, known_case

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs the sandbox")

GENERATOR = {"tools/gen.sh": "# Makes the schema.\ntouch schema.gen\n"}


@pytest.fixture
def shop(project, github_api):
    def push(files=None, *moves):
        edit(project, files or {})
        project.commit()
        for move in moves:
            project.git("mv", *move.split())
            project.commit()
        project.git("push")

    project.push = push
    return project


def request(shop, github_api, name):
    assert [pull.branch for pull in github_api.pulls] == [f"lessonloop/{name}"]
    shop.git("fetch")
    shop.git("switch", f"lessonloop/{name}")
    return github_api.pulls[0]


@pytest.mark.parametrize(
    ("moves", "fix", "fails"),
    [
        (["tools/gen.sh tools/schema.sh"], "sh tools/schema.sh", "sh build.sh"),
        (["build.sh make.sh"], "sh tools/gen.sh", "sh make.sh"),
        (
            ["tools bin", "bin/gen.sh bin/schema.sh", "build.sh bin/build.sh"],
            "sh bin/schema.sh",
            "sh bin/build.sh",
        ),
    ],
)
def test_a_renamed_script_is_mended_and_the_gate_passes_the_request(shop, github_api, moves, fix, fails):
    shop.push(known_case("sh tools/gen.sh") | GENERATOR, *moves)
    assert "the request schema-mend mends it" in shop.run("audit").stdout
    assert "has been renamed to" in request(shop, github_api, "schema-mend").body
    assert f"fix: {fix}\n" in shop.read("known-cases/schema.md")
    assert f"fails: {fails}," in shop.read("evals/schema/case.yaml")
    assert gate(shop, base="origin/main").verdicts == {"schema": "proven"}


def test_a_scaffold_that_a_moved_folder_broke_is_mended_and_prose_is_left_alone(shop, github_api):
    scaffold = "set -e\n# The tools are needed.\ncd tools\n"
    files = known_case("sh ./tools/gen.sh") | GENERATOR | {"evals/schema/scaffold.sh": scaffold}
    files["evals/schema/case.yaml"] += "context: {scaffold_script: scaffold.sh}\n"
    shop.push(files, "tools scripts")
    shop.run("audit")
    request(shop, github_api, "schema-mend")
    assert shop.read("evals/schema/scaffold.sh") == scaffold.replace("cd tools", "cd scripts")
    assert "sh ./scripts/gen.sh" in shop.read("known-cases/schema.md")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"build.sh": "true\n"}, "the failure no longer happens"),
        ({"tools/gen.sh": None}, "It cannot be mended. Gone: tools/gen.sh."),
        ({"build.sh": "echo 'no compiler'; exit 1\n"}, "No path that it names was renamed."),
        (
            {"tools/gen.sh": None, "tools/new.sh": GENERATOR["tools/gen.sh"] + "false\n"},
            "With the new paths it still does not pass.",
        ),
    ],
)
def test_what_cannot_be_mended_is_retired_with_the_reason(shop, github_api, change, why):
    shop.push(known_case("sh tools/gen.sh") | GENERATOR)
    shop.push(change)
    shop.run("audit")
    assert why in request(shop, github_api, "schema-retire").body
    assert gate(shop, base="origin/main")["removed"] == ["schema"]


def test_a_case_that_lacks_a_program_here_retires_nothing(shop, github_api):
    files = known_case()
    files["evals/schema/case.yaml"] += "requires: [no-such-program]\n"
    shop.push(files)
    assert "no-such-program" in shop.run("audit", exits=3).stderr
    assert not github_api.pulls


def test_merged_lessons_that_fail_todays_checks_are_flagged(shop, github_api):
    files = {"standards/long.md": "Be careful. " * 50, "standards/blank.md": "FILL-IN"}
    shop.push(known_case("sed -i 2d build.sh") | files | {CONFIG: "gate: {always_loaded_tokens: 100}"})
    audit, doctor = shop.run("audit").stdout, shop.run("doctor", exits=1).stdout
    for said in ("guts the tracked file", "100 are allowed", "`FILL-IN` still stands"):
        assert said in audit
        assert said in doctor
    assert not github_api.pulls


@pytest.mark.parametrize(
    ("fix", "said"), [("rm -rf ~/.ssh", "reaches outside the workspace"), ("rm build.sh", "which git tracks")]
)
def test_doctor_sees_harm_before_any_audit(shop, fix, said):
    shop.push(known_case(fix))
    assert said in shop.run("doctor", exits=1).stdout
