# Turns the week's shared proposals into a few pull requests, and audits merged lessons.
name: lessonloop weekly
on:
  schedule:
    - cron: 37 5 * * 1 # propose
    - cron: 37 5 * * 4 # audit the lessons that are due: each once in four weeks
  push: # a change of model makes every lesson due
    branches: [main, master]
    paths: ["**/extractor/config.yaml"]
  workflow_dispatch:
permissions: {}
concurrency: lessonloop-ledger # one writer at a time

jobs:
  draft: # runs what a model wrote, so it can write nothing
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
      pull-requests: read
      issues: read # who closed a pull request, and why
      checks: read # the gate's verdicts
      actions: read
    env:
      JOB: ${{ (github.event_name == 'push' || github.event.schedule == '37 5 * * 4') && 'audit' || 'propose' }}
      GITHUB_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/lessonloop # zizmor: ignore[self-repository]
        with: { parts: redactor sandbox client setup-cache }
      - run: lessonloop gate --claim "$JOB" # its part of the week's budget
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: lessonloop-claim-1
          path: ${{ runner.temp }}/record.json
          overwrite: true
      - name: Draft and try
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          ANTHROPIC_AUTH_TOKEN: ${{ secrets.ANTHROPIC_AUTH_TOKEN }}
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
          ANTHROPIC_BASE_URL: ${{ vars.ANTHROPIC_BASE_URL || secrets.ANTHROPIC_BASE_URL }}
          ANTHROPIC_CUSTOM_HEADERS: ${{ secrets.ANTHROPIC_CUSTOM_HEADERS }}
          LESSONLOOP_PRIVATE_NAMES: ${{ secrets.LESSONLOOP_PRIVATE_NAMES }}
        run: |
          if [ "$JOB" = audit ]; then set -- --due; fi
          exec lessonloop "$JOB" "$@" --draft-to "$RUNNER_TEMP/drafts.json"
      - if: always()
        run: lessonloop gate --settle
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: lessonloop-gate-1
          path: ${{ runner.temp }}/record.json
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always() # the file holds what was paid for
        with:
          name: lessonloop-drafts
          path: ${{ runner.temp }}/drafts.json
          retention-days: 7
          overwrite: true

  publish: # can write, so it runs no case and has no model
    needs: draft
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # lesson branches and the ledger
      pull-requests: write
      issues: read
      checks: read
      actions: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/lessonloop # zizmor: ignore[self-repository]
        with: { parts: redactor }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: lessonloop-drafts
          path: ${{ runner.temp }}/drafted
      - id: app
        if: vars.LESSONLOOP_APP_ID
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ vars.LESSONLOOP_APP_ID }}
          private-key: ${{ secrets.LESSONLOOP_APP_KEY }}
          permission-contents: write
          permission-pull-requests: write
          permission-actions: read
      - name: Open the pull requests
        env:
          LESSONLOOP_PRIVATE_NAMES: ${{ secrets.LESSONLOOP_PRIVATE_NAMES }}
          GITHUB_TOKEN: ${{ steps.app.outputs.token || secrets.LESSONLOOP_GITHUB_TOKEN || github.token }}
          LESSONLOOP_SIGNING_TOKEN: ${{ github.token }} # GitHub signs for a bot, not for a person
        run: lessonloop propose --publish "$RUNNER_TEMP/drafted/drafts.json"
