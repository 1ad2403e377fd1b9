# Lets a lesson in only when its case fails without it and passes with it. Make `lessonloop gate` a required check.
name: lessonloop gate
on:
  pull_request: # no path filter: a required check that never starts blocks the merge
  merge_group:
  schedule:
    - cron: 23 4 * * 3 # runs merged lessons' agent cases again
permissions: {}
concurrency: lessonloop-gate-${{ github.ref }} # each push sees what the last one was refused
env:
  BASE: ${{ github.event.merge_group.base_sha || format('refs/remotes/origin/{0}', github.base_ref || github.ref_name) }}
  RECHECK: ${{ github.event_name == 'schedule' && '--recheck' || '' }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
      parts: ${{ steps.plan.outputs.parts }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/lessonloop # zizmor: ignore[self-repository]
      - id: plan
        run: lessonloop gate --base "$BASE" ${RECHECK:+--recheck} --plan

  cases:
    needs: plan
    if: needs.plan.outputs.shards != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    permissions:
      contents: read
      actions: read # earlier jobs' proofs, refusals and spend
      checks: read # the same, where a re-run has dropped their artifacts
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    env:
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/lessonloop # zizmor: ignore[self-repository]
        with:
          parts: ${{ needs.plan.outputs.parts }}
      - name: Claim a part of the budget
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: lessonloop gate --base "$BASE" ${RECHECK:+--recheck} --shard "$SHARD" --claim gate
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: lessonloop-claim-${{ matrix.shard }}
          path: ${{ runner.temp }}/record.json
          if-no-files-found: ignore
          overwrite: true
      - name: Run the gate # a fork gets no secrets, so its agent cases end as could-not-run
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          ANTHROPIC_AUTH_TOKEN: ${{ secrets.ANTHROPIC_AUTH_TOKEN }}
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
          ANTHROPIC_BASE_URL: ${{ vars.ANTHROPIC_BASE_URL || secrets.ANTHROPIC_BASE_URL }}
          ANTHROPIC_CUSTOM_HEADERS: ${{ secrets.ANTHROPIC_CUSTOM_HEADERS }}
          LESSONLOOP_PRIVATE_NAMES: ${{ secrets.LESSONLOOP_PRIVATE_NAMES }}
          GITHUB_TOKEN: ${{ github.token }}
        run: exec lessonloop gate --base "$BASE" ${RECHECK:+--recheck} --shard "$SHARD" --traces "$RUNNER_TEMP/traces"
      - if: always()
        run: lessonloop gate --settle
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: lessonloop-gate-${{ matrix.shard }}
          path: ${{ runner.temp }}/record.json
          if-no-files-found: ignore
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: lessonloop-traces-${{ matrix.shard }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/traces/*.txt
          if-no-files-found: ignore
          retention-days: 14

  # A skipped job counts as passed, so this one always runs and asks for success.
  gate:
    name: lessonloop gate
    needs: [plan, cases]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Require the plan, and every shard that it asks for
        env:
          PLAN: ${{ needs.plan.result }}
          CASES: ${{ needs.plan.outputs.shards == '[]' && 'success' || needs.cases.result }}
        run: test "$PLAN $CASES" = "success success"
