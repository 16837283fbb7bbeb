"""Requests to a judge's endpoint, which may be slow, down, or only roughly compatible."""

import json
import threading
import time
from typing import TYPE_CHECKING

from goldtrace_evaluators.judging.endpoint import ROOMY_TOKENS, VERDICT_TOKENS, Endpoint
from goldtrace_evaluators.judging.vendors import Json, Options, Reply
from goldtrace_evaluators.throttle import Throttle
from goldtrace_evaluators.untraced import untraced
from goldtrace_evaluators.values import shorten
from goldtrace_schemas.retrying import Backoff

if TYPE_CHECKING:
    import openai

ATTEMPTS = 3
RETRY_PAUSE_SECONDS = 0.2
REST_SECONDS = 30.0  # how long an endpoint that is down goes unasked
_RATE_LIMITED_ATTEMPTS = 5
_CONNECT_SECONDS = 3.0
_FAILURES_UNTIL_SINGLE_ATTEMPTS = 3
# How OpenAI, Anthropic and Google say that the account is out of money.
_EMPTY_BALANCE = ("insufficient_quota", "credit balance", "usage limits", "credits are depleted")
# A refusal with one of these words may be of a cap that the model's context has no room for.
_ABOUT_THE_CAP = ("max_tokens", "max_completion_tokens", "outputtokens", "context")


class JudgeError(Exception):
    """No reply. The message is the score's reason."""


class JudgeClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.base_url = endpoint.address()
        self._throttle = Throttle(endpoint.rate_limit)
        self._lock = threading.Lock()
        self._client: openai.OpenAI | None = None
        self._vendor = endpoint.vendor()
        self._options = Options(endpoint.max_tokens or ROOMY_TOKENS, self.base_url is None)
        self._replies = 0
        self._failures_in_a_row = 0
        self._resting_until = 0.0
        self._outage = ""

    def complete(self, system: str, user: str, schema: Json) -> Reply:
        client = self._connect()
        import openai

        replies_before = self._replies
        failures = refusals = 0
        pauses = Backoff(RETRY_PAUSE_SECONDS, REST_SECONDS)
        while True:
            self._refuse_while_resting()
            self._throttle.wait()
            try:
                return self._request(client, system, user, schema)
            except openai.RateLimitError as error:
                refusals += 1
                if refusals == _RATE_LIMITED_ATTEMPTS or _is_out_of_money(error):
                    raise self._give_up(error, replies_before) from None
                self._throttle.back_off(error.response.headers)
            except (openai.OpenAIError, ValueError) as error:
                failures += 1
                if failures == ATTEMPTS or not self._worth_retrying(error):
                    raise self._give_up(error, replies_before) from None
                self._pause(error, pauses)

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

    def _request(self, client: "openai.OpenAI", system: str, user: str, schema: Json) -> Reply:
        import openai

        model, options, headers = str(self.endpoint.model), self._options, self.endpoint.headers()
        while True:
            path, body = self._vendor.request(model, system, user, schema, options)
            try:
                with untraced():
                    answered = client.post(
                        path, cast_to=str, body=body, options={"headers": headers}
                    )
                break
            except openai.APIStatusError as error:
                plainer = self._without_rejected(options, error)
                if plainer == options:
                    raise
                options = plainer
        try:
            reply = self._vendor.reply(json.loads(answered))
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ValueError("its reply is not a chat completion; check `base_url`") from None
        with self._lock:
            self._options = options
            self._replies += 1
            self._failures_in_a_row = 0
        self._throttle.succeeded()
        return reply

    def _without_rejected(self, options: Options, error: "openai.APIStatusError") -> Options:
        """Return the options to try next, when a server may have failed on one of them."""
        said = error.message.lower()
        if error.status_code not in (400, 413, 422) or _is_out_of_money(error):
            blames_schema = "response_format" in said or "json_schema" in said
            return options._replace(has_schema=False) if blames_schema else options
        if "max_completion_tokens" in said and not options.cap_is_for_completion:
            return options._replace(cap_is_for_completion=True)
        if "temperature" in said and options.has_temperature:
            return options._replace(has_temperature=False)
        is_ours_to_lower = self.endpoint.max_tokens is None and options.cap > VERDICT_TOKENS
        if is_ours_to_lower and any(word in said for word in _ABOUT_THE_CAP):
            return options._replace(cap=max(options.cap // 4, VERDICT_TOKENS))
        return options._replace(has_schema=False)

    def _worth_retrying(self, error: Exception) -> bool:
        import openai

        if isinstance(error, openai.APITimeoutError):
            return self._replies > 0
        if isinstance(error, openai.APIStatusError) and error.status_code < 500:
            return error.status_code in (408, 409)
        return self._failures_in_a_row < _FAILURES_UNTIL_SINGLE_ATTEMPTS

    def _pause(self, error: Exception, pauses: Backoff) -> None:
        import openai

        if isinstance(error, openai.APIStatusError) and "retry-after" in error.response.headers:
            self._throttle.back_off(error.response.headers)
        else:
            time.sleep(pauses.next())

    def _give_up(self, error: Exception, replies_before: int) -> JudgeError:
        """Rests the endpoint when the fault is its own, not this one request's."""
        import openai

        reason = self._explain(error)
        status = getattr(error, "status_code", None)
        is_down = isinstance(error, openai.APIConnectionError) or status in (401, 404, 429)
        is_down |= _is_out_of_money(error)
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


def _is_out_of_money(error: Exception) -> bool:
    said = f"{error} {getattr(error, 'body', '')}"
    return any(words in said for words in _EMPTY_BALANCE)
