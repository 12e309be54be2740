"""Tables that only Lance 15 opens: we show them truly, and Lance reads what we add to them."""

import re

import lance
import pytest
from support.base_tables import invent_table
from support.doctor import problems
from support.extension import ROOT, reference_table, rows
from support.manifests import edit_manifest, encode
from support.oracle import UNSHARDED, lance_rows
from support.shard_files import read_manifest
from support.writing import flush, insert, open_memtable

# These are no part of the project, and may lie beside it. Their README has a table of values.
OUTSIDE = ROOT.parent / "shared" / "tables-15"
VALUES = [
    [cell.strip(" `") for cell in line.strip("|").split("|")]
    for readme in OUTSIDE.glob("README.md")
    for line in readme.read_text().splitlines()
    if re.match(r"\| `\w+` \| \d", line)
]


@pytest.mark.parametrize("values", VALUES, ids=lambda values: values[0])
def test_outside_tables_give_their_stated_values(db, values):
    name, *numbers, sstables = values
    table = OUTSIDE / f"{name}.lance"
    latest = """SELECT version, reader_flags, writer_flags, row_count, deleted_rows, fragments,
                error FROM lance_versions(?) ORDER BY version DESC LIMIT 1"""
    assert rows(db, latest, table) == [(*(int(number.split()[0]) for number in numbers), None)]
    entries = """SELECT format('%d: %d / %d / %d', generation, in_memory_bytes, physical_rows,
                 primary_key_bytes) FROM lance_sstables(?) WHERE live_rows AND disk_bytes"""
    assert "; ".join(entry for (entry,) in rows(db, entries, table)) == sstables
    assert problems(db, table) == []


def test_an_inline_deletion_has_a_count_and_no_file(db):
    table = reference_table("lance15_inline_deletions")
    [file] = table.glob("_deletions/*")
    found = rows(db, "SELECT deleted_rows, deletion_file FROM lance_fragments(?)", table)
    assert [(count, name and name.split("/")[-1]) for count, name in found] == [
        (3, None),
        (20, file.name),
        (0, None),
    ]


def test_a_deletion_file_is_shown_under_its_own_name(db):
    table = reference_table("lance15_deletion_path")
    [(name,), (none,)] = rows(db, "SELECT deletion_file FROM lance_fragments(?)", table)
    assert name.endswith("chosen.arrow") and none is None


@pytest.mark.newest_lance
@pytest.mark.parametrize(
    "name",
    [
        "inline_deletions",
        "deletion_path",
        "spilled_lineage",
        "field_ids",
        "zone_seeds",
        "fragment_metadata",
    ],
)
def test_lance_reads_our_flush(db, reference_copy, name):
    table = reference_copy(f"lance15_{name}")
    lance.dataset(table).initialize_mem_wal(unsharded=True)
    base = [row for row in lance_rows(table) if row[0] not in (2, 5)]
    insert(open_memtable(table, db), (2, "changed", 0.5), (1000, "new", None))
    db.execute("INSERT INTO t(id, _tombstone) VALUES (5, 1)")
    flush(db)
    assert read_manifest(table, UNSHARDED).sstables[0].physical_rows == 3
    assert lance_rows(table) == sorted([*base, (2, "changed", 0.5), (1000, "new", None)])
    assert problems(db, table) == []


def test_the_operation_that_no_python_call_writes_yet(db, tmp_path):
    with edit_manifest(invent_table(tmp_path)) as manifest:
        manifest.transaction = encode([(116, b"")])
    assert rows(db, "SELECT operation FROM lance_versions(?)", tmp_path) == [
        ("CompositeOperation",)
    ]
