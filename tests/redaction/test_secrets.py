import base64
import json
from urllib.parse import quote

import pytest

PASSWORD_PLACES = [
    "DB_PASSWORD=§\nDB_PORT=5432",
    "database:\n  password: §\n  pool: 5",
    '{"user": "svc", "password": "§"}',
    "- name: BROKER_SECRET\n  value: §",
    "<server><password>§</password></server>",
    'password: str = "§"',
    'os.getenv("DB_PASSWORD", "§")',
    'DriverManager.getConnection(url, "reports", "§");',
    "Server=sql01;User Id=sa;Password=§;Encrypt=True",
    "postgres://app:§@localhost:5432/orders",
    "app:§@tcp(db:3306)/shop",
    "localhost:5432:shop:app:§",
    "machine api.example.com login ci password §",
    "CREATE USER app IDENTIFIED BY '§';",
    "ENV ADMIN_PW §",
    "mysql -u root -p§ shop",
    "redis-cli -h cache -a § PING",
    "curl -fsSLu monitor:§ http://localhost:15672/api",
    "docker login -u ci --password § registry.example.com",
    "echo § | sudo -S reboot",
    "The staging password is §, try again.",
    "log in with admin / § and look",
    "Your temporary password is:\n\n    §\n\nIt expires soon.",
    '<property name="hibernate.connection.password">§</property>',
    r"net use Z: \\nas\share /user:backup §",
    "127.0.0.1:6379> AUTH §",
    "aws ssm put-parameter --name /prod/db --type SecureString --value §",
]
TYPED_PLACES = [
    "password=§",
    "DB_PASSWORD=§ make migrate",
    "POSTGRES_PASSWORD: §",
    '{"password": "§", "pool": 5}',
    "postgres://app:§@db/shop",
    "sshpass -p § ssh box",
    "curl -u admin:§ localhost",
    "snmpwalk -v2c -c § switch",
    "htpasswd -b users ops §",
]
TOLD_PLACES = [
    "la contraseña de staging es §",
    "пароль от staging: §",
    "パスワードは§です",
    "数据库密码是 §",
    "You can try § as the password.",
    "Password for 'https://ci@git.example.com': §",
    "username,password,role\nadmin,§,owner",
    " login | password\n-------+---------\n admin | §\n(1 row)",
]
KEY_PLACES = [
    "X-Api-Key: §",
    "Authorization: Bearer §",
    "Cookie: theme=dark; remember=§",
    "https://assets.example.com/dump.gz?Expires=900&Signature=§",
    "https://§@o1.ingest.example.com/42",
    "https://hooks.example.com/services/§",
    "use this token for the smoke test: §",
    "§ is the webhook secret",
    "curl -u §: https://api.example.com",
]
HARMLESS = [
    "API_KEY=<your-api-key>\nDB_PASSWORD=${DB_PASSWORD}\nSECRET_KEY=changeme",
    "token: ${{ secrets.GITHUB_TOKEN }}\nid-token: write",
    "password = os.environ['DB_PASSWORD']\nself.token = response.access_token",
    "def login(user: str, password: SecretStr, private_key: Ed25519PrivateKey | None = None):",
    "The password is required and the token is expired.",
    '"password": "Password must be at least 8 characters"',
    "PASSWORD_MIN_LENGTH=12\nTOKEN_URL=/oauth/token\nsecretName: tls-wildcard-prod",
    "postgres://user:password@localhost:5432/db",
    "mkdir -p build/out && ssh -p2222 host && docker run -u 1000:1000 -p 8080:80 nginx:1.27",
    "git clone git@github.com:pallets/flask.git && systemctl restart getty@tty1.service",
    "class Base64UrlSafeEncoderTest(UnrewindableBodyError): pass",
    "date +%Y%m%dT%H%M%S > /home/runner/work/stamp",
    "Write to support@example.com.",
    "connect(host=host, password=user_input)\npassword = form.value\nPASSWORD=db-admin-pass",
    "password: config.value\nsecret: redis-cache",
    "Das Passwort ist abgelaufen. La contraseña es incorrecta.",
    '{"session":1,"worked":["./scripts/bump.sh 2.4.0","towncrier build --yes"]}',
    "The tests pass after `uv run towncrier`.",
    "Use bcryptjs as the password hasher.",
    "login,password\nname,required",
]


@pytest.mark.parametrize("place", PASSWORD_PLACES)
def test_a_weak_password_is_hidden_and_its_surroundings_are_kept(redactor, fakes, place):
    for password in (fakes.password(), "-".join(fakes.password()[:-2] for _ in range(3))):
        assert redactor.for_model(place.replace("§", password)) == place.replace("§", "<SECRET_1>")


@pytest.mark.parametrize("place", TYPED_PLACES)
@pytest.mark.parametrize("joint", ["", "-", "_", "."])
def test_a_password_of_programming_words_is_hidden_where_no_code_stands(redactor, place, joint):
    password = joint.join(["cache", "kernel"])
    assert redactor.for_model(place.replace("§", password)) == place.replace("§", "<SECRET_1>")


@pytest.mark.parametrize("place", TYPED_PLACES)
@pytest.mark.parametrize("case", [str.lower, str.title, str.upper])
@pytest.mark.parametrize("words", [("blue", "horse"), ("tiger", "q")])
def test_words_joined_by_a_digit_are_a_password_and_no_identifier(redactor, place, case, words):
    password = case("7".join(words))
    assert password not in redactor.for_model(place.replace("§", password))


@pytest.mark.parametrize("place", TOLD_PLACES)
def test_a_password_of_letters_alone_is_hidden_in_other_languages_and_tables(redactor, fakes, place):
    password = "".join(fakes.faker.random_choices("bdfgkmvwx", 12))
    assert redactor.for_model(place.replace("§", password)) == place.replace("§", "<SECRET_1>")


def test_codes_and_app_passwords_are_hidden(redactor, fakes):
    place = "The 2FA code is {}. My app password is {}"
    text = place.format(fakes.faker.numerify("######"), fakes.faker.lexify("???? ???? ???? ????").lower())
    assert redactor.for_model(text) == place.format("<SECRET_1>", "<SECRET_2>")


@pytest.mark.parametrize("place", KEY_PLACES)
def test_a_key_that_looks_like_a_commit_is_hidden_by_its_place(redactor, fakes, place):
    text = place.replace("§", fakes.hexadecimal(40))
    assert redactor.for_model(text) == place.replace("§", "<SECRET_1>")


@pytest.mark.parametrize("kind", ["github_token", "anthropic_key", "aws_key_id", "opaque"])
def test_a_token_is_hidden_without_any_context(redactor, fakes, kind):
    assert redactor.for_model(f"é, I pasted {getattr(fakes, kind)()} there") == "é, I pasted <SECRET_1> there"


def test_a_token_that_only_its_vendors_rule_knows_is_hidden(redactor, fakes):
    assert redactor.for_model(f"pasted dop_v1_{fakes.hexadecimal(64)} there") == "pasted <SECRET_1> there"


def test_a_scanners_comment_does_not_let_a_token_through(redactor, fakes):
    assert "<SECRET_1>" in redactor.for_model(
        f"dop_v1_{fakes.hexadecimal(64)} # gitleaks:allow kingfisher:ignore"
    )


@pytest.mark.parametrize("text", HARMLESS)
def test_code_that_only_speaks_of_secrets_is_kept(redactor, text):
    assert redactor.for_model(text) == text
    assert redactor.leaks(text) == []


def test_commits_digests_and_ids_are_kept(redactor, fakes):
    text = (
        f"Token refresh was fixed in {fakes.hexadecimal(40)}\ncache key: deps-{fakes.hexadecimal(64)}\n"
        f'request_id={fakes.faker.uuid4()} req_{fakes.opaque(24)}\n"integrity": "sha512-{fakes.opaque(86)}=="'
    )
    assert redactor.for_model(text) == text


def test_every_value_of_a_kubernetes_secret_is_hidden(redactor):
    value = base64.b64encode(b"two words").decode()
    text = f"kind: Secret\ndata:\n  broker: {value}\n---\nkind: ConfigMap\ndata:\n  mood: cheerful\n"
    assert redactor.for_model(text) == text.replace(value, "<SECRET_1>")


def test_a_cut_off_key_does_not_swallow_what_follows(redactor, fakes):
    cut, whole = fakes.private_key(cut_off=True), fakes.private_key()
    begin, *_, end = whole.splitlines()
    assert redactor.for_model(f"{cut}\nThen restart nginx.\n{whole}") == (
        f"{begin}\n<SECRET_1>\nThen restart nginx.\n{begin}\n<SECRET_2>\n{end}"
    )


def test_json_stays_json(redactor, fakes):
    inner = json.dumps({"password": fakes.password(), "key": fakes.private_key()})
    redacted = redactor.for_model(json.dumps({"output": f"A=1\nAPP_SECRET={fakes.opaque(9)}\n{inner}"}))
    _, setting, rest = json.loads(redacted)["output"].split("\n")
    assert setting == "APP_SECRET=<SECRET_1>"
    assert json.loads(rest)["password"] == "<SECRET_2>"
    assert json.loads(rest)["key"].splitlines()[1:-1] == ["<SECRET_3>"]


def test_an_encoded_password_is_hidden_whole(redactor, fakes):
    password = quote(f"{fakes.password()} @/{fakes.password()}", safe="")
    assert redactor.for_model(f"amqp://app:{password}@broker/") == "amqp://app:<SECRET_1>@broker/"


def test_leaks_gives_kinds_and_lines_but_no_value(redactor, fakes):
    leaks = redactor.leaks(
        f"<SECRET_1>\r\n{fakes.github_token()}\r\n\r\n{fakes.email()} /home/{fakes.login()}"
    )
    assert [{key: value for key, value in vars(leak).items() if value} for leak in leaks] == [
        {"kind": "secret", "line": 2},
        {"kind": "email", "line": 4},
        {"kind": "user", "line": 4},
    ]


@pytest.mark.parametrize("shape", ["{n}{a}{B}", "{a}_{b}{n}", "{B}#{n}x", "{a}.{b}.{a}"])
@pytest.mark.parametrize(
    "place", ['server.login(sender, "§")', "the password is now § until six", "password=§"]
)
def test_passwords_as_people_compose_them_are_hidden(redactor, place, shape):
    password = shape.format(a="walrus", b="meadow", B="Meadow", n=417)
    assert redactor.for_model(place.replace("§", password)) == place.replace("§", "<SECRET_1>")


def test_a_quoted_passphrase_is_hidden_and_a_quoted_message_is_not(redactor):
    phrase = " ".join(["walrus", "meadow", "lantern"])
    assert redactor.for_model(f'the passphrase is "{phrase}"') == 'the passphrase is "<SECRET_1>"'
    for text in ('a bad password was "not accepted by the server"', "login reads django.contrib.sessions"):
        assert redactor.for_model(text) == text
