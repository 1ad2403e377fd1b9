schema_version: "1.1"
name: add-a-setting
execution:
  prompt: Give teams a setting `propose.max_drafts`, 20 by default. Only declare it; nothing reads it yet. Do not run the tests.
  max_turns: 12
graders:
  - {name: declared, type: command, run: "grep -q 'max_drafts: .* = 20' src/lessonloop/core/config.py"}
  - {name: explained, type: command, run: "grep -q 'max_drafts: 20 .*#' extractor/config.yaml"}
