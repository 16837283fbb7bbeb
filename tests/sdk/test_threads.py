import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import goldtrace
from goldtrace_traces.reading import read_trace


def test_a_worker_threads_calls_join_the_trace_that_queued_the_work(spans):
    jobs, connections = queue.Queue(), queue.Queue()

    @goldtrace.tool
    def price(item):
        return item

    def serve():
        while job := jobs.get():
            connections.put(connections.get())
            job[1].set_result(price(job[0]))

    def queued(item):
        jobs.put((item, answer := Future()))
        return answer.result(30)

    @goldtrace.workflow
    def quote(item):
        connections.put(object())
        return queued(item)

    (worker := threading.Thread(target=serve)).start()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(quote, range(20)))
    queued("outside any workflow")
    jobs.put(None)
    worker.join()

    ids = {span.trace_id for span in spans}
    traces = [read_trace([span for span in spans if span.trace_id == each]) for each in ids]
    quotes = {t.input: [c.result for c in t.tool_calls] for t in traces if t.workflow == "quote"}
    assert quotes == {item: [item] for item in range(20)}
    assert len(traces) == 21
