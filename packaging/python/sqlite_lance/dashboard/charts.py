"""The colours and coordinates of the charts, which the templates draw without scripts."""

import zlib
from dataclasses import dataclass
from itertools import count, pairwise
from statistics import median_low

# A wait this many times the usual one means that a snapshot is missing.
GAP_INTERVALS = 1.75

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
    """Each stretch is the points of a polyline in a box of 100 by 100. A gap parts them."""

    stretches: list[str]
    scale: list[int]  # the values at the top, middle and bottom of the box
    highest: int | None
    latest: int | None
    start: int
    end: int


def round_top(highest: int) -> int:
    """The least round number, with a whole and round half, that is no lower."""
    tops = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10))
    return int(next(top for top in tops if top >= highest))


def draw_line(points: list[tuple[int, int | None]]) -> Line:
    start, end = points[0][0], points[-1][0]
    highest = max((value for _, value in points if value is not None), default=None)
    top = round_top(highest or 0)
    usual = median_low([later - at for (at, _), (later, _) in pairwise(points)] or [0])

    stretches: list[list[str]] = []
    previous = None
    for at, value in points:
        if value is not None:
            x = 100 * (at - start) / (end - start) if end > start else 50
            place = f"{x:.2f},{100 - 100 * value / top:.2f}"
            if previous is None or at - previous > GAP_INTERVALS * usual:
                # The repeated point makes a dot of a lone snapshot.
                stretches.append([place])
            stretches[-1].append(place)
        previous = None if value is None else at
    joined = [" ".join(stretch) for stretch in stretches]
    return Line(joined, [top, top // 2, 0], highest, points[-1][1], start, end)
