"""How a repository words its titles and commit messages: from its setting, its checks or its history."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lessonloop.core.git import Git, is_machine
from lessonloop.core.repo import Repo
from lessonloop.hosts.title_rules import TitleRules, read_title_rules

HISTORY = 100
"""How many of the default branch's commits are looked at."""

_RECENT, _FEWEST = 30, 3
_LONGEST = 250
_NUMBER = len(" (#99999)")
"""What a squash merge adds to a title."""

# `chore` comes first, since it starts no release.
_TYPES = ("chore", "docs", "doc", "misc", "maint", "dev", "build", "ci")
_SCOPES = ("lessons", "lessonloop", "claude", "agents", "ai", "docs", "repo", "root", "tooling", "dev")
_KNOWN_TYPES = {*_TYPES, "feat", "feature", "fix", "test", "refactor", "perf", "style", "revert"}
_TYPED = re.compile(r"(?P<type>[\w./-]+)(?:\((?P<scope>[^)]+)\))?!?: (?P<subject>.+)")
_TAGGED = re.compile(r"\[[\w ./-]+\]:? (?P<subject>.+)")
_EMOJI = re.compile(r"(?::\w+:|[\u2190-\U0001faff]+) ?(?P<subject>.+)")
_TICKET = re.compile(r"\W?[A-Z][A-Z0-9]+-\d+\b")
_CONVENTIONAL = re.compile(rf"(?i)({'|'.join(sorted(_KNOWN_TYPES))})(\(.*\))?!?: ")
_CAPITAL, _LOWER_CASE = re.compile("[A-Z]"), re.compile("[a-z]")
_BODY = "Proposed and reviewed with lessonloop."


@dataclass(frozen=True)
class Convention:
    """Words a subject such as "Add use-cents" as the repository would."""

    template: str
    """The title, with `{subject}` for lower case or `{Subject}` for a capital."""
    source: str
    """Where it was learnt, for a person to read."""
    room: int = _LONGEST
    """How long the subject may be."""
    body: str = ""
    falls_short: bool = False
    """Whether the repository wants something that only a person can supply, such as a ticket."""

    def title(self, subject: str) -> str:
        short = _shortened(subject, self.room)
        return self.template.replace("{subject}", short.lower()).replace("{Subject}", short)

    def message(self, subject: str) -> str:
        return f"{self.title(subject)}\n\n{self.body}".strip() + "\n"


def convention_of(repo: Repo, commit: str) -> Convention:
    """The convention on the default branch, whose head is `commit`."""
    rules = read_title_rules(repo.git, commit)
    template, _, body = repo.snapshot(commit).config.propose.title.strip().partition("\n")
    source, falls_short = "`propose.title`", False
    if not template:
        history = _titles_in_history(repo.git, commit)
        template, falls_short = _learn(rules, history)
        source = ", ".join(rules.sources) or "the history"
    frame = len(template) - len("{subject}")
    room = min((rules.longest or _LONGEST) - frame, rules.longest_subject or _LONGEST) - _NUMBER
    return Convention(template, source, room, body.strip() or _BODY * rules.needs_body, falls_short)


def _titles_in_history(git: Git, commit: str) -> list[str]:
    """People's recent titles. GitHub's merge commit has its pull request's title as its body."""
    titles = []
    options = ("-z", "--no-show-signature", "--first-parent", f"-{HISTORY}", "--format=%ae%n%s%n%b")
    for entry in git.entries("log", *options, commit, "--"):
        author, title, body = entry.split("\n", 2)
        if title.startswith("Merge "):
            title = body.partition("\n")[0] if title.startswith("Merge pull request ") else ""
        if title and not is_machine(author) and not title.startswith("Revert "):
            titles.append(title)
    return titles


def _learn(rules: TitleRules, history: list[str]) -> tuple[str, bool]:
    """The first template that meets most of the repository's patterns, and whether it falls short."""
    recent = history[:_RECENT]
    habits = [one for one in rules.scripts_patterns if _most(recent, one)]
    patterns = [
        *rules.patterns,
        *(one for one in rules.scripts_patterns if one in habits or _names_types(one)),
    ]

    def unmet(template: str) -> list[re.Pattern[str]]:
        title = Convention(template, "").title("Add use-cents")
        subject = title.rpartition(": ")[2]
        return [
            *(one for one in patterns if not one.search(title)),
            *(one for one in rules.subject_patterns if not one.search(subject)),
        ]

    best = min(_templates(rules, history, _words_in(patterns)), key=lambda one: len(unmet(one)))
    is_refused = any(one in habits or one not in rules.scripts_patterns for one in unmet(best))
    return best, is_refused or (not rules.sources and _most(recent, _TICKET))


def _templates(rules: TitleRules, history: list[str], words: list[str]) -> Iterator[str]:
    """The templates that the rules allow, the likeliest first. `words` may serve as types and scopes."""
    recent, typed = history[:_RECENT], list(filter(None, map(_TYPED.match, history)))
    with_a_type = _cased(
        _typed_prefixes(rules, typed, words),
        rules.capital if rules.capital is not None else _most([one["subject"] for one in typed], _CAPITAL),
    )
    others = _cased(
        [_untyped_prefix(recent), "", *(f"[{word}] " for word in _preferred(words, _TYPES))],
        rules.capital
        if rules.capital is not None
        else not _most(list(map(_subject_of, recent)), _LOWER_CASE),
    )
    if rules.typed:
        templates = with_a_type
    else:
        templates = with_a_type + others if _most(recent, _CONVENTIONAL) else others + with_a_type
    return (template + stop for stop in (["."] if rules.full_stop else ["", "."]) for template in templates)


def _cased(prefixes: Iterable[str], capital: bool) -> list[str]:
    cases = ("{Subject}", "{subject}") if capital else ("{subject}", "{Subject}")
    return [prefix + case for prefix in prefixes for case in cases]


def _subject_of(title: str) -> str:
    found = _TYPED.match(title) or _TAGGED.match(title) or _EMOJI.match(title)
    return found["subject"] if found else title


def _typed_prefixes(rules: TitleRules, typed: list[re.Match[str]], words: list[str]) -> Iterator[str]:
    # What the team writes for other housekeeping suits a lesson better than what it writes for a feature.
    chores = [one for one in typed if one["type"].lower() in _TYPES]
    used_types = _preferred(_by_use(chores, "type"), _TYPES)
    types = (
        _preferred(rules.types, _TYPES) if rules.types else [*used_types, *_TYPES, *_preferred(words, _TYPES)]
    )
    used_scopes = _by_use(chores, "scope") + _by_use(typed, "scope")
    allowed = [one for one in used_scopes if not rules.scopes or one in rules.scopes] + (rules.scopes or [])
    scopes = _preferred([*([rules.own_scope] if rules.scopes is None else []), *allowed, *words], _SCOPES)
    scoped = [f"({scope})" for scope in dict.fromkeys(scopes or [rules.own_scope])]
    # A scope that no check demands can only get a title refused, unless it is a habit that nothing checks.
    is_habit = not rules.sources and len(typed) >= _FEWEST and all(one["scope"] for one in typed[:_RECENT])
    for scope in scoped if rules.needs_scope or is_habit else ["", *scoped]:
        yield from (f"{kind}{scope}: " for kind in dict.fromkeys(types))


def _untyped_prefix(recent: list[str]) -> str:
    """The prefix of a history that names areas, as in `net/http: …` or `[docs] …`, or uses emoji."""
    if _most(recent, _TICKET):
        return ""
    if _most(recent, _EMOJI):
        return ":memo: " if _most(recent, re.compile(r":\w+:")) else "📝 "
    return "[lessons] " if _most(recent, _TAGGED) else "lessons: " if _most(recent, _TYPED) else ""


def _most(titles: list[str], start: re.Pattern[str]) -> bool:
    return len(titles) >= _FEWEST and 2 * sum(bool(start.match(one)) for one in titles) > len(titles)


def _by_use(titles: list[re.Match[str]], part: str) -> list[str]:
    return [word for word, _ in Counter(one[part] for one in titles if one[part]).most_common()]


def _preferred(words: list[str], first: tuple[str, ...]) -> list[str]:
    """`words` in their order, except that those in `first` go first."""
    return sorted(words, key=lambda word: (*first, word.lower()).index(word.lower()))


def _words_in(patterns: list[re.Pattern[str]]) -> list[str]:
    """The words that patterns offer, which may be types or scopes."""
    words = (word for one in patterns for word in re.findall(r"(?<![\\\w-])[A-Za-z]{2}[\w-]*", one.pattern))
    return list(dict.fromkeys(words))[:40]


def _names_types(pattern: re.Pattern[str]) -> bool:
    return len(_KNOWN_TYPES & {word.lower() for word in _words_in([pattern])}) > 1


def _shortened(subject: str, room: int) -> str:
    """Cut between words, which an id's hyphens also part. The branch's name keeps the whole id."""
    if len(subject) > room:
        subject = subject.partition(",")[0]
    if len(subject) <= room:
        return subject
    return re.sub(r"[ -][^ -]*\Z", "", subject[: max(room, 8) + 1])
