"""What only a file system has: syncs, directories, and a root that may be missing."""

import errno
import os
import stat

import pytest
from support.power_cut import Disk
from support.probe import disk_calls
from support.storage.requests import done, failure, question, run, run_batch, sizes


def survivors(disk):
    return {str(path): content for path, content in disk.image(keep_names=False).items()}


def test_an_unsynced_create_is_durable_after_a_sync(place):
    disk, calls = Disk(place), []
    with disk_calls(lambda call, file: calls.append(call)):
        done(place, "create", "a/b/new", b"ours", unsynced=True)
        assert run(place, "create", "a/b/new", b"theirs", unsynced=True).kind == "taken"
    assert "link" in calls and "fsync" not in calls and os.listdir(place / "a/b") == ["new"]
    with disk_calls(disk.observe):
        done(place, "sync", "a/b/new")
    assert survivors(disk) == {"a/b/new": b"ours"}


def test_an_unsynced_create_vouches_for_no_directory(place):
    disk = Disk(place)
    first = [question("create", f"a/b/{number}", unsynced=True) for number in range(100)]
    with disk_calls(disk.observe):
        run_batch(place, [*first, question("create", "a/b/synced", b"ours")])
    assert survivors(disk)["a/b/synced"] == b"ours"


def test_the_root_is_made_only_on_request_and_durably(place):
    assert run(place / "a/t", "create", "v/new").kind == "absent" and not (place / "a").exists()
    disk = Disk(place)

    def observe(call, file):
        if file >= 0 and os.readlink(f"/dev/fd/{file}").startswith(str(place)):
            disk.observe(call, file)

    with disk_calls(observe):
        done(place / "a/t", "create", "v/new", b"ours", makes_root=True)
    assert survivors(disk) == {"a/t/v/new": b"ours"}


def test_no_directory_is_made_above_the_roots(place, env):
    env["LANCE_SQLITE_ROOTS"] = str(place / "a/t")
    assert "outside LANCE_SQLITE_ROOTS" in failure(place / "a/t", "create", "new", makes_root=True)
    assert not (place / "a").exists()


@pytest.mark.parametrize("cause, kind", [(errno.EINVAL, "ok"), (errno.EIO, "failed")])
def test_a_directory_that_cannot_be_synced(place, cause, kind):
    def refuse(call, file):
        return call == "fsync" and stat.S_ISDIR(os.fstat(file).st_mode) and cause

    with disk_calls(refuse):
        assert run(place, "create", "a/new").kind == kind


def test_a_directory_is_listed_and_looked_at(place):
    done(place, "write", "d/file", b"xy")
    assert sizes(done(place, "list", "d/")) == sizes(done(place, "list", "d")) == {"file": 2}
    assert done(place, "stat", "d", directory=True).modified == int((place / "d").stat().st_mtime)
    assert "not a directory" in failure(place, "stat", "d/file", directory=True)
