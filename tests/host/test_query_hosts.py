"""Conditions and orders in a host whose allocations fail, and in one that forks."""

import sys

import lance
import pyarrow as pa
import pytest
from support.extension import quote
from support.hosts import run_host, walk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the hosts replace glibc's malloc")


def write_table(uri, count, **options):
    kinds = pa.array(["rare" if n % 100 == 7 else "usual" for n in range(count)])
    dataset = lance.write_dataset(pa.table({"n": range(count), "kind": kinds}), uri, **options)
    dataset.create_scalar_index("n", "BTREE")


@pytest.mark.parametrize(
    ("count", "query"),
    [
        (300, "SELECT n FROM t WHERE kind GLOB 'r*'"),
        (300, "SELECT kind FROM t WHERE n BETWEEN 90 AND 110 AND n IN (99, 100, 107)"),
        (100, "SELECT kind FROM t WHERE n > 70 ORDER BY kind DESC"),
        (9000, "SELECT count(*) FROM t WHERE kind < 's' GROUP BY kind"),
        (9000, "SELECT n FROM t LIMIT 1 OFFSET 8000"),
    ],
)
def test_every_allocation_failure(scratch, count, query):
    write_table(scratch / "t.lance", count, max_rows_per_file=100 if count == 300 else count)
    walk(scratch, "CREATE VIRTUAL TABLE t USING lance('t.lance')", query)


def test_the_threads_of_a_scan_end_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", "4")
    monkeypatch.setenv("TSAN_OPTIONS", "die_after_fork=0")
    write_table(tmp_path / "t.lance", 100_000, max_rows_per_file=10_000)
    create = f"CREATE VIRTUAL TABLE t USING lance({quote(tmp_path / 't.lance')});"
    queries = "SELECT sum(n) FROM t WHERE kind = 'rare'; SELECT max(kind), max(n) FROM t;"
    queries += "SELECT * FROM t ORDER BY n LIMIT 3; SELECT count(*) FROM t GROUP BY kind;"
    run_host("forking", tmp_path, create + queries, queries)
