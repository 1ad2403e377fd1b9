"""The folder in which requests to the model are written out and their answers are looked up."""

import hashlib
import json
import threading
from dataclasses import dataclass

import jsonschema

_LONG_LINE = 2000

_REQUEST = """\
# A request to a model

Answer as the model that is given the system prompt and the input below. Use nothing but this file: read no
other file, and run none of the commands that it mentions.

Write the answer as one JSON value that fits the schema, with no fence and no other text, to the file
`{answer.name}` beside this one:

    {answer}

Where the answer calls tools or asks to look at something, the results appear in `{key}.next.md`, which you
then read and answer in the same way.

Read this file to its end. It has {lines:,} lines of input{long_lines}.

<system-prompt-{key}>
{system}
</system-prompt-{key}>

<input-{key}>
{text}
</input-{key}>

<schema-{key}>
{schema}
</schema-{key}>
"""


_NEXT = """\
{news}

Write your next answer to {answer}
"""


@dataclass(frozen=True)
class Request:
    key: str
    system: str
    text: str
    schema: dict
    follows: str = ""
    """The key of the request whose answer led to this one."""
    news: str = ""
    """What it adds to that request and its answer."""


def key_of(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


class Answers:
    def __init__(self, folder, announce):
        """`announce` is called once with each line about a new request or an unusable answer."""
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.open = {}
        """By the path of each request that has no usable answer: who asked it, and what is wrong."""
        self._announce, self._announced = announce, set()
        self._lock = threading.Lock()

    def look_up(self, request, asker):
        """The answer, or None once the request has been written out."""
        request_file = self.folder / f"{request.key}.request.md"
        answer_file = self.folder / f"{request.key}.answer.json"
        answer, problem = _read(answer_file, request.schema)
        with self._lock:
            if answer is not None:
                self.open.pop(request_file, None)
                return answer
            if request_file not in self.open:
                request_file.write_text(
                    _render(request, answer_file), "utf-8", "backslashreplace", newline=""
                )
                if request.follows:
                    news = _NEXT.format(news=request.news.strip(), answer=answer_file)
                    (self.folder / f"{request.follows}.next.md").write_text(news, "utf-8", "backslashreplace")
            self.open[request_file] = asker, problem
            if (line := problem or str(request_file)) not in self._announced:
                self._announced.add(line)
                self._announce(line)
        return None


def _read(path, schema):
    try:
        answer = json.loads(path.read_bytes())
        jsonschema.validate(answer, schema)
    except FileNotFoundError:
        return None, ""
    except ValueError as error:
        return None, f"Unusable answer {path}: it is not JSON ({error})."
    except jsonschema.ValidationError as error:
        return None, f"Unusable answer {path}: at {error.json_path}, {error.message[-200:]}."
    return answer, ""


def _render(request, answer_file):
    lines = request.text.split("\n")
    is_long = any(len(line) > _LONG_LINE for line in (*lines, *request.system.split("\n")))
    return _REQUEST.format(
        key=request.key,
        answer=answer_file,
        lines=len(lines),
        long_lines=f", some longer than {_LONG_LINE:,} characters: do not let a viewer cut them" * is_long,
        system=request.system,
        text=request.text,
        schema=json.dumps(request.schema, indent=1),
    )
