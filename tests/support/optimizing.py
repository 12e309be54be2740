"""Tables of many small fragments, and what Lance sees of them after lance_optimize."""

import subprocess
import sys

import lance

from support.extension import LIBRARY
from support.oracle import SIMPLE, to_table
from support.storage.paths import ObjectPath
from support.upkeep import call
from support.writing import simple_row

LINEAGE = ["_rowid", "_row_created_at_version", "_row_last_updated_at_version"]


def optimize(uri, **options):
    catalog = {"catalog": "none"} if isinstance(uri, ObjectPath) else {}
    return call("lance_optimize", uri, **catalog, **options)


def figures(result):
    return result["fragments_removed"], result["fragments_added"], result["rows_dropped"]


def reason(result):
    [passed_over] = result["passed_over"]
    return passed_over["reason"]


def with_sizes(uri, *sizes, **options):
    """A table of simple rows whose ids count up through fragments of these sizes."""
    first = 0
    for size in sizes:
        batch = to_table(SIMPLE, map(simple_row, range(first, first + size)))
        lance.write_dataset(batch, str(uri), mode="append" if first else "create", **options)
        first += size
    return uri


def sizes(uri):
    return [fragment.physical_rows for fragment in lance.dataset(str(uri)).get_fragments()]


def with_lineage(uri):
    """The rows by id, with their row ids and versions where those are stable."""
    dataset = lance.dataset(str(uri))
    dataset.validate()
    columns = dataset.schema.names + LINEAGE * dataset.has_stable_row_ids
    return dataset.to_table(columns).sort_by("id").to_pylist()


MEASURE = """
import sys
def kib(name):
    return int(next(line for line in open("/proc/self/status") if name in line).split()[1])
{prepare}
before = kib("VmRSS")
open("/proc/self/clear_refs", "w").write("5")
{work}
print(kib("VmHWM") - before)
"""


def growth_of_a_new_process(prepare, work):
    """In bytes, on Linux. An allocator that has run before would hide a part."""
    script = MEASURE.format(prepare=prepare, work=work)
    return 1024 * int(subprocess.check_output([sys.executable, "-c", script]))


def optimize_growth(uri, max_bytes):
    prepare = f"""import sqlite3
db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension({str(LIBRARY)!r})"""
    values = [str(uri), f"max_bytes={max_bytes}"]
    return growth_of_a_new_process(prepare, f"db.execute('SELECT lance_optimize(?, ?)', {values})")
