"""Reads storage on a bounded number of threads, so that a page never waits long for it."""

import asyncio
import sqlite3
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

# Each bucket has threads of its own, so that a stalled one holds up only its own tables.
THREADS_PER_STORE = 4
POLL_SECONDS = 0.02
TIMED_OUT = "Its storage did not answer in time. A very large table may need more --seconds."

Figures = dict[str, Any]
Connect = Callable[[], AbstractContextManager[sqlite3.Connection]]
Read = Callable[[sqlite3.Connection, str], Figures]


@dataclass(frozen=True)
class Reading:
    """Figures or a failure, and neither before the first read has ended."""

    figures: Figures | None = None
    failure: str | None = None
    begun_at: float = 0.0  # by time.monotonic()


@dataclass(frozen=True)
class Visit:
    """It wants readings that began after `since`, and waits for them until `deadline`."""

    since: float
    deadline: float

    def is_fresh(self, reading: Reading) -> bool:
        return reading.begun_at >= self.since


@dataclass
class Queue:
    waiting: deque[str] = field(default_factory=deque)
    threads: int = 0


def store_of(uri: str) -> str:
    return uri.split("/")[2] if "://" in uri else ""


class Readings:
    """The last reading of each uri. A uri is read by one thread at a time."""

    def __init__(self, connect: Connect, read: Read) -> None:
        self.connect, self.read = connect, read
        self.last: dict[str, Reading] = {}
        self.lock = threading.Lock()
        self.asked: set[str] = set()
        self.queues: dict[str, Queue] = defaultdict(Queue)

    def of(self, uri: str) -> Reading:
        return self.last.get(uri) or Reading()

    async def refresh(self, uris: Iterable[str], visit: Visit) -> None:
        late = list(uris)
        while late := [uri for uri in late if not visit.is_fresh(self.of(uri))]:
            self.ask(late, visit)
            if time.monotonic() >= visit.deadline:
                break
            await asyncio.sleep(POLL_SECONDS)

    def ask(self, uris: list[str], visit: Visit) -> None:
        with self.lock:
            for uri in uris:
                if uri in self.asked or visit.is_fresh(self.of(uri)):
                    continue
                self.asked.add(uri)
                queue = self.queues[store_of(uri)]
                queue.waiting.append(uri)
                if queue.threads < THREADS_PER_STORE:
                    queue.threads += 1
                    threading.Thread(target=self.work, args=[queue], daemon=True).start()

    def forget_all_but(self, uris: Iterable[str]) -> None:
        with self.lock:
            self.last = {uri: self.last[uri] for uri in uris if uri in self.last}

    def take(self, queue: Queue) -> str | None:
        with self.lock:
            if queue.waiting:
                return queue.waiting.popleft()
            queue.threads -= 1
            return None

    def work(self, queue: Queue) -> None:
        with self.connect() as db:
            while (uri := self.take(queue)) is not None:
                reading = self.read_one(db, uri)
                with self.lock:
                    self.last[uri] = reading
                    self.asked.remove(uri)

    def read_one(self, db: sqlite3.Connection, uri: str) -> Reading:
        begun_at = time.monotonic()
        try:
            return Reading(self.read(db, uri), None, begun_at)
        except Exception as error:  # Whatever it is, the page must stop waiting and say so.
            timed_out = str(error).endswith("interrupted")
            failure = TIMED_OUT if timed_out else str(error)
            return Reading(None, failure or repr(error), begun_at)
