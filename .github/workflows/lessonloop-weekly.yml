# Turns the week's shared proposals into a few pull requests, and audits merged lessons.
# Add the secret ANTHROPIC_API_KEY, and let Actions create pull requests (Settings > Actions > General).
name: lessonloop weekly

on:
  schedule:
    - cron: "37 5 * * 1" # propose
    - cron: "37 5 * * 4" # audit the lessons that are due: each once in four weeks
  push: # a change of model makes every lesson due
    branches: [main, master]
    paths: ["**/extractor/config.yaml"]
  workflow_dispatch:

permissions: {}

# One writer of the ledger at a time.
concurrency:
  group: lessonloop-ledger

env:
  LESSONLOOP_SOURCE: "."
  # git asks for the token of the step that it runs in, so none is left in the checkout.
  GIT_CONFIG_COUNT: "1"
  GIT_CONFIG_KEY_0: credential.${{ github.server_url }}.helper
  GIT_CONFIG_VALUE_0: '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'

jobs:
  # Runs what a model wrote, so it can write nothing.
  draft:
    name: draft
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
      pull-requests: read
      issues: read # who closed a pull request, and why
      checks: read # the gate's verdicts
      actions: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false

      - name: Install lessonloop
        run: |
          source=$LESSONLOOP_SOURCE
          [[ $source == git+* ]] || source=$PWD/$source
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
        run: |
          version=$("$RUNNER_TEMP/tools/lessonloop/bin/python" -I -c 'from lessonloop.core.repo import Repo
          print(Repo.find().snapshot().config.gate.claude_version)')
          cd "$RUNNER_TEMP"
          npm install --ignore-scripts --no-audit --prefix claude "@anthropic-ai/claude-code-linux-x64@$version"
          echo "LESSONLOOP_CLAUDE=$PWD/claude/node_modules/@anthropic-ai/claude-code-linux-x64/claude" >> "$GITHUB_ENV"

      - name: Draft and try
        env:
          AUDIT: ${{ github.event_name == 'push' || github.event.schedule == '37 5 * * 4' }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
          LESSONLOOP_PRIVATE_NAMES: ${{ secrets.LESSONLOOP_PRIVATE_NAMES }} # zizmor: ignore[secrets-outside-env]
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          # Nobody is logged in to `claude` here, so without a key there is no model.
          [ -n "$ANTHROPIC_API_KEY" ] || export LESSONLOOP_CLAUDE=$RUNNER_TEMP/no-claude
          echo "::stop-commands::$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"
          if [ "$AUDIT" = true ]; then
            lessonloop audit --due --draft-to "$RUNNER_TEMP/drafts.json"
          else
            lessonloop propose --draft-to "$RUNNER_TEMP/drafts.json"
          fi

      # Also after a failure: the file holds what was paid for.
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: lessonloop-drafts
          path: ${{ runner.temp }}/drafts.json
          retention-days: 7
          overwrite: true

  # Holds the write token, so it has no model key and runs no case.
  publish:
    name: publish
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
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false

      - name: Install lessonloop
        run: |
          source=$LESSONLOOP_SOURCE
          [[ $source == git+* ]] || source=$PWD/$source
          cd "$RUNNER_TEMP"
          UV_TOOL_DIR=$PWD/tools UV_TOOL_BIN_DIR=$PWD/bin uv tool install "$source"
          echo "$PWD/bin" >> "$GITHUB_PATH"

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: lessonloop-drafts
          path: ${{ runner.temp }}/drafted

      - name: Open the pull requests
        env:
          LESSONLOOP_PRIVATE_NAMES: ${{ secrets.LESSONLOOP_PRIVATE_NAMES }} # zizmor: ignore[secrets-outside-env]
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          echo "::stop-commands::$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"
          lessonloop propose --publish "$RUNNER_TEMP/drafted/drafts.json"
