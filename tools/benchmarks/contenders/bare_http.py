"""A receiver that costs little, and a bare httpx client that posts to it.

python -m tools.benchmarks.contenders.bare_http receive PORT COUNT
python -m tools.benchmarks.contenders.bare_http post URL COUNT CONCURRENCY
"""

import asyncio
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_ID = re.compile(rb'"id" ?: ?(\d+)')


async def receive(port: int, count: int) -> None:
    """Answer 204 to everything. Print the seconds from the first order to the last, once all have come."""
    missing, began = set(range(1, count + 1)), None

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal began
        while not reader.at_eof():
            head = await reader.readuntil(b"\r\n\r\n")
            number = int(_ID.search(await reader.readexactly(int(_LENGTH.search(head)[1])))[1])
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            began = began or time.monotonic()
            if missing == {number}:
                print(f"all arrived in {time.monotonic() - began}", flush=True)
            missing.discard(number)

    server = await asyncio.start_server(serve, "127.0.0.1", port)
    print("listening", flush=True)
    await server.serve_forever()


def post(url: str, count: int, concurrency: int) -> None:
    """Each thread has a client of its own, which is faster than a shared one."""

    def work(first: int) -> None:
        with httpx.Client(headers={"Content-Type": "application/json"}) as client:
            for number in range(first, count + 1, concurrency):
                client.post(url, content=b'{"id": %d, "note": "%s"}' % (number, b"x" * 200)).raise_for_status()

    with ThreadPoolExecutor(concurrency) as threads:
        list(threads.map(work, range(1, concurrency + 1)))


if __name__ == "__main__":
    if sys.argv[1] == "receive":
        asyncio.run(receive(int(sys.argv[2]), int(sys.argv[3])))
    else:
        post(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
