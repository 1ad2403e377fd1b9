import random

import pytest

from lessonloop.core.layout import Layout
from lessonloop.lessons.lesson import parse_lesson
from lessonloop.runner.rule_index import RuleIndex
from lessonloop.runner.run import Arm, Compiler


def guard(number, pattern):
    text = f"---\ntool: Bash\nmatch: {{command: '{pattern}'}}\n---\nNo.\n"
    return parse_lesson(f"g{number}", "guard", f"hooks/guards/g{number}.md", text.encode())


@pytest.mark.parametrize("padding", [0, 3000])
def test_it_finds_just_the_arms_rules_whose_words_are_there(padding):
    lessons = [guard(n, f"^(tool{n}|other{n}) wipe") for n in range(400)] + [guard("x", r"\$\$")]
    index, compiler, chance = RuleIndex(), Compiler(Layout()), random.Random(1)
    for _ in range(30):
        arm, number = chance.sample(lessons, 300), chance.randrange(400)
        payload = f"x{chance.choice(['TOOL', 'oth`er'])}{number} wi'pe'" + " y" * padding
        found = index.possible(Arm(arm[0], arm, compiler), payload)
        wanted = {one.id for one in arm if one.id == "gx" or str(number).startswith(one.id[1:])}
        assert {path.rpartition("/")[2].removesuffix(".json") for path in found} == wanted
