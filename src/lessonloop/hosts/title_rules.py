"""What a repository's checks demand of a title: commitlint, title-check workflows and their like.

Their settings are read as text. Many are JavaScript, and a job that can push must run none of it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from lessonloop.core.git import Git

_MAX_BYTES = 1 << 20
_COMMITLINT = re.compile(r"(\.config/)?(\.?commitlintrc|commitlint\.config)(\.\w+)?")
_WORKFLOW = re.compile(r"\.github/workflows/(?!lessonloop-)[^/]+\.ya?ml")
_OTHER_TOOLS = {
    # By file, what shows that a tool which wants Conventional Commits is in use.
    ".pre-commit-config.yaml": r"conventional-pre-commit|id: commitizen",
    "pyproject.toml": r"(?m)^\[tool\.commitizen\]",
    ".cz.toml": r"commitizen",
    "cog.toml": r"",
    "committed.toml": r"style\s*=\s*.conventional",
    ".gitlint": r"(?m)^contrib\s*=.*(conventional-commits|CT1)",
}
_SEMANTIC_APP = (".github/semantic.yml", ".github/semantic.yaml")
_TITLE_CHECKER = ".github/pr-title-checker-config.json"
_PRESETS = {"config-conventional": 100, "config-angular": 72}
"""The longest title that each allows. Both forbid a capital after the type."""

_CASES = ("lower-case", "sentence-case")
_STRING = r"""'[^'\n]*'|"(?:[^"\\\n]|\\.)*"|`[^`]*`"""
_RULE = re.compile(
    r"""["'](?P<name>[a-z]+(?:-[a-z]+)+)["']\s*:\s*(?:(?:async\s*)?\(\w*\)\s*=>\s*)?\[\s*(?P<level>[^,\]]+)"""
    r"""(?:,\s*["'](?P<when>always|never)["']\s*(?:,\s*(?P<value>\[[^\]]*\]|[^\]]*))?)?"""
)
_ANCHORED = re.compile(r"""'(\^[^'\n]+)'|"(\^[^"\n]+)"|=~ +(\^(?:\\ |\S|(?<=:) (?!\]\]))+)|/(\^.+)/""")
_POSIX_CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "lower": "a-z", "upper": "A-Z", "digit": "0-9"}
_POSIX_CLASSES |= {"space": r"\s", "blank": r" \t", "print": " -~"}


@dataclass
class TitleRules:
    sources: list[str] = field(default_factory=list)
    """The files that demand something."""
    typed: bool = False
    """Whether a title must be `type: subject`."""
    types: list[str] | None = None
    """The allowed types. None where any will do, and empty where they are computed, and so unknown."""
    scopes: list[str] | None = None
    """The allowed scopes, in the same way."""
    needs_scope: bool = False
    own_scope: str = "lessons"
    """The scope to use where any will do."""
    capital: bool | None = None
    """Whether the subject starts with one; None where either will do."""
    full_stop: bool = False
    needs_body: bool = False
    longest: int | None = None
    longest_subject: int | None = None
    patterns: list[re.Pattern[str]] = field(default_factory=list)
    """What a title must match."""
    scripts_patterns: list[re.Pattern[str]] = field(default_factory=list)
    """What a workflow's own script matches a title against. One may as well stand for what is forbidden."""
    subject_patterns: list[re.Pattern[str]] = field(default_factory=list)

    def allow_types(self, types: list[str]) -> None:
        self.typed, self.types = True, _common(self.types, types)

    def allow_scopes(self, scopes: list[str]) -> None:
        self.scopes = _common(self.scopes, scopes)

    def limit(self, longest: int) -> None:
        self.longest = min(longest, self.longest or longest)


def read_title_rules(git: Git, commit: str) -> TitleRules:
    listed = git.entries("ls-tree", "-z", "--name-only", "--full-tree", commit)
    tops = [path for path in listed if _COMMITLINT.fullmatch(path) or path in _OTHER_TOOLS]
    blobs = git.blobs(commit, [*tops, "package.json", ".github", ".config"])
    wanted = {path: blob for path, blob in blobs.items() if blob.size < _MAX_BYTES and _is_read(path)}
    rules = TitleRules()
    for path, content in git.read(wanted).items():
        before = repr(rules)
        # A file that its own tool could not read demands nothing.
        with suppress(yaml.YAMLError, ValueError, TypeError, AttributeError, RecursionError):
            _read(rules, path, content.decode(errors="replace"))
        if repr(rules) != before:
            rules.sources.append(path)
    return rules


def _is_read(path: str) -> bool:
    named = path in ("package.json", _TITLE_CHECKER, *_SEMANTIC_APP, *_OTHER_TOOLS)
    return named or bool(_COMMITLINT.fullmatch(path.removeprefix(".github/")) or _WORKFLOW.fullmatch(path))


def _read(rules: TitleRules, path: str, text: str) -> None:
    if path in _OTHER_TOOLS:
        rules.typed |= bool(re.search(_OTHER_TOOLS[path], text))
        if path == ".gitlint":
            found = re.search(r"(?m)^\[title-max-length\]\s+line-length\s*=\s*(\d+)", text)
            rules.limit(int(found[1]) if found else 72)
    elif path == "package.json":
        _read_commitlint(rules, json.dumps(json.loads(text).get("commitlint", {})))
    elif path in _SEMANTIC_APP:
        rules.typed = True
        _read_options(rules, yaml.safe_load(text) or {})
    elif path == _TITLE_CHECKER:
        checks = json.loads(text).get("CHECKS", {})
        choices = [f"^{re.escape(prefix)}" for prefix in checks.get("prefixes", [])] + [checks.get("regexp")]
        rules.patterns += _compiled("|".join(filter(None, choices)))
    elif _WORKFLOW.fullmatch(path):
        _read_workflow(rules, text)
    elif path.endswith(("js", "ts")):
        _read_commitlint(rules, re.sub(rf"(?s)({_STRING})|//[^\n]*|/\*.*?\*/", r"\1", text))
    else:
        _read_commitlint(rules, json.dumps(yaml.safe_load(text.expandtabs())))


def _read_commitlint(rules: TitleRules, text: str) -> None:
    found = {rule["name"]: rule for rule in _RULE.finditer(text)}
    if "gitmoji" not in text and re.search(r"""\bextends["']?\s*:""", text):
        rules.typed = True
        # A preset of the team's own cannot be read. Nearly all are built on the first of ours.
        if "header-max-length" not in found:
            rules.limit(next((size for name, size in _PRESETS.items() if name in text), 72))
        if "subject-case" not in found:
            rules.capital = False
        if "type-enum" not in found and "config-angular" in text:
            rules.allow_types(["docs"])
    for name, rule in found.items():
        allows_anything = re.fullmatch(r"\[\s*\]", rule["value"] or "")
        if re.search(r"2|Error", rule["level"]) and not allows_anything:
            apply = _apply_to_prefix if name.startswith(("type-", "scope-")) else _apply_to_text
            apply(rules, name, rule["when"] != "never", _value_of(rule["value"] or "", text))


def _value_of(written: str, text: str) -> list[str]:
    """A rule's words or number, also where a constant holds them. None are found in what is computed."""
    written = written.strip().rstrip(",").strip()
    if named := re.fullmatch(r"(?:\[\s*\.\.\.)?([A-Za-z_]\w*)\s*\]?", written):
        constant = re.search(rf"\b{named[1]}\b[^=\n]*=\s*(\[[^\]]*\]|\d+)", text)
        written = constant[1] if constant else ""
    if written.isdecimal():
        return [written]
    return [word[1:-1] for word in re.findall(_STRING, written)] if written[:1] in "['\"" else []


def _apply_to_prefix(rules: TitleRules, name: str, always: bool, value: list[str]) -> None:
    match name, always, value:
        case "type-enum", True, _:
            rules.allow_types(value)
        case "scope-enum", True, _:
            rules.allow_scopes(value)
        case "type-empty", False, _:
            rules.typed = True
        case "scope-empty", False, _:
            rules.typed = rules.needs_scope = True
        case "scope-case", True, [first, *_] if re.match("upper|pascal|start|sentence", first):
            rules.own_scope = rules.own_scope.upper() if "upper" in first else rules.own_scope.title()


def _apply_to_text(rules: TitleRules, name: str, always: bool, value: list[str]) -> None:
    match name, always, value:
        case "subject-case", _, _:
            lower, sentence = (bool({case, case.replace("-", "")} & set(value)) for case in _CASES)
            rules.capital = None if lower == sentence else sentence == always
        case "subject-full-stop" | "header-full-stop", True, _:
            rules.full_stop = True
        case "body-empty", False, _:
            rules.needs_body = True
        case "header-max-length", True, [number]:
            rules.limit(int(number))
        case "subject-max-length", True, [number]:
            rules.longest_subject = int(number)


def _read_workflow(rules: TitleRules, text: str) -> None:
    if not re.search("(?i)title|semantic|conventional|commitlint", text):
        return
    for job in yaml.safe_load(text).get("jobs", {}).values():
        for step in job.get("steps", []):
            action, options = step.get("uses", "").lower(), step.get("with") or {}
            if re.search("semantic-p|conventional-(pr|commit)|pr-conventional|commitlint", action):
                rules.typed = True
                _read_options(rules, options)
            elif re.search("title|pr-lint", action):
                _read_options(rules, options)
            elif re.search(r"pull_request\??\.title", f"{step} {job.get('env')}"):
                rules.scripts_patterns += _patterns_in(step.get("run") or options.get("script") or "")


def _read_options(rules: TitleRules, options: dict[str, Any]) -> None:
    """The options of a title-check action or app, under the names that the common ones use."""
    for name, value in options.items():
        words = re.findall(r"[^\s,\"'\[\]]+", str(value))
        match re.sub("[-_]", "", name.lower()):
            case "types" | "tasktypes":
                rules.allow_types([word for word in words if word.isalpha()])
            case "scopes":
                rules.allow_scopes([word for word in words if re.fullmatch(r"[\w/-]+", word)])
            case "requirescope":
                rules.needs_scope |= str(value).lower() == "true"
            case "subjectpattern":
                rules.subject_patterns += _compiled(value)
            case "regex" | "titleregex" | "pattern":
                rules.patterns += _compiled(value)
            case "allowedprefixes":
                rules.patterns += _compiled(f"^({'|'.join(map(re.escape, words))})")
            case "maxlength" if str(value).isdecimal():
                rules.limit(int(value))


def _patterns_in(script: str) -> Iterator[re.Pattern[str]]:
    if re.search(r"\b(if|case)\b", script) and not re.search(r"exit\W+1|setFailed|throw ", script):
        return  # it fails no title, and only labels or sorts them
    for found in _ANCHORED.finditer(script):
        yield from _compiled(next(filter(None, found.groups())))


def _compiled(pattern: str) -> list[re.Pattern[str]]:
    """A pattern of grep's, bash's or JavaScript's; none where Python cannot read it."""
    pattern = re.sub(r"\[:(\w+):\]", lambda found: _POSIX_CLASSES.get(found[1], ""), pattern.strip("\n"))
    try:
        return [re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern))] if pattern else []
    except re.error:
        return []


def _common(known: list[str] | None, more: list[str]) -> list[str]:
    return [word for word in known if word in more] if known and more else known or more
