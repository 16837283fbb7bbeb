"""Requests to a judge's endpoint, which may be slow, down, or only roughly compatible."""

import threading
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from goldtrace_evaluators.judging.endpoint import Endpoint
from goldtrace_evaluators.judging.verdict import RESPONSE_FORMAT
from goldtrace_evaluators.throttle import Throttle
from goldtrace_evaluators.untraced import untraced
from goldtrace_evaluators.values import shorten
from goldtrace_schemas.trace import Usage

if TYPE_CHECKING:
    import openai

ATTEMPTS = 3
RETRY_PAUSE_SECONDS = 0.2
REST_SECONDS = 30.0  # how long an endpoint that is down goes unasked
_RATE_LIMITED_ATTEMPTS = 5
_CONNECT_SECONDS = 3.0
_FAILURES_UNTIL_SINGLE_ATTEMPTS = 3


class JudgeError(Exception):
    """No reply. The message is the score's reason."""


class Reply(NamedTuple):
    text: str
    cut_short: bool
    usage: Usage | None


class JudgeClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.base_url = endpoint.address()
        self._throttle = Throttle(endpoint.rate_limit)
        self._lock = threading.Lock()
        self._client: openai.OpenAI | None = None
        cap = "max_tokens" if self.base_url else "max_completion_tokens"
        self._options: dict[str, Any] = {
            cap: endpoint.max_tokens,
            "temperature": 0,
            "response_format": RESPONSE_FORMAT,
        }
        self._replies = 0
        self._failures_in_a_row = 0
        self._resting_until = 0.0
        self._outage = ""

    def complete(self, messages: list[dict[str, str]]) -> Reply:
        client = self._connect()
        import openai

        replies_before = self._replies
        failures = refusals = 0
        while True:
            self._refuse_while_resting()
            self._throttle.wait()
            try:
                return self._request(client, messages)
            except openai.RateLimitError as error:
                refusals += 1
                if refusals == _RATE_LIMITED_ATTEMPTS or error.code == "insufficient_quota":
                    raise self._give_up(error, replies_before) from None
                self._throttle.back_off(error.response.headers)
            except (openai.OpenAIError, ValueError) as error:
                failures += 1
                if failures == ATTEMPTS or not self._worth_retrying(error):
                    raise self._give_up(error, replies_before) from None
                self._pause(error, failures)

    def _connect(self) -> "openai.OpenAI":
        if self.endpoint.lacks_key():
            raise JudgeError(
                f"the judge has no key: set {self.endpoint.key_variable()}, "
                "or give the evaluator the base_url of a local server"
            )
        with self._lock:
            if self._client is None:
                import openai

                timeout = self.endpoint.timeout
                self._client = self.endpoint.client(
                    max_retries=0,
                    timeout=openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
                )
            return self._client

    def _request(self, client: "openai.OpenAI", messages: Any) -> Reply:
        import openai

        options = self._options
        while True:
            try:
                with untraced():
                    completion = client.chat.completions.create(
                        model=str(self.endpoint.model), messages=messages, **options
                    )
                break
            except openai.APIStatusError as error:
                plainer = _without_rejected(options, error)
                if plainer is None:
                    raise
                options = plainer
        reply = _read(completion)
        with self._lock:
            self._options = options
            self._replies += 1
            self._failures_in_a_row = 0
        self._throttle.succeeded()
        return reply

    def _worth_retrying(self, error: Exception) -> bool:
        import openai

        if isinstance(error, openai.APITimeoutError):
            return self._replies > 0
        if isinstance(error, openai.APIStatusError) and error.status_code < 500:
            return error.status_code in (408, 409)
        return self._failures_in_a_row < _FAILURES_UNTIL_SINGLE_ATTEMPTS

    def _pause(self, error: Exception, failures: int) -> None:
        import openai

        if isinstance(error, openai.APIStatusError) and "retry-after" in error.response.headers:
            self._throttle.back_off(error.response.headers)
        else:
            time.sleep(RETRY_PAUSE_SECONDS * failures)

    def _give_up(self, error: Exception, replies_before: int) -> JudgeError:
        """Rests the endpoint when the fault is its own, not this one request's."""
        import openai

        reason = self._explain(error)
        status = getattr(error, "status_code", None)
        is_down = isinstance(error, openai.APIConnectionError) or status in (401, 404, 429)
        with self._lock:
            self._failures_in_a_row += 1
            silent = self._replies == replies_before
            if is_down and silent and (not self._replies or self._failures_in_a_row > 1):
                self._outage, self._resting_until = reason, time.monotonic() + REST_SECONDS
        return JudgeError(reason)

    def _refuse_while_resting(self) -> None:
        if time.monotonic() < self._resting_until:
            raise JudgeError(self._outage)

    def _explain(self, error: Exception) -> str:
        import openai

        judge = f"the judge at {self.endpoint.base_url or 'the default endpoint'}"
        if isinstance(error, openai.APITimeoutError):
            return f"{judge} did not answer in time; check that it is up, or raise `timeout`"
        if isinstance(error, openai.APIConnectionError):
            return f"{judge} is unreachable; start it, or correct `base_url`"
        status = getattr(error, "status_code", 0)
        key = self.endpoint.key()
        detail = str(error).replace(key, "[key]") if key else str(error)
        if status in (401, 403):  # the reply often quotes a part of the key
            fix = (
                f"check {self.endpoint.key_variable()}" if key else "name a key with `api_key_env`"
            )
            return f"{judge} refused access ({status}); {fix}"
        fixes = {
            404: "; check `model` and `base_url`",
            429: "; check your quota, or set `rate_limit`",
        }
        return f"{judge} failed: {shorten(detail, 300)}{fixes.get(status, '')}"


def _without_rejected(
    options: dict[str, Any], error: "openai.APIStatusError"
) -> dict[str, Any] | None:
    """The options to try next, when a server may have failed on one of them."""
    said = error.message.lower()
    rejected = error.status_code in (400, 422)
    plainer = dict(options)
    if rejected and "max_tokens" in options and "max_completion_tokens" in said:
        plainer["max_completion_tokens"] = plainer.pop("max_tokens")
    elif rejected and "temperature" in said and "temperature" in options:
        del plainer["temperature"]
    elif rejected or "response_format" in said or "json_schema" in said:
        plainer.pop("response_format", None)
    return None if plainer == options else plainer


def _read(completion: Any) -> Reply:
    try:
        choice, used = completion.choices[0], completion.usage
        text = choice.message.content or choice.message.refusal or ""
    except (AttributeError, IndexError, TypeError):
        raise ValueError("its reply is not a chat completion; check `base_url`") from None
    usage = None
    if used and used.prompt_tokens is not None and used.completion_tokens is not None:
        usage = Usage(
            input_tokens=used.prompt_tokens,
            output_tokens=used.completion_tokens,
            cached_input_tokens=getattr(used.prompt_tokens_details, "cached_tokens", None) or 0,
        )
    return Reply(str(text), choice.finish_reason == "length", usage)
