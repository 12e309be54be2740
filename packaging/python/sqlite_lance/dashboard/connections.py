"""Connections that have the library loaded, and whose statements end in time."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import sqlite_lance

CHECK_SECONDS = 0.2


@cache
def script(name: str) -> str:
    return (Path(sqlite_lance.__file__).with_name("sql") / name).read_text(encoding="utf-8")


class Watchdog:
    """Only an interrupt ends a wait for storage: no progress handler is called during one."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.deadlines: dict[sqlite3.Connection, float] = {}
        self.closing = threading.Lock()
        threading.Thread(target=self.run, daemon=True).start()

    def watch(self, db: sqlite3.Connection) -> None:
        # SQLite calls this with the connection locked, so it must not wait for another thread.
        def restart(_statement: str) -> None:
            self.deadlines[db] = time.monotonic() + self.seconds

        db.set_trace_callback(restart)

    def forget(self, db: sqlite3.Connection) -> None:
        with self.closing:
            self.deadlines.pop(db, None)

    def run(self) -> None:
        while True:
            time.sleep(CHECK_SECONDS)
            with self.closing:
                for db in list(self.deadlines):
                    if self.deadlines[db] < time.monotonic():
                        del self.deadlines[db]
                        with suppress(sqlite3.ProgrammingError):
                            db.interrupt()


@contextmanager
def opened(watchdog: Watchdog) -> Iterator[sqlite3.Connection]:
    """A database in memory that has the views, and watches nothing yet."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        sqlite_lance.load(db)
        db.execute("PRAGMA trusted_schema = ON")
        db.executescript(script("dashboard.sql"))
        db.row_factory = sqlite3.Row
        db.text_factory = lambda text: text.decode(errors="replace")
        watchdog.watch(db)
        try:
            yield db
        finally:
            watchdog.forget(db)
