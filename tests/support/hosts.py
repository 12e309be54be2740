"""Runs the small programs of tests/host, which load the library as an application would."""

import os
import subprocess
from pathlib import Path

from support.extension import BUILD

HOST_BUILD = Path(os.environ.get("HOST_BUILD", BUILD))
STRIDE = int(os.environ.get("ALLOCATION_STRIDE", "1"))


def run_host(name, directory, *arguments, remote=False):
    """With `remote`, directories pass for object stores."""
    library = HOST_BUILD / ("probe/lance" if remote else "lance")
    env = {"ASAN_OPTIONS": "detect_leaks=1", "LSAN_OPTIONS": "print_suppressions=0"}
    done = subprocess.run(
        [HOST_BUILD / "host" / name, library, *map(str, arguments)],
        cwd=directory,
        env=os.environ | env | ({"PROBE_PRETEND_REMOTE": "1"} if remote else {}),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[:4000]
    return [line.split() for line in done.stdout.splitlines()]


def walk(directory, setup, statement, afterwards="", *template, remote=False):
    """The expected result of `afterwards`, and its results after each run that failed."""
    expected, *runs = run_host(
        "allocation_walk", directory, setup, statement, afterwards, *template, remote=remote
    )
    failed = [run for run in runs if run[0] != "0"]
    assert expected[0] == "0" and len(failed) * STRIDE > 10
    assert [run for run in runs if run[0] == "0" and run != expected] == []
    return expected[2:], {tuple(run[2:]) for run in failed}
