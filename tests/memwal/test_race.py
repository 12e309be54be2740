"""Our writers, readers and upkeep race with Lance 13 and 15, and all are killed.

A long run is `RACE_KILLS=1000 RACE_SEEDS=1,2 make test-sql TESTS='tests/memwal/test_race.py -s'`.
The seed fixes what each role chooses, though not how the roles interleave.
"""

import os
import re
from collections import Counter

import lance
import pytest
from support.extension import rows
from support.indexing import create_index
from support.race.journal import PRESENT, Journal, read_journals
from support.race.lance_roles import read_base
from support.race.model import violations
from support.race.our_roles import COLUMNS, MOVING_ROWS, open_rows, read_rows
from support.race.run import on_a_mem_wal, on_one_base_table, on_one_shard, run_race, tally
from support.releases import RELEASES, in_release
from support.upkeep import call, create
from support.vacuuming import garbage, vacuum
from support.writing import flush, insert

KILLS = int(os.environ.get("RACE_KILLS", "20"))
SEEDS = [int(seed) for seed in os.environ.get("RACE_SEEDS", "1").split(",")]

# What a role may be told in a race. Any other error fails the test.
VANISHED = "No such file or directory|no such object"
AGED = "deleted or replaced"  # the vacuum's role changes the times of old shard manifests
RETRY = f"{VANISHED}|Run the transaction again|while this one was writing there"
BETWEEN_SHARDS = "://.*another writer changed it"  # where there is no lock
IN_DOUBT = "may have been written.*later versions do not show"  # it stalled through a cleanup
ONLY_LANCE_15 = "doesn't match MemTable schema"  # Lance 13 cannot replay that release's entries
EXPECTED_ERRORS = {
    "writer": f"{RETRY}|{AGED}|{BETWEEN_SHARDS}|{IN_DOUBT}",
    "appender": f"{RETRY}|fenced|another writer left",
    "counter": RETRY,
    "mover": f"{RETRY}|{BETWEEN_SHARDS}",
    "reader": VANISHED,
    "compactor": "$^",
    "optimizer": "$^",
    "tidier": "first 64 times in a row",
    "copier": "$^",
    "vacuum": "$^",
    "lance": "Retryable commit conflict|Too many concurrent writers|[Ff]enced|claim|"
    + ONLY_LANCE_15,
}
LANCE_HAS_WRITTEN = [f"lance{release} acknowledged" for release in RELEASES]
pytestmark = pytest.mark.timeout(300 + 2 * KILLS)


def unexpected_errors(journals):
    return Counter(
        f"{name}: {re.sub(r'[0-9a-f-]{8,}|[0-9]+', '#', event['text'])}"
        for name, events in journals.items()
        for event in events
        if event["event"] == "error"
        and not re.search(EXPECTED_ERRORS[name.rstrip("0123456789")], event["text"])
    )


def read_with_lance(uri, journal):
    last = {path.parents[1] for path in journal.parent.glob("backups/*/_versions/*.manifest")}
    for table in [uri, *last, *journal.parent.glob("copies/*.lance")]:
        dataset = lance.dataset(str(table))
        dataset.validate()
        assert dataset.to_table().num_rows == dataset.count_rows()
    read_base(lambda: lance.dataset(uri), Journal(journal))


@pytest.fixture(params=SEEDS)
def seed(request):
    return request.param


@pytest.fixture
def commit_options(emulator):
    return ["catalog=none"] if emulator else []


@pytest.fixture
def race(tmp_path, seed, emulator, commit_options):
    def run(roles, table, signs_of_progress, **settings):
        def all_have_worked():
            journals = read_journals(tmp_path)
            wanted = ["reader read", *LANCE_HAS_WRITTEN, *signs_of_progress]
            return all(map(tally(journals).get, wanted)) or unexpected_errors(journals)

        settings |= {"uri": str(table), "commit_options": commit_options, "prunes": not emulator}
        run_race(roles, tmp_path, seed, KILLS, all_have_worked, **settings)
        journals = read_journals(tmp_path)
        print(f"\nseed {seed}:", dict(sorted(tally(journals).items())))
        assert violations(journals)[:10] == []
        assert len([*tmp_path.glob("copies/*.lance")]) >= tally(journals)["copier copied"]
        judge_the_end(table, tmp_path, commit_options)
        return journals

    return run


def judge_the_end(table, directory, commit_options):
    uri, last = str(table), directory / "last.journal"
    read_rows(db := open_rows(uri), Journal(last))
    flush(db, "all")
    call("lance_compact", uri, *commit_options)
    assert vacuum(table)["passed_over"] == []
    assert not [row for row in garbage(table) if row["kind"] == "sstable" or row["collectable"]]
    read_rows(db, Journal(last))
    for release in RELEASES:
        in_release(release, read_with_lance, uri, last)
    journals = read_journals(directory)
    assert violations(journals)[:10] == []
    assert len({str(sorted(read["found"])) for read in journals["last"]}) == 1
    assert rows(db, "SELECT code, message FROM lance_check(?) WHERE severity = 'error'", uri) == []
    assert unexpected_errors(journals) == {}


BASE_TABLE_IS_KEPT = [
    "writer acknowledged",
    "optimizer fragments_removed",
    "optimizer versions",
    "copier copied",
]


@pytest.mark.any_storage
@pytest.mark.newest_lance
def test_no_row_is_lost_duplicated_or_resurrected(place, race, seed):
    table = create(
        place / "t.lance", COLUMNS, buckets=3, stable_row_ids=["true", "false"][seed % 2]
    )
    signs = ["compactor sstables", "vacuum sstables", "vacuum wal_entries"]
    movers = str(create(place / "movers.lance", COLUMNS, buckets=3))
    insert(open_rows(movers), *((name, name, "") for name in range(MOVING_ROWS)))
    signs += ["mover moved", "copier copied movers"]
    race(on_a_mem_wal(), table, BASE_TABLE_IS_KEPT + signs, movers=movers)


@pytest.mark.newest_lance
def test_nor_in_an_ordinary_table_with_an_index(place, race, seed):
    stable = ["false", "true"][seed % 2]
    table = create(place / "t.lance", COLUMNS, mem_wal="false", stable_row_ids=stable)
    create_index(table, "id")
    race(on_one_base_table(), table, BASE_TABLE_IS_KEPT)


@pytest.mark.any_storage
@pytest.mark.newest_lance
def test_nor_where_all_write_one_shard(place, race):
    table = create(place / "t.lance", COLUMNS.replace(" PRIMARY KEY", ""))
    counters = str(create(place / "counters.lance", COLUMNS))
    open_rows(counters).execute("INSERT INTO t VALUES (0, 0, ''), (1, 0, '')")
    signs = ["appender acknowledged", "counter counted", "tidier wal_entries"]
    journals = race(on_one_shard(), table, signs, counters=counters)
    events = [event for each in journals.values() for event in each if "key" in event]
    for key, total in rows(open_rows(counters), "SELECT id, value FROM t"):
        tried = [event for event in events if (event["key"], event["event"]) == (key, "counting")]
        reached = [event["value"] for event in events if event["key"] == key and "value" in event]
        assert len(set(reached)) == len(reached) and max(reached, default=0) <= total <= len(tried)


@pytest.mark.parametrize(
    ("outcome", "reads", "verdict"),
    [
        ("acknowledged", [[(1, 20)]], None),
        ("acknowledged", [[(1, PRESENT)]], None),
        ("acknowledged", [[]], "key 1 is lost"),
        ("acknowledged", [[(1, 20), (1, 20)]], "key 1 is duplicated"),
        ("acknowledged", [[(1, 10)]], "key 1 is resurrected"),
        ("acknowledged", [[(1, 20), (2, 10)]], "key 2 is resurrected"),
        ("killed", [[(1, 10), (2, 10)], [(1, 20)]], None),
        ("killed", [[(1, 20)], [(1, 10)]], "key 1 is resurrected"),
        ("refused", [[(1, 20), (2, 10)]], "key 1 is never written"),
    ],
)
def test_the_model(tmp_path, outcome, reads, verdict):
    writer, reader = (Journal(tmp_path / f"{name}.journal") for name in ["writer", "reader"])
    with writer.writing({1: 10, 2: 10}):
        pass
    writer.note("write", changes=[(1, 20), (2, None)])
    writer.note(outcome)
    for pairs in reads:
        with reader.reading() as found:
            found += pairs
    found = violations(read_journals(tmp_path))
    assert [verdict in each for each in found] == ([True] if verdict else [])
