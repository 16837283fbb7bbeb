"""Charge what the sandbox refused, in C code or in a child, to the cases that are running."""

import os
import threading

from goldtrace_replay.sandbox import client
from goldtrace_replay.worker import cases, channel, network
from goldtrace_replay.worker.messages import FilesChanged


def collect() -> None:
    """Call this before a case is reported, so that no refusal can end in a pass."""
    report = client.report()
    for refusal in report.refusals:
        if run := _culprit(refusal):
            run.charge_refusal(refusal.reason)
        else:
            cases.refuse_without_case(refusal.reason)
    network.opened_own_socket |= report.reached_out
    if report.changed and cases.running:
        channel.send(FilesChanged(report.changed))


def _culprit(refusal: client.Refusal) -> cases.CaseRun | None:
    threads = {thread.ident: thread.native_id for thread in threading.enumerate()}
    threads[threading.main_thread().ident] = os.getpid()  # Python does not update it after a fork.
    for run in list(cases.running.values()):
        if refusal.case == str(run.request.number) or refusal.thread == threads.get(run.thread, 0):
            return run
    return None
