"""What a guard matches, through the hooks' own code."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.lessons.rules import would_block

ROOT = Path("/home/dev/dist/shop")


def blocks(match, tool_input, tool="Bash", named="Bash", text="No."):
    return would_block(Lesson("a", "guard", "", "", Guard(named, match), text), tool, tool_input, ROOT)


def blocks_line(pattern, line, **more):
    return blocks({"command": pattern}, {"command": line}, **more)


RUNS_IT = [
    "pip install x",
    "cd a && pip install x",
    "a || pip install x",
    "a; pip install x",
    "a & pip install x",
    "a\npip install x",
    "yes|pip install x 2>&1|tail",
    "(cd a; pip install x)",
    "{ pip install x; }",
    "echo $(pip install x)",
    'echo "now $(a "$(pip install x)")"',
    "echo `pip install x`",
    "diff <(pip install x) b",
    "sh -c 'pip install x'",
    "/bin/bash -o pipefail -lc \"cd a && sh -c 'pip install x'\"",
    "bash <<'EOF'\npip install x\nEOF",
    "bash <<< 'pip install x'",
    "echo 'pip install x' | sh",
    "eval 'pip install x'",
    "A=1 B='two words' pip install x",
    "A=$(pip install x)",
    "env -u B A=1 pip install x",
    "sudo -u root timeout -s KILL 5 nohup /usr/bin/pip install x",
    "cat list | xargs -n 1 pip install",
    "find . -exec pip install {} \\;",
    "if ! pip install x; then a; fi",
    "for p in a b; do pip install $p; done",
    "case $a in b) pip install x;; esac",
    "function f { pip install x; }; f",
    ">log pip \\\n  install x",
    'git commit -m "it\'s done" && pip install x',
    "cat <<EOF\nit's $(pip install x)\nEOF",
    "cat <<-'EOF' >a\n\tit's\n\tEOF\npip install x",
    "echo $((1 << 2))\npip install x",
    "# it's next\npip install x",
    "echo a#b $# ${#c}; pip install x",
    "echo $'it\\'s'; pip install x",
]
ONLY_SAYS_IT = [
    'git commit -m "pip install is banned"',
    "git -C a commit -am 'a; pip install x && b'",
    'git commit --message="stop\n\npip install x"',
    'git commit -m"pip install x"',
    "git commit -m 'not $(pip install x) or `pip install x`'",
    'git commit -m "say \\"pip install x\\" and \\`pip install x\\`"',
    "git commit -m \"$(cat <<'EOF'\nDon't (ever)\npip install x\nEOF\n)\"",
    "git commit -F - <<EOF\npip install x\nEOF",
    "sudo git commit -m 'no pip install'",
    "sh -c 'git commit -m \"no pip install\"'",
    "gh pr create --body 'no pip install here'",
    "echo 'pip install x' >> README.md",
    "grep -rn 'pip install' docs",
    "lessonloop note 'never pip install here'",
    "NOTE='pip install x' make",
    "ls # pip install x",
    "command -v pip; install x y",
]


@pytest.mark.parametrize("line", RUNS_IT)
def test_sees_each_command_that_would_run(line):
    assert blocks_line(r"^pip install\b", line)


@pytest.mark.parametrize("line", ONLY_SAYS_IT)
def test_words_that_are_only_said_do_not_fire_even_an_unanchored_pattern(line):
    assert not blocks_line("pip install", line)


@pytest.mark.parametrize(
    ("pattern", "blocked", "allowed"),
    [
        ("git push.*--force", "git push origin --force", "git push && rm --force a"),
        ("git commit.*--no-verify", "git commit -m 'a b' --no-verify", "git commit -m '--no-verify'"),
        ("^pytest", "/usr/bin/pytest", ".venv/bin/pytest"),
        ("^sudo ", "A=1 sudo ls", "ls sudo x"),
        ("HUSKY=0 git", "a && HUSKY=0 git push", "git push"),
        ("^(?!uv run).*pytest", "python -m pytest", "A=1 uv run pytest"),
        (r"^curl .*\| *sh", "cd a && curl x |\n sh", "curl x; echo '| sh now'"),
        ("DROP TABLE", "psql -c 'DROP TABLE a'", "grep 'DROP TABLE' a.sql"),
        (r"> \.env$", "echo a >.env", "cat .env"),
        ("^rm -rf .*/keep$", "rm -rf 'my files/keep'", "rm -rf other"),
    ],
)
def test_patterns_that_teams_write(pattern, blocked, allowed):
    assert blocks_line(pattern, blocked)
    assert not blocks_line(pattern, allowed)


RUNNERS = [
    "mise exec --",
    "mise x python@3.12 node@20 --",
    "mise -C api exec -y --",
    "direnv exec .",
    "npx",
    "npx -y -p tools",
    "npm exec --yes --",
    "pnpm --filter api exec",
    "pnpm dlx",
    "yarn",
    "yarn workspace api exec",
    "bunx --bun",
    "uv run --frozen --with requests",
    "uv --directory api run --some-new-flag",
    "uvx",
    "poetry run",
    "conda run -n base",
    "bundle exec",
    "nvm exec 20",
    "pixi run -e dev",
    "asdf exec",
    "python3.12 -I -m",
    "aws-vault exec prod --",
    "dotenv -e .env.test --",
    "op run --env-file=.env --",
    "nix develop .#ci --command",
    "cross-env CI=1",
    "flock /tmp/lock",
    "sudo mise exec -- timeout 5 direnv exec api uv run",
]


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_command_is_the_same_behind_a_runner(runner):
    assert blocks_line(r"^pip install\b", f"cd a && {runner} pip install x | tail")
    assert blocks_line(r"^pip install\b", f"{runner} pip -q --cache-dir tmp install x")
    assert blocks_line(r"^pip install\b", f"{runner} sh -c 'cd a; pip install x'")
    assert not blocks_line(r"^pip install\b", f"{runner} uv pip install x")
    assert not blocks_line(r"^pip install\b", f"{runner} echo pip install x")


@pytest.mark.parametrize(
    ("pattern", "blocked", "allowed"),
    [
        ("^git push .*--force", "git -C api push origin main --force", "git -C push log --force"),
        ("^git push", "git -c a=b --no-pager --git-dir x/.git push", "git --no-pager stash push"),
        ("^git push.*main", "git --work-tree=a push origin main", "git -C main push origin topic"),
        ("^git push .*--force(?!-with)", "git -C a push --force", "git -C a push --force-with-lease"),
        ("^npm install", "npm --prefix web install", "npm --silent run install"),
        ("^npm install.* -g", "npm -g install x", "npm -s install x"),
        ("^npm install", "npx npm@10 install", "docker exec web npm install"),
        ("^npm install", "npx -c 'npm install'", "npm run x -- npm install"),
        ("^pnpm add", "pnpm -w --filter web add x", "pnpm --filter add test"),
        ("^yarn add", "yarn workspace web add x", "yarn workspace add test"),
        ("^rm ", "pnpm exec rm a", "pnpm rm a"),
        ("^kubectl delete", "kubectl -n prod --kubeconfig k delete pod a", "kubectl -n delete get pods"),
        ("^kubectl delete(?!.*--context)", "kubectl -n a delete x", "kubectl --context dev delete x"),
        (
            "^docker compose down.* -v",
            "docker --context a compose -f b.yml down -v",
            "docker compose -f a up",
        ),
        ("^terraform apply", "terraform -chdir=infra apply", "terraform -chdir=apply plan"),
        ("^cargo publish", "cargo +nightly publish", "cargo +nightly run -- publish"),
        ("^gh api.*mutation", "gh api graphql -f query='\n mutation { a }'", "gh api x -f body='a mutation'"),
        ("^gh pr merge", "gh pr -R a/b merge 1", "gh pr -R a/b view 1"),
        ("^make deploy", "make -j4 -C api deploy", "make -C deploy test"),
        ("^make deploy", "make ENV=prod deploy", "make -f deploy all"),
        ("^kubectl delete", "kubectl --request-timeout 5s -v 6 delete a", "kubectl --insecure help delete"),
        ("^pytest", "a=($(pytest) b)", "tools=(\n  pytest # it's first\n  ruff\n)"),
        ("^cp (?!-n)", "cp -v a b", "cp -nv a b"),
        ("^git (?!--no-pager).*log", "git -C a log", "git --no-pager log"),
        ("^git push", "'C:/Program Files/Git/git.exe' push", "./git push"),
    ],
)
def test_a_command_is_the_same_behind_its_programs_options(pattern, blocked, allowed):
    assert blocks_line(pattern, blocked)
    assert not blocks_line(pattern, allowed)


@pytest.mark.parametrize(
    ("pattern", "text", "allowed", "blocked"),
    [
        (r"^pytest\b", "Use `uv run pytest`.", "uv run --frozen pytest -q", "python -m pytest"),
        (r"^pytest\b", "Run tests through uv.", "mise exec -- uv run pytest", "mise exec -- pytest"),
        (
            "^golangci-lint run",
            "Use `mise exec -- golangci-lint run`.",
            "mise x -- golangci-lint run",
            "golangci-lint -v run",
        ),
        (r"^python3? \S+\.py", "Start it with `uv run <script>`.", "uv run python a.py", "python -u a.py"),
        ("^pip install", "Use `python -m pip install`.", "python3 -m pip install x", "uv run pip install x"),
        ("^pip install", "Use `uv add`, then `uv run pytest`.", "uv pip install x", "uv run pip install x"),
        ("^prisma db push", "Use `npx prisma migrate dev`.", "npx prisma migrate dev", "npx prisma db push"),
        ("^git log", "Use `git --no-pager log`.", "git -C a --no-pager log", "git -C a log"),
        ("^pnpm add", "Name the package with `-F`.", "pnpm -F web add x", "pnpm -w add x"),
        ("^uv run pytest", "Use `uv run -q pytest`.", "uv run -q pytest", "uv run -v pytest"),
        ("^kubectl delete", "Use `kubectl apply -n shop`.", "kubectl apply", "kubectl -n shop delete a"),
    ],
)
def test_a_guard_does_not_look_behind_the_runner_or_option_that_it_asks_for(pattern, text, allowed, blocked):
    assert not blocks_line(pattern, allowed, text=text)
    assert blocks_line(pattern, blocked, text=text)


@pytest.mark.parametrize(
    "line",
    [
        "cd web; npm install",
        "cd web\\; npm.cmd install",
        'Set-Location "C:\\my web\\"; npm install',
        '& "C:\\Program Files\\nodejs\\NPM.CMD" install',
        "$env:CI = 'true'; npm `\r\n  install",
        "$log = npm install 2>&1",
        "cd web; if ($?) {npm install}",
        "ls | % { npm --prefix $_ install }",
        "Write-Host 'it''s'; npm install",
        "$a = @'\nit's\n'@\nnpm install",
        "<# it's #> npm install",
        'cmd /c "cd web && npm install"',
        "pwsh -NoProfile -Command npm install",
        "iex 'npm install'",
        "NPM install",
    ],
)
def test_powershell_is_a_shell(line):
    assert blocks_line("^npm install", line, tool="PowerShell")


@pytest.mark.parametrize(
    "line",
    [
        'git commit -m "say `"x`"; npm install"',
        "git commit -m @'\nit's\nnpm install\n'@",
        "Write-Host 'a; npm install'",
        "ls # {npm install}",
        "@'\nfirst\nnpm install\n'@ | Set-Content a",
        "$a = @{ npm install = 1 }",
    ],
)
def test_what_powershell_only_says_is_not_run(line):
    assert not blocks_line("^npm install", line, tool="PowerShell")


def test_a_guard_on_bash_covers_each_shell_tool_and_one_on_another_only_that():
    assert blocks_line("^pip install", "tail -f a & pip install x", tool="Monitor")
    assert not blocks_line("^pip install", "pip install x", tool="Task")
    assert blocks_line("^rm ", "rm a", tool="PowerShell", named="PowerShell")
    assert not blocks_line("^rm ", "rm a", named="PowerShell")


@pytest.mark.parametrize(
    ("old", "new", "adds"),
    [
        ("print(a)\nb = 1", "print(a)\nb = 2", False),
        ("print(a)", "if b:\r\n    print(a)", False),
        ("print(a); b = 1", "print(a); b = 2", False),
        ("x = 1\nprint(totl)", "x = 1\nprint(total)", False),
        ("print(a)\nprint(b)\nc()", "c()\nprint(b)", False),
        ("b = 1", "b = 1\nprint(b)", True),
        ("print(a)", "print(a)\nprint(a)", True),
        ("print(a)", "print(b)\nprint(a)", True),
        ("print(a)\nb = 1\nc = 2", "b = 1\nprint(b)\nc = 2", True),
    ],
)
def test_content_judges_what_an_edit_adds(old, new, adds):
    edit = {"old_string": old, "new_string": new}
    assert blocks({"content": r"print\("}, edit, "Edit", "Edit") == adds
    assert blocks({"content": r"print\("}, {"edits": [edit]}, "MultiEdit", "MultiEdit") == adds


def test_raw_command_reaches_a_commit_message():
    assert blocks({"command": "^git commit", "raw_command": "WIP"}, {"command": "git commit -m 'WIP: a'"})


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("^dist/", f"{ROOT}/dist/a.js", True),
        ("^dist/", f"{ROOT}/src/../dist/a.js", True),
        ("^dist/", "dist\\a.js", True),
        ("^dist/", f"{ROOT}/.claude/worktrees/try/dist/a.js", True),
        ("^dist/", f"{ROOT}/.worktrees/try/dist/a.js", True),
        (r"^\.worktrees/", f"{ROOT}/.worktrees/try/dist/a.js", True),
        ("/dist/", f"{ROOT}/dist/a.js", True),
        ("/dist/", f"{ROOT}/src/a.js", False),
        ("^dist/", f"{ROOT}-two/dist/a.js", False),
        ("^(?!src/)", f"{ROOT}/src/a.js", False),
        ("^/etc/", "/etc/hosts", True),
    ],
)
def test_paths_are_seen_from_the_root(pattern, path, expected):
    assert blocks({"file_path": pattern}, {"file_path": path}, "Write", "write, edit") == expected


def test_content_is_the_new_text_of_any_edit_and_every_field_must_match():
    match = {"File-Path": r"\.py$", "content": r"^print\(.*\)$"}
    text = "a\r\nprint(1)\r\n"
    for written in ({"content": text}, {"new_string": text}, {"edits": [{"new_string": text}]}):
        assert blocks(match, {"file_path": "a.py", **written}, "Edit", "Write|Edit")
        assert not blocks(match, {"file_path": "a.md", **written}, "Edit", "Write|Edit")
    assert not blocks(match, {"file_path": "a.py", "old_string": text, "new_string": ""}, "Edit", "Edit")
    assert not blocks(match, {"file_path": "a.py", "content": text}, "NotebookEdit", "Edit")


PIECES = st.sampled_from([*"'\"`\\$()<>|&;#{}= \n\ra1", "$(", "<<", "EOF", "sh -c ", "sudo ", "$((", "eval "])
NOISE = st.lists(PIECES, max_size=40).map("".join)


@given(NOISE)
def test_nothing_that_follows_a_command_hides_it(noise):
    assert blocks_line("^pip install", f"pip install x\n{noise}")


@given(
    st.lists(st.sampled_from([*"'\"`\\${}()@#=; \na-", "npx ", "-c ", "-- ", "mise exec ", "iex "])).map(
        "".join
    )
)
def test_nothing_that_follows_a_command_hides_it_in_powershell(noise):
    assert blocks_line("^pip install", f"npx pip install x\n{noise}", tool="PowerShell")
    assert not blocks_line("^pip install", noise, tool="PowerShell")


@given(NOISE)
def test_no_quoted_message_fires_a_guard_or_hides_the_next_command(noise):
    commit = f"git commit -m {shlex.quote(f'{noise}; pip install x; {noise}')}"
    assert not blocks_line("pip install", commit)
    assert blocks_line("^rm a$", f"{commit} && rm a")


@pytest.mark.parametrize("piece", ["$(", "(", '"$(', "sudo ", "eval ", "`", "<<A\n$(", "a|", "npx -a b "])
def test_endless_nesting_ends(piece):
    assert blocks_line("^pip install", "pip install x; " + piece * 3000)
