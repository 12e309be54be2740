"""The places that the owner named, the tables in them, and the confinement to both."""

import os
import re
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from .connections import script
from .readings import Connect, Figures, Reading, Readings, Visit

# The library's refusals name variables that the dashboard sets, and its owner does not.
REWORDED = {
    "outside LANCE_SQLITE_ROOTS": "outside the places that this dashboard was started with. "
    "To follow a link or a path there, start it again and name that place too",
    "add it to the environment variable LANCE_SQLITE_ALLOW": "this dashboard never writes, and "
    "shows rows only with --show-rows",
    "LANCE_SQLITE_ROOTS": "the places that the dashboard was started with",
    "Add it to the roots": "Name it when you start the dashboard",
}


def reword(message: str) -> str:
    for theirs, ours in REWORDED.items():
        message = message.replace(theirs, ours)
    return message


def local_path(uri: str) -> str | None:
    if found := re.fullmatch("file:(?://(?:localhost)?)?(/.*)", uri, re.I | re.S):
        return unquote(found[1], errors="surrogateescape")
    return None if "://" in uri else uri


def real_path(uri: str) -> Path:
    return Path(os.path.realpath(local_path(uri) or uri))


def uri_of(place: str) -> str:
    """Absolute, and percent-encoded if it is not UTF-8, which SQL could not pass on."""
    path = local_path(place)
    if path is None:
        return place.rstrip("/")
    path = os.path.abspath(path)
    return path if path.encode(errors="ignore") == os.fsencode(path) else Path(path).as_uri()


def list_tables(db: sqlite3.Connection, place: str) -> Figures:
    """A place that gives no table is watched as it is, so that the overview says what is wrong."""
    found = db.execute("SELECT table_uri FROM lance_tables(?)", [place]).fetchall()
    return {"uris": [uri_of(os.fsdecode(uri)) for (uri,) in found] or [place]}


def root_entry(path: Path) -> str:
    """The library finds a plain path at once, but its list is split at commas and trimmed."""
    return path.as_uri() if "," in str(path) or str(path).endswith(" ") else str(path)


def confine(db: sqlite3.Connection, places: list[str], show_rows: bool) -> None:
    """The tables that are linked now count as named. A later link must not widen the reach."""
    os.environ.pop("LANCE_SQLITE_ROOTS", None)
    roots = []
    for place in places:
        if local_path(place) is None:
            roots.append(place.replace(",", "%2C"))
            continue
        root = real_path(place)
        roots.append(root_entry(root))
        with suppress(sqlite3.Error):
            for table in map(real_path, list_tables(db, place)["uris"]):
                if not table.is_relative_to(root) and os.path.isdir(table / "_versions"):
                    roots.append(root_entry(table))
    os.environ["LANCE_SQLITE_ROOTS"] = ",".join(roots)
    os.environ["LANCE_SQLITE_ALLOW"] = "rows" if show_rows else ""
    # One place that is no valid root would refuse every table, so it is told at once.
    try:
        db.execute("SELECT 1 FROM lance_schema(?)", [os.devnull]).fetchall()
    except sqlite3.Error as error:
        if cause := str(error).partition("an entry of LANCE_SQLITE_ROOTS: ")[2]:
            raise sqlite3.DataError(f"one of the places cannot be watched: {cause}") from None


class Places:
    """Keeps the table `watched` of the visitors' database in step with what the places hold."""

    def __init__(self, places: list[str], database: Path, connect: Connect) -> None:
        self.directories = [place for place in places if not place.endswith(".lance")]
        self.tables = {place for place in places if place.endswith(".lance")}
        self.listings = Readings(connect, list_tables)
        self.found: dict[str, list[str]] = {}
        # Each stands in for the tables of a directory that could not be listed, or not yet.
        self.unlisted: dict[str, Reading] = {}
        self.names: dict[str, str] = {}  # by uri, in the order of the names
        self.db = sqlite3.connect(database)
        # A visitor's long query then holds up no new table.
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = OFF")
        self.db.executescript(script("dashboard.sql"))

    async def search(self, visit: Visit) -> bool:
        """Whether every listing is fresh. It leaves half of the time for the tables."""
        halfway = (time.monotonic() + visit.deadline) / 2
        await self.listings.refresh(self.directories, Visit(visit.since, halfway))
        uris, is_whole = set(self.tables), True
        self.unlisted = {}
        for directory in self.directories:
            listing = self.listings.of(directory)
            is_whole &= visit.is_fresh(listing)
            if listing.figures:
                self.found[directory] = listing.figures["uris"]
            else:
                uris.add(directory)
                self.unlisted[directory] = listing
            uris.update(self.found.get(directory, []))
        if uris != self.names.keys():
            with self.db:
                self.db.execute("DELETE FROM watched")
                self.db.executemany("INSERT INTO watched VALUES (?)", [[uri] for uri in uris])
            self.names = dict(self.db.execute("SELECT uri, name FROM watched_names ORDER BY name"))
        return is_whole
