"""A PubAnnotation server of known capacity: python -m benchmarks.fixed_server SECONDS WORKERS. It prints its port.

Each request occupies a worker for exactly SECONDS. The end is computed from the worker's schedule, so the capacity is
WORKERS / SECONDS however late this process wakes up.
"""

import asyncio
import heapq
import re
import sys
import time
from contextlib import suppress

BODY = b'{"denotations": []}'
REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (
    len(BODY),
    BODY,
)


async def serve(seconds: float, workers: int) -> None:
    free_at = [0.0] * workers

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.IGNORECASE)
            await reader.readexactly(int(length[1]) if length else 0)
            done_at = max(free_at[0], time.monotonic()) + seconds
            heapq.heapreplace(free_at, done_at)
            await asyncio.sleep(done_at - time.monotonic())
            writer.write(REPLY)
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1]), int(sys.argv[2])))
