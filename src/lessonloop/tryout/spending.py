"""What `try` will send and spend, the person's consent to that, and the cap that holds it."""

import math

from lessonloop.core.config import Models
from lessonloop.core.terminal import confirm, count, say
from lessonloop.core.text import one_line
from lessonloop.models.budget import Budget, BudgetSpent, Usage
from lessonloop.models.credentials import find_credentials
from lessonloop.models.model import Model
from lessonloop.models.prices import price_of

_LEAST_CAP = 5

# Rough sizes, for the estimate alone. The cap is held by `Budget`, from what each call really uses.
_PROMPT_PER_DIGEST_TOKEN, _ANSWER_PER_DIGEST_TOKEN = 1.3, 0.1
_PER_PROPOSAL = Usage(2500, 100)
_PER_LESSON = Usage(20_000, 2500)
"""Its share of the comparison with what is known, the drafter's looks and drafts, and the judge's reading."""


class Cap(Budget):
    """The most that one `try` may spend. No setting and no period raises it."""

    def check(self, dollars: float = 0, tokens: int = 0) -> None:
        try:
            super().check(dollars, tokens)
        except BudgetSpent as spent:
            remedy = "Run `lessonloop try` again, or with a higher --max-dollars: it goes on from there."
            raise BudgetSpent(spent.cause, remedy) from None


def estimate(models: Models, digest_tokens: int, proposals: int, lessons: int) -> float:
    """Return the dollars for reading a digest, judging so many proposals, and drafting so many lessons."""
    reading = Usage(
        int(digest_tokens * _PROMPT_PER_DIGEST_TOKEN), int(digest_tokens * _ANSWER_PER_DIGEST_TOKEN)
    )
    return (
        reading.dollars(price_of(models.extractor, models.prices))
        + proposals * _PER_PROPOSAL.dollars(price_of(models.skeptic, models.prices))
        + lessons * _PER_LESSON.dollars(price_of(models.drafter, models.prices))
    )


def default_cap(estimated: float) -> float:
    return max(_LEAST_CAP, math.ceil(2 * estimated))


def ask_consent(
    model: Model, digest_tokens: int, estimated: float, setup: str, *, pulls: int, sandbox: bool, yes: bool
) -> None:
    rounded = round(digest_tokens, 2 - len(str(digest_tokens)))
    digest = f"a redacted digest of about {rounded:,} tokens, and " if digest_tokens else ""
    say(f"  Sends   {digest}redacted excerpts of the repository")
    if pulls:
        say(f"          Also the redacted review comments of {count(pulls, 'merged pull request')}.")
    say(f"  To      {_recipient()}")
    say(f"  Spends  about ${estimated:.2f}, and never more than ${model.budget.max_dollars:.2f}")
    if find_credentials():
        say(
            "          Agent runs that prove a lesson come on top, within that cap. They read the repository."
        )
    if setup:
        say(f"  Installs your dependencies in a scratch copy, with the network: {one_line(setup)}")
    if not sandbox:
        say("  Runs    commands that a model drafts and nobody has read, with no sandbox", fg="yellow")
    say("Nothing is changed in your repository, and nothing is pushed.")
    confirm("Go ahead?", yes=yes)


def _recipient() -> str:
    credentials = find_credentials()
    return credentials.recipient if credentials else "the model behind your own `claude`, on its account"
