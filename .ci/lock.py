"""Writes the workflows' hashed lock from uv.lock: `uv run .ci/lock.py`. A test fails when it is behind."""

import tomllib
from pathlib import Path

from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

ROOT = Path(__file__).parents[1]
LOCK = ROOT / ".github" / "lessonloop" / "requirements.txt"

PARTS = {
    "sandbox": {"pytest"},
    "client": {"anthropic", "boto3", "botocore", "google-auth", "azure-identity"},
    "redactor": {
        "presidio-analyzer",
        *("jinja2", "rich"),  # Presidio needs both anyway
    },
    "installer": {"uv"},
}
"""The direct dependencies that only a part needs. Every job gets the others."""
LAPTOP_ONLY = {"keyring"}

# The runner: Ubuntu 24.04, with its Python and glibc.
PYTHON, GLIBC, MACHINES = (3, 12), 39, ("x86_64", "aarch64")
RUNNER = {
    **dict.fromkeys(("python_full_version", "implementation_version"), "3.12.3"),
    "python_version": "3.12",
    "implementation_name": "cpython",
    "platform_python_implementation": "CPython",
    "os_name": "posix",
    "sys_platform": "linux",
    "platform_system": "Linux",
}
GLIBCS = ("1", "2010", "2014", *(f"_2_{minor}" for minor in range(5, GLIBC + 1)))
PLATFORMS = [f"manylinux{glibc}_{machine}" for glibc in GLIBCS for machine in MACHINES]
TAGS = {*tags.cpython_tags(PYTHON, ["cp312"], PLATFORMS), *tags.compatible_tags(PYTHON, "cp312", PLATFORMS)}

HEADER = """\
# What lessonloop's workflows install, on Linux with Python 3.12. `lessonloop init` replaces this file.
# Every job gets the first section, and then the sections of its `parts`.
"""


def lock_text():
    packages = tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]
    own = next(package for package in packages if package["name"] == "lessonloop")
    direct = [*own["dependencies"], *own["dev-dependencies"]["workflows"]]
    in_a_part = set().union(*PARTS.values())
    core = pins(packages, [one for one in direct if one["name"] not in in_a_part | LAPTOP_ONLY])
    text = HEADER + "".join(sorted(core))
    for part, names in PARTS.items():
        needed = pins(packages, [one for one in direct if one["name"] in names])
        text += f"\n# part: {part}\n" + "".join(sorted(needed - core))
    return text


def pins(packages, wanted):
    """The lines for `wanted`, and for all that they need on the runner."""
    lines, seen = set(), []
    while wanted:
        one = wanted.pop()
        if one in seen or not on_the_runner(one):
            continue
        seen.append(one)
        named = (package for package in packages if package["name"] == one["name"])
        [package] = (it for it in named if it["version"] == one.get("version", it["version"]))
        lines.add(line_of(package))
        wanted += package.get("dependencies", [])
        for extra in one.get("extra", []):
            wanted += package["optional-dependencies"][extra]
    return lines


def on_the_runner(dependency):
    places = (RUNNER | {"platform_machine": machine} for machine in MACHINES)
    return "marker" not in dependency or any(map(Marker(dependency["marker"]).evaluate, places))


def line_of(package):
    wheels = package.get("wheels", [])
    hashes = [it["hash"] for it in wheels if parse_wheel_filename(it["url"].rpartition("/")[2])[3] & TAGS]
    if not hashes:
        raise SystemExit(f"{package['name']} {package['version']} has no wheel for the runner.")
    return " \\\n    --hash=".join([f"{package['name']}=={package['version']}", *sorted(hashes)]) + "\n"


if __name__ == "__main__":
    LOCK.write_bytes(lock_text().encode())
