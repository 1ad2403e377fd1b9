"""What the daily run needs and a scheduler lacks. It is kept in the private state, never in a unit file."""

import os
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from lessonloop.core import state
from lessonloop.core.errors import NewerFormat
from lessonloop.core.files import write_atomically

FORMAT = 1

_PREFIXES = ("ANTHROPIC_", "LESSONLOOP_", "CLAUDE_CODE_USE_", "SSL_CERT_", "XDG_CONFIG_", "HF_HUB_")
_NAMES = {
    *("PATH", "HOME", "LANG", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("HF_ENDPOINT", "GITHUB_API_URL", "AWS_PROFILE", "AWS_REGION", "CLOUD_ML_REGION"),
}


class Job(msgspec.Struct, frozen=True):
    format: int
    scheduler: str
    root: str
    environment: dict[str, str]

    @classmethod
    def here(cls, scheduler: str, root: Path) -> "Job":
        kept = {k: v for k, v in os.environ.items() if k.startswith(_PREFIXES) or k.upper() in _NAMES}
        places = {"LESSONLOOP_HOME": str(state.home()), "LESSONLOOP_CACHE": str(state.download_cache())}
        return cls(FORMAT, scheduler, str(root), kept | places)

    @classmethod
    def load(cls, folder: Path) -> "Job | None":
        file = job_file(folder)
        if not file.exists():
            return None
        fields = msgspec.json.decode(file.read_bytes())
        if fields["format"] > FORMAT:
            raise NewerFormat(str(file), fields["format"], FORMAT)
        return msgspec.convert(fields, cls)

    def save(self, folder: Path) -> None:
        file = job_file(folder)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(file, msgspec.json.encode(self))
        file.chmod(0o600)


def job_file(folder: Path) -> Path:
    return folder / "daily" / "job.json"


def log_file(folder: Path) -> Path:
    """The output of the latest run."""
    return folder / "daily" / "log.txt"


def last_started(folder: Path) -> datetime | None:
    return _stamp(folder / "daily" / "started")


def last_succeeded(folder: Path) -> datetime | None:
    return _stamp(folder / "daily" / "succeeded")


def stamp(folder: Path, name: str) -> None:
    write_atomically(folder / "daily" / name, datetime.now(UTC).isoformat().encode())


def _stamp(file: Path) -> datetime | None:
    return datetime.fromisoformat(file.read_text(encoding="utf-8")) if file.exists() else None
