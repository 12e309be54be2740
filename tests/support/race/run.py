"""Starts the roles of a race, stops them after so many kills, and tallies their journals."""

import json
import os
import select
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

from support.releases import ENVIRONMENT, RELEASES, python_of

OURS = (sys.executable, "our_roles")
PATIENCE = 120  # seconds without a kill, after which the race is stuck


def on_one_base_table():
    """The interpreter, module, role, name and settings of each process."""
    every_key = list(range(120))
    for number in range(2):
        yield *OURS, "writer", f"writer{number}", {"keys": every_key[number::2], "step_count": 50}
    for release in RELEASES:
        keys = list(range(release * 100, release * 100 + 30))
        every_key += keys
        settings = {"keys": keys, "step_count": 7}
        yield python_of(release), "lance_roles", "committer", f"lance{release}", settings
    yield *OURS, "reader", "reader", {"keys": every_key, "step_count": 100}
    yield *OURS, "optimizer", "optimizer", {"step_count": 8}
    yield *OURS, "copier", "copier", {"step_count": 6}


def on_a_mem_wal():
    yield from on_one_base_table()
    for number in range(2):
        yield *OURS, "compactor", f"compactor{number}", {"step_count": 16}
    yield *OURS, "mover", "mover", {"step_count": 100}
    yield *OURS, "vacuum", "vacuum", {"step_count": 8}


def on_one_shard():
    sharing = (sys.executable, "sharing_roles")
    for number in range(3):
        yield *sharing, "appender", f"appender{number}", {"number": number, "step_count": 40}
        yield *sharing, "counter", f"counter{number}", {"step_count": 40}
    for number, release in enumerate(RELEASES, 3):
        settings = {"number": number, "step_count": 7}
        yield python_of(release), "lance_roles", "log_writer", f"lance{release}", settings
    yield *OURS, "reader", "reader", {"keys": None, "step_count": 10}
    yield *sharing, "tidier", "tidier", {"step_count": 12}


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


def run_race(roles, directory, seed, kills, is_enough, **settings):
    """Goes on until there were that many kills and `is_enough()`."""
    with ExitStack() as stack:
        processes = []
        for python, module, role, name, own in roles:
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
        role = name if name.startswith("lance") else name.rstrip("012")
        for event in events:
            counts[f"{role} {event['event']}"] += 1
            for figure in event.keys() & {
                "sstables",
                "wal_entries",
                "shard_manifests",
                "fragments_removed",
                "versions",
            }:
                counts[f"{role} {figure}"] += event[figure]
    return counts
