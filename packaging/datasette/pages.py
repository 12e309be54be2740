"""The overview and each table's page, in front of Datasette, which serves everything else."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from charts import draw_line, kind_colour
from datasette.utils.asgi import Request, Response
from figures import read_backlog_history, read_overview, read_table
from readings import Figures, Reading, Readings
from units import format_count, format_size, parse_size

WORST_FIRST = ["error", "reading", "warning", "ok"]
DEFAULT_BUDGET = "256MiB"


@dataclass
class Site:
    names: dict[str, str]  # by uri
    queries: dict[str, dict[str, str]]
    remedies: dict[str, str]
    history: Path | None
    show_rows: bool


class Pages:
    """An ASGI application."""

    def __init__(
        self,
        site: Site,
        datasette: Any,
        connect: Callable[[], AbstractContextManager[sqlite3.Connection]],
    ) -> None:
        self.site, self.datasette, self.rest = site, datasette, datasette.app()
        self.overviews = Readings(connect, read_overview)
        self.tables = Readings(connect, read_table)

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        response = await self.respond(Request(scope, receive)) if scope["type"] == "http" else None
        await (response.asgi_send(send) if response else self.rest(scope, receive, send))

    async def respond(self, request: Any) -> Any:
        if request.path in ("/", "/-/dashboards/lance"):
            return await self.overview()
        if request.path == "/-/table":
            return await self.table(request)
        query = self.site.queries.get(request.path.removeprefix("/lance/").split(".")[0])
        return await self.fill_in(request, query["sql"]) if query else None

    async def render(self, template: str, status: int = 200, **values: Any) -> Any:
        values |= {"count": format_count, "size": format_size, "colour": kind_colour}
        html = await self.datasette.render_template(template, values)
        return Response.html(html, status=status, headers={"cache-control": "no-store"})

    def summary(self, uri: str, reading: Reading) -> Figures:
        unread = {"status": "error" if reading.failure else "reading", "problem": reading.failure}
        figures = reading.figures or unread
        return figures | {"uri": uri, "name": self.site.names[uri], "busy": reading.busy}

    async def overview(self) -> Any:
        readings = await self.overviews.get(self.site.names)
        tables = [self.summary(uri, reading) for uri, reading in readings.items()]
        tables.sort(
            key=lambda t: (WORST_FIRST.index(t["status"]), -(t.get("pending_sstables") or 0))
        )
        busy = any(table["busy"] for table in tables)
        return await self.render("overview.html", tables=tables, busy=busy)

    async def table(self, request: Any) -> Any:
        uri = request.args.get("uri")
        if uri not in self.site.names:
            return await self.refuse(404, "This dashboard does not watch that table.")
        table = self.summary(uri, (await self.tables.get([uri]))[uri])
        history = await asyncio.to_thread(self.history, uri)
        return await self.render("table_page.html", t=table, busy=table["busy"], **history)

    def history(self, uri: str) -> Figures:
        try:
            points = read_backlog_history(self.site.history, uri) if self.site.history else []
        except sqlite3.Error as error:
            return {"history_failure": str(error)}
        if not points:
            return {}
        return {
            "lines": {
                "Pending SSTables": draw_line([(at, pending) for at, pending, _ in points]),
                "Rows only in the WAL": draw_line([(at, rows) for at, _, rows in points]),
            }
        }

    async def fill_in(self, request: Any, sql: str) -> Any:
        """Gives a canned query its defaults, so that its form shows the values in use."""
        values = {name: request.args[name] for name in request.args}
        if ":uri" in sql:
            values["uri"] = values.get("uri") or next(iter(self.site.names))
        if ":budget_bytes" in sql:
            typed = values.get("budget_bytes") or DEFAULT_BUDGET
            budget = parse_size(typed)
            if budget is None:
                advice = "Write it like 256MB, 1.5GiB or 1,000,000."
                return await self.refuse(400, f"The budget {typed!r} is no size. {advice}")
            values["budget_bytes"] = str(budget)
        request.scope["query_string"] = urlencode(values).encode()
        return None

    async def refuse(self, status: int, message: str) -> Any:
        return await self.render("refusal.html", status, message=message)
