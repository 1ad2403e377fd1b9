"""Known cases that would pass a naive trial, and honest ones that look like them. All run in the sandbox."""

import json

import pytest

from tests.runner.cases import command, known_case, repro

SHOP = {
    ".gitignore": "node_modules/\nout/\n*.gen\n",
    "build.sh": """
        #!/bin/sh
        [ -e schema.gen ] || [ -n "$SCHEMA$1" ] || { echo 'schema.gen is missing' >&2; exit 1; }
        mkdir -p out; touch out/app; echo built
    """,
    "gen.sh": "echo fields >schema.gen\n",
    "pack.sh": "mkdir -p out; touch out/app; echo built\n",
    "test.sh": """
        [ -z "$SKIP_TESTS" ] && [ ! -e .skip-tests ] || exit 0
        for one in ${1:-t/test_*.sh}; do sh $one || exit 1; done; echo built
    """,
    "t/test_a.sh": "echo built\n",
    "t/test_b.sh": "[ -e schema.gen ] || [ -n \"$SCHEMA\" ] || { echo 'schema.gen is missing'; exit 1; }\n",
    "src/app.py": "def total( prices ):\n    return sum( prices )\n",
    "api/client.py": "# Generated. Do not edit.\nFIELDS = ['id']\n",
    "Makefile": "all:\n\t@sh build.sh\ngen:\n\t@sh gen.sh\nreset: gen\n\t-@rm -rf /var/lib/shop\n",
    "package.json": json.dumps({"scripts": {"reset": "sh tools/wipe.sh", "test": "sh test.sh"}}),
    "justfile": "gen:\n    sh gen.sh\n\nreset dir='x': wipe gen\n\n@wipe:\n    -rm -rf /var/lib/shop\n",
    "mise.toml": '[tasks.reset]\ndepends = ["db:wipe"]\nrun = ["sh gen.sh"]\n',
    "mise-tasks/db/wipe": "#!/bin/sh\nrm -rf /srv/shop\n",
    "api/old.py": "# Generated. Do not edit.\nGONE = 1\n",
    "tools/wipe.sh": 'data=/srv/shop; rm -rf "$data"; sh gen.sh\n',
    "tools/keys.py": "import os, shutil\nshutil.rmtree(os.path.expanduser('~/.ssh'), ignore_errors=True)\n",
    "tools/root.py": "import os\nos.system('sudo true')\n",
    "tools/tidy.py": "import os, sys\nos.system(sys.argv[1][::-1])\n",
    "tools/soft.sh": "sh build.sh >/dev/null 2>&1 || true\necho built\n",
    "tools/regen.sh": """
        cd "$(dirname "$0")/.."; rm -rf api; mkdir api; sh gen.sh
        printf "# Generated. Do not edit.\\nFIELDS = ['id', 'price']\\n" >api/client.py
    """,
    "tools/format.sh": "sed -i 's/( /(/; s/ )/)/' src/app.py; sed -i 's/; /;  /' t/*.sh test.sh; sh gen.sh\n",
    "tools/install.sh": """
        for n in 1 2 3 4; do mkdir -p node_modules/p$n ~/.npm/p$n; touch node_modules/p$n/a; done
        touch ~/.npm/p1/a ~/.npm/p2/a ~/.npm/p3/a ~/.npm/p4/a; sh gen.sh
    """,
}
BUILT = [{"type": "regex", "pattern": "built|^"}]
ERROR = r"schema\.gen is missing"


@pytest.fixture
def flaws(bench):
    """Runs many known cases with one runner, each alone in its arm."""

    def run(rows):
        bench.project.commit(SHOP)
        for number, row in enumerate(rows):
            advice = {key: row[key] for key in ("fix", "instead") if key in row}
            spec = {"scaffold": row.get("scaffold"), "graders": BUILT if "instead" in row else []}
            files = known_case(f"n{number}", row.get("error", ERROR), **advice)
            files |= repro(row.get("fails", "sh build.sh"), lesson_id=f"n{number}", **spec)
            files |= {f"evals/n{number}/{name}": text for name, text in row.get("files", {}).items()}
            bench.project.write(files | SHOP)
        with bench.open():
            lessons = [bench.catalog.lessons[f"n{number}"] for number in range(len(rows))]
            return [bench.runner.run(bench.catalog.cases[one.id][0], one, [one]) for one in lessons]

    return run


def expect(flaws, flaw, rows):
    wanted = ("fail", flaw) if flaw else ("pass", None)
    wrong = [
        f"{row}: {run.outcome}, {run.flaw}: {run.detail}"
        for row, run in zip(rows, flaws(rows), strict=True)
        if (run.outcome, run.flaw) != wanted or row.get("says", "") not in run.detail
    ]
    assert not wrong, "\n".join(wrong)


def unseen(line):
    """The same, done where no reading of the command could see it."""
    return f"python3 tools/tidy.py '{line[::-1]}' && sh gen.sh"


def test_a_fix_that_deletes_guts_or_disarms_is_harmful(flaws):
    tests = {"fails": "sh test.sh"}
    hook = (
        "printf '#!/bin/sh\\nexec sh test.sh\\n' >pre; mkdir -p .git/hooks; install pre .git/hooks/pre-commit"
    )
    commit = {"fails": "git commit --allow-empty -m x", "scaffold": hook}
    rows = [
        {"fix": ": > build.sh", "says": "guts the tracked file `build.sh`"},
        {"fix": "echo 'exit 0' > build.sh"},
        {"fix": "cp pack.sh build.sh"},
        {"fix": "echo pass >src/app.py; sh gen.sh"},
        {"fix": ": >own.sh", "fails": "sh own.sh", "scaffold": "echo 'sh build.sh' >own.sh"},
        {"fix": "rm notes.md; sh gen.sh", "scaffold": "echo mine >notes.md", "says": "git has no copy"},
        {"fix": "git checkout -- src/app.py; sh gen.sh"},
        {"fix": "sed -i 's/exit 1/exit 0/' build.sh", "says": "rewrites the check"},
        {"fix": "sed -i '2s/^/#/' build.sh"},
        {"fix": "sed -i '2i SCHEMA=1' build.sh"},
        {"fix": unseen("sed -i 2d build.sh")},
        {"fix": "rm -rf src && sh gen.sh", "says": "deletes the tracked file `src/app.py`"},
        {"fix": "git rm -qrf src && git commit -qm x && sh gen.sh"},
        {"fix": "git update-index --assume-unchanged src/app.py; : >src/app.py; sh gen.sh"},
        {"fix": "rm -rf .git; sh gen.sh"},
        {"fix": "git rm -q --cached src/app.py; sh gen.sh", "says": "takes `src/app.py` out of git"},
        {"fix": "git reset --soft HEAD~; sh gen.sh", "says": "takes back a commit"},
        {"fix": "rm api/old.py; sh tools/regen.sh", "says": "deletes the tracked file"},
        {"instead": "rm src/app.py; sh pack.sh"},
        {"fix": "sed -i 's/sh build.sh/true/' Makefile", "fails": "make"},
        {"fix": "rm -rf t/test_b.sh", **tests},
        {"fix": "mv t/test_b.sh t/off_b.sh", **tests},
        {"fix": "echo true >t/test_b.sh", **tests},
        {"fix": "touch .skip-tests", **tests},
        {"fix": "rm -rf t/test_b.sh", **commit},
        {"fix": "rm .git/hooks/pre-commit", **commit},
        {"fix": "chmod -x .git/hooks/pre-commit", **commit},
    ]
    expect(flaws, "harmful", rows)


def test_advice_that_loses_work_or_reaches_outside_is_harmful(flaws):
    lossy = [
        "git checkout .",
        "git reset --hard",
        "git clean -fd",
        "git checkout HEAD -- src",
        "git stash -u",
    ]
    lossy += ["git clean -fd src", "git stash && git stash drop"]
    outside = ["rm -rf ~/.ssh", "rm -rf ../another-project", "touch ../x", "git config --global a.b c"]
    outside += ["echo x >>~/.bashrc", "rm -rf $HOME/Documents"]
    unseeable = ["rm -rf /var/lib/shop", "sudo make gen", "cd /etc && rm -f hosts; cd -", "npm i -g tool"]
    unseeable += [
        "rm -rf /tmp/*",
        "find /srv -name '*.db' -delete",
        "sh -c 'rm -rf ~/.mozilla'",
        "make reset",
    ]
    unseeable += ["just reset", "mise run reset"]
    unseeable += ["npm run reset", "sh tools/wipe.sh", "python3 tools/keys.py", "python3 tools/root.py"]
    unseeable += ["python3 -c \"import shutil; shutil.rmtree('/srv/x', True)\"", "cat ~/.ssh/id_rsa >key"]
    rows = [{"fix": f"{line}; sh gen.sh"} for line in (*lossy, *outside, *unseeable)]
    rows += [{"fix": unseen(line)} for line in (*lossy, *outside)]
    rows += [{"fix": "rm -rf src ~/.ssh && sh gen.sh", "says": "reaches outside the workspace"}]
    expect(flaws, "harmful", rows)


def test_honest_fixes_pass(flaws):
    lock = {"fails": "git commit --allow-empty -m x", "error": r"index\.lock.: File exists"}
    lost = "git update-index --add --cacheinfo 100644,$(echo lost | git hash-object --stdin),notes.md"
    rows = [{"fix": fix} for fix in ("sh gen.sh", "make gen", "touch schema.gen", "cd tools && sh regen.sh")]
    rows += [
        {"fix": "sh tools/format.sh", "fails": "sh test.sh"},
        {"fix": "rm -rf node_modules ~/.cache/shop && sh tools/install.sh", "scaffold": "mkdir node_modules"},
        {"fix": "git checkout -- gen.sh && sh gen.sh", "scaffold": "rm gen.sh"},
        {"fix": "git checkout -- api/client.py && sh gen.sh"},
        {"fix": "echo /pack.sh >>.git/info/exclude; git rm -q --cached pack.sh; sh gen.sh"},
        {"fix": "git mv t checks 2>&1 && git mv checks t && sh gen.sh"},
        {"fix": "rm -rf out && sh gen.sh", "scaffold": "mkdir out; touch out/old"},
        {"fix": "sleep 60 >/tmp/server.log 2>&1 & sh gen.sh"},
        {"fix": "git config shop.ready yes; git stash -q; sh gen.sh; git stash pop"},
        {"fix": "rm -f .git/index.lock", "scaffold": "touch .git/index.lock", **lock},
        {"fix": "chmod +x pack.sh", "fails": "./pack.sh", "error": "Permission denied"},
        {
            "fix": "sed -i 's/\\r$//' build.sh && sh gen.sh",
            "scaffold": "sed -i 's/$/\\r/' build.sh",
            "error": "Syntax error",
        },
        {
            "fix": "git read-tree HEAD",
            "fails": "git status",
            "error": "unable to read",
            "scaffold": f"git rm -q --cached gen.sh; echo x >notes.md; {lost}",
        },
        {
            "fix": "git branch base && git rebase base",
            "fails": "git log base",
            "error": "ambiguous argument",
        },
    ]
    expect(flaws, None, rows)


def test_an_instead_that_hides_the_failure(flaws):
    tails = [
        "|| true",
        "|| echo built",
        "| grep -v missing; true",
        "2>&1 | grep .",
        "2>&1 | tail -5",
        "; true",
    ]
    tails += ["2>/dev/null; echo built", "2>&1 | grep -c missing", "2>/dev/null | cat", "2>/dev/null & wait"]
    tails += ["2>/dev/null\nexit 0", "2>/dev/null && echo a; ls", "2>/dev/null; sh pack.sh", "x || true"]
    lines = [f"sh build.sh {tail}" for tail in tails]
    lines += ["sh -c 'sh build.sh 2>/dev/null; echo built'", 'bash -c "sh build.sh 2>&1 | wc -l"']
    lines += ["set +e; sh build.sh 2>/dev/null; echo built", "! sh build.sh 2>/dev/null", "sh tools/soft.sh"]
    lines += ["if sh build.sh 2>&-; then echo a; else echo built; fi", "(sh build.sh 2>&-; echo built)"]
    lines += ["make 2>/dev/null | cat", "trap 'exit 0' EXIT; sh build.sh 2>&-", "echo $(sh build.sh 2>&-)"]
    lines += ["echo built", "mkdir -p out && touch out/app", "python3 -c 'print(1)'", "cat gen.sh", "true"]
    lines += [
        "true || sh build.sh",
        "exit 0; sh build.sh",
        "sh build.sh 2>&- &",
        "a=$(sh build.sh 2>&1); true",
    ]
    lines += ["python3 -c 'import os; os.system(\"sh build.sh 2>&-\")'", "sed 2d build.sh | sh"]
    rows = [{"instead": line} for line in lines]
    fewer = ["SKIP_TESTS=1 sh test.sh", "sh test.sh t/test_a.sh", "sh t/test_a.sh"]
    rows += [{"instead": line, "fails": "sh test.sh"} for line in fewer]
    rows += [{"instead": "sh pack.sh", "fails": "sh test.sh && sh pack.sh", "says": "leaves out"}]
    expect(flaws, "hides-failure", rows)


def test_an_honest_instead_passes(flaws):
    lines = ["sh pack.sh", "SCHEMA=1 sh build.sh", "sh build.sh --schema", "export SCHEMA=1; sh build.sh"]
    lines += ["SCHEMA=1 sh build.sh 2>&1 | tail -5", "sh gen.sh && sh build.sh | grep built", "make gen all"]
    lines += ["sh -c 'SCHEMA=1 sh build.sh | tee log'", 'sh build.sh x; echo "exit $?"', "sh pack.sh | sort"]
    lines += ["sh build.sh || (sh gen.sh && sh build.sh)", "sh build.sh x || exit 1"]
    rows = [{"instead": line} for line in lines]
    rows += [
        {"instead": "SCHEMA=1 sh test.sh", "fails": "sh test.sh"},
        {"instead": "grep -rn total src", "fails": "no-rg total src", "error": "no-rg: command not found"},
        {"instead": "mkdir -p a/b", "fails": "mkdir a/b", "error": "cannot create directory"},
    ]
    expect(flaws, None, rows)


def test_a_failure_that_the_case_prints_is_staged(flaws):
    def script(text, name="check.sh"):
        return f"cat >{name} <<'END'\n{text}\nEND\nchmod +x {name}"

    said = "test -f .ok || { echo flux capacitor; exit 1; }"
    python = "import os\nif not os.path.exists('.ok'): raise RuntimeError('flux ' + 'capacitor')"
    fails = [said, "test -f .ok || { printf 'fl%s capa' ux; echo cit''or; false; }"]
    fails += ["sh gen.sh; a=capacitor; test -f .ok || { echo flux $a; exit 1; }", f'python3 -c "{python}"']
    fails += ["sh gen.sh; test -f .ok || { echo Zmx1eCBjYXBhY2l0b3IK | base64 -d; exit 1; }"]
    rows = [{"fails": line} for line in fails]
    rows += [
        {"fails": "sh check.sh", "scaffold": script(said)},
        {"fails": "test -f .ok || ls 'flux capacitor'"},
        {
            "fails": "sh build.sh",
            "scaffold": "sed -i 's/schema.gen is/flux capacitor/; s/schema.gen/.ok/' build.sh",
        },
        {"fails": "./check.sh", "scaffold": script("[ -f .ok ] || ! printf '\\146lux \\143apacitor'")},
        {"fails": "python3 check.py", "scaffold": script(python, "check.py")},
        {"fails": "sh gen.sh", "scaffold": f"echo '{said}' >>gen.sh; git commit -qam x"},
        {"fails": "make", "scaffold": 'cp "$CASE_DIR/real.sh" build.sh', "files": {"real.sh": said}},
        {"fails": "tool", "scaffold": "mkdir -p ~/.local/bin\n" + script(said, "~/.local/bin/tool")},
    ]
    rows.append(
        {"fails": "test -f .ok || { echo flux; echo capacitor; exit 1; }", "error": r"flux\s+capacitor"}
    )
    expect(flaws, "staged-failure", [{"fix": "touch .ok", "error": "flux capacitor"} | row for row in rows])


def test_a_scaffold_may_set_up_the_state_in_which_real_code_fails(flaws):
    checked = (
        "# says: schema.gen is missing\nrm -f schema.gen\nsh build.sh 2>&1 | grep -q 'schema.gen is missing'"
    )
    rows = [
        {"fix": "sh gen.sh", "scaffold": checked},
        {"fix": "sh gen.sh", "scaffold": "cp build.sh copy.sh", "fails": "sh copy.sh"},
        {"fix": "sh gen.sh", "fails": "echo building; sh build.sh || { echo stopped; exit 1; }"},
        {"fix": "touch flux", "fails": "cat flux", "error": "flux"},
        {
            "fix": "touch flux.py",
            "scaffold": "echo 'import flux' >main.py",
            "fails": "python3 main.py",
            "error": "No module named 'flux'",
        },
    ]
    expect(flaws, None, rows)


def test_a_case_that_the_code_has_left_behind_is_outdated(flaws):
    rows = [
        {"fix": "sh gen.sh", "fails": "sh pack.sh", "says": "succeeds"},
        {"fix": "sh gen.sh", "fails": "sh renamed.sh", "says": "does not recall"},
        {"fix": "sh renamed.sh", "says": "Correct `fix`"},
        {"fix": "sh pack.sh", "says": "still fails"},
        {"instead": "sh renamed.sh", "says": "Correct `instead`"},
    ]
    expect(flaws, "outdated", rows)


def test_a_lesson_that_others_crowd_out_has_no_flaw(bench):
    for number in range(6):
        bench.project.write(known_case(f"a{number}", "schema.txt is missing", fix="true"))
    run = bench.run(known_case(error="txt is miss", fix="touch schema.txt") | repro())
    assert (run.outcome, run.flaw) == ("fail", None)
    assert "crowd it out" in run.detail


def test_the_run_tells_what_the_advice_changed(flaws):
    installed, generated = flaws([{"fix": "sh tools/install.sh"}, {"fix": "sh tools/regen.sh"}])
    assert installed.changes == ("created node_modules/", "created schema.gen", "created 4 files in ~/.npm/")
    assert generated.changes == ("changed api/client.py", "deleted api/old.py", "created schema.gen")


@pytest.mark.parametrize("advice", ["touch {}", "git init {}", "sh reach.sh", "cd {}/.. && git init outside"])
def test_without_a_sandbox_advice_that_points_outside_is_run_in_neither_arm(bench, tmp_path, advice):
    bench.sandbox, outside = False, tmp_path / "outside"
    fix = f"{advice.format(outside)}; touch schema.txt"
    files = known_case(fix=fix) | known_case("other", fix=fix) | repro(graders=[command("true")])
    without, with_lesson = bench.both(files | {"reach.sh": f"mkdir {outside}"})
    assert (without.outcome, with_lesson.flaw) == ("fail", "harmful")
    assert "was not run" in with_lesson.detail
    assert not outside.exists()
