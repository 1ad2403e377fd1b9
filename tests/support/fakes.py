"""Fake secrets and people, built at run time so that no key-shaped literal is committed."""

import base64
import random
import string
import zlib
from functools import cached_property

BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase


class Fakes:
    """Each call gives a new value; the same seed gives the same values."""

    def __init__(self, seed=1):
        self.random = random.Random(seed)

    @cached_property
    def faker(self):
        from faker import Faker

        faker = Faker("en_US")
        faker.seed_instance(self.random.getrandbits(32))
        return faker

    def opaque(self, length=32, alphabet=BASE62):
        return "".join(self.random.choices(alphabet, k=length))

    def hexadecimal(self, length=32):
        return self.opaque(length, "0123456789abcdef")

    def github_token(self):
        body = self.opaque(30)
        checksum = "".join(BASE62[zlib.crc32(body.encode()) // 62**n % 62] for n in reversed(range(6)))
        return f"ghp_{body}{checksum}"

    def anthropic_key(self):
        return "-".join(["sk", "ant", "api03", self.opaque(93) + "AA"])

    def aws_key_id(self):
        return "AKIA" + self.opaque(16, string.ascii_uppercase + "234567")

    def password(self):
        """A weak one, which only its context gives away."""
        stem = self.random.choice(["walrus", "pickle", "meadow", "trumpet", "lantern", "biscuit"])
        return stem + self.opaque(2, string.digits)

    def private_key(self, *, cut_off=False):
        begin, end = (f"{'-' * 5}{word} RSA PRIVATE KEY{'-' * 5}" for word in ("BEGIN", "END"))
        body = [base64.b64encode(self.random.randbytes(48)).decode() for _ in range(5)]
        return "\n".join([begin, *body] if cut_off else [begin, *body, end])

    def person(self):
        return f"{self.faker.first_name()} {self.faker.last_name()}"

    def company(self):
        return f"{self._coined().title()} Logistics"

    def login(self):
        return self.faker.first_name()[0].lower() + self._coined()

    def email(self):
        return f"{self.login()}@{self._coined()}.io"

    def phone(self):
        return f"+1 415 7{self.opaque(2, string.digits)} {self.opaque(4, string.digits)}"

    def _coined(self):
        return "".join(self.opaque(1, "bdfklmnrstvz") + self.opaque(1, "aeiou") for _ in range(4))
