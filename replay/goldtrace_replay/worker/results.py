"""Wait for what a workflow returned, and read it to its end if it is a stream."""

from collections.abc import AsyncIterable, Awaitable, Iterable, Iterator
from typing import Any

from goldtrace_replay.worker.sdk import body_of, stream_in
from goldtrace_schemas.streams import StreamedText

_PLAIN_TYPES = frozenset([list, str, int, float, bool, type(None)])


def completed(result: Any) -> tuple[Any, bool]:
    """Return the output as a trace has it, and whether it is the text of a stream."""
    while type(result) not in _PLAIN_TYPES:
        if (body := body_of(result)) is not None:
            result = body
        if (stream := stream_in(result)) is not None:
            result = stream
        if isinstance(result, Awaitable):
            result = _wait_for(_awaited(result))
            continue
        if isinstance(result, Iterator) or (stream is not None and isinstance(result, Iterable)):
            chunks = list(result)
        elif isinstance(result, AsyncIterable) or hasattr(stream, "__aenter__"):
            chunks = _wait_for(_read_async(result))
        elif stream is not None:
            with stream as opened:
                chunks = list(opened)
        else:
            break
        return _gathered(chunks)
    return result, False


def _gathered(chunks: list[Any]) -> tuple[Any, bool]:
    streamed = StreamedText()
    if all(map(streamed.add, chunks)) and (text := streamed.text()) is not None:
        return text, True
    return [*streamed.pieces, *chunks[len(streamed.pieces) :]], False


def _wait_for(work: Any) -> Any:
    from goldtrace_replay.worker import loops  # asyncio is slow to import

    return loops.run(work)


async def _awaited(pending: Awaitable[Any]) -> Any:
    return await pending


async def _read_async(stream: Any) -> list[Any]:
    if isinstance(stream, AsyncIterable):
        return [chunk async for chunk in stream]
    async with stream as opened:
        return [chunk async for chunk in opened]
