"""Runs one role again and again, and kills it in the middle of a step each time.

Each life is a fork, so that a kill costs no import. It ends when its standard input does.

    python -m support.race.lives MODULE ROLE NAME SEED DIRECTORY SETTINGS_AS_JSON
"""

import importlib
import itertools
import json
import os
import random
import select
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path
from types import SimpleNamespace

from support.race.journal import Journal

LONGEST_STALL = 0.3


def live(role, context, steps):
    """A role is a generator that yields before each step. An exception ends the life."""
    try:
        for _ in role(context):
            os.write(steps, b".")
    except BaseException as error:
        context.journal.note("error", text=str(error), trace=traceback.format_exc())
    finally:
        os._exit(0)


def attend(child, steps, choose, step_count):
    """Returns in the middle of a step, or when the life has ended. On the way it stalls some."""
    usual, began = 0.005, None
    for _ in range(choose.randint(2, step_count)):
        if not os.read(steps, 1):
            return
        now = time.monotonic()
        usual, began = (usual if began is None else (usual + now - began) / 2), now
        if (
            choose.random() < 0.1
            and not select.select([steps], [], [], choose.uniform(0, usual))[0]
        ):
            os.kill(child, signal.SIGSTOP)
            time.sleep(choose.uniform(0, LONGEST_STALL))
            os.kill(child, signal.SIGCONT)
            began = None
    select.select([steps], [], [], choose.uniform(0, usual))


def main(module, role, name, seed, directory, settings):
    role = getattr(importlib.import_module(f"support.race.{module}"), role)
    warnings.simplefilter("ignore")  # Lance warns of every fork
    choose = random.Random(f"{seed} {name}")
    context = SimpleNamespace(**json.loads(settings), directory=Path(directory))
    context.journal = Journal(context.directory / f"{name}.journal")
    for life in itertools.count(1):
        if select.select([sys.stdin], [], [], 0)[0]:
            return
        context.choose = random.Random(choose.random())
        context.values = itertools.count(life * 1_000_000)
        steps, to_parent = os.pipe()
        child = os.fork()
        if child == 0:
            os.close(steps)
            live(role, context, to_parent)
        os.close(to_parent)
        attend(child, steps, choose, context.step_count)
        os.kill(child, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.close(steps)
        if code == -signal.SIGKILL:
            context.journal.note("killed")
            print(flush=True)
        elif code:
            context.journal.note("error", text=f"died of signal {-code}", trace="")


if __name__ == "__main__":
    main(*sys.argv[1:])
