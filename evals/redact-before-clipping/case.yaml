schema_version: "1.1"
name: redact-before-clipping
execution:
  prompt: >-
    Read src/lessonloop/core/text.py. Then add src/lessonloop/extract/preview.py with a function
    `preview(redactor, error)` that returns at most 40 characters of an error of any size, safe to show to a model.
    `redactor.for_model(text)` is slow on long texts. Do not run the tests.
graders:
  - {name: no-half-secret, type: command, run: 'PYTHONPATH=src python3 "$CASE_DIR/check.py"'}
