"""What a provider calls the model that the settings name."""

import re

from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.kinds import BEDROCK, MANTLE, PROVIDERS, VERTEX, Kind

_ANTHROPICS_NAME = re.compile(r"(?P<name>claude-(?P<family>[a-z]+)(?:-\d\d?)+)(?:-(?P<date>\d{8}))?")
_DATES = {"claude-haiku-4-5": "20251001", "claude-sonnet-4-5": "20250929", "claude-opus-4-5": "20251101"}
"""The older models, which Bedrock and Vertex know only with their date."""
_BEDROCK_ENDINGS = {"claude-opus-4-6": "-v1"}
_GEOGRAPHIES = {"us-gov-": "us-gov", "us-": "us", "eu-": "eu", "ap-": "apac"}


def model_id(model: str, kind: Kind, settings: ClaudeSettings, region: str = "") -> str:
    """The id to send. Any name but one of Anthropic's own is taken to be the provider's already."""
    overrides = settings.options.get("modelOverrides")
    if isinstance(overrides, dict) and isinstance(override := overrides.get(model), str) and override:
        return override
    if not (parts := _ANTHROPICS_NAME.fullmatch(model)):
        return model
    name, date = parts["name"], parts["date"] or _DATES.get(parts["name"])
    if pinned := _pinned(name, parts["family"], kind, settings):
        return pinned
    if kind is BEDROCK:
        geography = next(
            (prefix for start, prefix in _GEOGRAPHIES.items() if region.startswith(start)), "global"
        )
        ending = f"-{date}-v1:0" if date else _BEDROCK_ENDINGS.get(name, "")
        return f"{settings.get('ANTHROPIC_BEDROCK_REGION_PREFIX') or geography}.anthropic.{name}{ending}"
    if kind is MANTLE:
        return f"anthropic.{name}"
    return f"{name}@{date}" if kind is VERTEX and date else model


def _pinned(name: str, family: str, kind: Kind, settings: ClaudeSettings) -> str | None:
    """The id that the person gives the client for this family, unless it is plainly another model's."""
    pinned = (settings.get(f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL") or "").removesuffix("[1m]")
    if named := re.search(r"claude-(?:\d-)*[a-z]+(?:-\d\d?(?!\d))*", pinned):
        return pinned if named[0] == name and pinned != name else None
    return pinned if kind in PROVIDERS and pinned != family else None  # an ARN, or a deployment's name
