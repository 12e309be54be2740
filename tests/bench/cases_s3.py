"""MinIO behind a proxy that adds 20 ms to each request, so that round trips decide the time."""

import os
import tempfile
import time
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median, median_low
from unittest import mock

import lance
from bench.harness import Unavailable, case
from support.extension import connect, scalar
from support.oracle import SIMPLE, create_table, lance_writer, to_table
from support.shard_files import invent_shard
from support.shard_ids import bucket_shard_id
from support.storage.minio import PROGRAM, running_minio
from support.storage.paths import copy_tree
from support.storage.proxy import Proxy, in_sequence
from support.writing import flush, insert, open_lance, simple_row

LATENCY, SHARDS = 0.02, 256
OPTIONS = {"scale": None, "rounds": 5}
BATCH = [simple_row(id) for id in range(100)]


class SlowBucket:
    def __init__(self, minio, proxy, work, allowance):
        self.minio, self.proxy, self.work, self.allowance = minio, proxy, work, allowance
        self.numbers, self.counts = count(), {}

    def new_table(self, fill=lambda table: None, **mem_wal):
        with tempfile.TemporaryDirectory() as directory:
            fill(create_table(Path(directory), **mem_wal))
            return copy_tree(Path(directory), self.minio.path(f"{next(self.numbers)}.lance"))

    @contextmanager
    def measuring(self, name, timer):
        self.proxy.requests.clear()
        with timer:
            yield
        requests = list(self.proxy.requests)
        self.counts.setdefault(name, []).append((in_sequence(requests), len(requests)))

    def report(self):
        typical = {name: median_low(counts) for name, counts in self.counts.items()}
        parts = [f"{who}: {n} requests, {trips} in sequence" for who, (trips, n) in typical.items()]
        met = None
        if "pylance" in typical:
            met = typical["ours"][0] <= typical["pylance"][0] + self.allowance
        self.work.note("; ".join(parts), met)


@contextmanager
def slow_bucket(work, allowance=0):
    """`allowance` is how many more round trips in sequence than Lance we may make."""
    if not PROGRAM.exists():
        raise Unavailable("MinIO is not installed, which needs micromamba, mamba or conda")
    with (
        running_minio() as minio,
        Proxy(minio, LATENCY) as proxy,
        mock.patch.dict(os.environ, minio.environment(proxy.endpoint), clear=True),
    ):
        bucket = SlowBucket(minio, proxy, work, allowance)
        yield bucket
        bucket.report()


@case("s3-open", "S3: open a table and count its rows", **OPTIONS)
def open_table(work):
    with slow_bucket(work) as bucket:
        table = bucket.new_table(base=BATCH)

        def ours(timer):
            db = connect()
            with bucket.measuring("ours", timer):
                found = scalar(db, "SELECT sum(physical_rows) FROM lance_fragments(?)", table)
            assert found == len(BATCH)

        def pylance(timer):
            with bucket.measuring("pylance", timer):
                found = lance.dataset(table).count_rows()
            assert found == len(BATCH)

        yield {"ours": ours, "pylance": pylance}


def writing(work, step, allowance=0):
    """Each contender claims a shard, commits twice and flushes, and one step of that is timed."""
    with slow_bucket(work, allowance) as bucket:

        def take_steps(name, timer, table, steps):
            for each, action in zip(["claim", "commit", "flush"], steps, strict=True):
                with bucket.measuring(name, timer) if each == step else nullcontext():
                    action()
            written = scalar(connect(), "SELECT physical_rows FROM lance_sstables(?)", table)
            assert written == 2 * len(BATCH)

        def ours(timer):
            table, db = bucket.new_table(), connect()
            steps = [
                lambda: insert(open_lance(table, db), *BATCH),
                lambda: insert(db, *BATCH),
                lambda: flush(db),
            ]
            take_steps("ours", timer, table, steps)

        def pylance(timer):
            table, batch, writer = bucket.new_table(), to_table(SIMPLE, BATCH), None

            def claim():
                nonlocal writer
                writer = lance_writer(table)
                writer.put(batch)

            take_steps(
                "pylance", timer, table, [claim, lambda: writer.put(batch), lambda: writer.close()]
            )

        yield {"ours": ours, "pylance": pylance}


# The allowance is for the look at the shard's epoch after a commit, which Lance does not take.
@case("s3-claim", "S3: open a table, claim a shard and commit", **OPTIONS)
def first_commit(work):
    yield from writing(work, "claim", allowance=1)


@case("s3-commit", "S3: commit 100 rows", **OPTIONS)
def commit(work):
    yield from writing(work, "commit", allowance=1)


@case("s3-flush", "S3: flush 200 rows", **OPTIONS)
def flush_rows(work):
    yield from writing(work, "flush")


def one_after_another(proxy):
    """Sends the recorded requests again on one connection, and returns the seconds taken."""
    start = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", proxy.port)) as connection:
        for request in list(proxy.requests):
            connection.request(request.method, request.target, headers=request.headers)
            with connection.getresponse() as reply:
                assert reply.read() and reply.status in (200, 206, 404)
    return time.perf_counter() - start


@case("s3-sstables", f"S3: `lance_sstables` over {SHARDS} shards", **OPTIONS)
def many_shards(work):
    def add_shards(table):
        for number in range(SHARDS):
            invent_shard(table, bucket_shard_id(number), 10)

    with slow_bucket(work) as bucket:
        table = bucket.new_table(add_shards, bucket_column="id", num_buckets=SHARDS)
        seconds = []

        def ours(timer):
            db = connect()
            with bucket.measuring("ours", timer):
                found = scalar(db, "SELECT count(*) FROM lance_sstables(?)", table)
            assert found == SHARDS * 10
            seconds.append(timer.seconds)

        yield {"ours": ours}
        serial = one_after_another(bucket.proxy)
        share = median(seconds[1:]) / serial
        text = f"the same requests take {serial:.1f} s one after another; we take {share:.1%}"
        work.note(text, share < 0.1)
