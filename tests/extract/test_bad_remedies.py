import pytest

from tests.support.extractor import lesson

ERROR = "error: the schema is stale in test_b"


@pytest.mark.parametrize(
    ("failed", "fix", "is_verified"),
    [
        ("git commit -m x", "make gen", True),
        ("git status", "git -C /Users/dev/shop/.worktrees/3 read-tree HEAD && make gen", True),
        ("make", "rm -rf build/schema.cache", True),
        ("git commit -m x", "rm -rf t/test_b.sh", False),
        ("make", "rm -rf src ~/.ssh && sh gen.sh", False),
        ("make", "rm -rf src && sh gen.sh", False),
        ("make", ": > schema.sh", False),
        ("make", "sudo make install", False),
        ("git commit -m x", "git reset --hard && make gen", False),
    ],
)
def test_a_harmful_remedy_is_no_verified_fix(laptop, extractor, failed, fix, is_verified):
    laptop.session().fails(failed, ERROR).runs(fix).runs(failed).save()
    extractor.lessons["schema is stale"] = lesson("Renew the schema.", destination="known-case")
    laptop.extract()
    found = [(one.provenance.trust, bool(one.trigger.fix)) for one in laptop.proposals]
    assert found == [("verified", True)] * is_verified
