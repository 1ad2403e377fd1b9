import random
from pathlib import Path

import spylls.hunspell

from lessonloop.redaction.dictionary import has_word


def test_it_agrees_with_spylls_on_stems_with_any_affixes():
    theirs = spylls.hunspell.Dictionary.from_files(
        str(Path(spylls.hunspell.__file__).parent / "data/en/en_US")
    )
    seeded = random.Random(1)
    stems = seeded.sample(
        [word.stem for word in theirs.dic.words if word.stem.isalpha() and word.stem.islower()], 500
    )
    words = [
        prefix + stem[: len(stem) - cut] + suffix
        for stem in stems
        for prefix in ("", "un", "re")
        for cut, suffix in (
            (0, ""),
            (0, "s"),
            (1, "ies"),
            (0, "ed"),
            (1, "ing"),
            (0, "able"),
            (0, "ly"),
            (0, "x"),
        )
    ]
    assert [word for word in words if has_word(word) != theirs.lookup(word)] == []
