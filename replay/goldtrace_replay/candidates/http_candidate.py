"""A workflow in any language, behind an HTTP endpoint."""

import asyncio
import json
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from typing import Any

import httpx2

from goldtrace_replay.candidates import http_reply, outcomes
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.info import CandidateInfo, CandidateUpdate
from goldtrace_replay.candidates.pacing import Pacers
from goldtrace_replay.candidates.play import Play
from goldtrace_replay.candidates.settings import ExecutionSettings, HttpCandidate
from goldtrace_schemas.attempt import Outcome
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError

REPLAY_HEADER = "X-Goldtrace-Replay"
CONTRACT_VERSION = "1"
MAX_REPLY_BYTES = 32 * 2**20


@contextmanager
def open_http(
    spec: HttpCandidate, settings: ExecutionSettings, cases: Sequence[Case]
) -> Iterator["HttpExecutor"]:
    for case in cases:
        if problem := _unconfirmed_tools(case, spec):
            raise GoldtraceError(problem)
    with closing(HttpExecutor(spec, settings, _secret_headers(spec))) as executor:
        yield executor


def _unconfirmed_tools(case: Case, spec: HttpCandidate) -> str | None:
    names = dict.fromkeys(f"`{call.name}`" for call in outcomes.recorded_calls(case))
    if spec.handles_own_tools or not names:
        return None
    return (
        f"Case {case.id} records calls of {', '.join(names)}, and replay cannot intercept the "
        f"tools behind {spec.url}: they would run for real. Make the endpoint answer them from the "
        f"request when it has the {REPLAY_HEADER} header, or point it at a test system. Then add "
        "`handles_own_tools: true` beside `url`."
    )


def _secret_headers(spec: HttpCandidate) -> dict[str, str]:
    headers = {}
    for header, variable in spec.headers_env.items():
        value = headers[header] = os.environ.get(variable, "").strip()
        if not (value and value.isascii() and value.isprintable()):
            raise GoldtraceError(
                f"The header {header} comes from the environment variable {variable}, "
                "which must be set to one line of ASCII text."
            )
    return headers


class HttpExecutor(Executor):
    runs_the_app = True

    def __init__(
        self, spec: HttpCandidate, settings: ExecutionSettings, secrets: dict[str, str]
    ) -> None:
        note = f"Replay cannot intercept the tools behind {spec.url}, or see its code change."
        super().__init__(CandidateInfo(reference=spec.url, notes=[note]))
        self._spec = spec
        self._timeout = settings.timeout
        self._secrets = [value.split()[-1].encode() for value in secrets.values()]
        self._pacer = Pacers(settings.rate_limit)[httpx2.URL(spec.url).netloc.decode()]
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._client = httpx2.AsyncClient(
            headers={
                "Content-Type": "application/json",
                **secrets,
                REPLAY_HEADER: CONTRACT_VERSION,
            },
            timeout=None,
            limits=httpx2.Limits(max_connections=None),
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def submit(self, case: Case) -> Future[Outcome]:
        return asyncio.run_coroutine_threadsafe(self._run(case), self._loop)

    def play(self, play: Play) -> Future[Outcome]:
        return asyncio.run_coroutine_threadsafe(self._play(play), self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._abandon_requests(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _abandon_requests(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._client.aclose()

    async def _play(self, play: Play) -> Outcome:
        while play.goes_on(outcome := await self._run(play.turn(arguments_too=True))):
            pass
        return outcome

    async def _run(self, case: Case) -> Outcome:
        if problem := _unconfirmed_tools(case, self._spec):
            return outcomes.failure("fault", problem)
        try:
            async with self._slots:
                return await self._exchange(case)
        except TimeoutError:
            error = f"No answer within the timeout of {self._timeout:g} s."
            return outcomes.failure("timeout", error, self._timeout * 1000)
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            return outcomes.failure("fault", f"{self._spec.url} could not be reached: {error}")
        except httpx2.HTTPError as error:
            return outcomes.failure("crash", f"The endpoint broke off its reply: {error!r}")
        except GoldtraceError as error:
            return outcomes.failure("error", str(error))

    async def _exchange(self, case: Case) -> Outcome:
        body, request, refusal = json.dumps(_request_for(case)), object(), None
        while await asyncio.wrap_future(self._pacer.turn(request, refusal)):
            started = time.perf_counter()
            async with asyncio.timeout(self._timeout):
                response = await self._post(body)
            latency_ms = (time.perf_counter() - started) * 1000
            if response.status_code != 429:
                self._pacer.accepted()
                outcome = http_reply.outcome_of(response, latency_ms, case.recorded)
                if outcome.recording.version and not self.updates:
                    self.updates.append(CandidateUpdate(version=outcome.recording.version))
                return outcome
            refusal = response.headers
        return outcomes.failure("fault", f"{self._spec.url} kept answering 429 Too Many Requests.")

    async def _post(self, body: str) -> httpx2.Response:
        """The reply, within the size limit and without any secret that it echoes."""
        content = bytearray()
        async with self._client.stream("POST", self._spec.url, content=body) as response:
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise GoldtraceError(f"The reply is larger than {MAX_REPLY_BYTES >> 20} MiB.")
        for secret in self._secrets:
            # A short value may be no secret, and may well occur in an output by chance.
            if not response.is_success or len(secret) >= 16:
                content = content.replace(secret, b"***")
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code, headers=response.headers, content=bytes(content)
        )


def _request_for(case: Case) -> dict[str, Any]:
    calls = [
        call.model_dump(include={"name", "arguments", "error", "writes"})
        | {"result": outcomes.result_of(call)}
        for call in outcomes.recorded_calls(case)
    ]
    return {"case_id": case.id, "input": case.input, "tool_calls": calls}
