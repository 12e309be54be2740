"""The scripts in sql/, and the examples that the manual gives for them and for the packages."""

import json
import re

from support.extension import ROOT

VIEWS = ["backlog", "sstables", "flags", "storage", "problems", "overview"]


def script(name):
    return (ROOT / "sql" / name).read_text()


def create_views(db, *watched):
    db.executescript(script("dashboard.sql"))
    db.executemany("INSERT INTO watched VALUES (?)", [(str(uri),) for uri in watched])
    return db


def samples(metrics):
    """Prometheus's text as the values by uri and name. A label's escapes are also JSON's."""
    found = {}
    for line in metrics.splitlines():
        if not line.startswith("#"):
            name, label, value = re.fullmatch(r'(lance_\w+)\{uri=(".*")\} ([\d.]+)', line).groups()
            found.setdefault(json.loads(label), {})[name] = float(value)
    return found


def take_snapshot(db, history):
    if "history" not in [name for _, name, _ in db.execute("PRAGMA database_list")]:
        db.execute("ATTACH ? AS history", [str(history)])
    db.executescript(script("snapshot.sql"))


def examples(page, heading, language):
    """The code blocks in a language, from one section of a page of the manual."""
    sections = re.split(r"^#{2,} (.+)\n", (ROOT / "docs" / page).read_text(), flags=re.M)
    section = sections[sections.index(heading) + 1]
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", section, flags=re.M | re.S)
    assert blocks, f"{page} has no {language} under {heading}"
    return blocks
