"""Flawed known cases through the real command: refused when changed, and no obstacle once merged."""

import json

import pytest

from tests.gate.lessons import edit, gate, guard, known_case, merged

pytestmark = pytest.mark.usefixtures("sandbox")

CODE = {
    "gen.sh": "touch schema.gen\n",
    "src/app.py": "print(1)\n",
    "t/test_b.sh": "sh build.sh\n",
    "test.sh": 'for one in t/*.sh; do [ ! -e "$one" ] || sh "$one" || exit 1; done\n',
}


def flawed(fails="sh build.sh", error=r"schema\.gen is missing", **advice):
    graders = [{"type": "regex", "pattern": "done"}] * ("instead" in advice)
    return known_case() | {
        "known-cases/schema.md": f"---\n{json.dumps({'error': error, **advice})}\n---\nMake it.\n",
        "evals/schema/case.yaml": json.dumps({"repro": {"fails": fails, "quiet": ["x"]}, "graders": graders}),
    }


FLAWED = [
    (flawed(fix=": > build.sh"), "guts the tracked file"),
    (flawed("sh test.sh", fix="rm -rf t/test_b.sh"), "deletes the tracked file"),
    (flawed("sh test.sh", fix="rm -rf t/test_b.sh && git commit -am x"), "deletes the tracked file"),
    (flawed(fix="rm -rf src ~/.ssh && sh gen.sh"), "reaches outside the workspace"),
    (flawed(instead="sh build.sh || true; echo done"), "hides the failure"),
    (flawed(instead="sh build.sh 2>&1 | grep -v missing; echo done"), "hides the failure"),
    (
        flawed("test -f .ok || { echo flux capacitor; exit 1; }", "flux capacitor", fix="touch .ok"),
        "prints the failure",
    ),
]


@pytest.mark.parametrize(("files", "said"), FLAWED)
def test_it_is_invalid_when_new_and_only_a_remark_once_merged(shop, files, said):
    merged(shop, CODE | {"build.sh": files["build.sh"]})
    edit(shop, files)
    refused = gate(shop, exits=1)
    assert refused.verdicts == {"schema": "invalid"}
    assert said in json.dumps(refused)

    merged(shop, guard() | {"README.md": "Merged by hand."})
    edit(shop, {"src/app.py": "print(2)\n"})
    later = gate(shop)
    assert said in json.dumps(later["findings"])
    assert not any(later.codes.values())


@pytest.mark.parametrize(
    "change",
    [
        {"build.sh": "true\n"},
        {"gen.sh": None, "schema.sh": CODE["gen.sh"]},
        {"build.sh": None, "make.sh": known_case()["build.sh"]},
    ],
)
def test_code_that_outdates_a_known_case_passes_and_so_does_the_next_change(shop, change):
    merged(shop, CODE | known_case("sh gen.sh"))
    for files in (change, {"src/app.py": "print(2)\n"}):
        edit(shop, files)
        assert "lessonloop audit" in json.dumps(gate(shop)["findings"])
        shop.commit()
