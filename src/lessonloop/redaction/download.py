"""Fetches the name model, once. This is the only use of the network in redaction."""

import hashlib
import os
import shutil
from pathlib import Path

from filelock import FileLock

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.state import download_cache
from lessonloop.core.terminal import progress

MODEL = "dslim/distilbert-NER"
REVISION = "dfa2838a127384aabb82ed7719e16dab84c42a2a"
SHA256 = {
    "tokenizer.json": "cb26b43c98e8266ae3e99c2a583cf8315d73b33a17e6b20b4df7ff1f22392d34",
    "model.safetensors": "235ecd699f650ca36513b122d11ce5a80339be1388f06c33c2278368b99914e1",
}


def model_folder() -> Path:
    return download_cache() / f"name-model-{REVISION[:12]}"


def has_name_model() -> bool:
    return all((model_folder() / name).is_file() for name in SHA256)


def fetch_name_model() -> Path:
    """The model's folder. A file gets its name there only after its checksum was found right."""
    folder = model_folder()
    if not has_name_model():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not has_name_model():
                progress(f"Downloading the name model {MODEL} (261 MB, once) to {folder}")
                for name in SHA256:
                    _verified(_download(name, folder / "partial")).replace(folder / name)
                shutil.rmtree(folder / "partial")
    return folder


def verify_name_model(folder: Path) -> None:
    for name in SHA256:
        _verified(folder / name)


def _download(name: str, folder: Path) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # Read when the library is imported.
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(MODEL, name, revision=REVISION, local_dir=folder, token=False))
    except Exception as error:  # Its transports raise errors that have no base in common.
        raise CouldNotRun(
            f"The name model {MODEL} could not be downloaded from huggingface.co ({type(error).__name__}).",
            f"Check the connection and try again, or put {' and '.join(SHA256)} into {folder.parent}.",
        ) from None


def _verified(file: Path) -> Path:
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if digest != SHA256[file.name]:
        file.unlink()
        raise CouldNotRun(
            f"{file} does not have the checksum of {MODEL}, and was deleted.",
            "Run the command again to download it anew.",
        )
    return file
