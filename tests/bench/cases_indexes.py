"""Building a B-tree beside Lance."""

import lance
import numpy
import pyarrow as pa
from bench.harness import case
from support.extension import connect
from support.indexing import assert_filters, create_index

KEYS = 2_000_000


def make_shuffled(path, scale):
    lance.write_dataset(
        pa.table({"id": numpy.random.default_rng(1).permutation(KEYS * scale)}), path
    )


@case("btree", "Build a B-tree on 2,000,000 shuffled int64 keys", faster=2)
def btree(work):
    template = work.data("shuffled-keys", make_shuffled)

    def ours(timer):
        table, db = work.scratch(template), connect()
        with timer:
            create_index(table, "id", db=db)
        assert assert_filters(table, "id = 7", "id >= 1000 AND id < 9000") == [1, 8000]

    def pylance(timer):
        table = work.scratch(template)
        with timer:
            lance.dataset(table).create_scalar_index("id", "BTREE")
        assert assert_filters(table, "id = 7") == [1]

    return {"ours": ours, "pylance": pylance}
