"""A backup to the same disk, beside `cp -a` and a sync."""

import os
import subprocess

import lance
import numpy
import pyarrow as pa
from bench.harness import case
from support.extension import connect
from support.history import backup


def maker(files, rows):
    def make(path, scale):
        count = files * rows * scale
        values = numpy.random.default_rng(1).random(count * 256, dtype="float32")
        vectors = pa.FixedSizeListArray.from_arrays(values, 256)
        table = pa.table({"id": pa.arange(0, count), "vector": vectors})
        lance.write_dataset(table, path, max_rows_per_file=rows)

    return make


def contenders(work, table):
    def ours(timer):
        copy, db = work.scratch(), connect()
        with timer:
            backup(table, copy, db=db)
        assert lance.dataset(copy).count_rows() == lance.dataset(table).count_rows()

    def floor(timer):
        copy = work.scratch()
        with timer:
            subprocess.run(["cp", "-a", table, copy], check=True)
            os.sync()

    return {"ours": ours, "floor": floor}


@case("backup", "Back up 200 MB in 10 files", floor=1.2, scale=4, rounds=5)
def large_files(work):
    return contenders(work, work.data("backup-large", maker(10, 20_000)))


@case("backup-small", "Back up 100 MB in 1,000 files", floor=1.2, scale=4, rounds=5)
def small_files(work):
    return contenders(work, work.data("backup-small", maker(1000, 100)))
