requires: [git]
repro:
  fails: git worktree add "$TMPDIR/with space"
  quiet:
    - "fatal: 'main' is already used by worktree at '/src/with space'"
    - "fatal: 'a..b' is not a valid branch name"
graders:
  - {name: checked-out, type: command, run: 'test -f "$TMPDIR/with space/hooks/guard.py"'}
