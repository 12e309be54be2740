"""Starts the roles of a race, stops them after so many kills, and tallies their journals."""

import json
import os
import select
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress

from support.extension import rows
from support.race.our_roles import body_of, open_rows
from support.releases import ENVIRONMENT, RELEASES, python_of
from support.shard_ids import bucket_shard_id

BUCKETS = 3
PATIENCE = 120  # seconds without a kill, after which the race is stuck


def share_keys(uri):
    """Two writers have a bucket each. Both have a few keys in the third, and fence each other."""
    with closing(open_rows(uri)) as db:
        db.execute("BEGIN")
        db.executemany("INSERT INTO t VALUES (?, 0, ?)", [(k, body_of(k)) for k in range(120)])
        in_bucket = "SELECT id FROM t WHERE _shard_id = ? ORDER BY id"
        keys = [[id for (id,) in rows(db, in_bucket, bucket_shard_id(n))] for n in range(BUCKETS)]
        db.execute("ROLLBACK")
    return keys[0] + keys[2][:2], keys[1] + keys[2][2:4]


def roles_for(uri):
    """The interpreter, module, role, name and settings of each process."""
    ours, every_key = (sys.executable, "our_roles"), []
    for number, keys in enumerate(share_keys(uri)):
        every_key += keys
        yield *ours, "writer", f"writer{number}", {"keys": keys, "step_count": 50}
    for release in RELEASES:
        keys = list(range(release * 100, release * 100 + 30))
        every_key += keys
        settings = {"keys": keys, "step_count": 7}
        yield python_of(release), "lance_roles", "committer", f"lance{release}", settings
    for number in range(2):
        yield *ours, "compactor", f"compactor{number}", {"step_count": 16}
        yield *ours, "reader", f"reader{number}", {"keys": every_key, "step_count": 100}
    yield *ours, "vacuum", "vacuum", {"step_count": 8}


@contextmanager
def started(command):
    """The process leads a group of its own, so that a failure here also ends its current life."""
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=os.environ | ENVIRONMENT,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        if process.poll() != 0:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdin.close()
        process.stdout.close()


def run_race(directory, seed, kills, is_enough, **settings):
    """Goes on until there were that many kills and `is_enough()`."""
    with ExitStack() as stack:
        processes = []
        for python, module, role, name, own in list(roles_for(settings["uri"])):
            arguments = [module, role, name, str(seed), directory, json.dumps(settings | own)]
            processes.append(
                stack.enter_context(started([python, "-m", "support.race.lives", *arguments]))
            )
        while kills > 0 or not is_enough():
            ready, _, _ = select.select([process.stdout for process in processes], [], [], PATIENCE)
            reports = [output.read(100) for output in ready]
            assert reports and all(reports), "the race is stuck, or a role has ended"
            kills -= sum(map(len, reports))
        for process in processes:
            process.stdin.close()
        assert [process.wait(PATIENCE) for process in processes] == [0] * len(processes)


def tally(journals):
    """How often each role did each thing, and how many SSTables, entries and manifests went."""
    counts = Counter()
    for name, events in journals.items():
        role = name if name.startswith("lance") else name.rstrip("01")
        for event in events:
            counts[f"{role} {event['event']}"] += 1
            for figure in event.keys() & {"sstables", "wal_entries", "shard_manifests"}:
                counts[f"{role} {figure}"] += event[figure]
    return counts
