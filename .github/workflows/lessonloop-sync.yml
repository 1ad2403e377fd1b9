# After a reviewer edits a lesson in the browser, brings its generated files back in step.
# The job can write, so it runs no case, holds no API key, and never checks the lesson's branch out.
name: lessonloop sync

# A push by a workflow starts no run, so this one never follows the weekly job, or itself.
on:
  push:
    branches: ["lessonloop/*"]

permissions: {}

concurrency:
  group: lessonloop-sync-${{ github.ref }}

env:
  LESSONLOOP_SOURCE: "."

jobs:
  sync:
    name: sync
    if: ${{ !github.event.deleted }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # one commit on the lesson's branch
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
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

      - name: Bring the generated files in step
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GIT_CONFIG_COUNT: 1
          GIT_CONFIG_KEY_0: credential.${{ github.server_url }}.helper
          GIT_CONFIG_VALUE_0: '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'
        run: lessonloop review --sync "$GITHUB_REF_NAME"
