"""Our writers, compactors, vacuum and readers race with Lance 13 and 15, and all are killed.

A long run is `RACE_KILLS=1000 RACE_SEEDS=1,2 make test-sql TESTS='tests/memwal/test_race.py -s'`.
The seed fixes what each role chooses, though not how the roles interleave.
"""

import os
import re
from collections import Counter

import lance
import pytest
from support.extension import rows
from support.race.journal import PRESENT, Journal, read_journals
from support.race.lance_roles import read_base
from support.race.model import violations
from support.race.our_roles import COLUMNS, open_rows, read_rows
from support.race.run import BUCKETS, run_race, tally
from support.releases import RELEASES, in_release
from support.upkeep import call, create
from support.vacuuming import garbage, vacuum
from support.writing import flush

KILLS = int(os.environ.get("RACE_KILLS", "40"))
SEEDS = [int(seed) for seed in os.environ.get("RACE_SEEDS", "1").split(",")]

# What a role may be told in a race. Any other error fails the test.
VANISHED = "No such file or directory|no such object"
AGED = "deleted or replaced"  # the vacuum's role changes the times of old shard manifests
EXPECTED_ERRORS = {
    "writer": f"{VANISHED}|{AGED}|fenced|has claimed no shard|Run the transaction again",
    "reader": VANISHED,
    "compactor": "$^",
    "vacuum": "$^",
    "lance": "Retryable commit conflict|Too many concurrent writers",
}
SIGNS_OF_PROGRESS = [
    "writer acknowledged",
    "reader read",
    "compactor sstables",
    "vacuum sstables",
    "vacuum wal_entries",
    *(f"lance{release} acknowledged" for release in RELEASES),
]


def unexpected_errors(journals):
    return Counter(
        f"{name}: {re.sub(r'[0-9a-f-]{8,}|[0-9]+', '#', event['text'])}"
        for name, events in journals.items()
        for event in events
        if event["event"] == "error"
        and not re.search(EXPECTED_ERRORS[name.rstrip("0123456789")], event["text"])
    )


def read_with_lance(uri, journal):
    lance.dataset(uri).validate()
    read_base(lambda: lance.dataset(uri), Journal(journal))


@pytest.mark.any_storage
@pytest.mark.newest_lance
@pytest.mark.timeout(300 + 2 * KILLS)
@pytest.mark.parametrize("seed", SEEDS)
def test_no_row_is_lost_duplicated_or_resurrected(place, emulator, tmp_path, seed):
    table = create(
        place / "t.lance", COLUMNS, buckets=BUCKETS, stable_row_ids=["true", "false"][seed % 2]
    )
    uri, commit_options = str(table), ["catalog=none"] if emulator else []

    def all_have_worked():
        journals = read_journals(tmp_path)
        return all(map(tally(journals).get, SIGNS_OF_PROGRESS)) or unexpected_errors(journals)

    run_race(
        tmp_path,
        seed,
        KILLS,
        all_have_worked,
        uri=uri,
        commit_options=commit_options,
        prunes=not emulator,
    )
    journals = read_journals(tmp_path)
    counts = tally(journals)
    print(f"\nseed {seed}:", dict(sorted(counts.items())))
    assert violations(journals)[:10] == []

    db, last = open_rows(uri), tmp_path / "last.journal"
    read_rows(db, Journal(last))
    flush(db, "all")
    call("lance_compact", uri, *commit_options)
    assert vacuum(table)["passed_over"] == []
    assert not [row for row in garbage(table) if row["kind"] == "sstable" or row["collectable"]]
    read_rows(db, Journal(last))
    for release in RELEASES:
        in_release(release, read_with_lance, uri, last)
    journals = read_journals(tmp_path)
    assert violations(journals)[:10] == []
    assert len({str(sorted(read["found"])) for read in journals["last"]}) == 1
    assert rows(db, "SELECT code, message FROM lance_check(?) WHERE severity = 'error'", uri) == []
    assert unexpected_errors(journals) == {}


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
