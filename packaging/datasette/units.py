"""Figures as people read and type them."""

import re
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
    if size is None:
        return UNKNOWN
    scaled = float(size)
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if scaled < 1024 or unit == "TiB":
            break
        scaled /= 1024
    return f"{size} B" if unit == "B" else f"{scaled:,.1f} {unit}"


def parse_size(text: str) -> int | None:
    """None for whatever could be read in two ways, such as `1,5GB`, `1.000` or `256M`."""
    found = re.fullmatch(
        r"(\d+|[1-9]\d{0,2}(?:,\d{3})+)(\.\d{1,2})? ?([a-z]*)", text.strip().lower()
    )
    if not found or found[3] not in UNIT_BYTES or (found[2] and UNIT_BYTES[found[3]] == 1):
        return None
    return int(Decimal(found[1].replace(",", "") + (found[2] or "")) * UNIT_BYTES[found[3]])
