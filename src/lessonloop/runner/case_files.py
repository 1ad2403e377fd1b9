"""The files beside a case, as a run gets them."""

import codecs

from lessonloop.core.files import Files, is_script
from lessonloop.lessons.case import Case


def runnable_files(case: Case) -> Files:
    """Scripts lose the BOM and CRLF that a shell would trip over. A fixture stays as it is."""
    files = dict(case.files)
    for name, content in case.files.items():
        plain = content.removeprefix(codecs.BOM_UTF8)
        if name == case.scaffold or is_script(plain) or name.endswith((".sh", ".bash", ".zsh")):
            files[name] = plain.replace(b"\r\n", b"\n")
    return files
