"""Installing needs no compiler: uv.lock has a wheel of each dependency, for each laptop and Python."""

import re
import tomllib

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from tests.support.environment import PROJECT

ALLOWED = SpecifierSet(tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["requires-python"])
MINORS = [minor for minor in range(8, 30) if f"3.{minor}" in ALLOWED]
PACKAGES = tomllib.loads((PROJECT / "uv.lock").read_text(encoding="utf-8"))["package"]


def linux(machine):
    return [f"manylinux{glibc}_{machine}" for glibc in ("2014", *(f"_2_{minor}" for minor in range(5, 29)))]


LAPTOPS = {
    ("darwin", "Darwin", "arm64"): list(tags.mac_platforms((13, 0), "arm64")),
    ("darwin", "Darwin", "x86_64"): list(tags.mac_platforms((13, 0), "x86_64")),
    ("linux", "Linux", "x86_64"): linux("x86_64"),
    ("linux", "Linux", "aarch64"): linux("aarch64"),
    ("win32", "Windows", "AMD64"): ["win_amd64"],
}


def needed(environment):
    waiting, seen = [{"name": "lessonloop"}], []
    while waiting:
        one = waiting.pop()
        if one in seen or ("marker" in one and not Marker(one["marker"]).evaluate(environment)):
            continue
        seen.append(one)
        named = (it for it in PACKAGES if it["name"] == one["name"])
        [package] = (it for it in named if it["version"] == one.get("version", it["version"]))
        waiting += package.get("dependencies", [])
        for extra in one.get("extra", []):
            waiting += package["optional-dependencies"][extra]
        yield package


@pytest.mark.parametrize("laptop", LAPTOPS, ids=" ".join)
def test_every_dependency_has_a_wheel(laptop):
    def fits(wheel):
        return parse_wheel_filename(wheel["url"].rpartition("/")[2])[3] & usable

    for minor in MINORS:
        usable = {
            *tags.cpython_tags((3, minor), [f"cp3{minor}"], LAPTOPS[laptop]),
            *tags.compatible_tags((3, minor), f"cp3{minor}", LAPTOPS[laptop]),
        }
        environment = dict(zip(("sys_platform", "platform_system", "platform_machine"), laptop, strict=True))
        environment |= {"python_version": f"3.{minor}", "python_full_version": f"3.{minor}.0"}
        environment |= {"os_name": "nt" if "win32" in laptop else "posix"}
        lacking = {one["name"] for one in needed(environment) if not any(map(fits, one.get("wheels", [])))}
        assert lacking == {"lessonloop"}, f"Python 3.{minor}"


def test_each_install_command_in_the_manual_names_an_allowed_python():
    """uv heeds the cap for a folder, and ignores it for a wheel."""
    pages = (PROJECT / "README.md", *(PROJECT / "docs").glob("*.md"))
    commands = [one for page in pages for one in re.findall(r"uv tool install.*", page.read_text("utf-8"))]
    assert commands
    for command in commands:
        assert int(re.search(r"--python \S*3\.(\d+)", command)[1]) in MINORS
