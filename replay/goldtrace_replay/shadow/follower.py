"""The loop: list what has arrived, compare it within the budget, report what was found."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from goldtrace.client import Client
from goldtrace.client.traces import TRACES_AT_ONCE
from goldtrace_curation.fetching import earlier_traces
from goldtrace_curation.turns import turns_before
from goldtrace_replay.calibration.record import calibration_notes
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.budget import Budget, unpriced_judges
from goldtrace_replay.shadow.candidate import ShadowCandidate
from goldtrace_replay.shadow.collector import POLL_SECONDS, TraceFeed, send_findings
from goldtrace_replay.shadow.comparing import SKIP_REASONS, Compared, Comparer, Skip
from goldtrace_replay.shadow.state import State
from goldtrace_replay.shadow.tally import Stop, Summary, keep, summarize
from goldtrace_replay.shadow.wording import notes_of, status_line
from goldtrace_replay.suite import Suite
from goldtrace_replay.traffic import as_case
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.errors import UnavailableError
from goldtrace_schemas.trace import Trace

_SECONDS_BETWEEN_LINES = 30
# Each sending is a decision that the server keeps for good.
_SECONDS_BETWEEN_SENDINGS = 5


@dataclass(frozen=True)
class Options:
    workflow: str | None = None
    no_candidate: bool = False
    sample_rate: float = 1
    since: datetime | None = None
    once: bool = False  # stop on catching up
    limit: int | None = None  # stop after this many traces have been replayed or scored
    restart: bool = False


class Follower:
    def __init__(
        self,
        suite: Suite,
        options: Options,
        comparer: Comparer,
        candidate: ShadowCandidate | None,
        state: State,
        collector: TraceFeed,
        progress: Progress,
    ) -> None:
        self._suite, self._options, self._progress = suite, options, progress
        self._comparer, self._candidate = comparer, candidate
        self._state, self._collector = state, collector
        standing = state.standing
        self._budget = Budget(suite.max_cost, standing.spent_usd, runs=standing.runs)
        if suite.max_cost:
            self._budget.unpriced = bool(unpriced_judges(suite, comparer.checks))
        self._calibrations = calibration_notes(suite, comparer.evaluators)
        self._reserved: dict[Future[Compared], float] = {}
        self._details: dict[str, str] = {}
        self._canaries: dict[str, bool] = {}  # whether each has been told that it is being checked
        self._explained: set[Skip] = set()
        self._done = self._done_at_line = 0
        self._until_ns: int | None = None
        self._caught_up = False
        self._last_line = self._last_sending = time.monotonic()

    def follow(self) -> Summary:
        self._bind_setup()
        try:
            stop = self._loop()
            self._send_findings()
        except KeyboardInterrupt:
            stop = "interrupted"
            self._state.reload()  # a step may have been rolled back
            self._collector.stop_waiting()
            with suppress(UnavailableError):  # the next start sends them
                self._send_findings()
        summary = self._summary()
        summary.stopped = stop
        opened = self._candidate.executor.description if self._candidate else None
        summary.notes = list(notes_of(summary, self._suite, self._comparer, opened, self._budget))
        return summary

    def _loop(self) -> Stop:
        while not (stop := self._reason_to_stop()):
            if trace_ids := self._state.pending(min(TRACES_AT_ONCE, self._room())):
                self._work(trace_ids)
            elif self._caught_up and self._options.once:
                return "caught_up"
            elif not self._collector.call(self._poll):
                self._rest()
            self._keep_posted()
        return stop

    def _room(self) -> int:
        limit = self._options.limit
        return TRACES_AT_ONCE if limit is None else limit - self._done

    def _reason_to_stop(self) -> Stop | None:
        options, budget = self._options, self._budget
        if self._room() <= 0:
            return "limit"
        if budget.limit and budget.unpriced and not (options.once or options.limit):
            return "unpriced"  # nothing else would ever stop the spending
        return None if budget.allows_run(0) else "max_cost"

    def _poll(self, client: Client) -> bool:
        """Whether anything arrived."""
        standing = self._state.standing
        page = client.traces.follow(
            standing.workflow,
            since_ns=standing.since_ns,
            cursor=standing.cursor,
            sample_rate=self._options.sample_rate,
            until_ns=None if self._caught_up else self._until_ns,
        )
        is_first, self._until_ns = self._until_ns is None, self._until_ns or page.now_ns
        self._caught_up |= page.caught_up
        self._state.add_arrivals(page.span_counts, page.since_ns, page.cursor)
        if is_first:
            self._progress.say(f"Following the workflow {standing.workflow}.")
        return is_first or page.caught_up or bool(page.span_counts)

    def _rest(self) -> None:
        # With the stored traces done, only a server can bring new ones.
        self._collector.needs_server |= self._caught_up
        time.sleep(POLL_SECONDS)

    def _work(self, trace_ids: Sequence[str]) -> None:
        traces = self._collector.call(lambda client: client.traces.get_many(trace_ids))
        for trace_id in trace_ids:
            if trace_id not in traces:
                self._finish(Compared(trace_id, skip="deleted"))
        earlier = self._collector.call(lambda client: _earlier(client, traces))
        if self._candidate:
            replayable = [(key, each) for key, each in traces.items() if each.replayable]
            self._candidate.prepare([as_case(each, earlier[key]) for key, each in replayable])
            self._bind_setup()
        waiting, in_flight = deque(traces), self._reserved
        pool = ThreadPoolExecutor(self._suite.concurrency, "shadow")
        try:
            while True:
                while waiting and self._may_start():
                    trace_id = waiting.popleft()
                    self._start(pool, traces[trace_id], earlier[trace_id])
                if not in_flight:
                    return
                for future in wait(in_flight, return_when=FIRST_COMPLETED).done:
                    del in_flight[future]
                    self._finish(future.result())
                self._keep_posted()  # a batch can take minutes, and a canary is waiting
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _may_start(self) -> bool:
        in_flight = len(self._reserved)
        has_slot = in_flight < self._suite.concurrency
        return has_slot and self._budget.allows_run(in_flight) and not self._reason_to_stop()

    def _start(self, pool: ThreadPoolExecutor, trace: Trace, earlier: Sequence[Trace]) -> None:
        """The likely cost is stored first, so that being killed again and again is not free."""
        budget, candidate = self._budget, self._candidate
        first_guess = (trace.cost_usd or 0) if candidate else 0
        estimate = budget.spent / budget.runs if budget.runs else first_guess
        self._note_spending(estimate)
        self._state.save()
        self._reserved[pool.submit(self._comparer.compare, trace, earlier, candidate)] = estimate

    def _note_spending(self, *starting: float) -> None:
        standing, estimates = self._state.standing, [*self._reserved.values(), *starting]
        standing.spent_usd = self._budget.spent + sum(estimates)
        standing.runs = self._budget.runs + len(estimates)

    def _finish(self, result: Compared) -> None:
        for recording in result.attempts:
            self._budget.charge_run(recording)
        for attempt in filter(None, (result.production, result.candidate)):
            self._budget.charge_scores(attempt)
        self._budget.runs += self._candidate is None and result.skip is None
        self._note_spending()
        flag, detail = result.problem() or (None, None)
        keep(self._state, result, self._comparer.checks, flag)
        if result.checked_in:
            self._canaries.setdefault(result.checked_in, False)
        if detail:
            self._details[result.trace_id] = detail
        # A replay that diverged was paid for too, and the limit may be all that bounds the cost.
        self._done += result.skip is None or bool(result.attempts)
        if result.skip and result.skip not in self._explained:
            self._explained.add(result.skip)
            why = f"{SKIP_REASONS[result.skip]}. {result.skip_detail or ''}".rstrip()
            self._progress.say(f"Skipped {result.trace_id}, as {why}")

    def _bind_setup(self) -> None:
        """Results of different code or evaluators are never added together."""
        if self._candidate and self._candidate.is_waiting:
            return
        standing = self._state.standing
        # As opened, since the fingerprint goes on to take in the files that cases read.
        opened = self._candidate.executor.as_opened if self._candidate else None
        used = {*self._comparer.checks, *(self._comparer.agreements if opened else ())}
        versions = {
            name: each.version for name, each in self._comparer.evaluators.items() if name in used
        }
        setup = fingerprint([versions, opened and [opened.fingerprint, opened.version]])
        if standing.setup == setup:
            return
        if standing.setup:
            self._progress.say(
                "The candidate or the evaluators have changed, so the comparison starts afresh "
                "from here. --restart with --since compares earlier traffic again."
            )
        standing.setup = setup
        self._state.forget_results()

    def _keep_posted(self) -> None:
        now = time.monotonic()
        if now - self._last_sending > _SECONDS_BETWEEN_SENDINGS:
            self._send_findings()
        if now - self._last_line > _SECONDS_BETWEEN_LINES and self._done > self._done_at_line:
            self._last_line, self._done_at_line = now, self._done
            self._progress.say(status_line(self._summary()))

    def _send_findings(self) -> None:
        if untold := [canary for canary, is_told in self._canaries.items() if not is_told]:
            self._collector.call(lambda client: client.canaries.report_checking(untold))
            self._canaries |= dict.fromkeys(untold, True)
        if self._state.unsent(1):
            self._collector.call(partial(send_findings, state=self._state, details=self._details))
            self._last_sending = time.monotonic()

    def _summary(self) -> Summary:
        name = self._candidate.executor.as_opened.reference if self._candidate else None
        sample_rate = self._options.sample_rate
        return summarize(self._state, self._comparer, name, self._calibrations, sample_rate)


def _earlier(client: Client, traces: dict[str, Trace]) -> dict[str, Sequence[Trace]]:
    find = earlier_traces(client)
    return {trace_id: turns_before(trace, find) for trace_id, trace in traces.items()}
