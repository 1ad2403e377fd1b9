"""A pull request's review threads as moments. Code decides which count, and whose words a model may see."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Literal

import msgspec

from lessonloop.code_review.changes import FollowUp, PullCode, shown
from lessonloop.core.text import head, one_line
from lessonloop.evidence.moment import Cost, Moment, ReviewThread
from lessonloop.evidence.review_comments import without_decoration
from lessonloop.hosts.github_api import Pull
from lessonloop.hosts.github_threads import ReviewComment, ReviewThreads, Standing
from lessonloop.hosts.remote import Remote
from lessonloop.proposal import rewrite_texts
from lessonloop.redaction.accounts import mentions
from lessonloop.redaction.redactor import Redactor
from lessonloop.redaction.words import is_common

LeftOut = Literal["by a stranger", "by the author", "with no change", "whose code is gone"]

_MAX_TEXT, _MOST_REPLIES, _MOST_EDITS = 6000, 4, 6
_SOMEONE = "[someone]"
_FENCED_OR_QUOTED = re.compile(r"^[ \t]*(?:((```|~~~).*?\2)|>[^\n]*)", re.MULTILINE | re.DOTALL)
_CODE_OR_MENTION = re.compile(
    r"(```.*?```|`[^`\n]*`)|(?<![\w.])(?<!\d>)@\w[\w-]*(?:/[\w-]+|\[bot\])?", re.DOTALL
)


@dataclass
class ThreadReader:
    """Turns threads into moments, and counts those that it leaves out."""

    threads: ReviewThreads
    remote: Remote
    redactor: Redactor
    left_out: Counter[LeftOut] = field(default_factory=Counter)

    def moments_of(self, pull: Pull) -> list[Moment]:
        if not (threads := self.threads.of(pull)):
            return []
        users = (pull.user, *(comment.user for thread in threads for comment in thread))
        logins = [user.login for user in users if user and user.type != "Bot"]
        author = self.threads.standing(pull.user, pull.author_association)
        reading = _PullReading(self.threads, pull, author, PullCode(self.remote, self.threads, pull))
        found = [reading.moment_of(thread) for thread in threads]
        self.left_out.update(one for one in found if not isinstance(one, Moment))
        return [_nameless(one, logins) for one in self._redacted([x for x in found if isinstance(x, Moment)])]

    def _redacted(self, moments: list[Moment]) -> list[Moment]:
        """All together, and before names go: the redactor would not know a password without its `@host`."""
        plain = msgspec.to_builtins(moments)
        texts = [{name: one[name] for name in ("text", "task", "thread") if name in one} for one in plain]
        rewrite_texts(texts, self.redactor.all_for_model)
        return [msgspec.convert(one | hidden, Moment) for one, hidden in zip(plain, texts, strict=True)]


@dataclass
class _PullReading:
    threads: ReviewThreads
    pull: Pull
    author: Standing
    code: PullCode

    def moment_of(self, thread: Sequence[ReviewComment]) -> Moment | LeftOut:
        first = thread[0]
        reviewer = self._standing(first)
        if self._is_the_authors(first):
            return "by the author"
        # A bot says what a stranger's code or description tells it to.
        if reviewer == "stranger" or (reviewer, self.author) == ("bot", "stranger"):
            return "by a stranger"
        if first.original_commit_id != self.pull.head.sha and not self.code.merged:
            return "whose code is gone"
        if not (change := self.code.change_after(first)):
            return "with no change"
        return Moment(
            session_of(self.pull.number),
            "review",
            _own_words(first.body),
            first.created_at.astimezone(UTC).isoformat(),
            [f"thread:{first.id}"],
            task=self._task(),
            commit=self.code.base_of(first.original_commit_id),
            thread=self._thread(thread, change, by_bot=reviewer == "bot"),
            cost=Cost(turns=int(reviewer == "collaborator")),
        )

    def _thread(self, thread: Sequence[ReviewComment], change: FollowUp, *, by_bot: bool) -> ReviewThread:
        """Of a stranger's code, only what the team has merged is shown."""
        first, is_ours = thread[0], self.author != "stranger"
        lines = [f"(moved to {change.path})" if change.path else "(deleted)"] * (change.path != first.path)
        for edit in change.edits[:_MOST_EDITS]:
            removed = shown(edit.removed, "- ") if is_ours else ["- (lines)"] * bool(edit.removed)
            lines += [*removed, *shown(edit.added, "+ ")]
        elsewhere = {
            path: [line for one in edits for line in one.added] for path, edits in change.elsewhere.items()
        }
        return ReviewThread(
            pull=self.pull.number,
            comment=first.id,
            by_bot=by_bot,
            path=first.path if is_ours else change.path,
            code="\n".join(shown(change.commented)) if is_ours else "",
            replies=list(self._replies(thread[1:]))[-_MOST_REPLIES:],
            change="\n".join(lines),
            elsewhere=["\n".join([path, *shown(added, "+ ")]) for path, added in elsewhere.items()],
        )

    def _replies(self, replies: Sequence[ReviewComment]) -> Iterator[str]:
        """A bot's answer to a stranger may repeat them."""
        heard_a_stranger = self.author == "stranger"
        for reply in replies:
            standing = self._standing(reply)
            heard_a_stranger |= standing == "stranger"
            if standing == "collaborator" or (standing == "bot" and not heard_a_stranger):
                role = "author" if self._is_the_authors(reply) else "bot" if standing == "bot" else "reviewer"
                yield f"{role}: {_own_words(reply.body)}"

    def _task(self) -> str:
        """A bot's description may quote anybody, as Dependabot's release notes do."""
        if self.author == "stranger":
            return ""
        description = _own_words(self.pull.body or "") if self.author == "collaborator" else ""
        return f"{self.pull.title}\n\n{description}".strip()

    def _standing(self, comment: ReviewComment) -> Standing:
        return self.threads.standing(comment.user, comment.author_association)

    def _is_the_authors(self, comment: ReviewComment) -> bool:
        return bool(comment.user and comment.user == self.pull.user)


def session_of(pull: int) -> str:
    """To the extractor, a pull request is a session."""
    return f"pull request {pull}"


def _own_words(markdown: str) -> str:
    """What it quotes is somebody else's."""
    own = without_decoration(_FENCED_OR_QUOTED.sub(r"\1", markdown.replace("\r\n", "\n")))
    return head(re.sub(r"\n\s*\n", "\n\n", own).strip(), _MAX_TEXT)


def _nameless(moment: Moment, logins: Sequence[str]) -> Moment:
    def code(text: str) -> str:
        for login in dict.fromkeys(logins):
            sign = "@" if is_common(login) else "@?"
            text = re.sub(
                rf"(?<![\w-]){sign}{re.escape(login)}(?![\w-])", _SOMEONE, text, flags=re.IGNORECASE
            )
        return text

    def prose(text: str) -> str:
        return code(_without_mentions(text))

    assert moment.thread
    thread = msgspec.structs.replace(
        moment.thread,
        path=code(moment.thread.path),
        code=code(moment.thread.code),
        replies=[one_line(prose(reply)) for reply in moment.thread.replies],
        change=code(moment.thread.change),
        elsewhere=[code(file) for file in moment.thread.elsewhere],
    )
    return msgspec.structs.replace(
        moment, text=one_line(prose(moment.text)), task=prose(moment.task), thread=thread
    )


def _without_mentions(text: str) -> str:
    return _CODE_OR_MENTION.sub(lambda found: _without_people(found[1]) if found[1] else _SOMEONE, text)


def _without_people(code: str) -> str:
    """In code, an `@` is a decorator or a package's scope, unless it reads as a person's account."""
    for start, end, _ in reversed(list(mentions(code.replace("`", " ")))):
        code = code[: start - 1] + _SOMEONE + code[end:]
    return code
