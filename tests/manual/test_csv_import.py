"""The recipes of docs/types.md, in the sqlite3 shell."""

import re
from datetime import datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from support.extension import ROOT, shell
from support.oracle import create_table, key_field, lance_rows
from support.shard_files import mem_wal_dir

PAGE = (ROOT / "docs" / "types.md").read_text()
[CSV] = re.findall(r"```csv\n(.*?)```", PAGE, re.DOTALL)
DIRECT, STAGED = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
ORDERS = pa.schema(
    [
        key_field("id", pa.int64()),
        ("customer", pa.string()),
        ("total", pa.decimal128(10, 2)),
        ("paid", pa.bool_()),
        ("placed_at", pa.timestamp("us", "UTC")),
    ]
)


def orders(nobody=""):
    def march(*parts):
        return datetime(2026, 3, *parts, tzinfo=timezone.utc)

    return [
        (1, "Müller, Jo", Decimal("19.99"), True, march(4, 10, 15)),
        (2, nobody, Decimal(120), False, march(4, 9, 15)),
        (3, "Ana", None, None, march(5)),
    ]


def run(directory, script, csv, encoding="utf-8"):
    """What the shell printed as errors, and what Lance then scans."""
    uri = create_table(directory / "orders.lance", ORDERS)
    (directory / "orders.csv").write_bytes(csv.encode(encoding))
    script = script.replace("MEM_WAL", mem_wal_dir(uri).name)
    return shell(script, cwd=directory).stderr, lance_rows(uri)


def test_direct_import(tmp_path):
    assert run(tmp_path, DIRECT, CSV) == ("", orders())


def test_staged_import(tmp_path):
    assert run(tmp_path, STAGED, CSV) == ("", orders(nobody=None))


def test_file_from_windows(tmp_path):
    assert run(tmp_path, DIRECT, CSV.replace("\n", "\r\n"), "utf-8-sig") == ("", orders())


def test_another_separator(tmp_path):
    script = DIRECT.replace(".import --csv", ".mode csv\n.separator ';'\n.import")
    assert run(tmp_path, script, re.sub(",(?! )", ";", CSV)) == ("", orders())


BAD_LINES = {
    '4,Bo,"1,5",true,2026-03-04': "column \"total\" (decimal:128:10:2) cannot hold '1,5'",
    "5,Bo,1,true,03/04/2026": "column \"placed_at\" (timestamp:us:UTC) cannot hold '03/04/2026'",
    "6,Bo,1,maybe,2026-03-04": "column \"paid\" (bool) cannot hold 'maybe'",
    ",Bo,1,true,2026-03-04": "column \"id\" (int64) cannot hold ''",
}


def test_direct_import_names_each_bad_line_and_keeps_the_rest(tmp_path):
    errors, found = run(tmp_path, DIRECT, CSV + "\n".join(BAD_LINES) + "\n")
    for number, message in enumerate(BAD_LINES.values(), 5):
        assert re.search(rf"orders.csv:{number}: .*{re.escape(message)}", errors)
    assert found == orders()


@pytest.mark.parametrize("line", list(BAD_LINES)[:2])
def test_staged_import_is_all_or_nothing(tmp_path, line):
    errors, found = run(tmp_path, STAGED, CSV + line + "\n")
    assert BAD_LINES[line] in errors
    assert found == []
    assert not list(tmp_path.glob("orders.lance/*_mem_wal/*/wal/*"))


def test_another_encoding_is_named(tmp_path):
    errors, found = run(tmp_path, DIRECT, CSV, "cp1252")
    assert "'M\\xFCller, Jo': not valid UTF-8" in errors
    assert found == orders()[1:]


def test_commit_reports_a_wal_that_cannot_be_written(tmp_path):
    errors, _ = run(
        tmp_path,
        DIRECT.replace(
            "COMMIT;",
            ".shell touch orders.lance/MEM_WAL\nCOMMIT;\n.shell rm orders.lance/MEM_WAL",
        ),
        CSV,
    )
    assert "_mem_wal" in errors
