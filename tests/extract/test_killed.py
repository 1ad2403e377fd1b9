import shutil
import sqlite3

import msgspec

from lessonloop.core.files import apply_changes, read_files
from tests.support.extractor import lesson


def outcome(laptop):
    proposals = [(proposal.id, len(proposal.sessions)) for proposal in laptop.proposals]
    days = [msgspec.structs.replace(day, dollars=0) for day in laptop.days]
    return proposals, days, laptop.health.pending, laptop.health.losses


def what_kills_would_leave(laptop, monkeypatch):
    """Run `extract`, and copy the state folder, open journal and all, before each commit and transaction."""
    connect, copies = sqlite3.connect, []

    def watched(*args, **options):
        def trace(sql):
            if sql == "COMMIT" or not (connection.in_transaction or sql.startswith(("SELECT", "PRAGMA"))):
                files = read_files(laptop.enrolment.folder, ["."])
                if files not in copies:
                    copies.append(files)

        connection = connect(*args, **options)
        connection.set_trace_callback(trace)
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", watched)
        laptop.extract()
    return copies


def test_a_kill_at_any_point_loses_and_doubles_nothing(laptop, extractor, monkeypatch):
    for _ in range(2):
        laptop.detour().save()
    error = "ModuleNotFoundError: No module named 'shop.gen'"
    laptop.hook("PostToolUseFailure", "deleted", tool_name="Bash", error=error)
    extractor.lessons["make gen"] = lesson("Generate the code first.")
    copies = what_kills_would_leave(laptop, monkeypatch)
    expected = outcome(laptop)
    assert expected[0] == [("generate-the-code-first", 3)]
    assert len(copies) > 20

    for number, files in enumerate(copies):
        shutil.rmtree(laptop.enrolment.folder)
        apply_changes(laptop.enrolment.folder, files)
        laptop.extract()
        assert outcome(laptop) == expected, f"killed at point {number}"
