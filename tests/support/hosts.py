"""Runs the small programs of tests/host, which load the library as an application would."""

import os
import subprocess
from pathlib import Path

from support.extension import BUILD

HOST_BUILD = Path(os.environ.get("HOST_BUILD", BUILD))
STRIDE = int(os.environ.get("ALLOCATION_STRIDE", "1"))


def run_host(name, directory, *arguments):
    done = subprocess.run(
        [HOST_BUILD / "host" / name, HOST_BUILD / "lance", *map(str, arguments)],
        cwd=directory,
        env=os.environ | {"ASAN_OPTIONS": "detect_leaks=1", "LSAN_OPTIONS": "print_suppressions=0"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[:4000]
    return [line.split() for line in done.stdout.splitlines()]


def walk(directory, setup, statement, afterwards="", *template):
    """The expected result of `afterwards`, and its results after each run that failed."""
    expected, *runs = run_host(
        "allocation_walk", directory, setup, statement, afterwards, *template
    )
    failed = [run for run in runs if run[0] != "0"]
    assert expected[0] == "0" and len(failed) * STRIDE > 10
    assert [run for run in runs if run[0] == "0" and run != expected] == []
    return expected[2:], {tuple(run[2:]) for run in failed}
