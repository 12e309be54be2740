"""Merging fragments, beside Lance's compact_files."""

import sys

import lance
import numpy
import pyarrow as pa
import pyarrow.compute as pc
from bench.harness import case
from bench.writing import publish_bare
from support.extension import connect
from support.optimizing import growth_of_a_new_process, optimize, optimize_growth


def chunks(first, count):
    """Two integers, a string and 16 floats."""
    chance, ids = numpy.random.default_rng(first), pa.arange(first, first + count)
    floats = pa.array(chance.random(16 * count, numpy.float32))
    return pa.table(
        {
            "id": ids,
            "source": chance.integers(0, 1000, count),
            "text": pc.binary_join_element_wise("a chunk of text, number ", ids.cast("string"), ""),
            "vector": pa.FixedSizeListArray.from_arrays(floats, 16),
        }
    )


def merging(work, fragments, rows):
    def make(path, _scale):
        for number in range(fragments):
            batch = chunks(number * rows, rows)
            lance.write_dataset(batch, path, mode="append" if number else "create")

    template = work.data(f"fragments-{fragments}", make)
    version = lance.dataset(template).version
    before = lance.dataset(template).to_table()
    files, merged = set(template.rglob("*")), []

    def run(timer, merge):
        """A copy of the table would take longer than the work, so the new files are taken back."""
        with timer:
            merge()
        dataset = lance.dataset(template)
        assert len(dataset.get_fragments()) <= 4 and dataset.to_table().sort_by("id") == before
        added = set(template.rglob("*")) - files
        merged[:] = merged or [path.read_bytes() for path in added]
        for path in added:
            path.unlink()
        (template / "_versions" / "latest_version_hint.json").write_text(f'{{"version":{version}}}')

    def ours(timer):
        db = connect()
        run(timer, lambda: optimize(template, db=db))

    def pylance(timer):
        run(timer, lambda: lance.dataset(template).optimize.compact_files())

    def floor(timer):
        """Publishes the bytes of our merge, and reads nothing."""
        publish_bare(work.scratch(), merged, timer)

    return {"ours": ours, "pylance": pylance, "floor": floor}


@case("optimize-small", "Merge 2,000 fragments of 100 rows", faster=5, scale=None, rounds=5)
def small_fragments(work):
    return merging(work, 2000, 100)


@case("optimize-large", "Merge 20 fragments of 100,000 rows", faster=1.5, scale=None, rounds=5)
def large_fragments(work):
    yield merging(work, 20, 100_000)
    if sys.platform == "linux":
        template = work.data("fragments-20", None)
        ours = optimize_growth(work.scratch(template), "256MiB")
        theirs = growth_of_a_new_process(
            "import lance",
            f"lance.dataset({str(work.scratch(template))!r}).optimize.compact_files()",
        )
        work.note(
            f"a new process grew by {ours >> 20} MiB, and with pylance by {theirs >> 20}",
            ours < theirs,
        )
