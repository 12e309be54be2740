"""What the dashboard takes from the manual: the cookbook's queries and the doctor's remedies."""

import re
from pathlib import Path

# The wheel carries the pages.
PAGES = Path(__file__).with_name("docs")
# The parameters that have a default here. The first two say which tables a query is about.
PARAMETERS = ["uri", "directory", "version", "budget_bytes"]
DIRECTORY_OF_TABLES = "lance_tables(:directory)"
# The watched tables need not share a directory, and visitors may not read their neighbours.
WATCHED_TABLES = """(SELECT w.name, w.uri AS table_uri, found.error
            FROM watched_names AS w
            LEFT JOIN lance_tables(w.uri) AS found ON found.on_error = 'skip')"""


def plain(markdown: str) -> str:
    return " ".join(re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown).replace("`", "").split())


def canned_queries(show_rows: bool) -> dict[str, dict[str, str]]:
    """The first paragraph and first SQL block of each section, where that is a single query."""
    queries = {}
    cookbook = (PAGES / "cookbook.md").read_text(encoding="utf-8")
    for section in re.split(r"^## ", cookbook, flags=re.M)[1:]:
        title, text = section.split("\n", 1)
        block = re.search(r"^```sql\n(.*?);?\s*^```$", text, flags=re.M | re.S)
        if not block or not re.match(r"(SELECT|WITH)\b", block[1]) or ";\n" in block[1]:
            continue
        named = set(re.findall(r":([a-z]\w*)", re.sub("'[^']*'", "", block[1])))
        if named.isdisjoint(PARAMETERS[:2]) or not named.issubset(PARAMETERS):
            continue
        if "lance_rows(" in block[1] and not show_rows:
            continue
        paragraph = plain(text[: block.start()].strip().split("\n\n")[0])
        queries["-".join(re.findall(r"\w+", title.lower()))] = {
            "title": plain(title),
            "description": paragraph.replace("under the directory :directory", "of this dashboard"),
            "sql": block[1].replace(DIRECTORY_OF_TABLES, WATCHED_TABLES),
        }
    return queries


def remedies() -> dict[str, str]:
    text = "".join(page.read_text(encoding="utf-8") for page in sorted(PAGES.glob("*.md")))
    rows = re.findall(r"^\| `(\w+)` \| (?:error|warning)[^|]*\|.*\| (.+) \|$", text, re.M)
    return {code: plain(remedy) for code, remedy in rows}
