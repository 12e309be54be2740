import pytest
from support.oracle import create_table
from support.views import simple_rows
from support.writing import flush, insert_ids, open_memtable


@pytest.fixture
def spread(place):
    """Key 1 is in the base table, 2 in an SSTable and 3 in the WAL."""
    table = create_table(place / "t.lance", base=simple_rows(1))
    db = open_memtable(table)
    insert_ids(db, 2)
    flush(db)
    insert_ids(db, 3)
    db.close()
    return table
