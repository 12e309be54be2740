"""Runs the benchmark cases and prints a Markdown table. A wrong result ends the run."""

import argparse
import atexit
import json
import os
import platform
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median

from bench.harness import CASES, DATA, Timer, Unavailable, Work
from support.releases import OLDEST, RUNNING, python_of

# Growth within this factor of the work's counts as linear: caches make small sizes look cheap.
LINEAR_ALLOWANCE = 1.25
# Below this, a difference in resident memory is the allocator's and not ours.
MEMORY_NOISE = 1 << 20


def cpu_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def scratch_of(process):
    return DATA.parent / f"scratch-{process}"


def new_work(scale, in_child=False):
    home = scratch_of(os.getppid() if in_child else os.getpid())
    return Work(scale, home / str(time.monotonic_ns()))


def run_once(contender, work, options, memory=False):
    timer = Timer(cpu_time if options.cpu else time.perf_counter, memory)
    os.sync()  # or this run would pay for what a rival left unsynced
    contender(timer)
    assert timer.blocks, "a contender timed nothing"
    return timer


def seconds_of(contender, work, options):
    return run_once(contender, work, options).seconds


def serve_rivals(case, options):
    """The child process of `older_rivals`. It runs each contender that its input names."""
    with (
        open(options.serve, "w", buffering=1) as answers,
        new_work(1, in_child=True) as work,
        case.contenders(work) as contenders,
    ):
        print("ready", file=answers)
        for name in sys.stdin:
            print(seconds_of(contenders[name.strip()], work, options), file=answers)
        sys.exit()  # leaves out what a case does after its rounds, but not its cleaning up


@contextmanager
def older_rivals(case, names, options):
    """For each name, a function that times that rival once under Lance 13."""
    reading, writing = os.pipe()
    command = [python_of(OLDEST), __file__, case.name, f"--serve={writing}"]
    command += ["--cpu"] * options.cpu
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[writing], text=True) as child,
        open(reading) as answers,
    ):
        os.close(writing)

        def time_rival(name):
            print(name, file=child.stdin, flush=True)
            return float(answers.readline())

        assert answers.readline() == "ready\n", f"{case.name} failed under Lance {OLDEST}"
        yield {f"{name}, Lance {OLDEST}": partial(time_rival, name) for name in names}


def interleaved_medians(case, work, options):
    with work, case.contenders(work) as contenders:
        runs = {name: partial(seconds_of, run, work, options) for name, run in contenders.items()}
        rivals = [name for name in contenders if name.startswith(("pylance", "lancedb"))]
        runs |= {f"{name}, Lance {RUNNING}": runs.pop(name) for name in rivals}
        twice = rivals and case.lance_13 and RUNNING != OLDEST and not options.one_release
        with older_rivals(case, rivals, options) if twice else nullcontext({}) as older:
            runs |= older
            times = {name: [] for name in runs}
            order = list(runs)
            for _ in range(1 + (options.rounds or case.rounds)):
                for name in order:
                    times[name].append(runs[name]())
                order = order[1:] + order[:1]
    return {name: median(seconds[1:]) for name, seconds in times.items()}  # the first warms up


def duration(seconds):
    milliseconds = seconds * 1000
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"


def verdict(outcomes):
    return "" if not outcomes else "met" if all(outcomes) else "**missed**"


def comparison(case, options, notes):
    work = new_work(1)
    medians = interleaved_medians(case, work, options)
    ours, floor = medians.pop("ours"), medians.pop("floor", None)
    rival = min(medians, key=medians.get, default=None)
    targets = {}
    if case.faster:
        targets[f"{case.faster:g}x faster"] = medians[rival] / ours >= case.faster
        if floor and medians[rival] / min(ours, floor) < case.faster:
            work.note(f"the floor misses the target too, at {medians[rival] / floor:.2f}x")
    if case.floor:
        targets[f"{case.floor:g}x the floor"] = ours / floor <= case.floor
    for text, met in work.notes.items():
        notes.append(f"- {case.name}: {text}" + ("" if met is None else f" ({verdict([met])})"))
    return [
        duration(ours),
        f"{duration(medians[rival])} ({rival})" if rival else "",
        f"{medians[rival] / ours:.3g}x" if rival else "",
        duration(floor) if floor else "",
        f"{ours / floor:.2f}x" if floor else "",
        ", ".join(targets),
        verdict([*targets.values(), *(met for met in work.notes.values() if met is not None)]),
    ]


def measure_alone(case, options):
    """The child process of `growth`. Memory is taken on the first run, while the heap is fresh."""
    work = new_work(options.child, in_child=True)
    with work, case.contenders(work) as contenders:
        if options.rounds:
            peak = run_once(contenders["ours"], work, options, memory=True).peak
            runs = [run_once(contenders["ours"], work, options) for _ in range(options.rounds)]
            print(json.dumps([median(timer.seconds for timer in runs), peak]))


def in_child(case, scale, options):
    command = [sys.executable, __file__, case.name, f"--child={scale}", *["--cpu"] * options.cpu]
    subprocess.run([*command, "--rounds=0"], check=True)  # only builds the data
    rounds = f"--rounds={options.rounds or 3}"
    output = subprocess.run([*command, rounds], check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(output.stdout.splitlines()[-1])


def growth(case, options, _notes):
    (small_time, small_peak), (large_time, large_peak) = (
        in_child(case, scale, options) for scale in (1, case.scale)
    )
    ratios, memory = [large_time / small_time], ["", ""]
    if small_peak is not None:
        ratios.append(large_peak / max(small_peak, MEMORY_NOISE))
        memory = [f"{peak / 2**20:,.1f} MiB" for peak in (small_peak, large_peak)]
    linear = verdict([ratio <= case.scale * LINEAR_ALLOWANCE for ratio in ratios])
    times = [duration(small_time), duration(large_time), f"{ratios[0]:.1f}x"]
    return [f"{case.scale}x", *times, *memory, linear]


COLUMNS = {
    comparison: ["Ours", "Rival", "Faster by", "Floor", "Over the floor", "Target", "Result"],
    growth: ["Size", "Time", "Time, larger", "Growth", "Memory", "Memory, larger", "Linear"],
}


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def report(cases, measure, options):
    print(
        f"Medians of {'CPU' if options.cpu else 'wall'} time. {platform.system()}"
        f" {platform.machine()}, {os.cpu_count()} cores, SQLite {sqlite3.sqlite_version},"
        f" pylance {version('pylance')}, lancedb {version('lancedb')}.\n"
    )
    print_row(["Work", *COLUMNS[measure]])
    print_row(["---"] * (1 + len(COLUMNS[measure])))
    notes = []
    atexit.register(shutil.rmtree, scratch_of(os.getpid()), ignore_errors=True)
    for case in cases:
        try:
            print_row([case.title, *measure(case, options, notes)])
        except Unavailable as reason:
            notes.append(f"- {case.name}: not run: {reason}")
    if notes:
        print("", *notes, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="names of cases, with * and ?; default all")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    parser.add_argument("--scale", action="store_true", help="time and memory at two sizes")
    parser.add_argument("--rounds", type=int, help="timed rounds of each case")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--one-release", action="store_true", help="leave out Lance 13")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        import_module(f"bench.{path.stem}")
    for pattern in options.patterns:
        if not any(fnmatch(case.name, pattern) for case in CASES):
            parser.error(f"no case matches {pattern}; try --list")
    cases = [c for c in CASES if any(fnmatch(c.name, p) for p in options.patterns or ["*"])]
    if options.list:
        print(*(f"{case.name:24}{case.title}" for case in cases), sep="\n")
    elif options.serve:
        serve_rivals(cases[0], options)
    elif options.child:
        measure_alone(cases[0], options)
    elif options.scale:
        report([case for case in cases if case.scale], growth, options)
    else:
        report(cases, comparison, options)


if __name__ == "__main__":
    main()
