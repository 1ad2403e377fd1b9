"""The back end for a team with `Credentials`: the `anthropic` SDK."""

import anthropic

from lessonloop.models.backend import Question, Reply, Unavailable, blames_the_question
from lessonloop.models.budget import Usage
from lessonloop.models.credentials import Credentials


class SdkBackend:
    def __init__(self, credentials: Credentials) -> None:
        self._client, self._setting = credentials.client(), credentials.setting

    def send(self, question: Question) -> Reply:
        schema = anthropic.transform_schema(question.schema)
        try:
            message = self._client.messages.create(
                model=question.model,
                system=question.system,
                messages=[{"role": "user", "content": question.text}],
                max_tokens=question.max_tokens,
                output_config={"format": {"type": "json_schema", "schema": schema}},
            )
        except anthropic.APIStatusError as error:
            return _reply_or_raise(error, question.model, self._setting)
        except anthropic.APIError:
            raise Unavailable(
                "The model API cannot be reached.", "Check the network, and try again."
            ) from None
        usage = Usage.of(message.usage.model_dump())
        if message.stop_reason != "end_turn":
            return Reply(usage, problem=f"it stopped with `{message.stop_reason}`")
        return Reply(usage, "".join(block.text for block in message.content if block.type == "text"))


def _reply_or_raise(error: anthropic.APIStatusError, model: str, setting: str) -> Reply:
    """A reply with a problem where the question is at fault; otherwise raises `Unavailable`.

    The API's own words are left out, since they can quote the request.
    """
    status = error.status_code
    if status in (401, 403):
        raise Unavailable(f"The model API refused the key ({status}).", f"Check {setting}.") from None
    if status == 404:
        raise Unavailable(f"The API has no model `{model}`.", "Correct `models` in the settings.") from None
    if blames_the_question(status, error.message):
        return Reply(Usage(), problem=f"the API refused the request ({status})")
    if status in (400, 402):
        raise Unavailable("The API account is out of credit.", "Add credit, or raise its limit.") from None
    raise Unavailable(f"The model API is rate-limited or down ({status}).", "Try again later.") from None
