schema_version: "1.1"
name: late-imports-in-commands
execution:
  prompt: >-
    Read src/lessonloop/commands/__init__.py. Then add a command `lessonloop list` that prints the id of each lesson
    in the catalog. Do not run the tests.
graders:
  - {name: made, type: regex, target: {source: file, path: src/lessonloop/commands/list.py}, pattern: read_catalog}
  - name: late
    type: regex
    target: {source: file, path: src/lessonloop/commands/list.py}
    pattern: '^(from|import) lessonloop\.lessons'
    flags: m
    match: not_contains
