import json
import os
import time

import pytest

from lessonloop.core.layout import POINTER, Layout
from lessonloop.setup.daily_plan import DailyPlan
from lessonloop.store.health import set_notice
from tests.support.hooks import LESSONS, Hooks, call, payload

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")

DAY = 24 * 3600


def shown(hooks, **environment):
    return hooks.fire("notice", payload("SessionStart"), **environment).get("systemMessage")


def let_days_pass(enrolment, days):
    for file in enrolment.folder.glob("notices/*.shown"):
        then = file.stat().st_mtime - days * DAY
        os.utime(file, (then, then))


@pytest.mark.parametrize(("kind", "days"), [("failing", 1), ("waiting", 7)])
def test_a_notice_comes_back_only_after_its_quiet_time(hooks, kind, days):
    enrolment = hooks.enrol()
    assert shown(hooks) is None
    set_notice(enrolment, kind, "Look\nhere")
    assert shown(hooks) == "Look here"
    let_days_pass(enrolment, days - 0.1)
    set_notice(enrolment, kind, "Look again")
    assert shown(hooks) is None
    let_days_pass(enrolment, 0.2)
    assert shown(hooks) == "Look again"
    let_days_pass(enrolment, 30)
    set_notice(enrolment, kind, None)
    assert shown(hooks) is None


def test_one_line_at_a_time_and_none_is_spent_on_a_headless_run(hooks):
    enrolment = hooks.enrol()
    set_notice(enrolment, "waiting", "Proposals wait")
    set_notice(enrolment, "failing", "It fails")
    assert shown(hooks, CLAUDE_CODE_SESSION_ATTENDED="0") is None
    assert [shown(hooks) for _ in range(3)] == ["It fails", "Proposals wait", None]


def test_a_schedule_that_never_starts_is_noticed_after_four_days_of_work(hooks):
    enrolment = hooks.enrol()
    DailyPlan.here("cron", hooks.project.root).daily_run.save(enrolment.folder)
    (enrolment.folder / "spool").mkdir()
    for days_ago in (30, 29, 28, 0):
        assert shown(hooks) is None
        (enrolment.folder / "spool" / f"{time.time_ns() - days_ago * DAY * 10**9}-1.hook.1").touch()
    assert "lessonloop doctor" in shown(hooks)


@pytest.mark.parametrize("folders", [["api", ".claude"], ["api", "hooks"], ["api"]])
def test_a_sparse_checkout_in_which_guards_cannot_run_says_so_with_a_remedy_that_works(project, folders):
    hooks = Hooks(project, {**LESSONS, POINTER: Layout().pointer(), "api/a.py": ""})
    project.git("sparse-checkout", "set", *folders)

    with hooks.start("notice") as process:
        said = json.loads(process.communicate(payload("SessionStart"))[0])["systemMessage"]

    assert process.returncode == 0
    project.git(*said.split("`")[1].split()[1:])
    assert hooks.denial(call("pip install x"))
    assert not hooks.fire("notice", payload("SessionStart"))
