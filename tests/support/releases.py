"""The two releases of Lance that judge us, and a way to use the other one inside a test."""

import os
import pickle
import re
import runpy
import subprocess
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from support.extension import ROOT

OLDEST = 13
NEWEST = int(re.search(r"pylance==(\d+)", (ROOT / "tests" / "requirements.txt").read_text())[1])
RELEASES = [OLDEST, NEWEST]
RUNNING = int(version("pylance").split(".")[0])
ENVIRONMENT = {"PYTHONPATH": str(ROOT / "tests")}


def python_of(release):
    """The interpreter that has this release. Run it with ENVIRONMENT to import `support`."""
    if release == RUNNING:
        return Path(sys.executable)
    return ROOT / "build" / {OLDEST: "venv13", NEWEST: "venv"}[release] / "bin" / "python"


@cache
def _forker(release, _owner):
    """A process that has done the slow imports, and a lock for it. It ends with its input."""
    command, pipe = [python_of(release), "-m", "support.releases"], subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | ENVIRONMENT)
    return process, threading.Lock()


def in_release(release, function, *arguments, **keywords):
    """Calls a top-level function of a test or support file under that release of Lance.

    Arguments and result are pickled. Each call has a process of its own, so do much in one.
    """
    if release == RUNNING:
        return function(*arguments, **keywords)
    forker, lock = _forker(release, os.getpid())
    call = (release, function.__code__.co_filename, function.__name__, arguments, keywords)
    with tempfile.NamedTemporaryFile() as result, tempfile.NamedTemporaryFile() as log, lock:
        order = (pickle.dumps(call), os.environ | ENVIRONMENT, os.getcwd(), result.name, log.name)
        try:
            pickle.dump(order, forker.stdin)
            forker.stdin.flush()
            status = pickle.load(forker.stdout)
        except BaseException:  # or the next call would get this one's answer
            _forker.cache_clear()
            forker.kill()
            raise
        assert status == 0, f"Lance {release}: {log.read().decode()}"
        return pickle.load(result)


def _fork_for_each_order():
    """Returns only in a child. Lance starts threads, so it is not imported before the fork."""
    for name in ("pytest", "lance_namespace_urllib3_client.api"):
        import_module(name)
    while sys.stdin.buffer.peek():
        order = pickle.load(sys.stdin.buffer)
        if not (child := os.fork()):
            return order
        pickle.dump(os.waitpid(child, 0)[1], sys.stdout.buffer)
        sys.stdout.buffer.flush()
    sys.exit()


if __name__ == "__main__":
    call, environment, directory, result, log = _fork_for_each_order()
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(directory)
    release, file, name, arguments, keywords = pickle.loads(call)
    assert release == RUNNING, f"{sys.executable} has Lance {RUNNING}"
    Path(result).write_bytes(pickle.dumps(runpy.run_path(file)[name](*arguments, **keywords)))
