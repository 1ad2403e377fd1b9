# This project's own checks. `lessonloop init` does not ship this file.
name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: check (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Lint, check types and test
        if: runner.os == 'Linux'
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          .ci/run
      - name: Probe Seatbelt, and run cases in it
        if: runner.os == 'macOS'
        run: uv run --locked pytest -rs tests/runner/test_seatbelt.py
      - name: Test what needs no bubblewrap
        if: ${{ !cancelled() && runner.os != 'Linux' }}
        run: uv run --locked pytest --ignore tests/runner/test_seatbelt.py
