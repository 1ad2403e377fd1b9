"""Rules of the code's shape that neither the type checker nor the import layers can hold."""

import ast
import functools
from collections import defaultdict

from lessonloop.core import tools
from lessonloop.ledger import Theme
from tests.support.environment import PROJECT

SOURCE = PROJECT / "src" / "lessonloop"


@functools.cache
def nodes():
    return [
        (path.relative_to(SOURCE).as_posix(), node)
        for path in sorted(SOURCE.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
    ]


def test_a_class_name_means_one_thing():
    places = defaultdict(list)
    for module, node in nodes():
        if isinstance(node, ast.ClassDef):
            places[node.name.lstrip("_")].append(module)
    assert {name: modules for name, modules in places.items() if len(modules) > 1} == {}


def test_only_the_ledger_changes_a_theme():
    def changes_a_field(node):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            return isinstance(node.value, ast.Attribute) and node.value.attr == "members"
        is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        return is_assigned and node.attr in Theme.__struct_fields__ and ast.unparse(node.value) != "self"

    importers = {module for module, node in nodes() if getattr(node, "module", "") == "lessonloop.ledger"}
    assert "propose/weekly.py" in importers
    assert [
        (module, node.lineno) for module, node in nodes() if module in importers and changes_a_field(node)
    ] == []


def test_tool_names_stand_in_one_module():
    names = {*tools.EDITS, *tools.FOR_CASES, tools.ASK}
    naming = {module for module, node in nodes() if isinstance(node, ast.Constant) and node.value in names}
    assert naming == {"core/tools.py"}
