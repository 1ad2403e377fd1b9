import html
import json
import re

import pytest

from lessonloop import ledger
from lessonloop.core.config import Share
from lessonloop.hosts.remote import Remote
from tests.report.browser import CHROMIUM, chromium

HOSTILE = "<script>alert(1)</script> `<img src=x onerror=alert(2)>` {{ 7*7 }} [red]a[/red] &amp; " + "w" * 150

# The page has no script, so a second page holds it in frames and measures it.
_MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify([0, 1].map(n => {
  const page = frames[n].document, style = frames[n].getComputedStyle(page.body);
  const drawn = query => [...page.querySelectorAll(query)].filter(one => one.getBBox().width > 0).length;
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    paper: style.backgroundColor, ink: style.color, text: page.body.innerText,
    active: page.querySelectorAll("script, img, link, iframe, a, [src], [href], [onerror]").length,
    points: drawn(".series circle"), lines: drawn(".series line"), bars: drawn(".plot .bar"),
  };
}))</script>"""

needs_browser = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


def in_browser(project, tmp_path, dark=False):
    """On a phone, and on a desk."""
    project.run("report", "--html", tmp_path / "report.html")
    page = html.escape((tmp_path / "report.html").read_text(encoding="utf-8"))
    frames = "".join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in (320, 1180))
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{frames}{_MEASURE}', encoding="utf-8")
    dumped = chromium(tmp_path / "frames.html", "--dump-dom", dark=dark)
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dumped, re.DOTALL)[1]))


def brightness(colour):
    return sum(map(int, re.findall(r"\d+", colour))) / 3


@pytest.fixture
def hostile(project):
    project.commit({"standards/hostile.md": f"{HOSTILE} \x1b[2J"}, "\x1b[2J")
    theme = ledger.Theme("hostile", HOSTILE, "standard", sessions=2, people=1, members={"a": 2})
    ledger.write_ledger(
        Remote.of(project.repo, Share()), ledger.Ledger(ledger.FORMAT, themes={theme.id: theme})
    )
    return project


@needs_browser
@pytest.mark.parametrize("dark", [False, True])
def test_the_charts_are_drawn_in_both_themes_and_fit_any_screen(quarter, tmp_path, dark):
    for seen in in_browser(quarter.project, tmp_path, dark):
        assert (seen["points"], seen["lines"], seen["bars"]) == (2 * 13, 2 * 12, 11 + 13)
        assert (seen["overflow"], seen["active"]) == (0, 0)
        light, shade = (seen["ink"], seen["paper"]) if dark else (seen["paper"], seen["ink"])
        assert brightness(light) - brightness(shade) > 180


@needs_browser
def test_lesson_text_stays_text_in_a_browser(hostile, tmp_path):
    for seen in in_browser(hostile, tmp_path):
        assert (seen["overflow"], seen["active"]) == (0, 0)
        assert seen["text"].count(HOSTILE.replace("`", "")) == 2


def test_lesson_text_stays_text_in_the_file_and_the_terminal(hostile, tmp_path):
    hostile.run("report", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<img|\x1b|https?:|url\(|@import", page)
    for options in ([], ["--lesson", "hostile"]):
        shown = hostile.run("report", *options).stdout
        assert "[red]a[/red]" in shown
        assert "\x1b" not in shown
    assert r"\x1b[2J" in shown
