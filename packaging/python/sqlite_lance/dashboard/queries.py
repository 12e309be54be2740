"""What a query's page adds to Datasette's: defaults, readable sizes and words for no rows."""

import re
from dataclasses import dataclass

from markupsafe import Markup

from .readings import Figures
from .units import format_size, parse_size

DEFAULT_BUDGET = "256MiB"
NOTHING_FOUND = {
    "compaction-backlog": "No SSTable of {name} waits for compaction.",
    "generations-that-fit-a-memory-budget": "No pending generation of {name} is known to fit.",
    "shard-health": "Nobody has written to a shard of {name} yet.",
    "compacted-sstables-and-index-catch-up": "No shard of {name} lists a compacted SSTable.",
    "why-an-older-lance-refuses-a-table": "No feature flag of {name} is set.",
    "what-a-tag-pins": "No tag of {name} keeps a file that the newest version does not need.",
    "what-did-that-version-do": "{name} has no version {version}, or no record of what it did.",
    "small-or-mostly-deleted-fragments": "No fragment of {name} is small or mostly deleted.",
    "unindexed-rows": "{name} has no index.",
    "tables-that-need-attention": "No table needs attention.",
}


@dataclass
class Form:
    """A canned query's parameters as the visitor sees them, and as SQL gets them."""

    shown: dict[str, str]
    bound: dict[str, str]
    description: str
    nothing_found: str


def fill_in(slug: str, query: dict[str, str], typed: dict[str, str], table: Figures) -> Form:
    """`table` has the uri and name, and what read_newest could tell. Raises ValueError."""
    defaults = {
        "uri": table["uri"],
        "version": str(table.get("version") or 1),
        "budget_bytes": DEFAULT_BUDGET,
    }
    shown = {k: typed.get(k) or value for k, value in defaults.items() if f":{k}" in query["sql"]}
    bound = typed | shown
    if budget := shown.get("budget_bytes"):
        if (size := parse_size(budget)) is None:
            advice = "Write it like 256MB, 1.5GiB or 1,000,000."
            raise ValueError(f"The budget {budget!r} is no size. {advice}")
        bound["budget_bytes"] = str(size)
    if not re.fullmatch("[0-9]+", shown.get("version", "0")):
        raise ValueError(f"The version {shown['version']!r} is no whole number.")

    words = shown | {"uri": table["name"]}
    description = re.sub(r":(\w+)", lambda at: words.get(at[1], at[0]), query["description"])
    sentence = NOTHING_FOUND.get(slug, "Nothing in {name} answers this query.")
    if table.get("mem_wal") == 0 and re.search(r"lance_(shards|sstables|wal)\(:uri", query["sql"]):
        sentence = "MemWAL is off for {name}, so it has no shards."
    return Form(shown, bound, description, sentence.format(name=table["name"], **shown))


def render_cell(value: object, column: str) -> Markup | None:
    is_size = column in ("bytes", "only_this_tag") or column.endswith("_bytes")
    if not is_size or not isinstance(value, int) or value < 0:
        return None
    return Markup('<span class="size" title="{:,} bytes">{}</span>').format(
        value, format_size(value)
    )
