"""`gate --plan`: which changes need the gate at all, with which parts, and on how many shards."""

import json
import subprocess
import sys

import pytest

from lessonloop.gate.plan import plan_for
from lessonloop.gate.shards import Shard
from lessonloop.lessons.change import Change
from tests.gate.lessons import CENTS, CONFIG, edit, guard, merged, replay_case, standard

CODE = {
    "package.json": '{"version": "1.0.0", "scripts": {"build": "sh tools/build.sh"}}',
    "packages/keys/package.json": '{"scripts": {"build": "node gen.mjs"}}',
    "packages/other/package.json": "{}",
    "tools/build.sh": '. "$HERE/common.sh"\n',
    "tools/common.sh": "pnpm --filter @shop/keys build\n",
    "shop/gen.py": "",
    "web/src/app.ts": "",
    "web/Makefile": "all:\n",
    "proto/order.proto": "",
    "CLAUDE.md": "See @docs/style.md\n",
    "docs/style.md": "Be brief.\n",
}
KNOWN = {
    "known-cases/schema.md": "---\nerror: 'no schema\\.gen'\nfix: python -m shop.gen proto\n---\nMake it.\n",
    "evals/schema/case.yaml": "repro: {fails: 'npm run build && cd web && make', quiet: ['KeyError']}\n",
}


def plan(project, *options):
    return json.loads(project.run("gate", "--base", "main", "--plan", "--json", *options).stdout)


def test_which_changes_need_the_gate(shop):
    merged(shop, CODE | KNOWN | standard() | {CONFIG: "gate: {setup: npm ci}\n"})
    repro, agent = ["sandbox", "setup-cache"], ["sandbox", "client", "setup-cache"]
    wanted = {
        **dict.fromkeys(("README.md", "shop/other.py", "web/src/app.ts", "go.mod", "docs/other.md")),
        **dict.fromkeys(("package.json", "package-lock.json", "tools/build.sh", "tools/common.sh"), repro),
        **dict.fromkeys(("shop/gen.py", "web/Makefile", "proto/order.proto", "out/schema.gen"), repro),
        **dict.fromkeys(("CLAUDE.md", "docs/style.md", "web/AGENTS.md", ".mcp.json"), agent),
        ".github/lessonloop/action.yml": repro,
        "packages/keys/gen.mjs": repro,
        "packages/other/package.json": None,
        "standards/money.md": agent,
        ".claude/lessonloop.json": [],  # unreadable, which the gate is to say
    }
    found = {}
    for path in wanted:
        shop.write({path: "Something else.\n"})
        needs = plan(shop)
        found[path] = needs["parts"] if needs["shards"] else None
        shop.git("stash", "--include-untracked")
    assert found == wanted
    shop.write({"package.json": CODE["package.json"].replace("1.0.0", "1.1.0")})
    assert plan(shop)["shards"] == 0
    shop.write({"tools/build.sh": None})
    assert "`schema` depends on tools/build.sh" in plan(shop)["reason"]


def test_a_pull_request_that_concerns_no_lesson_installs_and_runs_nothing(pull):
    pull.onto_main(CODE | KNOWN | standard() | {CONFIG: "gate: {setup: 'false'}\n"})
    pull.push({"web/src/app.ts": "export {}\n"})
    job = pull.job("plan")
    assert (job.code, job.parts, job.outputs) == (0, [], {"shards": "[]", "parts": ""}), job.log
    assert pull.job("cases", context={"needs.plan.outputs.shards": job.outputs["shards"]}).skipped
    assert pull.job("plan", context={"github.base_ref": "gone"}).code


def test_the_plan_imports_nothing_heavy(shop):
    edit(shop, standard() | KNOWN | {"CLAUDE.md": "Be brief.\n"})
    words = [sys.executable, "-X", "importtime", "-m", "lessonloop", "gate", "--base", "main", "--plan"]
    done = subprocess.run(words, cwd=shop.root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "lessonloop.gate.needs" in imported
    heavy = {"anthropic", "httpx2", "deepdiff", "numpy", "lessonloop.redaction", "lessonloop.runner"}
    assert imported & heavy == set()


def test_a_large_suite_gets_more_shards_and_the_recheck_one(shop):
    shop.commit({f"evals/no-pip/{number}/case.yaml": replay_case() for number in range(500)})
    edit(shop, guard())
    assert (plan(shop)["shards"], plan(shop, "--recheck")["shards"]) == (2, 0)
    merged(shop, standard())
    assert plan(shop, "--recheck")["shards"] == 1


@pytest.mark.parametrize(("proofs", "shards"), [(1, 1), (2, 2), (9, 4)])
def test_shards_divide_the_agent_cases_and_the_budget(shop, proofs, shards):
    for name in "abcde":
        edit(shop, standard(f"old-{name}", f"{CENTS} Mind {name}.", f"old-{name}"))
    shop.commit()
    for number in range(proofs):
        edit(shop, standard(f"new-{number}", f"Round money {number} times.", f"new-{number}"))
    assert plan(shop)["shards"] == shards
    with Change.to_work_tree(shop.repo, "main") as change:
        whole, every = plan_for(change), [Shard.of(change, index + 1, shards) for index in range(shards)]
    parts = [[task.case.label for task in part.changed + part.related] for part in map(whole.part_for, every)]
    assert sorted(label for part in parts for label in part) == sorted(
        task.case.label for task in whole.changed + whole.related
    )
    assert (sum(map(len, parts)), all(parts)) == (proofs + 5, True)
    assert sum(shard.share for shard in every) == pytest.approx(1)
