"""lance_files, with Lance as the judge of what is needed."""

import json
import os
import shutil
import sqlite3
import uuid
from datetime import datetime

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.damage import latest_shard_manifest
from support.doctor import (
    DAY,
    age,
    append,
    files,
    make_plain,
    make_sharded,
    mark_compacted,
    numbers,
    only,
    paths_in_state,
    problems,
    sstable_path,
    stray,
)
from support.extension import connect
from support.manifests import edit_manifest, manifest_path, set_flags
from support.oracle import UNSHARDED, create_table, lance_flush, lance_rows
from support.probe import connect_probed, store_requests
from support.shard_files import commit_change, copy_fixture, mem_wal_dir, read_manifest, wal_path


@pytest.fixture
def plain(tmp_path):
    return make_plain(tmp_path / "plain é.lance")


def on_disk(table):
    return {str(path.relative_to(table)) for path in table.rglob("*") if not path.is_dir()}


def delete_unreferenced(db, table):
    age(table)
    doomed = paths_in_state(db, table, "unreferenced")
    for path in doomed:
        (table / path).unlink()
    return doomed


def commit_detached(table, data):
    operation = lance.LanceOperation.Append(lance.fragment.write_fragments(data, table))
    latest = lance.dataset(table).version
    return lance.LanceDataset.commit(table, operation, read_version=latest, detached=True).version


def read_everything(table, detached=()):
    """Every version of every branch and every tag, by scan and through any index."""
    main = lance.dataset(table, session=lance.Session())
    heads = {name: main.checkout_version((name, None)) for name in main.branches.list()}
    references = [
        (name, version["version"])
        for name, head in {None: main, **heads}.items()
        for version in head.versions()
    ]
    found = {}
    for reference in [*references, *main.tags.list(), *detached]:
        dataset = main.checkout_version(reference)
        found[reference] = dataset.to_table(), dataset.to_table(filter="id = 7")
    return found


def test_every_file_has_one_row_with_its_size_and_time(db, plain):
    found = files(db, plain)
    assert list(found) == sorted(on_disk(plain))
    for path, file in found.items():
        status = (plain / path).stat()
        assert file["size_bytes"] == status.st_size
        modified = datetime.fromisoformat(file["modified_at"]).timestamp()
        assert modified == pytest.approx(status.st_mtime, abs=1e-3, rel=0)
    assert files(db, f"{plain.as_uri()}/") == found


def test_kinds_states_and_versions_are_those_that_lance_tracks(db, plain):
    expected = {"_versions/latest_version_hint.json": ("hint", "live", None)}
    tracked = lance.dataset(plain).tracked_files().read_all().sort_by("version")
    for file in tracked.to_pylist():
        state = "live" if file["version"] == 4 else "history"
        expected[file["path"]] = (file["type"].removesuffix(" file"), state, file["version"])
    found = files(db, plain)
    assert {p: (f["kind"], f["state"], f["last_version"]) for p, f in found.items()} == expected


def test_tags_show_what_they_pin(db, plain):
    dataset = lance.dataset(plain)
    for tag, version in [("a", 1), ("b", 1), ("c", 2), ("d", 4)]:
        dataset.tags.create(tag, version)
    pinned = {
        (file["kind"], file["state"], "".join(json.loads(file["tags"] or "[]")))
        for file in files(db, plain).values()
        if file["kind"] in ("data", "deletion", "index", "tag")
    }
    assert pinned == {
        ("data", "history", "ab"),
        ("data", "live", "cd"),
        ("deletion", "live", "d"),
        ("index", "live", "d"),
        ("tag", "live", ""),
    }


def test_lance_reads_everything_after_the_unreferenced_files_are_deleted(db, plain):
    dataset = lance.dataset(plain)
    append(dataset.create_branch("feature"), 10, 15).delete("id = 11")
    nested = append(dataset.create_branch("feature/x", 1), 20, 25)
    dataset.create_branch("child", ("feature/x", nested.version))
    dataset.tags.create("on-branch", ("feature/x", nested.version))
    append(plain, 30, 35).tags.create("kept", 5)
    detached = commit_detached(plain, numbers(40, 45))
    lance.write_dataset(numbers(50, 55), plain, mode="overwrite")
    bases = [
        lance.DatasetBasePath(str(plain / "data"), name="same"),
        lance.DatasetBasePath(str(plain / "cold"), name="inside"),
    ]
    lance.dataset(plain).add_bases(bases)
    for base in ("same", "inside"):
        append(plain, 60, 65, target_bases=[base])
    # Now only the branches refer to the files of these versions.
    lost = {manifest_path(plain, version) for version in (1, 2, 3)}
    garbage = {
        "_transactions/" + manifests.read_manifest(path).get(manifests.TRANSACTION_FILE).decode()
        for path in lost
    }
    for path in lost:
        path.unlink()

    sound = on_disk(plain)
    lance.fragment.write_fragments(numbers(70, 75), plain)
    lance.fragment.write_fragments(numbers(70, 75), plain / "tree/feature/x")
    lance.dataset(plain).get_fragments()[0].delete("id = 51")
    shutil.copytree(only(plain.glob("_indices/*")), plain / "_indices" / str(uuid.uuid4()))
    stray(plain, "data/.tmpAbc123")
    stray(plain, f"_versions/{manifests.manifest_name(99)}#1")
    garbage |= on_disk(plain) - sound
    assert len(garbage) == 10

    before = read_everything(plain, [detached])
    assert delete_unreferenced(db, plain) == garbage
    assert read_everything(plain, [detached]) == before
    assert problems(db, plain) == []
    assert paths_in_state(db, plain, "unknown") == set()


def test_lance_reads_the_shard_after_the_unreferenced_files_are_deleted(db, tmp_path):
    table = make_sharded(tmp_path / "t")
    mark_compacted(table, 1)
    compacted, pending = sstable_path(table, 1), sstable_path(table, 2)
    commit_change(table, UNSHARDED, sstables=read_manifest(table, UNSHARDED).sstables[1:])
    with_blobs = stray(
        table, f"{mem_wal_dir(table).name}/{UNSHARDED}/0000b10b_gen_4/data/name/1.blob"
    )
    sound = on_disk(table)
    for generation in (2, 4):
        shutil.copytree(pending, mem_wal_dir(table) / UNSHARDED / f"0badf00d_gen_{generation}")
    wal_path(table, UNSHARDED, 10).with_suffix(".arrow.tmp.00ff").touch()
    garbage = on_disk(table) - sound

    before = lance_rows(table)
    assert delete_unreferenced(db, table) == garbage
    assert lance_rows(table) == before

    found = files(db, table)

    def verdicts(path):
        prefix = str(path.relative_to(table))
        return {(f["kind"], f["state"]) for p, f in found.items() if p.startswith(prefix)}

    assert verdicts(compacted) == {("sstable", "history")}
    assert verdicts(pending) == {("sstable", "live")}
    assert verdicts(table / with_blobs) == {("sstable", "unknown")}
    assert verdicts(wal_path(table, UNSHARDED, 5)) == {("wal", "history")}
    assert verdicts(wal_path(table, UNSHARDED, 6)) == {("wal", "live")}
    assert verdicts(mem_wal_dir(table) / UNSHARDED / "manifest") == {
        ("shard_manifest", "history"),
        ("shard_manifest", "live"),
        ("hint", "live"),
    }
    lance_flush(table)
    assert [row[0] for row in lance_rows(table) if row[1] == "tail"] == [7, 8, 9]


def test_blobs_share_the_state_of_their_data_file(db, tmp_path):
    def blobs(byte):
        return pa.table({"blob": lance.blob_array([byte * 200_000])})

    lance.write_dataset(blobs(b"a"), tmp_path)
    lance.write_dataset(blobs(b"b"), tmp_path, mode="overwrite")
    sound = on_disk(tmp_path)
    lance.fragment.write_fragments(blobs(b"c"), tmp_path)
    garbage = on_disk(tmp_path) - sound
    age(tmp_path)
    states = [file["state"] for file in files(db, tmp_path).values() if file["kind"] == "blob"]
    assert sorted(states) == ["history", "live", "unreferenced"]
    assert delete_unreferenced(db, tmp_path) == garbage
    for version, byte in [(1, b"a"), (2, b"b")]:
        [blob] = lance.dataset(tmp_path, version).take_blobs("blob", indices=[0])
        assert blob.read() == byte * 200_000


def test_an_overlay_is_accounted_for(db, plain):
    overlay, other = stray(plain, "data/overlay.lance"), stray(plain)
    with edit_manifest(plain, 2) as manifest:
        fragment = manifests.decode(manifest.get(manifests.FRAGMENTS))
        manifest.set(manifests.FRAGMENTS, [*fragment, (11, [(1, [(1, "overlay.lance")]), (3, 2)])])
    set_flags(plain, reader=64, writer=64, version=2)
    found = files(db, plain)
    assert (found[overlay]["state"], found[other]["state"]) == ("history", "unreferenced")


def test_an_unlisted_file_is_unknown_for_seven_days(db, plain):
    name = stray(plain)
    age(plain, 7 * DAY - 60)
    assert "seven days" in files(db, plain)[name]["reason"]
    age(plain, 7 * DAY + 60)
    assert paths_in_state(db, plain, "unreferenced") == {name}


def test_an_index_in_the_making_is_as_young_as_its_newest_file(db, plain):
    directory = f"_indices/{uuid.uuid4()}"
    stray(plain, f"{directory}/first.lance")
    (plain / directory / "second.lance").touch()
    assert paths_in_state(db, plain, "unreferenced") == set()


def test_what_lance_is_not_known_to_write_is_unknown(db, plain):
    names = ["notes.txt", "x.lance", "data/.DS_Store", "data/sub/x.lance", "data/gone/1.blob"]
    names += ["_fri/x/map.lance", "_blobs/1.blob", "_indices/mine/x.lance", "_versions/README"]
    names += [f"_0123abcd_mem_wal/{UNSHARDED}/0badf00d_gen_1/_versions/1.manifest"]
    for name in names:
        stray(plain, name)
    os.mkfifo(plain / "data/pipe")
    control = stray(plain)
    assert paths_in_state(db, plain, "unknown") == {*names, "data/pipe"}
    assert paths_in_state(db, plain, "unreferenced") == {control}


def test_only_the_mem_wal_directory_in_use_is_understood(db, tmp_path):
    table = copy_fixture("wal_lance15.lance", tmp_path)
    shutil.copytree(only(table.glob("*_mem_wal")), table / "_mem_wal")
    age(table)
    expected = {path for path in on_disk(table) if path.startswith("_mem_wal/")}
    assert paths_in_state(db, table, "unknown") == expected


def nameless_deletion_file(table):
    with edit_manifest(table, 2) as manifest:
        manifest.set(manifests.FRAGMENTS, [(3, [(99, "elsewhere.bin")])])


DOUBTS = {
    "manifest is unreadable": lambda table: manifest_path(table, 1).write_bytes(b""),
    "feature flag": lambda table: set_flags(table, reader=1 << 12, version=2),
    "flag that is not understood": lambda table: set_flags(table, writer=1 << 41),
    "staged": lambda table: stray(table, f"_versions/{manifests.manifest_name(5)}-{uuid.uuid4()}"),
    "is missing": lambda table: only(table.glob("_deletions/*")).unlink(),
    "link": lambda table: (table / "elsewhere").symlink_to(table.parent),
    "another table": lambda table: lance.dataset(table).shallow_clone(str(table / "copy"), 1),
    "deletion file": nameless_deletion_file,
    "a hint names": lambda table: manifest_path(table).unlink(),
    "another version": lambda table: shutil.copy(manifest_path(table, 1), manifest_path(table, 3)),
}


@pytest.mark.parametrize("reason", DOUBTS)
def test_any_doubt_makes_a_stray_file_unknown(db, plain, reason):
    name = stray(plain)
    assert files(db, plain)[name]["state"] == "unreferenced"
    DOUBTS[reason](plain)
    file = files(db, plain)[name]
    assert file["state"] == "unknown"
    assert reason in file["reason"]


def test_the_target_of_a_link_is_kept(db, plain):
    for link in list(plain.glob("data/*")):
        link.symlink_to(link.rename(link.with_name(f"real{link.name}")).name)
    assert delete_unreferenced(db, plain) == set()
    assert lance.dataset(plain).to_table().num_rows == 9


def test_the_sstable_of_a_lost_shard_manifest_is_kept(db, tmp_path):
    table = create_table(tmp_path / "t.lance")
    lance_flush(table, [(1, "kept", 0.0)])
    directory = str(sstable_path(table, 1).relative_to(table))
    while read_manifest(table, UNSHARDED).sstables:
        latest_shard_manifest(table).unlink()
    age(table)
    kept = [file for path, file in files(db, table).items() if path.startswith(directory)]
    assert kept and all(f["state"] == "unknown" and "a hint names" in f["reason"] for f in kept)


def test_a_commit_after_the_listing_casts_no_doubt(plain):
    name, commits = stray(plain), []

    def commit(request):
        if request.key.endswith("hint.json") and len(commits) < 2:
            commits.append(append(plain, 0, 1))

    with store_requests(commit):
        assert files(connect_probed(), plain)[name]["state"] == "unreferenced"
    assert commits


def test_a_branch_on_its_own_cannot_know_who_uses_its_files(db, plain):
    lance.dataset(plain).create_branch("side")
    name = stray(plain / "tree/side")
    assert "this is a branch" in files(db, plain / "tree/side")[name]["reason"]


def test_a_branch_that_has_lost_its_name_still_keeps_its_files(db, plain):
    append(lance.dataset(plain).create_branch("side"), 10, 15)
    (plain / "_refs/branches/side.json").unlink()
    age(plain)
    states = {(f["branch"], f["state"]) for p, f in files(db, plain).items() if "side/data" in p}
    assert states == {("side", "history")}


def test_a_copy_keeps_what_its_branches_expect_at_the_old_place(db, plain, tmp_path):
    lance.dataset(plain).create_branch("side", 1)
    manifest_path(plain, 1).unlink()
    copy = shutil.copytree(plain, tmp_path / "copy")
    age(copy)
    [name] = [
        p for p, f in files(db, plain).items() if (f["kind"], f["branch"]) == ("data", "side")
    ]
    found = files(db, copy)
    assert found[str(plain / name)]["state"] == "live"
    assert "base path outside" in found[name]["reason"]


def test_a_relative_base_path_is_found_from_any_directory(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lance.write_dataset(numbers(0, 5), "db/t.lance").create_branch("side")
    expected = files(db, "db/t.lance")
    monkeypatch.chdir(tmp_path / "db/t.lance/data")
    assert files(db, "..") == expected
    assert set(expected) == on_disk(tmp_path / "db/t.lance")


def test_files_of_a_clone_are_found_in_its_source(db, plain, tmp_path):
    clone = tmp_path / "clone"
    lance.dataset(plain).shallow_clone(str(clone), 4)
    shared = {p: f for p, f in files(db, plain).items() if f["state"] == "live"}
    shared = {p: f for p, f in shared.items() if f["kind"] in ("data", "deletion", "index")}
    outside = {p: f["size_bytes"] for p, f in files(db, clone).items() if p.startswith("/")}
    assert outside == {f"{plain}/{path}": file["size_bytes"] for path, file in shared.items()}
    assert problems(db, clone) == []

    with edit_manifest(clone) as manifest:
        manifest.indices = [manifests.replaced(manifests.decode(only(manifest.indices)), 10)]
    assert {p for p in paths_in_state(db, clone, "live") if p.startswith("/")} == set(outside)

    deletions = only(plain.glob("_deletions/*"))
    deletions.unlink()
    assert paths_in_state(db, clone, "missing") == {str(deletions)}


def test_a_base_path_obeys_the_roots(plain, tmp_path, monkeypatch):
    clone = tmp_path / "clone"
    lance.dataset(plain).shallow_clone(str(clone), 4)
    only(plain.glob("_deletions/*")).unlink()
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(clone))
    db = connect()
    outside = [file for path, file in files(db, clone).items() if path.startswith("/")]
    assert {(f["state"], f["size_bytes"], f["modified_at"]) for f in outside} == {
        ("unknown", None, None)
    }
    [problem] = problems(db, clone)
    assert (problem["code"], problem["path"]) == ("base_path_unreachable", str(plain))
    assert only(problems(db, plain))["code"] == "table_unreadable"


def test_it_refuses_what_it_cannot_read(db, plain, tmp_path):
    set_flags(plain, reader=1 << 40)
    with pytest.raises(sqlite3.OperationalError, match=r"unsupported.*bit 40"):
        files(db, plain)
    with pytest.raises(sqlite3.OperationalError, match="absent"):
        files(db, tmp_path / "absent")
    skipping = "SELECT * FROM lance_files(?) WHERE on_error = 'skip'"
    assert db.execute(skipping, [str(plain)]).fetchall() == []
