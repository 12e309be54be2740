"""The dashboard on a healthy S3 table beside one whose requests are never answered."""

import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

from dashboard.visitor import listed, open_table, result_rows, serving, visit
from playwright.sync_api import expect
from support.extension import FIXTURES
from support.storage.minio import running_minio
from support.storage.paths import copy_tree
from support.storage.proxy import Proxy

QUERY_SECONDS = 8


def test_a_stalled_table_freezes_nothing(browser):
    with ExitStack() as stack:
        minio = stack.enter_context(running_minio())
        proxy = stack.enter_context(Proxy(minio))
        healthy, stalled = minio.path("healthy.lance"), minio.path("stalled.lance")
        copy_tree(FIXTURES / "events.lance", healthy)
        proxy.rule = lambda request: proxy.stall(request) if "stalled" in request.target else None
        settings = [f"TABLES={healthy} {stalled}", f"{QUERY_SECONDS=}"]
        site = stack.enter_context(serving(*settings, env=minio.environment(proxy.endpoint)))
        page = stack.enter_context(visit(browser, site))

        # Other visitors ask for a view over both tables, and wait.
        waiting = [
            stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(site).port)))
            for _ in range(4)
        ]
        for visitor in waiting:
            visitor.sendall(b"GET /lance/backlog HTTP/1.0\r\n\r\n")

        page.goto("/")
        assert listed(page)["stalled"]["status"] == "reading"
        open_table(page, healthy)
        expect(page.locator("#shards .row")).to_have_count(4)
        page.click("text=Compaction backlog")
        expect(result_rows(page)).to_have_count(3)

        page.goto("/")
        expect(page.locator("article.error")).to_contain_text("did not answer in time")
        shown = listed(page)
        assert (shown["healthy"]["status"], shown["healthy"]["pending_sstables"]) == ("ok", "6")
        assert shown["stalled"]["pending_sstables"] == "unknown"
        for visitor in waiting:
            visitor.settimeout(4 * QUERY_SECONDS)
            assert b" 400 " in visitor.recv(64)
