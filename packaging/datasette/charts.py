"""The colours and coordinates of the charts, which the templates draw without scripts."""

import time
import zlib
from dataclasses import dataclass
from itertools import groupby

KIND_COLOURS = {
    "data": "#4c78a8",
    "blob": "#9ecae9",
    "sstable": "#f58518",
    "wal": "#54a24b",
    "index": "#b279a2",
    "deletion": "#e45756",
    "manifest": "#439894",
    "shard_manifest": "#b79a20",
    "transaction": "#9e765f",
    "hint": "#ffbf79",
    "tag": "#d67195",
    "branch": "#fcbfd2",
    "temporary": "#79706e",
    "other": "#bab0ac",
}


def kind_colour(kind: str) -> str:
    """It depends on the kind alone, and not on which other kinds a table has."""
    return KIND_COLOURS.get(kind) or f"hsl({zlib.crc32(kind.encode()) % 360}, 45%, 40%)"


@dataclass
class Line:
    """Each stretch is the points of a polyline in a box of 100 by 100. Unknown values part them."""

    stretches: list[str]
    highest: int | None
    latest: int | None
    first_time: str
    last_time: str


def draw_line(points: list[tuple[int, int | None]]) -> Line:
    start, end = points[0][0], points[-1][0]
    highest = max((value for _, value in points if value is not None), default=None)

    def place(at: int, value: int) -> str:
        x = 100 * (at - start) / (end - start) if end > start else 50
        return f"{x:.2f},{100 - 100 * value / (highest or 1):.2f}"

    stretches = []
    for _, run in groupby(points, key=lambda point: point[1] is None):
        placed = [place(at, value) for at, value in run if value is not None]
        if placed:
            # The repeated point makes a dot of a lone snapshot.
            stretches.append(" ".join([placed[0], *placed]))
    first, last = (time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at)) for at in (start, end))
    return Line(stretches, highest, points[-1][1], first, last)
