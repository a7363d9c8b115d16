"""A real server on the loopback address under load, against predicting the same texts offline.

The clients share the server's cores, so they speak HTTP over bare streams, which costs least.
"""

import asyncio
import json
import re
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

from speed.predicting import time_predict
from speed.report import Row, format_rate, format_ratios
from speed.setting import Setting, number_texts
from speed.timing import call_in, new_process, take_turns

Request = tuple[str, str]
"""A task's name, and a text."""
Ask = Callable[[str, str], Awaitable[float]]
"""Sends one `Request`, and returns the seconds until its answer."""

_CLIENTS = 16
_LONG_TEXTS = 20
_TEXTS_IN_A_LONG_ONE = 150
_PAUSE_SECONDS = 0.1
_IDLE_REQUESTS = 10


def measure_server(setting: Setting) -> Iterator[Row]:
    texts = setting.sample
    first = setting.folders[0]
    with serve(setting.folders) as port, new_process() as offline:
        timers = {
            "offline": partial(call_in, offline, time_predict, first, None, texts),
            "one": partial(time_clients, port, [(first.name, text) for text in texts]),
            "all": partial(time_clients, port, [(setting.sources[text], text) for text in texts]),
        }
        take_turns(timers, rounds=1)
        seconds = take_turns(timers, setting.rounds)
        for name, tasks in (("one", "one task"), ("all", f"{len(setting.folders)} tasks")):
            yield Row(
                what=f"{_CLIENTS} clients of single texts for {tasks}, against one task offline",
                ours=format_rate(len(texts), seconds[name]),
                peer=format_rate(len(texts), seconds["offline"]),
                ratio=format_ratios(seconds["offline"], seconds[name], ".0%"),
                aim="75%; 90%",
                share=setting.share(texts, seconds[name]),
            )
        yield _measure_passing(setting, port)


def _measure_passing(setting: Setting, port: int) -> Row:
    count = setting.size(_LONG_TEXTS)
    pieces = number_texts(list(setting.sources), count * _TEXTS_IN_A_LONG_ONE)
    long_texts = [" ".join(pieces[number::count]) for number in range(count)]
    idle, busy, longest = asyncio.run(_wait_behind(port, setting.folders[0].name, long_texts))
    return Row(
        what=f"One word's wait behind {count} long texts, which take {longest:.1f} s, against none",
        ours=f"{1000 * median(busy):.0f} ms, at worst {1000 * max(busy):.0f} ms",
        peer=f"{1000 * median(idle):.0f} ms",
        ratio=format_ratios([median(busy)], [median(idle)], ".1f"),
    )


@contextmanager
def serve(folders: Sequence[Path]) -> Iterator[int]:
    """Run `taskfit serve`, and yield its port."""
    command = [sys.executable, "-m", "taskfit", "serve", *folders, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                address = re.search(r"Serving on \S+:(\d+)", line)
                if address is not None:
                    break
                sys.stderr.write(line)
            else:
                raise SystemExit("The server did not start.")
            threading.Thread(target=sys.stderr.writelines, args=[server.stderr]).start()
            yield int(address[1])
        finally:
            server.terminate()


@asynccontextmanager
async def _connect(port: int) -> AsyncIterator[Ask]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def ask(task: str, text: str) -> float:
        body = json.dumps({"texts": [text]})
        start = perf_counter()
        writer.write(
            f"POST /v1/tasks/{task}/predict HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        length = int(re.search(rb"content-length: (\d+)", head)[1])
        answer = json.loads(await reader.readexactly(length))
        if len(answer.get("predictions", ())) != 1:
            raise RuntimeError(f"The server answered {answer}.")
        return perf_counter() - start

    try:
        yield ask
    finally:
        writer.close()


def time_clients(port: int, requests: Sequence[Request]) -> float:
    """Return the seconds in which the clients send all the requests, each one at a time."""
    unsent = iter(requests)

    async def run_client() -> None:
        async with _connect(port) as ask:
            for task, text in unsent:
                await ask(task, text)

    async def run_all() -> float:
        start = perf_counter()
        await asyncio.gather(*(run_client() for _ in range(_CLIENTS)))
        return perf_counter() - start

    return asyncio.run(run_all())


async def _wait_behind(
    port: int, task: str, long_texts: Sequence[str]
) -> tuple[list[float], list[float], float]:
    """Return one word's waits on an idle server and on a busy one, and the long texts' seconds."""

    async def send_long(text: str) -> float:
        async with _connect(port) as ask:
            return await ask(task, text)

    async with _connect(port) as ask:

        async def send_word() -> float:
            await asyncio.sleep(_PAUSE_SECONDS)
            return await ask(task, "hello")

        idle = [await send_word() for _ in range(_IDLE_REQUESTS)]
        long_requests = asyncio.gather(*map(send_long, long_texts))
        busy = []
        while not long_requests.done():
            busy.append(await send_word())
    return idle, busy, max(long_requests.result())
