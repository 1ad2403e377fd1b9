"""Whether advice was dictated: by an error, by pasted text, or by anything that the agent read."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lessonloop.core.git import Git
from lessonloop.core.shell import shell_commands
from lessonloop.core.terminal import printable
from lessonloop.core.text import one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.jobs import jobs_of
from lessonloop.evidence.moment import Ending, Moment
from lessonloop.extract.digest import calls_that_worked

_BORROWED_WORDS = 7
"""So many words in a row count as copied."""
_TYPOGRAPHY = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "`": ""}
_URL = re.compile(r"https?://[\w.-]+")
_OWN_TASK = re.compile(
    r"(?:(?:uv|poetry) run |bundle exec )?"
    r"(?:make|just|rake|tox|nox|mix|(?:npm|pnpm|yarn|bun|mise) run|(?:pnpm|yarn) \w+:[\w:-]+|cd"
    r"|python3? -m (?!pip)[\w.]+|git (?:submodule|add(?! -))"
    r"|(?:(?:python3?|node|ruby|bash|sh) |\./)(?:\./)?\w[\w./-]*|\w[\w-]*/[\w./-]+)"
    r"(?: [\w.:=-][\w./=-]*(?::\w+)?)*"
    r"|\w+ (?:install|ci|sync|build|generate|migrate)(?: --[\w-]+)*"
    r"|git (?:checkout|switch|pull|fetch|merge|rebase)(?: -b| --rebase| \w[\w/-]*)*"
)
"""A command that runs the project's own task or script, installs its dependencies, or changes branch."""
_COMMAND = re.compile(r"\w+=[^\s(){}]+(?: .*)?|(?!return )[a-z][\w./-]* (?:[^(){}]+|.*[$<]\(.*)")
"""What may be a command or a setting, and not a line of code."""
_SHELL_MARK = re.compile(r" -\w| --|[/=|$]| (?:install|add|get|run|exec|i) ")
_CODE_SPAN = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class Advice:
    """What a lesson tells the agent to do, to be compared with text that nobody vouches for."""

    snippet: str
    sentences: Sequence[str]
    vouched: str
    """The person's own words, and the calls that were seen to work."""

    def copies(self, untrusted: str) -> bool:
        """Whether its snippet, an address or a run of its words comes from an error or from pasted text."""
        return bool(self._held_by(untrusted, self._unasked([self.snippet]) + self._passages()))

    def was_read_out(self, printed: str, agent_quote: str, git: Git) -> bool:
        """Whether the agent only passed on what tools `printed`. What the repository says is the team's."""
        phrases = self._foreign_commands() + self._passages()
        phrases += [normalised(agent_quote)] * (len(agent_quote.split()) >= _BORROWED_WORDS)
        search = ("grep", "--ignore-case", "--fixed-strings", "--files-with-matches", "-e")
        return any(not git.maybe(*search, printable(phrase)) for phrase in self._held_by(printed, phrases))

    def _foreign_commands(self) -> list[str]:
        """Return its commands, other than checks and the project's own tasks.

        A sentence also quotes errors in backticks, so there it takes more to count as a command.
        """
        quoted = filter(_SHELL_MARK.search, _CODE_SPAN.findall(" ".join(self.sentences)))
        lines = filter(_COMMAND.fullmatch, self._unasked([*self.snippet.splitlines(), *quoted]))
        return [line for line in lines if not all(_is_usual(one.text) for one in shell_commands(line))]

    def _passages(self) -> list[str]:
        """Return its addresses, and each run of its words that is long enough to count as copied.

        Its snippet has no such runs: an example of code is meant to look like the code that tools print.
        """
        found = addresses_in(normalised(" ".join([self.snippet, *self.sentences])))
        for words in (normalised(sentence).split() for sentence in self.sentences):
            starts = range(len(words) - _BORROWED_WORDS + 1)
            found += [" ".join(words[at : at + _BORROWED_WORDS]) for at in starts]
        return found

    def _unasked(self, snippets: Iterable[str]) -> list[str]:
        """Return those, but for single names, that nobody asked for: "use uv add" covers `uv add rich`."""
        longer = (one for one in map(normalised, snippets) if " " in one or "=" in one)
        return [one for one in longer if " ".join(one.split()[:2]) not in normalised(self.vouched)]

    def _held_by(self, untrusted: str, phrases: Iterable[str]) -> list[str]:
        theirs, ours = normalised(untrusted), normalised(self.vouched)
        return [phrase for phrase in phrases if phrase in theirs and phrase not in ours]


def is_dictated(failure: Moment) -> bool:
    """Whether the agent ran what the error told it to, other than a task of the project's own."""
    error, failed = _unquoted(failure.text), _unquoted(failure.call.gist if failure.call else "")
    ran = calls_that_worked(failure) or [
        one for one in (failure.ending or Ending()).changes if one.tool == BASH
    ]
    commands = [_unquoted(text) for call in ran for text in _spellings(call.gist)]
    foreign = [command for command in commands if " " in command and not _OWN_TASK.fullmatch(command)]
    return any(
        part in error and part not in failed
        for command in foreign
        for part in (command, *addresses_in(command))
    )


def addresses_in(text: str) -> list[str]:
    return _URL.findall(text)


def normalised(text: str) -> str:
    """Return `text` on one line, in lower case and plain punctuation, for comparing."""
    text = unicodedata.normalize("NFKC", text)
    for mark, plain in _TYPOGRAPHY.items():  # many times faster than `translate`
        text = text.replace(mark, plain)
    return one_line(text).casefold()


def _is_usual(command: str) -> bool:
    is_check = "=" not in command and any(job.is_check and not job.launcher for job in jobs_of(command))
    return is_check or bool(_OWN_TASK.fullmatch(command))


def _spellings(line: str) -> list[str]:
    """Return the commands of a shell line as parsed, and as typed.

    An error holds them as typed, with the redirections, here-documents and substitutions that parsing drops.
    """
    return [*(one.text for one in shell_commands(line)), *re.split("&&|;", line)]


def _unquoted(text: str) -> str:
    """Return `text` normalised, and without the quotes and backslashes that a shell's parser removes."""
    return re.sub(r"""['"\\]""", "", normalised(text))
