"""What is not a table, what is damaged, and what is past a limit."""

import json
import os
import re
import sqlite3
import struct
import subprocess

import pytest
from support import manifests
from support.base_tables import OVER_ONE_TABLE, REFUSING, invent_table, plain_manifest
from support.extension import FIXTURES, LIBRARY, quote, rows, scalar
from support.manifests import edit_manifest, encode, footer, manifest_path, varint
from support.probe import FAIL, connect_probed, store_requests

MIB = 1 << 20


@pytest.fixture
def table(tmp_path):
    return invent_table(tmp_path / "t.lance", versions=2)


def assert_fails(db, function, uri, *parts, at=None):
    call = f"{function}(?, {quote(at)})" if at else f"{function}(?)"
    with pytest.raises(sqlite3.OperationalError, match=".*".join(re.escape(str(p)) for p in parts)):
        rows(db, f"SELECT * FROM {call}", uri)
    assert rows(db, f"SELECT * FROM {call} WHERE on_error = 'skip'", uri) == []


def framed(message):
    return struct.pack("<I", len(message)) + message + footer()


@pytest.mark.parametrize("function", OVER_ONE_TABLE)
def test_places_that_are_no_table(db, table, tmp_path, function):
    assert_fails(db, function, tmp_path / "gone", tmp_path / "gone", "does not exist")
    assert_fails(db, function, tmp_path, tmp_path, "not a Lance table", "tables such as t.lance")
    assert_fails(db, function, table / "_versions", "_versions: not a Lance table", "no manifest")
    assert_fails(db, function, manifest_path(table), "it is a file")
    assert_fails(db, function, "", "the uri is empty")
    manifest_path(table, 1).rename(table / "_versions" / "1.manifest")
    if function != "lance_versions":
        assert_fails(db, function, table, table, "both V1 and V2")


@pytest.mark.parametrize("keep_the_original", [False, True])
def test_versions_with_mixed_names(db, table, keep_the_original):
    original = manifest_path(table, 1)
    (table / "_versions" / "1.manifest").write_bytes(original.read_bytes())
    if not keep_the_original:
        original.unlink()
    query = "SELECT version, row_count, error LIKE '%both V1 and V2%' FROM lance_versions(?)"
    assert rows(db, query, table) == [(1, 10, 1), (2, 20, 1)]
    assert_fails(db, "lance_versions", table, "no branch 'dev'", at="branch:dev")


def test_a_manifest_under_the_name_of_another_version(db, table):
    manifest_path(table, 2).write_bytes(manifest_path(table, 1).read_bytes())
    [(good,), (bad,)] = rows(db, "SELECT error FROM lance_versions(?)", table)
    assert good is None and "named as version 2 but holds version 1" in bad


def test_a_broken_schema_is_not_readable(db, table):
    with edit_manifest(table) as manifest:
        manifest.set(manifests.FIELDS, [(2, "id"), (4, 7), (5, "int64")])
    [(version, readable, error)] = rows(
        db, "SELECT version, readable, error FROM lance_tables(?)", table.parent
    )
    assert (version, readable) == (2, 0) and "parent id 7" in error
    assert rows(db, "SELECT error FROM lance_versions(?)", table) == [(None,), (error,)]


def test_a_missing_directory_has_no_tables_to_list(db, tmp_path):
    assert_fails(db, "lance_tables", tmp_path / "gone", tmp_path / "gone", "no such directory")
    assert rows(db, "SELECT * FROM lance_tables(?)", tmp_path) == []


@pytest.mark.parametrize("function", ["lance_schema", "lance_versions"])
def test_references_that_do_not_exist(db, table, function):
    assert_fails(db, function, table, "no version 3; the oldest is 1 and the latest is 2", at="3")
    assert_fails(db, function, table, table, "no tag 'v1'", at="tag:v1")
    assert_fails(db, function, table, table, "no branch 'dev'", at="branch:dev")
    assert_fails(db, function, table, table, "no branch 'dev'", at="branch:dev:1")
    for at in ["1", "tag:v1", "branch:dev"]:
        assert_fails(db, function, table / "gone", "the path does not exist", at=at)


def test_a_malformed_at_is_never_skipped(db, table):
    names = ["tag:", "tag:../x", "tag:a/b", "branch:../..", "branch:/etc", "branch:" + "x" * 1025]
    for at in [-1, 1.5, "", "v1", str(2**63), "branch:dev:", "branch:dev:x", *names]:
        with pytest.raises(sqlite3.OperationalError, match="at is a version number"):
            rows(db, "SELECT * FROM lance_schema(?, ?, 'skip')", table, at)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "the manifest is empty"),
        (lambda data: b"LANC", "too short"),
        (lambda data: data[:-1], "no LANC at the end"),
        (lambda data: data[:-16] + footer(-1), "outside the file"),
        (lambda data: b"\xff\xff\xff\xff" + data[4:], "runs past the end of the file"),
        (lambda data: data[:-16] + b"x" + footer(), "does not end at the footer"),
        (lambda data: framed(b"\x12" + varint(2**64 - 2)), "past the end of its message"),
        (lambda data: framed(bytes(40)), "a field is malformed"),
        (lambda data: framed(encode([(1, b"\xff")])), "not a valid Manifest"),
    ],
)
def test_a_damaged_manifest(db, table, damage, cause):
    path = manifest_path(table)
    path.write_bytes(damage(path.read_bytes()))
    for function in ["lance_feature_flags", *REFUSING]:
        assert_fails(db, function, table, path, "damaged", cause)
    good, bad = rows(db, "SELECT version, row_count, error FROM lance_versions(?)", table)
    assert good == (1, 10, None) and bad[:2] == (2, None) and cause in bad[2]


def test_damage_fails_only_what_needs_that_part(db, table):
    with edit_manifest(table) as manifest:
        manifest.set(manifests.FRAGMENTS, [(2, b"\xff")])
        manifest.indices = [b"\xff"]
    assert_fails(db, "lance_fragments", table, manifest_path(table), "not a valid Fragment")
    assert_fails(db, "lance_indexes", table, manifest_path(table), "not a valid IndexSection")
    assert scalar(db, "SELECT name FROM lance_schema(?)", table) == "id"
    latest = "SELECT timestamp, row_count, error FROM lance_versions(?) WHERE version = 2"
    [(timestamp, count, error)] = rows(db, latest, table)
    assert (timestamp, count) == ("2023-11-14T22:13:20.000000Z", None) and "Fragment" in error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"version": 1', "not valid JSON"),
        ('{"version": "1"}', "no version number"),
        (json.dumps({"version": 1, "branch": "../../other"}), "no valid branch name"),
        ('{"a":' + "[" * 100_000, "JSON depth limit"),
        (" " * (MIB + 1), "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_tag(db, table, content, cause):
    tags = table / "_refs" / "tags"
    tags.mkdir(parents=True)
    (tags / "bad.json").write_text(content)
    assert_fails(db, "lance_tags", table, tags / "bad.json", cause)
    assert_fails(db, "lance_schema", table, tags / "bad.json", cause, at="tag:bad")
    (tags / "good.json").write_text('{"version": 1}')
    found = rows(db, "SELECT * FROM lance_tags(?) WHERE on_error = 'skip'", table)
    assert found == [("good", 1, None, None, None)]
    versions = rows(db, "SELECT tags, row_count, error FROM lance_versions(?)", table)
    assert [version[:2] for version in versions] == [('["good"]', 10), ("[]", 20)]
    assert all("bad.json" in error and cause in error for *_, error in versions)


def test_a_fifo_does_not_hang(db, table):
    path = manifest_path(table)
    path.unlink()
    os.mkfifo(path)
    assert_fails(db, "lance_schema", table, path, "not a regular file")


@pytest.mark.parametrize("function", OVER_ONE_TABLE)
def test_no_failed_request_passes_for_absence(function):
    db, query = connect_probed(), f"SELECT * FROM {function}(?)"
    if function == "lance_schema":  # its column_bytes is NULL whatever keeps a data file from it
        query = "SELECT name, metadata FROM lance_schema(?)"
    with store_requests() as requests:
        rows(db, query, FIXTURES / "events.lance")
    for failing in requests:
        with store_requests(lambda request, key=failing.key: FAIL if request.key == key else None):
            try:
                outcome = rows(db, query, FIXTURES / "events.lance")
            except sqlite3.OperationalError as error:
                outcome = error
        assert "injected fault" in str(outcome), failing


def capped_shell(sql):
    """Runs with 32 MB for the whole heap."""
    command = ["sh", "-c", "ulimit -t 30; ulimit -d 32768; exec sqlite3 -batch -list"]
    script = f".load {quote(LIBRARY)}\n{sql}"
    result = subprocess.run(command, input=script, capture_output=True, text=True)
    return result.stdout + result.stderr


@pytest.mark.heavy
def test_a_million_fragments_in_little_memory(table):
    path = manifest_path(table)
    fragments = encode(plain_manifest(1000).message[1:-2]) * 1000
    path.write_bytes(framed(fragments + encode([(3, 2), (9, 1), (10, 1), (13, b"")])))
    output = capped_shell(f"""
        SELECT name FROM lance_feature_flags({quote(table)}) WHERE reader;
        SELECT count(*), sum(fragment_id) FROM lance_fragments({quote(table)});
        SELECT max(row_count) FROM lance_versions({quote(table)});""")
    path.unlink()
    assert output.split() == ["FLAG_DELETION_FILES", "1000000|499500000", "10000000"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("number", "size", "function", "limit"),
    [
        (manifests.FIELDS, 100 * MIB, "lance_schema", "message size limit of 64 MiB"),
        (manifests.FRAGMENTS, 100 * MIB, "lance_fragments", "message size limit of 64 MiB"),
        (manifests.FRAGMENTS, 4096 * MIB - 20, "lance_schema", "manifest size limit of 4 GiB"),
    ],
)
def test_a_huge_part_is_refused_unread(table, number, size, function, limit):
    header = varint(number << 3 | 2) + varint(size)
    with manifest_path(table).open("wb") as file:  # sparse
        file.write(struct.pack("<I", len(header) + size) + header)
        file.seek(size, os.SEEK_CUR)
        file.write(footer())
    assert limit in capped_shell(f"SELECT * FROM {function}({quote(table)});")


def test_a_schema_past_its_limits(db, table):
    with edit_manifest(table) as manifest:
        chain = [[(2, "s"), (3, id), (4, id - 1), (5, "struct")] for id in range(1000)]
        manifest.set(manifests.FIELDS, *chain)
    assert_fails(db, "lance_schema", table, manifest_path(table), "limit of 32 levels")
    manifest_path(table).write_bytes(framed(encode([(1, [(4, -1)])]) * 100_001))
    assert_fails(db, "lance_schema", table, manifest_path(table), "limit")
