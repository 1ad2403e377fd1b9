import pytest

NAME_PLACES = [
    "§ said the Celery job needs --no-cache.",
    "This is the bug § hit with Django 4.2.1.",
    "Author: §\n    Fix the retry",
    '{"full_name": "§", "plan": "enterprise"}',
    "* 1f43a68 - Tighten the header (3 days ago) <§>",
]
HOME_PLACES = [
    'File "/home/§/src/app.py", line 12',
    "C:\\Users\\§\\repos\\new",
    '{"cwd": "C:\\\\Users\\\\§\\\\temp"}',
    "~/.claude/projects/-Users-§-code-shop",
    "%2FUsers%2F§%2Fshop",
    "§@devbox:~$ git status",
]
LOGIN_PLACES = ["cc @§ for this", "# TODO(§): drop this", "ssh §@bastion", "assignee: §"]
TECHNICAL = [
    "Jenkins runs Django tests, then Celery publishes to Kafka and Redis.",
    "Ask Sentry for the status, since Hugo said that Jasmine was ready.",
    "Hey Claude, use the Levenshtein distance. Mark the test as flaky.",
    "uv run pytest -k 'not slow' tests/Orders/test_cart.py && ./scripts/Deploy.sh --env staging",
    "@dataclass\nclass Token: ...\nimport x from '@angular/core'",
    "Listening on 127.0.0.1:8080, 10.0.0.7 and ::1; opencv-python==4.10.0.84 at ts=1773480413",
    "Pay with 4242 4242 4242 4242 in tests.",
]


@pytest.mark.parametrize("place", NAME_PLACES)
def test_a_person_is_hidden(redactor, fakes, place):
    assert redactor.for_team([place.replace("§", fakes.person())]).texts == [place.replace("§", "<WORD_1>")]


@pytest.mark.parametrize("place", HOME_PLACES)
@pytest.mark.parametrize("prefix", ["n", "r"])
def test_a_home_folder_loses_its_name_before_any_model_sees_it(redactor, fakes, place, prefix):
    assert redactor.for_model(place.replace("§", prefix + fakes.login())) == place.replace("§", "<USER_1>")


def test_a_home_folder_named_like_a_word_is_hidden_there_alone(redactor):
    assert redactor.for_model("mark it in /Users/mark/notes") == "mark it in /Users/<USER_1>/notes"


@pytest.mark.parametrize("place", LOGIN_PLACES)
def test_an_account_name_is_hidden(redactor, fakes, place):
    assert redactor.for_team([place.replace("§", fakes.login())]).texts == [place.replace("§", "<USER_1>")]


def test_numbers_that_point_to_somebody_are_hidden(redactor, fakes):
    faker = fakes.faker
    text = (
        f"{fakes.phone()}, {faker.credit_card_number('visa16')}, {faker.iban()}, from {faker.ipv4_public()}"
    )
    assert redactor.for_team([text]).texts == ["<PHONE_1>, <CARD_1>, <IBAN_1>, from <IP_1>"]


def test_an_extension_does_not_hide_that_a_number_is_a_phone(redactor, fakes):
    assert redactor.for_team([f"{fakes.phone()}x12"]).texts == ["<PHONE_1>x12"]


@pytest.mark.parametrize("text", TECHNICAL)
def test_technical_text_is_kept(redactor, text):
    assert redactor.for_team([text]).texts == [text]


def test_a_name_found_in_one_field_is_hidden_in_all_with_one_placeholder(redactor, fakes):
    person, company = fakes.person(), fakes.company()
    fields = [
        f"{person} said that our customer {company} is stuck.",
        f"git switch fix-{company.split()[0].lower()}-export",
        f"So {person.split()[0]} was right.",
    ]
    assert redactor.for_team(fields).texts == [
        "<WORD_1> said that our customer <ORG_1> is stuck.",
        "git switch fix-<ORG_1>-export",
        "So <WORD_1> was right.",
    ]


def test_a_namesake_of_a_tool_is_hidden_only_where_a_person_is_meant(redactor):
    assert redactor.for_team(["Thanks Hugo, that worked.", "Hugo builds the docs."]).texts == [
        "Thanks <WORD_1>, that worked.",
        "Hugo builds the docs.",
    ]


def test_a_name_typed_in_lower_case_is_hidden(redactor, fakes):
    assert redactor.for_team([f"ping {fakes.faker.first_name().lower()} if it fails"]).texts == [
        "ping <WORD_1> if it fails"
    ]


@pytest.mark.parametrize("address", ["orders-7fc6@customer.test", "mark@example.com", "o'neil@example.org"])
def test_an_address_on_a_reserved_domain_is_hidden_unless_it_is_a_role(redactor, address):
    assert redactor.for_model(f"'{address}', support@example.com") == "'<EMAIL_1>', support@example.com"


def test_a_fixtures_textbook_address_is_hidden_but_is_no_leak(redactor):
    assert redactor.for_model("alice@example.com") == "<EMAIL_1>"
    assert redactor.leaks("alice@example.com") == []


def test_a_short_name_is_not_sought_inside_a_commits_hash(redactor):
    assert redactor.for_team(["Thanks Abe, see abe0eb9."]).texts == ["Thanks <WORD_1>, see abe0eb9."]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Our customer § needs SSO.", ["Oracle"]),
        ("§ is our biggest customer, so ask first.", ["Target"]),
        ("Test it for customers like § and §.", ["Box", "Slack"]),
        ("The § tenant needs a backfill.", ["Harbor"]),
        ("The tenant § is on the old plan.", ["harbor"]),
        (
            "The Stripe customer id is in the customer table, and each tenant User has the Azure tenant id.",
            [],
        ),
    ],
)
def test_a_customer_named_like_a_word_or_a_product_is_known_by_the_sentence(redactor, text, names):
    expected = text.replace("§", "{}").format("<ORG_1>", "<ORG_2>")
    assert redactor.for_team([text.replace("§", "{}").format(*names)]).texts == [expected]
