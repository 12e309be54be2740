from pathlib import Path
from tempfile import TemporaryDirectory

from support.base_tables import lance_table, numbers
from support.extension import FIXTURES


def files_of(root):
    for pattern in ["**/_versions/*.manifest", "**/_refs/*/*.json"]:
        for path in root.glob(pattern):
            yield path.read_bytes()


def seeds():
    yield from [b"18446744073709551614.manifest", b"12.manifest"]
    yield from files_of(FIXTURES)
    with TemporaryDirectory() as directory:
        dataset = lance_table(directory, versions=2)
        dataset.create_scalar_index("id", "BTREE")
        dataset.optimize.compact_files(defer_index_remap=True)
        dataset.create_branch("dev").insert(numbers(50, 1))
        dataset.tags.create("tip", ("dev", None))
        yield from files_of(Path(directory))
    with TemporaryDirectory() as directory:
        dataset = lance_table(directory, versions=3, enable_stable_row_ids=True)
        dataset.create_scalar_index("id", "ZONEMAP")
        dataset.delete("id % 3 = 0")
        dataset.update_config({"a": "b"})
        dataset.optimize.compact_files()
        yield from files_of(Path(directory))
