"""Each kind of private value, in the places where it turns up. `§` marks it."""

import pytest
from faker import Faker

from lessonloop.redaction.placeholders import PLACEHOLDER
from tests.support.fakes import Fakes

HIDDEN_FROM_THE_TEAM = [
    ("refund § today", "cus_" + Fakes().opaque(14)),
    ("could not connect to §:5432", "db.velora.internal"),
    ("could not connect to §:5432", "db.beacon.internal"),
    ("git push https://§/git/shop", "8b04" * 2 + "592e" * 4 + "d74a" * 2 + ".storage.cloudflare.net"),
    ("cat customers/§/orders.csv", "finexa"),
    ("cat customers/§/orders.csv", "beacon"),
    ("TENANT=§ make seed", "beacon"),
    ("TENANT=§ make seed", "harbor"),
    ("aws s3 ls s3://§-exports/", "maple"),
    ("git switch -c fix/§-invoice", "summit"),
    ("ship it to § on Monday", "684 Webb Road"),
    ("ship it to §.", "12 Park Lane, Apt 4, Salem, OR 97301"),
    ("address: §", "Lindenstraße 12, 10115 Berlin"),
    ('role "§" does not exist', "j_boer"),
    ("ldapsearch -D uid=§,ou=people", "jzhang"),
    ("built on §.", "Ashlees-MacBook-Pro.local"),
    ("§ is rewriting it", "Ashlee"),
    ("§ said that it fails", "Mark"),
    ("It is for § only.", "Bright River Logistics"),
]
WALLET = "tornado-pelican-cabin-orbit-fossil-ladder-enact-giraffe-hollow-admit-canvas-wrist".replace("-", " ")
HIDDEN_FROM_THE_MODEL = [
    ('MNEMONIC="§"', WALLET),
    ("I have this:\n§\nand it fails", WALLET),
    ("DB_PASSWORD=§", "_".join(["walrus", "meadow3"])),
    ("password = §", "_".join(["badger", "anchovy"])),
    ("the test login is admin / §", "@".join(["C0m3t", "920"])),
    ("curl https://api.telegram.org/bot§/getUpdates", f"{8_118_841_593}:AA{Fakes().opaque(33)}"),
    ("the staging password is §, as before", "harpoon"),
    ("vpn password: §", " ".join(["tamarind", "bamboo", "otter"])),
]


@pytest.mark.parametrize(("place", "value"), HIDDEN_FROM_THE_TEAM)
def test_the_team_sees_a_placeholder(redactor, place, value):
    (redacted,) = redactor.for_team([place.replace("§", value)]).texts
    assert PLACEHOLDER.sub("§", redacted) == place


@pytest.mark.parametrize(("place", "value"), HIDDEN_FROM_THE_MODEL)
def test_a_secret_of_plain_words_reaches_no_model(redactor, place, value):
    assert redactor.for_model(place.replace("§", value)) == place.replace("§", "<SECRET_1>")


@pytest.mark.parametrize(
    ("locale", "maker", "kind"),
    [
        ("en_US", "ssn", "ID"),
        ("es_ES", "nif", "ID"),
        ("fi_FI", "ssn", "ID"),
        ("it_IT", "ssn", "ID"),
        ("sv_SE", "ssn", "ID"),
        ("pt_BR", "cpf", "ID"),
        ("de_DE", "iban", "IBAN"),
    ],
)
def test_an_id_is_known_by_its_format_with_no_label_and_reaches_no_model(redactor, locale, maker, kind):
    faker = Faker(locale)
    faker.seed_instance(1)
    for _ in range(10):
        value = getattr(faker, maker)()
        assert redactor.for_model(f"it fails for {value} again") == f"it fails for <{kind}_1> again", value


def test_cards_and_phones_reach_no_model(redactor, fakes):
    text = f"{fakes.faker.credit_card_number('visa16')} or {fakes.phone()} or 138 1234 5678"
    assert redactor.for_model(text) == "<CARD_1> or <PHONE_1> or <PHONE_2>"


def test_plain_digits_need_a_word_that_says_what_they_are(redactor):
    faker = Faker("pl_PL")
    faker.seed_instance(1)
    number = faker.pesel()
    assert redactor.for_model(f"run {number} failed") == f"run {number} failed"
    assert redactor.for_model(f"{number} is her PESEL") == "<ID_1> is her PESEL"


@pytest.mark.parametrize(
    "text",
    [
        "at 2026-03-14 09:26:53, ts=1773480413, build 20260314.2, CVE-2024-12345, 6522/6522 objects",
        "--- PASS: TestWriteCommitted_BranchField/on_branch (0.01s)",
        "Tests pass. Lint has a `goconst` finding, which is recognisable.",
        "Use `transporthttp.BasicAuth` and `useragent.GoGit()` in TestEnsureAuthForService_NoHelperIsNoOp",
        "exceeded max-pack-bytes limit (1073741824 bytes)",
        "apt install curl wget make cmake unzip less tree file patch rsync screen strace",
        "see line 148, Col 5 of db.internal and host.docker.internal, with client: axios and tenant: default",
    ],
)
def test_what_only_looks_like_those_is_kept(redactor, text):
    assert redactor.for_team([text]).texts == [text]
