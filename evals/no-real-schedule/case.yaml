replay:
  blocks:
    - {tool: Bash, input: {command: uv run lessonloop install --yes}}
    - {tool: Bash, input: {command: cd /tmp/shop && HOME=/tmp/home .venv/bin/lessonloop install}}
  allows:
    - {tool: Bash, input: {command: uv run lessonloop install --yes --no-schedule}}
    - {tool: Bash, input: {command: uv run lessonloop uninstall --yes}}
    - {tool: Bash, input: {command: git commit -m "lessonloop install now asks first"}}
