"""Where requests are round trips, a pass over many small fragments waits for few of them."""

import lance
import pytest
from support.extension import rows
from support.oracle import SIMPLE, to_table
from support.probe import FAIL, connect_probed, pretending_remote, store_requests
from support.writing import open_lance, refused, simple_row

FRAGMENTS, ROWS = 150, 3
LIVE = [simple_row(id) for id in range(FRAGMENTS * ROWS) if id % ROWS != 1]
COUNT = [(len(LIVE),)]


@pytest.fixture
def crumbs(scratch):
    table, all_rows = scratch / "t.lance", map(simple_row, range(FRAGMENTS * ROWS))
    dataset = lance.write_dataset(to_table(SIMPLE, all_rows), table, max_rows_per_file=ROWS)
    dataset.delete(f"id % {ROWS} = 1")
    return table


@pytest.fixture
def remote(crumbs):
    with pretending_remote():
        yield open_lance(crumbs, connect_probed())


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM t", LIVE),
        ("SELECT count(*) FROM t", COUNT),
        ("SELECT * FROM t WHERE id = 300", [simple_row(300)]),
        ("SELECT * FROM lance_verify('{}')", []),
        (
            "SELECT lance_create_index('{}', 'id', 'catalog=none') ->> 'rows_indexed'",
            [(len(LIVE),)],
        ),
    ],
)
def test_a_pass_takes_few_batches(remote, crumbs, sql, expected):
    with store_requests() as requests:
        assert rows(remote, sql.format(crumbs)) == expected
    assert sum(request.starts_batch for request in requests) < FRAGMENTS / 3


def test_a_limit_reads_little_ahead(remote):
    with store_requests() as requests:
        assert rows(remote, "SELECT * FROM t LIMIT 3") == LIVE[:3]
    assert sum(request.key.startswith("data/") for request in requests) <= 5


def test_a_file_that_cannot_be_read_fails_only_when_its_turn_comes(remote, crumbs):
    [file] = lance.dataset(crumbs).get_fragments()[10].data_files()
    with store_requests(lambda request: FAIL if file.path in request.key else None):
        assert rows(remote, "SELECT * FROM t LIMIT 19") == LIVE[:19]
        with refused(file.path):
            rows(remote, "SELECT * FROM t")
