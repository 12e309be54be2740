"""Serves Lance tables with Datasette on loopback: read-only, and confined to those tables."""

import argparse
import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def with_defaults(sql: str, defaults: dict[str, str]) -> str:
    """Datasette binds an empty field as '', and has no defaults of its own."""
    for name, value in defaults.items():
        quoted = value.replace("'", "''")
        fallback = f"coalesce(nullif(:{name}, ''), '{quoted}')"
        sql = fallback.join(re.split(rf":{name}\b", sql))
    return sql


def canned_queries(cookbook: str, defaults: dict[str, str]) -> dict[str, dict[str, str]]:
    """The first paragraph and first SQL block of each section, where that is a single query."""
    queries = {}
    for section in re.split(r"^## ", cookbook, flags=re.M)[1:]:
        title, text = section.split("\n", 1)
        block = re.search(r"^```sql\n(.*?);?\s*^```$", text, flags=re.M | re.S)
        if block and re.match(r"(SELECT|WITH)\b", block[1]) and ";\n" not in block[1]:
            paragraph = text[: block.start()].strip().split("\n\n")[0]
            queries["-".join(re.findall(r"\w+", title.lower()))] = {
                "title": title.replace("`", ""),
                "description": " ".join(paragraph.replace("`", "").split()),
                "sql": with_defaults(block[1], defaults),
            }
    return queries


def write_metadata(path: Path, table: str) -> None:
    metadata = json.loads((HERE / "metadata.json").read_text())
    cookbook = (ROOT / "docs" / "cookbook.md").read_text()
    defaults = {"directory": ".", "budget_bytes": str(256 << 20), "uri": table}
    metadata["databases"]["lance"]["queries"] = canned_queries(cookbook, defaults)
    path.write_text(json.dumps(metadata, indent=2))


def write_database(path: Path, library: Path, watched: list[str]) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.enable_load_extension(True)
        db.load_extension(str(library))
        db.executescript((ROOT / "sql" / "dashboard.sql").read_text())
        db.execute("CREATE VIRTUAL TABLE unflushed_events USING lance_memtable('events.lance')")
        db.executemany("INSERT OR IGNORE INTO watched VALUES (?)", [(uri,) for uri in watched])
        db.commit()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("--directory", type=Path, required=True, help="where to keep our files")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("tables", nargs="*", help="what to chart in place of the samples")
    arguments = parser.parse_args()
    if any("," in table for table in arguments.tables):
        parser.error("LANCE_SQLITE_ROOTS cannot hold a uri with a comma")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    library, directory = arguments.library.resolve(), arguments.directory.resolve()
    tables = [uri if "://" in uri else os.path.abspath(uri) for uri in arguments.tables]
    samples = directory / "samples"
    database, metadata = directory / "lance.db", directory / "metadata.json"

    shutil.rmtree(samples, ignore_errors=True)
    database.unlink(missing_ok=True)
    for sample in (ROOT / "tests" / "fixtures").glob("*.lance"):
        shutil.copytree(sample, samples / sample.name)
    # Visitors see and type the samples by their bare names.
    os.chdir(samples)
    os.environ["LANCE_SQLITE_ROOTS"] = ",".join([str(samples), *tables])
    watched = tables or sorted(os.listdir(samples))
    write_database(database, library, watched)
    write_metadata(metadata, watched[0])

    print(f"The charts are at http://127.0.0.1:{arguments.port}/-/dashboards/lance", flush=True)
    command = [sys.executable, "-m", "datasette", "serve", str(database)]
    command += ["--load-extension", str(library), "--metadata", str(metadata)]
    command += ["--host", "127.0.0.1", "--port", str(arguments.port)]
    # Every suggested facet would read the tables again, and S3 needs more than the usual second.
    command += ["--setting", "suggest_facets", "off", "--setting", "sql_time_limit_ms", "30000"]
    os.execv(sys.executable, command)


if __name__ == "__main__":
    main()
