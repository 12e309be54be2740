"""Reading base table manifests: a long history, a cold start and a very large manifest."""

import subprocess
import sys

import lance
from bench.harness import case
from support import manifests
from support.base_tables import lance_table, numbers
from support.extension import FIXTURES, LIBRARY, connect, quote, rows
from support.manifests import FRAGMENTS, encode, fragment_entry, manifest_path, read_manifest

VERSIONS, SMALL_VERSIONS, FRAGMENT_COUNT, ROWS = 1000, 5000, 1_000_000, 10


def make_long_history(table, scale):
    """Real appends. The larger size repeats those manifests under later version numbers."""
    dataset = lance_table(table)
    for version in range(1, VERSIONS):
        dataset.insert(numbers(ROWS * version, ROWS))
    for version in range(1, VERSIONS + 1) if scale > 1 else []:
        manifest = read_manifest(manifest_path(table, version))
        for later in range(version + VERSIONS, VERSIONS * scale + 1, VERSIONS):
            manifests.write_version(table, later, manifest)


def make_small_versions(table, scale):
    lance_table(table)
    manifest = read_manifest(manifest_path(table))
    for version in range(2, SMALL_VERSIONS * scale + 1):
        manifests.write_version(table, version, manifest)


def make_wide(table, scale):
    """Lance's manifest with the fragments put in by us. Their data files do not exist."""
    lance_table(table, versions=2)
    manifest = read_manifest(manifest_path(table))
    manifest.set(FRAGMENTS)
    manifest.set(11, FRAGMENT_COUNT * scale - 1)  # the highest fragment id
    manifest.set(manifests.READER_FLAGS, 1)
    manifest.set(manifests.WRITER_FLAGS, 1)
    before = encode([entry for entry in manifest.message if entry[0] < FRAGMENTS])
    after = encode([entry for entry in manifest.message if entry[0] > FRAGMENTS])
    after_id = encode(fragment_entry(0, ROWS)[1:])
    with manifest_path(table).open("wb") as file:
        file.write(bytes(4) + before)
        for id in range(FRAGMENT_COUNT * scale):
            fragment = b"\x08" + manifests.varint(id) + after_id
            file.write(b"\x12%c%s" % (len(fragment), fragment))
        file.write(after)
        length = file.tell() - 4
        file.write(manifests.footer())
        file.seek(0)
        file.write(length.to_bytes(4, "little"))


def query(sql, table, expected):
    def ours(timer):
        db = connect()
        with timer:
            found = rows(db, sql, table)
        db.close()
        assert expected(found)

    return ours


def reading(paths):
    """The floor: what `cat` does, without starting a process."""
    stored, chunk = sum(path.stat().st_size for path in paths), bytearray(128 << 10)
    names = [str(path) for path in paths]

    def floor(timer):
        total = 0
        with timer:
            for name in names:
                with open(name, "rb", buffering=0) as file:
                    while count := file.readinto(chunk):
                        total += count
        assert total == stored

    return floor


def history_contenders(table, row_counts):
    def is_right(found):
        return [count for _, count in found] == row_counts and all(time for time, _ in found)

    def pylance(timer):
        with timer:
            versions = lance.dataset(table).versions()
            found = [(each["timestamp"], int(each["metadata"]["total_rows"])) for each in versions]
        assert is_right(found)

    return {
        "ours": query("SELECT timestamp, row_count FROM lance_versions(?)", table, is_right),
        "pylance": pylance,
        "floor": reading(list(table.glob("_versions/*.manifest"))),
    }


@case("versions", "Timestamp and row count of 1,000 versions of up to 1,000 fragments", faster=10)
def versions(work):
    row_counts = [ROWS * version for version in range(1, VERSIONS + 1)] * work.scale
    return history_contenders(work.data("history", make_long_history), row_counts)


@case("small-versions", "Timestamp and row count of 5,000 small versions")
def small_versions(work):
    table = work.data("small-versions", make_small_versions)
    return history_contenders(table, [ROWS] * SMALL_VERSIONS * work.scale)


@case("process", "A new process opens a table and prints its flags", faster=30, scale=None)
def process(work):
    table = quote(FIXTURES / "events.lance")

    def running(command, expected):
        def contender(timer):
            with timer:
                output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            assert output.strip() == expected

        return contender

    flags = f"SELECT name FROM lance_feature_flags({table}) WHERE reader"
    shell = ["sqlite3", "-batch", "-list", ":memory:"]
    # The one flag that pylance shows.
    script = f"import lance; print(lance.dataset({table}).has_stable_row_ids)"
    return {
        "ours": running([*shell, f".load {quote(LIBRARY)}", flags], "FLAG_DELETION_FILES"),
        "pylance": running([sys.executable, "-c", script], "False"),
        "floor": running([*shell, "SELECT 1"], "1"),
    }


def note_memory_cap(work, table):
    flags = f"SELECT count(*) FROM lance_feature_flags({quote(table)})"
    command = ["sqlite3", "-batch", ":memory:", f".load {quote(LIBRARY)}", flags]
    capped = ["sh", "-c", 'ulimit -d 32768 && exec "$@"', "sh", *command]
    fits = subprocess.run(capped, capture_output=True).returncode == 0
    work.note("The shell reads those flags with its heap capped at 32 MB", fits)


@case("wide-flags", "Flags of a manifest with 1,000,000 fragments", faster=20, rounds=5)
def wide_flags(work):
    table = work.data("wide", make_wide)
    note_memory_cap(work, table)

    def pylance(timer):
        with timer:
            dataset = lance.dataset(table)
            stable = dataset.has_stable_row_ids
        assert not stable

    flags = "SELECT name FROM lance_feature_flags(?) WHERE reader"
    return {
        "ours": query(flags, table, lambda found: found == [("FLAG_DELETION_FILES",)]),
        "pylance": pylance,
        "floor": reading([manifest_path(table)]),
    }


@case("wide-fragments", "All fragments of a manifest with 1,000,000 of them", faster=3, rounds=5)
def wide_fragments(work):
    table, count = work.data("wide", make_wide), FRAGMENT_COUNT * work.scale
    every_column = """SELECT count(fragment_id), sum(physical_rows - deleted_rows), sum(data_files),
                      sum(data_bytes), count(deletion_file) FROM lance_fragments(?)"""
    expected = [(count, count * ROWS, count, count * 700, 0)]

    def pylance(timer):
        """Its best case: the fragments are summed in Rust and never become Python objects."""
        with timer:
            dataset = lance.dataset(table)
            found = dataset.count_rows()
        assert found == count * ROWS

    return {
        "ours": query(every_column, table, lambda found: found == expected),
        "pylance": pylance,
        "floor": reading([manifest_path(table)]),
    }
