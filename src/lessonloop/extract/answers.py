"""The forms that the models fill in. The prompts in `extractor/` explain each field."""

from typing import Literal

import msgspec

from lessonloop.records.proposal import CorrectionKind, Severity


class Citation(msgspec.Struct):
    n: int
    quote: str


class Repeat(msgspec.Struct):
    lesson: str
    evidence: list[Citation]


class GuardRule(msgspec.Struct):
    tool: Literal["Bash", "Edit|Write"]
    field: Literal["command", "file_path", "content"]
    regex: str


class Finding(msgspec.Struct):
    evidence: list[Citation]
    what_happened: str
    why: str
    misread_signal: str
    should_have: str
    summary: str
    pattern: str
    correction_kind: CorrectionKind
    severity: Severity
    destination_reason: str
    destination: Literal["standard", "skill", "known-case", "guard"]
    guard: GuardRule | None
    scope: str
    expires: str
    task: str
    paths: list[str]
    wrong: str
    right: str


class Findings(msgspec.Struct):
    corrections: list[int]
    repeats: list[Repeat]
    lessons: list[Finding]


class Harvest(msgspec.Struct):
    reason: str
    decision: Literal["new", "extends", "covered", "no-skill"]
    known: str
    summary: str
    task: str
    steps: list[str]
    failure_modes: list[str]
    anti_patterns: list[str]


class Verdict(msgspec.Struct):
    reason: str
    verdict: Literal["keep", "ungrounded", "too-specific", "contradicts", "untrusted"]
