"""The list of tables: each one's row, and their order."""

import time
from collections.abc import Callable

from .readings import Figures, Reading, Visit

WORST_FIRST = ["error", "warning", "reading", "ok"]


def row_of(uri: str, name: str, reading: Reading, visit: Visit) -> Figures:
    unread = {"status": "error" if reading.failure else "reading", "problem": reading.failure}
    return (reading.figures or unread) | {
        "uri": uri,
        "name": name,
        "is_fresh": visit.is_fresh(reading),
        "age": time.monotonic() - reading.begun_at,
    }


def waste(table: Figures) -> int:
    return (table.get("freeable_bytes") or 0) + (table.get("waiting_bytes") or 0)


def backlog(table: Figures) -> tuple[int, ...]:
    return -(table.get("pending_sstables") or 0), -(table.get("unflushed_rows") or 0)


def worst(table: Figures) -> tuple[int, ...]:
    return WORST_FIRST.index(table["status"]), *backlog(table), -waste(table)


# Ties stay in the order of the names.
ORDERS: dict[str, Callable[[Figures], tuple[int, ...]]] = {
    "worst": worst,
    "name": lambda table: (),
    "size": lambda table: (-(table.get("disk_bytes") or 0),),
    "waste": lambda table: (-waste(table),),
    "backlog": backlog,
}


def matches(table: Figures, wanted: str) -> bool:
    """Each word is part of its name, status, problem's code or advice. With a slash, of its uri."""
    text = " ".join(table.get(part) or "" for part in ("name", "status", "problem_code", "actions"))
    return all(
        word in text.casefold() or ("/" in word and word in table["uri"].casefold())
        for word in wanted.casefold().split()
    )


def arrange(tables: list[Figures], wanted: str, order: str) -> list[Figures]:
    return sorted((table for table in tables if matches(table, wanted)), key=ORDERS[order])
