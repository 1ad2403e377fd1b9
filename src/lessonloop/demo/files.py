"""The demo's small project, and the useless lesson that someone adds to it."""

BUILD = "python3 tools/build.py"

SHOP = {
    ".gitignore": b"generated/\n__pycache__/\n",
    "schema.txt": b"id\nprice_cents\n",
    "tools/build.py": b"""\
import sys

sys.path.append("generated")
import shop_schema

print("built", shop_schema.FIELDS)
""",
    "tools/codegen.py": b"""\
from pathlib import Path

Path("generated").mkdir(exist_ok=True)
fields = Path("schema.txt").read_text().split()
Path("generated/shop_schema.py").write_text(f"FIELDS = {fields}")
""",
}

USELESS_LESSON = {
    "known-cases/clean-before-codegen.md": b"""\
---
error: FileExistsError.*generated
fix: rm -rf generated
---
Code generation fails on its own earlier output. Delete `generated/` first.
""",
    "evals/clean-before-codegen/case.yaml": b"""\
repro:
  fails: python3 tools/codegen.py && python3 tools/codegen.py
  quiet: ["AssertionError: 2 != 3"]
""",
}
