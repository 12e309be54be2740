"""The bytes that our base files take beside Lance's, and the time to write them."""

import lance
import pyarrow as pa
from bench.harness import case
from support.flushing import create_for, our_sstable
from support.upkeep import compact
from support.varied import data_bytes, varied_columns, written_by_both

ROWS = 100_000
MOST = 1.25


@case("file_sizes", "Compact 100,000 rows of varied columns", scale=None, rounds=3)
def file_sizes(work):
    columns = varied_columns(seed=2, count=ROWS)
    for version in ["2.0", "2.1", "2.2"]:
        ratios = {}
        for name, values in columns.items():
            tables = written_by_both(work.scratch(), pa.table({"c": values}), version)
            ratios[name] = data_bytes(tables[0]) / data_bytes(tables[1])
        worst = max(ratios, key=ratios.get)
        work.note(
            f"In {version} our files take from {min(ratios.values()):.2f} to {ratios[worst]:.2f}"
            f" ({worst}) times the bytes of Lance's; the target is at most {MOST}",
            ratios[worst] <= MOST,
        )
    data = pa.table({name: values for name, values in columns.items() if len(values) == ROWS})

    def ours(timer):
        table = create_for(work.scratch(), data.schema)
        our_sstable(table, data.to_batches())
        with timer:
            compact(table)
        assert lance.dataset(table).count_rows() == ROWS

    return {"ours": ours}
