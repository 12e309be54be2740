"""sql/metrics.sql, /metrics and sql/alerts.yml, judged by Prometheus and promtool."""

import json
import re
import shutil
import subprocess
import time
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from support.clients import run
from support.dashboard import create_views, examples, samples, script
from support.dashboard_server import serving
from support.doctor import DAY, age
from support.extension import FIXTURES, ROOT, connect, shell
from support.storage.server import free_port

PROGRAMS = ROOT / "build" / "prometheus" / "root" / "usr" / "bin"
RULES = ROOT / "sql" / "alerts.yml"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    home = tmp_path_factory.mktemp("tables")
    tables = [home / name for name in ("sound.lance", "le\\ft\n.lance", 'it\'s "broken".lance')]
    for table in tables:
        shutil.copytree(FIXTURES / "events.lance", table, copy_function=shutil.copy)
    age(tables[1], 2 * DAY)
    for manifest in tables[2].glob("_versions/*.manifest"):
        manifest.write_bytes(b"torn")
    return tables


@pytest.fixture(scope="module")
def site(tables):
    with serving(tables[0].parent) as server:
        yield server.url


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()


def test_the_script_and_the_dashboard_agree_and_promtool_accepts_both(tables, site, tmp_path):
    create_views(connect(tmp_path / "ops.db"), *tables).close()
    printed = shell(f"PRAGMA trusted_schema = ON;\n{script('metrics.sql')}", tmp_path / "ops.db")
    served = get(f"{site}/metrics")
    for text in (printed.stdout, served):
        run(PROGRAMS / "promtool", "check", "metrics", input=text, timeout=60)
    assert served.startswith(printed.stdout)
    found = samples(printed.stdout)
    assert [found[str(table)]["lance_status"] for table in tables] == [0, 1, 2]
    assert found[str(tables[0])]["lance_pending_unmeasured"] == 2
    assert "lance_pending_sstables" not in found[str(tables[2])]


def test_prometheus_scrapes_the_dashboard_and_raises_the_alerts(tables, site, tmp_path):
    job = {"job_name": "lance", "static_configs": [{"targets": [urlsplit(site).netloc]}]}
    every = {"scrape_interval": "2s", "evaluation_interval": "200ms"}
    config = {"global": every, "rule_files": [str(RULES)], "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    command = [PROGRAMS / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address={address}", "--log.level=error"]
    expected = {("LanceTableWarning", str(tables[1])), ("LanceTableBroken", str(tables[2]))}
    raised, deadline = None, time.monotonic() + 120
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            while raised != expected and time.monotonic() < deadline and server.poll() is None:
                time.sleep(0.1)
                with suppress(OSError):
                    alerts = json.loads(get(f"http://{address}/api/v1/alerts"))["data"]["alerts"]
                    raised = {(a["labels"]["alertname"], a["labels"].get("uri")) for a in alerts}
        finally:
            server.kill()
    assert raised == expected


@pytest.mark.parametrize(
    ("values", "fired"),
    [
        ({"status": 0, "pending_sstables": 50, "freeable_bytes": 2e9, "disk_bytes": 9e9}, None),
        ({"status": 2}, "LanceTableBroken"),
        ({"status": 1}, "LanceTableWarning"),
        ({"status": 0, "pending_sstables": 51}, "LanceCompactionBehind"),
        ({"status": 0, "freeable_bytes": 2e9, "disk_bytes": 3e9}, "LanceSpaceWasted"),
        ({}, "LanceMetricsMissing"),
    ],
)
def test_each_rule_fires_on_its_own_trouble(tmp_path, values, fired):
    series = [
        {"series": f'lance_{name}{{uri="t"}}', "values": f"{value:.0f}+0x400"}
        for name, value in values.items()
    ]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "25h",
        "exp_samples": [{"labels": f'{{alertname="{fired}"}}', "value": 1}] if fired else [],
    }
    case = {"interval": "4m", "input_series": series, "promql_expr_test": [check]}
    suite = {"rule_files": [str(RULES)], "evaluation_interval": "4m", "tests": [case]}
    (tmp_path / "suite.yml").write_text(json.dumps(suite))
    run(PROGRAMS / "promtool", "test", "rules", tmp_path / "suite.yml", timeout=60)


def test_the_manual_has_a_valid_configuration_and_every_metric(site, tmp_path):
    (tmp_path / "sql").symlink_to(ROOT / "sql")
    (tmp_path / "prometheus.yml").write_text(examples("dashboards.md", "Alerts", "yaml")[0])
    assert "5 rules found" in run(
        PROGRAMS / "promtool", "check", "config", tmp_path / "prometheus.yml"
    )
    manual = (ROOT / "docs" / "dashboards.md").read_text()
    served = re.findall(r"# TYPE (\w+)", get(f"{site}/metrics"))
    assert served and not [name for name in served if f"`{name}`" not in manual]


def test_the_rules_name_only_metrics_that_exist():
    named = set(re.findall(r"lance_\w+", "".join(re.findall("expr: .*", RULES.read_text()))))
    assert set() < named < set(re.findall(r"'(lance_\w+)'", script("metrics.sql")))
