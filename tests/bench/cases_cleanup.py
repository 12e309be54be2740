"""Removing old versions, beside Lance's cleanup."""

from datetime import timedelta

import lance
import numpy
import pyarrow as pa
from bench.harness import case
from support.extension import connect
from support.upkeep import call

APPENDS = 2000


def make_merged_appends(path, scale):
    vectors = pa.FixedSizeListArray.from_arrays(numpy.arange(1600, dtype="float32"), 16)
    target = path
    for number in range(APPENDS * scale):
        ids = pa.arange(100 * number, 100 * number + 100)
        rows = pa.table({"id": ids, "n": ids, "name": ids.cast(pa.string()), "vector": vectors})
        target = lance.write_dataset(rows, target, mode="append" if number else "create")
    target.optimize.compact_files()


@case(
    "cleanup",
    "Remove 2,000 versions after a merge of 2,000 fragments",
    faster=5,
    scale=None,
    rounds=3,
)
def old_versions(work):
    template = work.data("merged-appends", make_merged_appends)

    def check(table):
        dataset = lance.dataset(table)
        assert len(dataset.versions()) == len(list(table.glob("data/*"))) == 1
        assert dataset.to_table(["id"]).num_rows == 100 * APPENDS

    def ours(timer):
        table, db = work.scratch(template), connect()
        with timer:
            call("lance_cleanup", table, older_than="0s", db=db)
        check(table)

    def pylance(timer):
        table = work.scratch(template)
        with timer:
            lance.dataset(table).cleanup_old_versions(timedelta(0))
        check(table)

    return {"ours": ours, "pylance": pylance}
