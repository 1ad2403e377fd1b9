# Lets a lesson in only when its case fails without it and passes with it.
# Make `lessonloop gate` a required check, and add the secret ANTHROPIC_API_KEY.
name: lessonloop gate

# No path filter: a required check that never starts blocks the merge.
# A pull request from a fork gets no secrets, so its agent cases end as could-not-run.
on:
  pull_request:
  merge_group:
  schedule:
    - cron: "23 4 * * 3" # runs merged lessons' agent cases again

permissions: {}

# Pushes wait their turn, so that each sees what the last one spent and was refused.
concurrency:
  group: lessonloop-gate-${{ github.ref }}

env:
  LESSONLOOP_SOURCE: "."

jobs:
  plan:
    name: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      shards: ${{ steps.count.outputs.shards }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Count the cases
        id: count
        run: |
          shards=$(( $(git ls-files '*/case.yaml' | wc -l) / 500 + 1 ))
          if [ "$GITHUB_EVENT_NAME" = schedule ]; then shards=1; fi
          echo "shards=[$(seq -s , 1 $(( shards < 16 ? shards : 16 )))]" >> "$GITHUB_OUTPUT"

  cases:
    name: cases (${{ matrix.shard }})
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
      actions: read # earlier runs' proofs, refusals and spend
      checks: read # the same from this run's earlier starts, whose artifact a re-run can drop
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    env:
      TRUSTED: refs/remotes/origin/${{ github.event.repository.default_branch || github.ref_name }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false

      # From the default branch, so that a change cannot bring its own judge. A path that the branch
      # lacks comes with the change that adds or edits this file.
      - name: Install lessonloop
        run: |
          source=$LESSONLOOP_SOURCE
          if [[ $source != git+* ]]; then
            git cat-file -e "$TRUSTED:./$source" 2> /dev/null || TRUSTED=HEAD
            git worktree add --quiet --detach "$RUNNER_TEMP/trusted" "$TRUSTED"
            source=$RUNNER_TEMP/trusted/$source
          fi
          cd "$RUNNER_TEMP"
          UV_TOOL_DIR=$PWD/tools UV_TOOL_BIN_DIR=$PWD/bin uv tool install "$source"
          echo "$PWD/bin" >> "$GITHUB_PATH"

      # Ubuntu 24.04 keeps user namespaces from programs that have no AppArmor profile.
      - name: Install the sandbox
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - name: Install Claude Code
        if: matrix.shard == 1
        run: |
          version=$("$RUNNER_TEMP/tools/lessonloop/bin/python" -I -c 'import sys
          from lessonloop.core.repo import Repo
          print(Repo.find().snapshot(sys.argv[1]).config.gate.claude_version)' "$TRUSTED")
          cd "$RUNNER_TEMP"
          npm install --ignore-scripts --no-audit --prefix claude "@anthropic-ai/claude-code-linux-x64@$version"
          echo "LESSONLOOP_CLAUDE=$PWD/claude/node_modules/@anthropic-ai/claude-code-linux-x64/claude" >> "$GITHUB_ENV"

      # Only the first shard calls a model, so one budget covers the whole run.
      - name: Run the gate
        env:
          BASE: ${{ github.event.merge_group.base_sha || format('refs/remotes/origin/{0}', github.base_ref) }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          ANTHROPIC_API_KEY: ${{ matrix.shard == 1 && secrets.ANTHROPIC_API_KEY || '' }} # zizmor: ignore[secrets-outside-env]
          LESSONLOOP_PRIVATE_NAMES: ${{ secrets.LESSONLOOP_PRIVATE_NAMES }} # zizmor: ignore[secrets-outside-env]
          LESSONLOOP_HOME: ${{ runner.temp }}/state
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          if [ "$GITHUB_EVENT_NAME" = schedule ]; then
            lessonloop gate --recheck --traces "$RUNNER_TEMP/traces"
          else
            lessonloop gate --base "$BASE" --shard "$SHARD" --traces "$RUNNER_TEMP/traces"
          fi

      - name: Keep the proofs, refusals and spend
        if: always() && matrix.shard == 1
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: lessonloop-gate
          path: ${{ runner.temp }}/state/gate/*.json
          if-no-files-found: ignore
          overwrite: true

      - name: Keep what was said and done in each run
        if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: lessonloop-traces-${{ matrix.shard }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/traces/*.txt
          if-no-files-found: ignore
          retention-days: 14

  # A skipped job counts as passed, so this one always runs and asks for success.
  gate:
    name: lessonloop gate
    needs: cases
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Require every shard to pass
        env:
          RESULT: ${{ needs.cases.result }}
        run: |
          echo "The cases ended as: $RESULT. This run's summary has the verdicts."
          [ "$RESULT" = success ]
