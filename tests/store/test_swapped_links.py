"""A directory inside LANCE_SQLITE_ROOTS turns into a link while requests are under way."""

import ctypes
import os
import threading
from contextlib import contextmanager

import pytest
from support.probe import disk_calls
from support.storage.requests import done, question, run, run_batch, sizes
from support.writing import snapshot

AT_FDCWD, RENAME_EXCHANGE = -100, 2


@pytest.fixture
def outside(scratch):
    (scratch / "outside" / "d" / "sub").mkdir(parents=True)
    for name in ("file", "secret", "victim", "sub/secret"):
        (scratch / "outside" / "d" / name).write_bytes(b"private")
    return scratch / "outside"


@pytest.fixture
def table(scratch, outside, env):
    env["LANCE_SQLITE_ROOTS"] = str(scratch / "root")
    (scratch / "root" / "t" / "d" / "sub").mkdir(parents=True)
    (scratch / "root" / "t" / "d" / "file").write_bytes(b"open")
    return scratch / "root" / "t"


def exchanger(path, target):
    """A function that swaps the path with a link to the target, or back, in one step."""
    link = path.with_name("link")
    link.symlink_to(target)
    names = (AT_FDCWD, os.fsencode(path), AT_FDCWD, os.fsencode(link))
    rename = ctypes.CDLL(None).renameat2
    return lambda: rename(*names, RENAME_EXCHANGE) == 0 or pytest.fail("cannot exchange")


@contextmanager
def repeating(action):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("part", ["", "d"])
def test_no_request_wins_the_race(table, outside, part):
    before, kinds = snapshot(outside), set()
    with repeating(exchanger(table / part, outside / part)):
        for turn in range(30):
            batch = [
                question(operation, key.format(f"{turn}-{n}"), b"ours", recursive=True)
                for n in range(40)
                for operation, key in [
                    *(("read", "d/file"), ("stat", "d/file"), ("list", "d"), ("list", "")),
                    *(("create", "d/new"), ("write", "d/sub/{}/new"), ("replace", "d/secret2")),
                    ("delete", "d/victim"),
                ][: 8 if n < 4 else 4]
            ]
            for outcome in run_batch(table, batch):
                kinds.add(outcome.kind)
                assert outcome.size != len(b"private") and b"private" not in outcome.data
                assert b"secret\0" not in outcome.data
    assert {"ok", "failed"} <= kinds and snapshot(outside) == before


@pytest.mark.parametrize(
    "operation, key, call",
    [
        ("create", "d/new", "link"),
        ("create", "d/new", "write"),
        ("replace", "d/file", "write"),
        ("write", "d/more/new", "mkdir"),
    ],
)
def test_a_swap_just_before_a_system_call(table, outside, operation, key, call):
    waiting = [exchanger(table / "d", outside / "d")]
    expected = {}

    def swap(name, file):
        if name == call and waiting and (name != "mkdir" or expected.setdefault("seen", 0)):
            # The same temporary name out there lets a link or a rename by path succeed.
            for temporary in (table / "d").glob(".tmp*"):
                (outside / "d" / temporary.name).write_bytes(b"bait")
            expected["outside"] = snapshot(outside)
            waiting.pop()()
        expected["seen"] = name == "mkdir"

    with disk_calls(swap):
        run(table, operation, key, b"ours")
    assert not waiting and snapshot(outside) == expected["outside"]


def test_links_that_stay_inside_serve_every_request(table):
    (table / "relative").symlink_to("d")
    (table / "absolute").symlink_to(table / "d")
    (table / "around").symlink_to("../../root/t/d")
    (table / "d" / "alias").symlink_to(table / "d" / "file")
    for door in ("relative", "absolute", "around"):
        for operation in ("create", "write", "replace"):
            done(table, operation, f"{door}/{door}/{operation}", b"ours")
            done(table, "sync", f"{door}/{door}/{operation}")
            assert (table / "d" / door / operation).read_bytes() == b"ours"
        assert done(table, "read", f"{door}/alias").data == b"open"
        assert done(table, "stat", f"{door}/alias").size == 4
        assert sizes(done(table, "list", door))["alias"] == 4
