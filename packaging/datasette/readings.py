"""Reads each table on a thread of its own, so that a page never waits long for a stalled one."""

import asyncio
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

PAGE_WAIT_SECONDS = 2.0
# A page that reloads itself must find the result that it was waiting for.
KEPT_SECONDS = 10.0
READS_PER_STORE = 4

Figures = dict[str, Any]
Read = Callable[[sqlite3.Connection, str], Figures]


@dataclass
class Reading:
    """`figures` stays None while the first read is under way, and after a failure."""

    figures: Figures | None = None
    failure: str | None = None
    busy: bool = False
    ended_at: float | None = None


class Readings:
    def __init__(
        self, connect: Callable[[], AbstractContextManager[sqlite3.Connection]], read: Read
    ) -> None:
        self.connect, self.read = connect, read
        self.by_uri: dict[str, Reading] = defaultdict(Reading)
        # A stalled bucket can then hold up only its own tables.
        self.turns: dict[str, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(READS_PER_STORE)
        )

    async def get(self, uris: Iterable[str]) -> dict[str, Reading]:
        readings = {uri: self.refresh(uri) for uri in uris}
        deadline = time.monotonic() + PAGE_WAIT_SECONDS
        while any(r.busy for r in readings.values()) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        return readings

    def refresh(self, uri: str) -> Reading:
        reading = self.by_uri[uri]
        is_fresh = reading.ended_at and time.monotonic() - reading.ended_at < KEPT_SECONDS
        if not reading.busy and not is_fresh:
            reading.busy = True
            turn = self.turns[urlsplit(uri).netloc]
            threading.Thread(target=self.run, args=(uri, reading, turn), daemon=True).start()
        return reading

    def run(self, uri: str, reading: Reading, turn: threading.Semaphore) -> None:
        try:
            with turn, self.connect() as db:
                reading.figures, reading.failure = self.read(db, uri), None
        except sqlite3.Error as error:
            timed_out = "interrupted" in str(error)
            reading.figures = None
            reading.failure = "Its storage did not answer in time." if timed_out else str(error)
        finally:
            reading.ended_at, reading.busy = time.monotonic(), False
