"""Figures as people read and type them."""

import re
import time
from decimal import Decimal

UNKNOWN = "unknown"
UNIT_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def format_count(count: int | None) -> str:
    return UNKNOWN if count is None else f"{int(count):,}"


def format_size(size: int | None) -> str:
    """As lance_advice writes it, since the two stand side by side."""
    if size is None:
        return UNKNOWN
    if size < 1000:
        return f"{size} B"
    power = (len(str(size)) - 1) // 3
    tenths = 10 * size // 1000**power
    return f"{tenths // 10}.{tenths % 10} {'kMGTPE'[power - 1]}B"


def format_age(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def format_time(seconds: float, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return time.strftime(f"{pattern} UTC", time.gmtime(seconds))


def parse_size(text: str) -> int | None:
    """None for whatever could be read in two ways, such as `1,5GB`, `1.000` or `256M`."""
    found = re.fullmatch(
        r"(\d+|[1-9]\d{0,2}(?:,\d{3})+)(\.\d{1,2})? ?([a-z]*)", text.strip().lower()
    )
    if not found or found[3] not in UNIT_BYTES or (found[2] and UNIT_BYTES[found[3]] == 1):
        return None
    return int(Decimal(found[1].replace(",", "") + (found[2] or "")) * UNIT_BYTES[found[3]])
