import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core import shipped, yamlfile
from lessonloop.core.config import Config, Propose, read_config
from lessonloop.core.errors import BadFile, NewerFormat


def config(text):
    return read_config("config.yaml", text if isinstance(text, bytes) else text.encode())


def test_the_shipped_settings_name_every_setting_with_its_default():
    text = shipped.read("extractor/config.yaml").decode()
    assert config(text) == config("") == Config()
    written = yamlfile.decode("config.yaml", text, dict[str, object])
    assert set(written) == set(Config.__struct_fields__)
    for section in msgspec.structs.fields(Config)[2:]:
        assert set(written[section.name]) == set(section.type.__struct_fields__)


def test_a_file_as_people_save_it_reads_as_a_clean_one():
    saved = "\ufeffGate:\r\n  Strict: Yes\r\n  related-cases: '7'\r\nMODELS: {backend: SDK}\r\nshare:\r\n"
    assert config(saved) == config("gate: {strict: true, related_cases: 7}\nmodels: {backend: sdk}")


def test_text_stays_text_and_one_item_is_a_list():
    settings = config("redaction: {private_names: [no, on, 1.10, Müller]}\npropose: {rota: octo}")
    assert settings.redaction.private_names == ("no", "on", "1.10", "Müller")
    assert settings.propose.rota == ("octo",)


BOMB = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gate:\n  strikt: true", r"config.yaml:2: unknown key `strikt`. Did you mean `strict`\?"),
        ("\nmodels:\n  backend: skd", r":3: unknown value `skd`. Did you mean `sdk`\?"),
        ("budget:\n  run: 1\n  week: lots", ":3: `budget.week`: Expected `float`"),
        ("extract: {proposals_per_day: 4}", "<= 3"),
        ("gate: {}\ngate: {}", ":2: `gate` is given twice"),
        ("gate:\n\tstrict: true", ":2: not YAML"),
        ("models:\n  backend:\xa0sdk\n  agent: a", "Line 2 has a no-break space"),
        ("```yaml\ngate: {}\n```", "Line 1 has a code fence"),
        ("- " * 100, "nested more than 24"),
        ("[" * 100_000, "exceeded"),
        ("a: &a [*a]", "nested more than 24"),
        (BOMB, "more than 20,000 values"),
        ("#" * 300_000, "over the limit of 256 KB"),
        ("gate: {setup: é}".encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_mistake_gets_its_file_line_and_remedy(text, message):
    with pytest.raises(BadFile, match=message):
        config(text)


def test_a_newer_format_is_refused_as_such():
    with pytest.raises(NewerFormat, match="Upgrade"):
        config("format: 2\nnew_section: {}")


@given(st.lists(st.text(st.characters(codec="utf-8"))))
def test_what_is_written_reads_back(names):
    value = Config(propose=Propose(rota=tuple(names)))
    assert config(yamlfile.encode(value)) == value


@given(
    st.lists(
        st.sampled_from([*"\n:-[]{},'\"#|?\0", "  ", ": ", "gate", "strict", "&a ", "*a", "format", "3"])
    )
)
def test_any_text_is_read_or_refused_clearly(parts):
    try:
        outcome = config("".join(parts))
    except (BadFile, NewerFormat) as refusal:
        outcome = refusal
    assert isinstance(outcome, Config) or str(outcome).startswith("config.yaml")
