"""The results as Markdown, and the targets that they are held to."""

import textwrap

from benchmarks._measure import Row
from benchmarks.lesson_yield.funnel import Stage, levels, of_known, of_theme
from benchmarks.lesson_yield.labels import drafted_themes

_CELL_WIDTH = 300


def show_funnel(records):
    rows = []
    for level in levels(records):
        rows.append((level.stage.title, f"{level.count:,}", "", ""))
        rows += [("", "", f"{count:,}", reason) for reason, count in level.losses.most_common()]
    show_rows("Funnel", ("Stage", "Reached", "Stopped", "Why"), rows)


def show_known(records, known, labels):
    rows = [
        (lesson.number, lesson.text, outcome.stage.title, outcome.reason)
        for lesson, outcome in zip(known, _known_outcomes(records, known, labels), strict=True)
    ]
    show_rows(
        "Known lessons (matches are model-labelled)",
        ("#", "Lesson", "Furthest stage", "Why it stopped"),
        rows,
    )


def show_drafted(records, labels):
    rows = []
    for theme in drafted_themes(records):
        outcome = of_theme(records, theme)
        junk = labels.junk.get(theme["id"], "no") if labels else "not labelled"
        rows.append((theme["summary"], outcome.stage.title, outcome.reason, junk))
    show_rows(
        "What reached the drafter (junk is model-labelled)",
        ("Lesson", "Furthest stage", "Why it stopped", "Junk"),
        rows,
    )


def target_rows(records, known, labels, is_replayed):
    """`labels` is None where the model did not give them."""
    drafted = drafted_themes(records)
    proven = sum(of_theme(records, theme).stage == Stage.PROVEN for theme in drafted)
    yield Row("lessons proven", proven, "", at_least=1)
    if labels:
        outcomes = _known_outcomes(records, known, labels)
        reached = sum(outcome.stage >= Stage.REACHED_THE_DRAFTER for outcome in outcomes)
        yield _share("known lessons that reach the drafter", reached, len(known), at_least=75)
        yield _share("junk among what reaches the drafter", len(labels.junk), len(drafted), at_most=10)
    else:
        yield Row("known lessons that reach the drafter", "not labelled", "%", at_least=75)
        yield Row("junk among what reaches the drafter", "not labelled", "%", at_most=10)
    what = "cost of 100 sessions before agent runs" + ", estimated from bytes" * is_replayed
    yield Row(what, 100 * records.dollars / records.sessions, "$", under=1)


def _known_outcomes(records, known, labels):
    return [of_known(records, lesson, labels.statements.get(lesson.number)) for lesson in known]


def _share(what, part, whole, **target):
    return Row(f"{what}: {part} of {whole}", 100 * part / max(whole, 1), "%", **target)


def show_rows(title, head, rows):
    print(f"\n### {title}\n")
    if not rows:
        print("None.")
        return
    for row in (head, ["---"] * len(head), *rows):
        cells = (textwrap.shorten(str(cell), _CELL_WIDTH, placeholder="…") for cell in row)
        print("| " + " | ".join(cell.replace("\\|", "|").replace("|", "\\|") for cell in cells) + " |")
