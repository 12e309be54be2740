"""The sqlite-lance extension: SQL about Lance tables, and a MemWAL shard writer."""

import sqlite3
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

__all__ = ["__version__", "load", "loadable_path"]
__version__: str = version("sqlite-lance")


class _Connection(Protocol):
    def enable_load_extension(self, enable: bool, /) -> None: ...
    def load_extension(self, name: str, /) -> None: ...


def loadable_path() -> str:
    """The library's path without its suffix, as `.load` and `load_extension` take it."""
    return str(Path(__file__).resolve().with_name("lance"))


def load(conn: _Connection) -> None:
    """Loads the extension into a connection of sqlite3, or of a driver like it.

    Extension loading is off afterwards, so that SQL cannot call `load_extension()`.
    """
    if not hasattr(conn, "enable_load_extension"):
        raise sqlite3.NotSupportedError(
            f"{type(conn).__name__} cannot load extensions. Pass a sqlite3 connection, from a "
            "Python built with --enable-loadable-sqlite-extensions, as Debian's and Homebrew's are."
        )
    conn.enable_load_extension(True)
    try:
        conn.load_extension(loadable_path())
    finally:
        conn.enable_load_extension(False)
