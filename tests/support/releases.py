"""The two releases of Lance that judge us, and a way to use the other one inside a test."""

import os
import pickle
import re
import runpy
import subprocess
import sys
import tempfile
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


def in_release(release, function, *arguments, **keywords):
    """Calls a top-level function of a test or support file under that release of Lance.

    Arguments and result are pickled. A new process takes a second, so do much in one call.
    """
    if release == RUNNING:
        return function(*arguments, **keywords)
    with tempfile.NamedTemporaryFile() as result:
        call = (release, function.__code__.co_filename, function.__name__, arguments, keywords)
        finished = subprocess.run(
            [python_of(release), "-m", "support.releases", result.name],
            input=pickle.dumps(call),
            env=os.environ | ENVIRONMENT,
            stderr=subprocess.PIPE,
        )
        assert finished.returncode == 0, f"Lance {release}: {finished.stderr.decode()}"
        return pickle.load(result)


if __name__ == "__main__":
    release, file, name, arguments, keywords = pickle.load(sys.stdin.buffer)
    assert release == RUNNING, f"{sys.executable} has Lance {RUNNING}"
    Path(sys.argv[1]).write_bytes(pickle.dumps(runpy.run_path(file)[name](*arguments, **keywords)))
