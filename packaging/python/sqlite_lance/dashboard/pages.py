"""The overview, each table's page and /metrics, in front of Datasette, which serves the rest."""

import asyncio
import sqlite3
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from datasette.utils import InvalidSql, validate_sql_select
from datasette.utils.asgi import Request, Response

from .charts import draw_line
from .exports import export_csv
from .figures import read_newest, read_summary, read_table
from .history import read_history
from .listing import ORDERS, arrange, row_of
from .metrics import CONTENT_TYPE, format_metrics
from .places import Places, reword
from .queries import fill_in
from .readings import Connect, Figures, Readings, Visit

PAGE_WAIT_SECONDS = 2.0
# Prometheus's own default.
SCRAPE_SECONDS = 10.0
NO_STORE = {"cache-control": "no-store"}


@dataclass
class Site:
    places: Places
    queries: dict[str, dict[str, str]]
    remedies: dict[str, str]
    history: Path | None
    show_rows: bool


def number_below(limit: float, text: str | None) -> float | None:
    try:
        return float(text) if text and 0 < float(text) <= limit else None
    except ValueError:
        return None


def visit_of(request: Any) -> Visit:
    """A load reads afresh. A page's own later requests say when it was loaded."""
    now = time.monotonic()
    since = number_below(now, request.args.get("since")) or now
    return Visit(since, now + (0 if request.args.get("at_once") else PAGE_WAIT_SECONDS))


class Pages:
    """An ASGI application."""

    def __init__(self, site: Site, datasette: Any, connect: Connect) -> None:
        self.site, self.places = site, site.places
        self.datasette, self.rest = datasette, datasette.app()
        self.summaries = Readings(connect, read_summary)
        self.tables = Readings(connect, read_table)
        self.newest = Readings(connect, read_newest)

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        response = await self.respond(Request(scope, receive)) if scope["type"] == "http" else None
        await (response.asgi_send(send) if response else self.rest(scope, receive, send))

    async def respond(self, request: Any) -> Any:
        if request.path in ("/", "/-/dashboards/lance"):
            return await self.overview(request)
        if request.path == "/-/table":
            return await self.table(request)
        if request.path == "/metrics":
            return await self.metrics(request)
        return await self.query(request) if request.path.startswith("/lance") else None

    async def render(self, template: str, status: int = 200, **values: Any) -> Any:
        html = await self.datasette.render_template(template, values)
        return Response.html(html, status=status, headers=NO_STORE)

    async def render_live(self, template: str, visit: Visit, **values: Any) -> Any:
        loaded_at = time.time() - (time.monotonic() - visit.since)
        return await self.render(template, since=visit.since, loaded_at=loaded_at, **values)

    async def refuse(self, status: int, message: str) -> Any:
        return await self.render("refusal.html", status, message=message)

    async def rows(self, readings: Readings, uris: list[str], visit: Visit) -> list[Figures]:
        names, unlisted = self.places.names, self.places.unlisted
        await readings.refresh([uri for uri in uris if uri not in unlisted], visit)
        return [row_of(u, names[u], unlisted.get(u) or readings.of(u), visit) for u in uris]

    async def all_rows(self, visit: Visit) -> tuple[list[Figures], bool]:
        """With whether there is more to wait for."""
        is_listed = await self.places.search(visit)
        for readings in (self.summaries, self.tables, self.newest):
            readings.forget_all_but(self.places.names)
        tables = await self.rows(self.summaries, list(self.places.names), visit)
        return tables, not is_listed or not all(table["is_fresh"] for table in tables)

    async def overview(self, request: Any) -> Any:
        visit, wanted = visit_of(request), request.args.get("filter", "")
        order = request.args.get("sort") if request.args.get("sort") in ORDERS else "worst"
        tables, busy = await self.all_rows(visit)
        return await self.render_live(
            "overview.html",
            visit,
            tables=arrange(tables, wanted, order),
            watched=len(tables),
            fresh=sum(table["is_fresh"] for table in tables),
            statuses=Counter(table["status"] for table in tables),
            advised=sum(bool(table.get("actions")) for table in tables),
            wanted=wanted,
            order=order,
            orders=list(ORDERS),
            busy=busy,
        )

    async def metrics(self, request: Any) -> Any:
        allowed = number_below(3600, request.headers.get("x-prometheus-scrape-timeout-seconds"))
        now = time.monotonic()
        tables, _ = await self.all_rows(Visit(now, now + 0.7 * (allowed or SCRAPE_SECONDS)))
        text = format_metrics([table for table in tables if table["status"] != "reading"])
        return Response(text, headers=NO_STORE, content_type=CONTENT_TYPE)

    async def table(self, request: Any) -> Any:
        visit, uri = visit_of(request), request.args.get("uri")
        if uri not in self.places.names or uri in self.places.unlisted:
            await self.places.search(visit)
        if uri not in self.places.names:
            return await self.refuse(404, "This dashboard does not watch that table.")
        [table] = await self.rows(self.tables, [uri], visit)
        history = await asyncio.to_thread(self.history, table)
        return await self.render_live(
            "table_page.html", visit, t=table, busy=not table["is_fresh"], **history
        )

    def history(self, table: Figures) -> Figures:
        try:
            points = read_history(self.site.history, table["uri"]) if self.site.history else []
        except sqlite3.Error as error:
            return {"history_failure": str(error)}
        columns = ["disk_bytes"]
        if table.get("mem_wal") != 0:
            columns = ["pending_sstables", "unflushed_rows", *columns]
        return {
            "lines": {
                column: draw_line([(point.at, getattr(point, column)) for point in points])
                for column in columns
                if points
            }
        }

    async def query(self, request: Any) -> Any:
        """Answers only a refusal or an export. Otherwise it prepares the request for Datasette."""
        visit = visit_of(request)
        await self.places.search(visit)
        values = {name: request.args[name] for name in request.args}
        path, _, suffix = request.path.partition(".")
        slug, sql = (
            path.removeprefix("/lance/"),
            values.get("sql", "") if path == "/lance" else None,
        )
        if query := self.site.queries.get(slug):
            uri = values.get("uri") or next(iter(self.places.names))
            table = {"uri": uri, "name": self.places.names.get(uri, uri)}
            if uri in self.places.names and ":uri" in query["sql"]:
                await self.newest.refresh([uri], visit)
                table |= self.newest.of(uri).figures or {}
            try:
                form = request.scope["form"] = fill_in(slug, query, values, table)
            except ValueError as error:
                return await self.refuse(400, str(error))
            sql, values = query["sql"], form.bound
            request.scope["query_string"] = urlencode(values).encode()
        if suffix == "csv" and sql is not None:
            return await self.export(sql, values)
        if suffix == "csv" and not values.keys() & {"_next", "_stream"}:
            request.scope["query_string"] += b"&_stream=on"
        return None

    async def export(self, sql: str, values: dict[str, str]) -> Any:
        bound, header = defaultdict(str, values), values.get("_header") != "off"
        try:
            validate_sql_select(sql)
            database = self.datasette.get_database("lance")
            body = await database.execute_fn(lambda db: export_csv(db, sql, bound, header))
        except (InvalidSql, sqlite3.Error, sqlite3.Warning) as error:
            return await self.refuse(400, f"The export failed: {reword(str(error))}")
        return Response(body, headers=NO_STORE, content_type="text/plain; charset=utf-8")
