"""An order and an OFFSET make two passes, of which only the first reads all pending SSTables."""

import pytest
from support.extension import rows
from support.probe import connect_probed, store_requests
from support.upkeep import compact
from support.writing import flush, insert, insert_ids, open_lance, simple_row

COUNT, SSTABLES = 6000, 6


@pytest.fixture
def pending(table):
    """Each SSTable lowers the score of one of the best rows, and the third has a new best."""
    db = open_lance(table)
    insert_ids(db, *range(COUNT))
    flush(db)
    compact(table)
    for number in range(SSTABLES):
        insert(db, (COUNT - 1 - number, "lowered", -1), (0, "raised", 1e6 if number > 1 else 2e6))
        if number == 2:
            insert(db, (1, "best", 3e6))
        flush(db)
    return open_lance(table, connect_probed())


def with_files_opened(db, sql):
    rows(db, sql)
    with store_requests() as requests:
        found = rows(db, sql)
    return found, sum("_gen_" in request.key for request in requests)


def test_an_order_comes_back_only_to_the_sstables_of_its_rows(pending):
    found, opened = with_files_opened(pending, "SELECT * FROM t ORDER BY score DESC LIMIT 3")
    assert found == [(1, "best", 3e6), (0, "raised", 1e6), simple_row(COUNT - 1 - SSTABLES)]
    assert opened == SSTABLES + 2


def test_an_offset_into_the_base_table_does_not_come_back(pending):
    found, opened = with_files_opened(pending, f"SELECT * FROM t LIMIT 9 OFFSET {COUNT - 2}")
    assert found == [simple_row(COUNT - SSTABLES - 2), simple_row(COUNT - SSTABLES - 1)]
    assert opened == SSTABLES
