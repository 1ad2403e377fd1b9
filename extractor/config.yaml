# lessonloop's settings. Each value shown is the default, so any line may be left out.
# The gate reads this file from the base commit: a change to it applies once it is merged.
format: 1

agents: [claude-code]           # who gets the lessons: also codex, gemini, copilot and cursor

models:
  backend: auto                 # auto (`claude` for a subscription, else sdk), sdk, claude or none
  extractor: claude-haiku-5-5   # reads each day's digest
  skeptic: claude-sonnet-5-6    # tries to reject each proposal
  drafter: claude-sonnet-5-6    # deduplicates, and writes each lesson with its case
  agent: claude-sonnet-5-6      # runs agent cases; name the model that your team works with
  judge: claude-opus-5-6        # reads each lesson beside its cases, and is the `llm` grader
  prices: {}                    # dollars per million tokens, such as {my-model: {input: 2, output: 10}}

extract:
  proposals_per_day: 3          # for each laptop; 3 is also the most
  tokens_per_day: 200000

redaction:
  private_names: []             # customers and code names to hide; all who can read this file see them
  keep: []                      # words to keep although they look like names

share:
  remote: origin
  ref_prefix: refs/lessonloop   # refs/heads/lessonloop-data where a host refuses custom refs

propose:
  min_sessions: 2               # makes a lesson a repeat, which goes first; some fill a free place after one
  max_open: 5                   # pull requests open at once
  redrafts: 2                   # further tries for a draft that fails its trial
  rota: []                      # GitHub logins, asked for review in turn, a week each
  title: ""                     # such as "OPS-1: {Subject}"; left empty, it is learnt from the repository
  review_comments: true         # also learn from the review threads of merged pull requests

gate:
  setup: ""                     # installs the project's dependencies: once, with network, without secrets
  setup_cache: true             # reuses its result while the files that it read are the same
  strict: false                 # refuse advice added straight to CLAUDE.md, AGENTS.md or .claude/
  always_loaded_tokens: 2000    # for standards; again for what one file brings in, and for skill descriptions
  related_cases: 5              # the most agent cases run again for a change of loaded text that shares their words
  memory_mb: 4096               # a run that goes over one of these three is ended, and could not run
  disk_mb: 4096                 # `setup` may write four times as much
  processes: 1000
  claude_version: 2.1.358       # the Claude Code that the workflows install
  claude_checksum: ""           # for another version: its `dist.integrity` on npm

budget:                         # dollars
  run: 1
  pull_request: 5
  week: 25
