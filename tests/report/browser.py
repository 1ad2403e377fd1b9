"""A real headless Chromium, on local files only."""

import os
import shutil
import subprocess
import tempfile

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_QUIET = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
    "--disable-lcd-text",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
_AS_ROOT = ("--no-sandbox",) if hasattr(os, "geteuid") and os.geteuid() == 0 else ()


def chromium(page, *options, dark=False):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        scheme = f"--blink-settings=preferredColorScheme={0 if dark else 1}"
        command = [
            CHROMIUM,
            *_QUIET,
            *_AS_ROOT,
            f"--user-data-dir={profile}",
            scheme,
            *options,
            page.as_uri(),
        ]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout
