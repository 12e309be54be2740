"""A writer of Lance that stalls while it claims a shard must find no hole in the WAL."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pyarrow as pa
import pytest
from support.oracle import UNSHARDED, lance_writer
from support.releases import ENVIRONMENT
from support.shard_files import commit_change, read_manifest, stop_sharing, wal_path
from support.vacuuming import DAY, HOUR, let_time_pass, reasons, vacuum, wal_positions
from support.views import stored_rows
from support.writing import flush, insert_ids, open_memtable

CLAIMING = "a writer may still be claiming the shard"
PUT_ROW_100 = """
import os, sys
from support.oracle import SIMPLE, lance_writer, to_table
writer = lance_writer(sys.argv[1])
writer.put(to_table(SIMPLE, [(100, "acknowledged", 0.0)]))
os._exit(0)
"""


def write(table, *ids, flushes=False):
    with closing(open_memtable(table)) as db:
        for id in ids:
            insert_ids(db, id)
        if flushes:
            flush(db)


@contextmanager
def lance_stalled_at(table, position):
    """A lease holds whoever opens the entry, and so shows when to stop the process."""
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    command = [sys.executable, "-c", PUT_ROW_100, table]
    with open(wal_path(table, UNSHARDED, position)) as entry:
        fcntl.fcntl(entry, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        writer = subprocess.Popen(
            command, env=os.environ | ENVIRONMENT, stderr=subprocess.PIPE, text=True
        )
        while writer.poll() is None and fcntl.fcntl(entry, fcntl.F_GETLEASE) == fcntl.F_WRLCK:
            time.sleep(0.01)
        assert writer.poll() is None, writer.stderr.read()
        writer.send_signal(signal.SIGSTOP)
        os.waitpid(writer.pid, os.WUNTRACED)
    signal.signal(signal.SIGIO, handler)
    with writer:
        try:
            yield writer
        finally:
            writer.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")
def test_lance_is_fenced_when_it_goes_on_with_its_replay(table):
    write(table, 1, 2, 3)
    with lance_stalled_at(table, 2) as stalled:
        write(table, 4, 5, flushes=True)
        vacuum(table)
        stalled.send_signal(signal.SIGCONT)
        complaint = stalled.communicate()[1]
    acknowledged = [(100,)] if stalled.returncode == 0 else []
    assert stored_rows(table, "id") == [(1,), (2,), (3,), (4,), (5,), *acknowledged]
    assert "fenced" in complaint


def begin_a_claim(table, fence_at=None):
    epoch = read_manifest(table, UNSHARDED).writer_epoch + 1
    commit_change(table, UNSHARDED, writer_epoch=epoch)
    if fence_at:
        schema = pa.schema([], {"writer_epoch": str(epoch), "fence_sentinel": "true"})
        pa.ipc.new_stream(str(wal_path(table, UNSHARDED, fence_at)), schema).close()


@pytest.mark.parametrize("fence_at", [None, 6])
def test_what_a_superseded_claim_would_replay_stays_for_a_day(table, fence_at):
    with closing(open_memtable(table)) as db:
        for id in range(5):
            insert_ids(db, id)
            if id == 1:
                flush(db)
    begin_a_claim(table, fence_at)
    write(table, 5, 6, flushes=True)
    kept = reasons(table, "wal")
    assert [at for at in kept if CLAIMING in (kept[at] or "")] == [3, 4, 5]
    assert vacuum(table)["wal_entries"] == 3
    let_time_pass(table, 23 * HOUR)
    assert vacuum(table)["wal_entries"] == 0
    let_time_pass(table, DAY)
    assert vacuum(table)["wal_entries"] == 3


def test_the_wal_stays_until_the_present_writer_has_put_its_fence(table):
    write(table, 1, 2, 3, flushes=True)
    begin_a_claim(table)
    assert CLAIMING in reasons(table, "wal")[1] and vacuum(table)["wal_entries"] == 0
    write(table, 4)
    assert vacuum(table)["wal_entries"] == 2


def test_a_claim_that_was_finished_holds_nothing(table):
    write(table, 1, 2)
    stop_sharing(table)
    write(table, 3)
    idle = lance_writer(table)
    write(table, 4, flushes=True)
    vacuum(table)
    assert wal_positions(table) == [3, 5, 6, 7]
    del idle
