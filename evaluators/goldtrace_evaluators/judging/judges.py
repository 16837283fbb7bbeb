"""Verdicts, each paid for once."""

import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from goldtrace_evaluators.judging.client import ATTEMPTS, JudgeClient, JudgeError
from goldtrace_evaluators.judging.endpoint import VERDICT_TOKENS, Endpoint
from goldtrace_evaluators.judging.verdict import (
    PASS_OR_FAIL,
    Form,
    Verdict,
    fenced,
    instructions,
    read_verdict,
)
from goldtrace_evaluators.values import shorten
from goldtrace_schemas.canonical import content_hash
from goldtrace_schemas.score import Score

LONGEST_MATERIAL = 400_000
_LONGEST_KEPT_REPLY = 20_000
_REMEMBERED = 10_000
_CACHE_FORMAT = "v1"


class Judges:
    """The clients and the cache that a suite's evaluators share."""

    def __init__(self, cache_dir: Path | None) -> None:
        self._folder = cache_dir and cache_dir / _CACHE_FORMAT
        self._lock = threading.Lock()
        self._clients: dict[tuple[Any, ...], JudgeClient] = {}
        self._asked: dict[str, Future[Score]] = {}

    def ask(
        self,
        endpoint: Endpoint,
        criterion: str,
        material: dict[str, Any],
        form: Form = PASS_OR_FAIL,
    ) -> Score:
        shown = fenced(material)
        if len(shown) > LONGEST_MATERIAL:
            return Score(
                status="unscored",
                reason=f"the judge would have to read {len(shown):,} characters, and the limit is "
                f"{LONGEST_MATERIAL:,}; choose a part of the output with `path`",
            )
        messages = [
            {"role": "system", "content": instructions(criterion, form)},
            {"role": "user", "content": shown},
        ]
        client = self._client(endpoint)
        cap = endpoint.max_tokens or VERDICT_TOKENS
        key = content_hash([client.base_url, endpoint.model, cap, messages])
        mine: Future[Score] = Future()
        with self._lock:
            answer = self._asked.setdefault(key, mine)
            if len(self._asked) > _REMEMBERED:
                del self._asked[next(iter(self._asked))]
        if answer is not mine:
            return answer.result().model_copy(update={"cost_usd": None})
        score = None
        try:
            score = self._recall(key, form) or self._obtain(key, client, messages, material, form)
            mine.set_result(score)
        except BaseException as error:
            mine.set_exception(error)
            raise
        finally:
            if score is None or score.judged is None:  # the endpoint may be back next time
                with self._lock:
                    self._asked.pop(key, None)
        return score

    def _client(self, endpoint: Endpoint) -> JudgeClient:
        key = tuple(getattr(endpoint, name) for name in Endpoint.model_fields)
        with self._lock:
            if key not in self._clients:
                self._clients[key] = JudgeClient(endpoint)
            return self._clients[key]

    def _obtain(
        self,
        key: str,
        client: JudgeClient,
        messages: list[dict[str, str]],
        material: Any,
        form: Form,
    ) -> Score:
        from goldtrace_traces.pricing import cost_usd

        score = Score(status="unscored")
        system, user = (message["content"] for message in messages)
        for _ in range(ATTEMPTS):
            try:
                reply = client.complete(system, user, form.schema())
            except JudgeError as error:
                return score.model_copy(update={"reason": str(error), "judged": None})
            paid = cost_usd(client.endpoint.model, reply.usage)
            cost = score.cost_usd if paid is None else paid + (score.cost_usd or 0)
            if verdict := read_verdict(reply.text, material, form):
                self._keep(key, verdict)
                return form.score(verdict, key, cost)
            hint = "; it was cut short, so raise `max_tokens`" if reply.cut_short else ""
            score = Score(
                status="unscored",
                reason=f"the judge's reply was not a verdict, in {ATTEMPTS} tries{hint}",
                judged=key,
                raw_reply=shorten(reply.text, _LONGEST_KEPT_REPLY),
                cost_usd=cost,
            )
            # At temperature 0, the same request would only get the same reply.
            user = f"{messages[1]['content']}\n\n{form.reminder()}"
        return score

    def _recall(self, key: str, form: Form) -> Score | None:
        if self._folder is None:
            return None
        try:
            verdict = Verdict.model_validate_json((self._folder / f"{key}.json").read_bytes())
        except (OSError, ValueError):
            return None
        return form.score(verdict, key) if verdict.verdict in form.values else None

    def _keep(self, key: str, verdict: Verdict) -> None:
        if self._folder is None:
            return
        with suppress(OSError):  # a cache that cannot be written must not cost the verdict
            self._folder.mkdir(parents=True, exist_ok=True)
            draft = self._folder / f"{uuid4().hex}.tmp"
            draft.write_text(verdict.model_dump_json(), encoding="utf-8")
            draft.replace(self._folder / f"{key}.json")
