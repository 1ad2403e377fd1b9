# After a reviewer edits a lesson in the browser, brings its generated files back in step.
name: lessonloop sync
on:
  push: { branches: [lessonloop/*] }
permissions: {}
concurrency: lessonloop-sync-${{ github.ref }}

jobs:
  sync: # can write, so it runs no case, has no model, and never checks the lesson's branch out
    if: ${{ !github.event.deleted }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: { contents: write } # one commit on the lesson's branch
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: ./.github/lessonloop # zizmor: ignore[self-repository]
      - id: app
        if: vars.LESSONLOOP_APP_ID
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ vars.LESSONLOOP_APP_ID }}
          private-key: ${{ secrets.LESSONLOOP_APP_KEY }}
          permission-contents: write
      - run: lessonloop review --sync "$GITHUB_REF_NAME"
        env:
          GITHUB_TOKEN: ${{ steps.app.outputs.token || secrets.LESSONLOOP_GITHUB_TOKEN || github.token }}
          LESSONLOOP_SIGNING_TOKEN: ${{ github.token }} # GitHub signs for a bot, not for a person
