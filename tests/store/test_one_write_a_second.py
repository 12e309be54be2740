"""Google and R2 take one write a second to a name. Hints and the test of the store share theirs."""

import json
from concurrent.futures import ThreadPoolExecutor

import lance
import pytest
from support.extension import quote, rows, shell
from support.oracle import UNSHARDED
from support.shard_files import hint_path, read_manifest
from support.storage.contracts import OneWriteASecond
from support.storage.proxy import complaint, limit_attempts
from support.storage.requests import done
from support.upkeep import call, compact, create, flushed, new_row
from support.vacuuming import problems
from support.writing import flush, insert_ids, open_memtable, refused

pytestmark = pytest.mark.buckets("s3", "gcs")
BUSY = complaint(429, "TooManyRequests")


def is_hint(request):
    return request.uploads and request.key.endswith("version_hint.json")


def hinted(table):
    return json.loads(hint_path(table, UNSHARDED).read_text())["version"]


def test_no_flush_waits_for_its_hint(proxy, place):
    table = create(place / "t.lance")
    writer = open_memtable(table)
    insert_ids(writer, 0)
    proxy.rule = lambda request: BUSY if is_hint(request) else None
    proxy.requests.clear()
    for id in range(1, 4):
        insert_ids(writer, id)
        flush(writer)
    assert sum(map(is_hint, proxy.requests)) == 3
    assert (hinted(table), read_manifest(table, UNSHARDED).version) == (1, 4)
    assert problems(table) == []


def test_a_vacuum_writes_the_hint_once_and_waits_its_turn(proxy, env, place):
    table = create(place / "t.lance")
    flushed(table, new_row(1))
    compact(table)
    proxy.rule = limit = OneWriteASecond()
    limit_attempts(env, 2)
    done(table, "replace", str(hint_path(table, UNSHARDED).relative_to(table)), b'{"version":2}')
    proxy.requests.clear()
    assert call("lance_vacuum", table, older_than="0s")["trimmed"] == 1
    assert sum(map(is_hint, proxy.requests)) - len(limit.turned_away) == 1 and hinted(table) == 3


def test_a_vacuum_deletes_nothing_while_the_hint_lags(proxy, env, place):
    table = create(place / "t.lance")
    proxy.rule = lambda request: BUSY if is_hint(request) else None
    flushed(table, new_row(1))
    compact(table)
    limit_attempts(env, 1)
    before = set(table.files())
    with refused("version_hint.json.*429"):
        call("lance_vacuum", table, older_than="0s")
    assert before <= set(table.files())


def test_writers_that_start_together_all_test_the_store(db, proxy, place):
    table = create(place / "t.lance", "id INTEGER PRIMARY KEY", shard_by="id")
    proxy.rule = OneWriteASecond()
    declare = f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)});"
    with ThreadPoolExecutor(12) as pool:
        writers = pool.map(shell, (f"{declare} INSERT INTO t VALUES ({id});" for id in range(12)))
    assert [writer.stderr for writer in writers] == [""] * 12
    assert rows(db, "SELECT count(*) FROM lance_rows(?)", table) == [(12,)]
    markers = "SELECT DISTINCT kind, state FROM lance_files(?) WHERE path LIKE '%-spares/%'"
    assert rows(db, markers, table) == [("marker", "live")] and problems(table) == []


def test_a_spare_name_tests_the_condition_too_and_lance_ignores_it(proxy, place):
    def crowd(request):
        return (
            BUSY if request.uploads and request.key.endswith("_versions/.if-none-match") else None
        )

    proxy.rule = lambda request: crowd(request) or (request.uploads and complaint(200, "")) or None
    with refused("the store ignores"):
        create(place / "refused.lance")
    proxy.rule = crowd
    table = create(place / "t.lance")
    assert any(name.startswith("_versions/.if-none-match-spares/") for name in table.files())
    lance.dataset(str(table)).insert([{"id": 1, "name": "a", "score": 1.0}])
    assert [each["version"] for each in lance.dataset(str(table)).versions()] == [1, 2]
