"""Remakes the committed tables with real Lance.

    build/venv/bin/python tests/make_fixtures.py [PATTERN...]

A pattern such as 'reference/*' picks some. Each step runs in a process of its own, under the
release that it names, which is installed under build/. Names and times differ from run to run;
rows and sizes do not.
"""

import os
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

TESTS = Path(__file__).resolve().parent
DESCRIBE = ("15.0.0", "expected.write_expected")


def reference(*steps):
    return [*steps, DESCRIBE]


# For each path below tests/, its steps: a release of Lance, and a function in tests/recipes.
RECIPES = {
    "fixtures/wal_lance8.lance": [("8.0.0", "demo.small_table")],
    "fixtures/wal_lance10.lance": [("10.0.0", "demo.small_table")],
    "fixtures/wal_lance15.lance": [("15.0.0", "demo.small_table")],
    "fixtures/events.lance": [("10.0.0", "demo.events_start"), ("13.0.0", "demo.events_continue")],
    "reference/lance0_7_uncounted.lance": reference(("0.7.5", "old.with_a_deletion")),
    "reference/lance0_9_legacy.lance": reference(("0.9.18", "old.dictionary_and_nesting")),
    "reference/lance0_10_reused_ids.lance": reference(("0.10.5", "old.reused_field_ids")),
    "reference/lance0_38_deletions.lance": reference(("0.38.3", "old.both_kinds_of_deletion")),
    "reference/lance0_38_cleaned.lance": reference(("0.38.3", "old.cleaned_up")),
    "reference/lance0_38_stable.lance": reference(("0.38.3", "old.stable_row_ids")),
    "reference/lance7_unwritten.lance": reference(("7.0.0", "shards.unwritten_buckets")),
    "reference/lance13_unwritten.lance": reference(("13.0.0", "shards.unwritten")),
    "reference/lance13_identity.lance": reference(("13.0.0", "shards.identity_with_a_tail")),
    "reference/lance13_indexed.lance": reference(("13.0.0", "shards.maintained_indexes")),
    "reference/lance13_tail_only.lance": reference(
        ("13.0.0", "shards.unwritten"), *[("13.0.0", "shards.leave_a_tail")] * 3
    ),
    "reference/lance13_after_10.lance": reference(
        ("10.0.0", "demo.small_table"), ("13.0.0", "shards.take_over")
    ),
    "reference/lance15_inline_deletions.lance": reference(("15.0.0", "flags.inline_deletions")),
    "reference/lance15_deletion_path.lance": reference(("15.0.0", "flags.deletion_path")),
    "reference/lance15_spilled_lineage.lance": reference(("15.0.0", "flags.spilled_lineage")),
    "reference/lance15_managed_blobs.lance": reference(("15.0.0", "flags.managed_blobs")),
    "reference/lance15_field_ids.lance": reference(("15.0.0", "flags.field_ids")),
    "reference/lance15_zone_seeds.lance": reference(("15.0.0", "flags.zone_seeds")),
    "reference/lance15_fragment_metadata.lance": reference(("15.0.0", "flags.fragment_metadata")),
    "released/format2": [("15.0.0", "released.format_2")],
}


def environment_with(release):
    target = TESTS.parent / "build" / f"pylance-{release}"
    if not target.is_dir():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target]
        subprocess.run([*pip, f"pylance=={release}"], check=True)
    return {**os.environ, "PYTHONPATH": str(target)}


def make(path, steps):
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(exist_ok=True)
    for release, function in steps:
        command = [sys.executable, TESTS / "make_fixtures.py", "--step", function, path.name]
        subprocess.run(command, cwd=path.parent, env=environment_with(release), check=True)


def run_step(function, name):
    module, function = function.split(".")
    getattr(import_module(f"recipes.{module}"), function)(name)
    os._exit(0)  # so that no writer is closed, which would flush it


if __name__ == "__main__":
    if sys.argv[1:2] == ["--step"]:
        run_step(*sys.argv[2:])
    for path, steps in RECIPES.items():
        if any(fnmatch(path, pattern) for pattern in sys.argv[1:] or ["*"]):
            make(TESTS / path, steps)
