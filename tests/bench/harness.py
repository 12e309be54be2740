"""What the cases_*.py files here are written with.

    @case("count", "Count 1,000 things", faster=2, floor=1.25)
    def count(work):
        table = work.data("things", make_things)

        def ours(timer):
            db = connect()
            with timer:
                found = scalar(db, "SELECT count(*) FROM things(?)", table)
            assert found == 1000 * work.scale

        return {"ours": ours, "pylance": ..., "lancedb": ..., "floor": ...}

A case returns its contenders, or yields them if it has to clean up afterwards. Each is called once
a round, times its work with `with timer:` and checks its result. Every name but "ours" and "floor"
is a rival. Those whose names start with "pylance" or "lancedb" also run under Lance 13, in a second
process that prepares the same case. The fastest of all the rivals is the one compared with.
"""

import ctypes
import gc
import inspect
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from support.extension import ROOT
from support.releases import RUNNING

DATA = ROOT / "build" / "bench" / f"lance-{RUNNING}"


@dataclass
class Case:
    name: str
    title: str
    prepare: Callable
    faster: float | None = None  # target: the rival's time over ours, at least
    floor: float | None = None  # target: our time over the floor's, at most
    scale: int | None = 10  # the larger size of `make bench-scale`; None if it has none
    rounds: int = 7
    lance_13: bool = True  # False if that release cannot do the work

    def contenders(self, work):
        if inspect.isgeneratorfunction(self.prepare):
            return contextmanager(self.prepare)(work)
        return nullcontext(self.prepare(work))


CASES: list[Case] = []


def case(name, title, **options):
    """Registers a case. The options are the fields of Case."""

    def register(prepare):
        CASES.append(Case(name, title, prepare, **options))
        return prepare

    return register


@cache
def compiled(name):
    """The library made from a C file of this directory."""
    library, source = DATA / f"{name}.so", Path(__file__).with_name(f"{name}.c")
    DATA.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def duckdb_extension():
    package = find_spec("duckdb_extension_lance")
    return package and next(Path(package.origin).parent.rglob("lance.duckdb_extension"))


class Unavailable(Exception):
    """Raised by a case that needs something this machine lacks. The report says what."""


@dataclass
class Work:
    scale: int
    scratch_directory: Path
    notes: dict[str, bool | None] = field(default_factory=dict)

    def data(self, name, make):
        """A path that `make(path, scale)` has filled, in this run or an earlier one."""
        home = DATA / f"{name}-{self.scale}x"
        path, done = home / f"{name}.lance", home / "done"
        if not done.exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir(parents=True)
            make(path, self.scale)
            done.touch()
        return path

    def scratch(self, copy_of=None):
        """A path that is free, or holds a copy of a table, until the case ends."""
        self.scratch_directory.mkdir(parents=True, exist_ok=True)
        path = self.scratch_directory / f"{time.monotonic_ns()}.lance"
        if copy_of:
            shutil.copytree(copy_of, path)
        return path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # For a minute ext4 is slow to create files where it has deleted some. So that the next case
        # does not pay for that, they are only emptied now, and deleted when the run ends.
        for path in self.scratch_directory.rglob("*"):
            if path.is_file() and path.stat().st_nlink == 1 and not path.is_symlink():
                os.truncate(path, 0)

    def note(self, text, met=None):
        """Adds a line under the report. With `met`, it states one more target of the case."""
        self.notes[text] = met


def _memory(name):
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(name):
            return int(line.split()[1]) * 1024


class Timer:
    """Sums the time inside its `with` blocks.

    With `memory`, on Linux, `peak` is the most that the resident set grew inside one of them.
    """

    def __init__(self, clock=time.perf_counter, memory=False):
        self.clock, self.seconds, self.blocks = clock, 0.0, 0
        self.peak = 0 if memory and Path("/proc/self/clear_refs").exists() else None

    def __enter__(self):
        gc.disable()
        if self.peak is not None:
            ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would hide ours
            Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
            self.resident = _memory("VmRSS")
        self.start = self.clock()

    def __exit__(self, *_):
        self.seconds += self.clock() - self.start
        self.blocks += 1
        if self.peak is not None:
            self.peak = max(self.peak, _memory("VmHWM") - self.resident)
        gc.enable()
