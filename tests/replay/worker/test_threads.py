import pytest

from tests.replay.harness import call, case, opened, output, run_all, write

APP = """
    import asyncio, functools, queue, threading, time
    from concurrent.futures import Future
    from multiprocessing.pool import ThreadPool
    import goldtrace

    @goldtrace.tool
    def price():
        raise SystemExit("a tool ran")

    def serve(jobs):
        while True:
            answer = jobs.get()
            try:
                answer.set_result(price())
            except Exception as error:
                answer.set_exception(error)

    def start(jobs, daemon):
        threading.Thread(target=serve, args=[jobs], daemon=daemon).start()
        return jobs

    def ask(jobs):
        jobs.put(answer := Future())
        result = answer.result()
        time.sleep(0.1)  # so that the case which started the thread is still running
        return result

    at_import, pool, starting = start(queue.Queue(), True), ThreadPool(2), threading.Lock()

    def on_first_use(kind, daemon, started={}):
        with starting:
            if not started:
                started[0] = start(kind(), daemon)
        return ask(started[0])

    @functools.cache
    def consumer():
        async def consume():
            while True:
                (await jobs.get()).set_result(price())

        jobs = asyncio.Queue()
        return jobs, asyncio.create_task(consume())

    async def through_task():
        consumer()[0].put_nowait(answer := asyncio.get_running_loop().create_future())
        await asyncio.sleep(0.1)
        return await answer

    async def blocks():
        time.sleep(0.8)
        return price()

    def run(code):
        return eval(code)
"""


def priced(code, count=3):
    return [case(code, call("price", {}, number)) for number in range(count)]


@pytest.mark.parametrize(
    "code",
    [
        "ask(at_import)",
        pytest.param("pool.apply(price)", marks=pytest.mark.long),
        pytest.param("on_first_use(queue.SimpleQueue, True)", marks=pytest.mark.long),
        pytest.param("on_first_use(queue.Queue, False)", marks=pytest.mark.long),
        pytest.param("through_task()", marks=pytest.mark.long),
    ],
)
def test_a_worker_that_serves_every_case_gives_each_its_own_recording(tmp_path, code):
    with opened(write(tmp_path, {"app.py": APP}), concurrency=2) as executor:
        assert [output(each) for each in run_all(executor, priced(code))] == [0, 1, 2]


@pytest.mark.long
def test_a_case_that_blocks_the_loop_adds_nothing_to_the_latency_of_others(tmp_path):
    with opened(write(tmp_path, {"app.py": APP})) as executor:
        outcomes = run_all(executor, priced("blocks()", 4))
        assert "blocked the event loop" in executor.description.notes[0]
    assert [output(each) for each in outcomes] == [0, 1, 2, 3]
