"""Connections that have the library loaded, and whose statements end in time."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path


def start_timer(db: sqlite3.Connection, seconds: float) -> threading.Timer:
    """Only an interrupt ends a wait for storage: no progress handler is called during one."""

    def interrupt() -> None:
        with suppress(sqlite3.ProgrammingError):
            db.interrupt()

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    timer.start()
    return timer


def limit_each_statement(db: sqlite3.Connection, seconds: float) -> None:
    timers: list[threading.Timer] = []

    def restart(_statement: str) -> None:
        while timers:
            timers.pop().cancel()
        timers.append(start_timer(db, seconds))

    db.set_trace_callback(restart)


@contextmanager
def opened(database: str, library: Path, seconds: float) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(database, uri=True)) as db:
        db.enable_load_extension(True)
        db.load_extension(str(library))
        db.enable_load_extension(False)
        db.execute("PRAGMA trusted_schema = ON")
        db.row_factory = sqlite3.Row
        limit_each_statement(db, seconds)
        yield db
