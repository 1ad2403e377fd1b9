"""How a repository words its titles and commit messages: from its setting, its checks or its history."""

import re
from collections import Counter
from collections.abc import Iterator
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
_EMOJI = re.compile(r"(?:(?P<code>:\w+:)|[\u2190-\U0001faff]+) ?(?P<subject>.+)")
_TICKET = re.compile(r"\W?[A-Z][A-Z0-9]+-\d+\b")
_FORMS = (_TYPED, _TAGGED, _EMOJI)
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
    # A pattern that all of the history breaks is new, or stands for what is forbidden.
    doubted = [one for one in rules.patterns if len(recent) >= _FEWEST and not any(map(one.search, recent))]

    def met(template: str) -> tuple[int, int]:
        title = Convention(template, "").title("Add use-cents")
        subject = title.rpartition(": ")[2]
        return (
            sum(bool(one.search(title)) for one in rules.patterns if one not in doubted)
            + sum(bool(one.search(subject)) for one in rules.subject_patterns),
            sum(bool(one.search(title)) for one in doubted if _names_types(one)),
        )

    best = max(_templates(rules, history), key=met)
    title = Convention(best, "").title("Add use-cents")
    unmet = [one for one in rules.patterns if not one.search(title) and _most(recent, one)]
    return best, bool(unmet) or (not rules.sources and _most(recent, _TICKET))


def _templates(rules: TitleRules, history: list[str]) -> Iterator[str]:
    """The templates that the rules allow, those most like the history first."""
    recent = history[:_RECENT]
    matches = [next(filter(None, (form.match(one) for form in _FORMS)), None) for one in recent]
    subjects = [found["subject"] if found else title for found, title in zip(matches, recent, strict=True)]
    typed = [found for found in map(_TYPED.match, history) if found]
    is_typed = rules.typed or _most(recent, _CONVENTIONAL)
    if is_typed:
        subjects = [found["subject"] for found in typed[:_RECENT]]
    capital = rules.capital
    if capital is None:
        capital = _most(subjects, _CAPITAL) if is_typed else not _most(subjects, _LOWER_CASE)
    cases = ["{Subject}", "{subject}"][:: 1 if capital else -1]
    prefixes = [*([] if is_typed else [_untyped_prefix(recent)]), *_typed_prefixes(rules, typed)]
    words = _words_in(rules.patterns)
    prefixes += [] if rules.typed else ["", *(f"[{word}] " for word in (*_TYPES, *words))]
    for stop in (".",) if rules.full_stop else ("", "."):
        yield from (f"{prefix}{case}{stop}" for prefix in prefixes for case in cases)


def _typed_prefixes(rules: TitleRules, typed: list[re.Match[str]]) -> Iterator[str]:
    used_types = _by_use([found["type"] for found in typed])
    # The scope of other housekeeping suits a lesson better than that of a feature.
    chores = [found for found in typed if found["type"].lower() in _TYPES]
    used_scopes = _by_use([found["scope"] for found in chores]) + _by_use([one["scope"] for one in typed])
    words = _words_in(rules.patterns)
    types = _preferred(rules.types or used_types, _TYPES) if rules.types is not None else []
    types = types or [*(one for one in _preferred(used_types, _TYPES) if one.lower() in _TYPES), *_TYPES]
    types += [] if rules.types else _preferred(words, _TYPES)
    allowed = [*(one for one in used_scopes if one in (rules.scopes or [one])), *(rules.scopes or [])]
    scopes = _preferred([*([_SCOPES[0]] if rules.scopes is None else []), *allowed, *words], _SCOPES)
    always_scoped = len(typed) >= _FEWEST and all(found["scope"] for found in typed[:_RECENT])
    scoped = [f"({scope})" for scope in scopes or _SCOPES[:1]]
    # Where scopes are optional and their list is unknown, none is safest.
    is_habit = always_scoped and not rules.sources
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


def _by_use(words: list[str | None]) -> list[str]:
    return [word for word, _ in Counter(filter(None, words)).most_common()]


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
