"""Puts the monitor under a real Prometheus and into Chromium, and checks the files in deploy/."""

import argparse
import json
import os
import re
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress

from browser import browse
from processes import REAL, Failure, Process, main, run

ROOT = REAL.parents[1]
RULES = ROOT / "deploy/alerts.yml"
NAME = '<img src=x onerror="document.title=1">\\&amp;'
ERROR = "</td><script>document.title=2</script><b>no database"

# An alert, the series that raise it within 20 minutes, and those that must not.
RULE_CASES = [
    (
        "McpServerDown",
        {"seatrial_consecutive_failures": 3, 'seatrial_state{state="unhealthy"}': 1},
        {"seatrial_consecutive_failures": 2, 'seatrial_state{state="unhealthy"}': 1},
    ),
    (
        "McpServerUnauthorized",
        {"seatrial_consecutive_failures": 3, 'seatrial_state{state="unauthorized"}': 1},
        {"seatrial_consecutive_failures": 3, 'seatrial_state{state="unauthorized"}': 0},
    ),
    ("McpServerChanged", {"seatrial_drift": 1}, {"seatrial_drift": 0}),
    (
        "McpServerDegraded",
        {'seatrial_state{state="degraded"}': 1},
        {'seatrial_state{state="degraded"}': 1, "seatrial_drift": 1},
    ),
    ("SeatrialMonitorDown", {'up{job="seatrial"}': 0}, {'up{job="seatrial"}': 1}),
    ("SeatrialAlertsUndelivered", {"seatrial_undelivered_alerts": 1}, {"seatrial_undelivered_alerts": 0}),
    ("SeatrialHistoryUnwritable", {"seatrial_history_ok": 0}, {"seatrial_history_ok": 1}),
    ("SeatrialConfigBroken", {"seatrial_config_ok": 0}, {"seatrial_config_ok": 1}),
]


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
        return response.read().decode()


def check_rules(scratch):
    def case(alert, series, fires):
        query = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})'
        samples = [{"labels": "{}", "value": 1}] if fires else []
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": f"{value}+0x20"} for name, value in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "20m", "exp_samples": samples}],
        }

    tests = [case(alert, raising, True) for alert, raising, _ in RULE_CASES]
    tests += [case(alert, quiet, False) for alert, _, quiet in RULE_CASES]
    (scratch / "rules.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    run("promtool", "check", "rules", RULES, seconds=60)
    run("promtool", "test", "rules", scratch / "rules.yml", seconds=60)
    yield "tested rules", [alert for alert, *_ in RULE_CASES], re.findall(r"alert: (\w+)", RULES.read_text())


def check_unit(scratch):
    unit = (ROOT / "deploy/seatrial-monitor.service").read_text()
    (scratch / "seatrial.service").write_text(unit.replace("/usr/local/bin/seatrial", options.seatrial))
    with Process("systemd-analyze", "verify", scratch / "seatrial.service") as verify:
        code = verify.child.wait(60)
        # A misspelt key is only a warning.
        warnings = [line for line in verify.errors().splitlines() if "seatrial" in line]
        yield "systemd's opinion", (code, warnings), (0, [])


def check_prometheus(scratch, site):
    metrics = get(f"{site}/metrics")
    lint = subprocess.run(
        ["promtool", "check", "metrics"],
        input=metrics,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    yield "promtool's opinion of the metrics", (lint.returncode, lint.stderr), (0, "")
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "seatrial", "static_configs": [{"targets": [site.split("//")[1]]}]}],
    }
    (scratch / "prometheus.yml").write_text(json.dumps(config))
    with Process(
        "prometheus",
        f"--config.file={scratch}/prometheus.yml",
        f"--storage.tsdb.path={scratch}/tsdb",
        "--web.listen-address=127.0.0.1:0",
    ) as prometheus:
        address = prometheus.wait_until(
            lambda: re.search(r"Listening on.* address=(127\S+)", prometheus.errors())
        )[1]

        def query(expression, label="server"):
            # It answers 503 until it is ready.
            with suppress(OSError):
                answer = get(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}")
                return {row["metric"][label]: row["value"][1] for row in json.loads(answer)["data"]["result"]}

        firing = prometheus.wait_until(lambda: query('ALERTS{alertname="McpServerDown"}'))
        yield "Prometheus's alert", firing, {NAME: "1"}
        yield "Prometheus's seatrial_up", query("seatrial_up"), {NAME: "0", "orders": "1"}
        known = set(query('{__name__=~"seatrial_.+"}', "__name__"))
        yield (
            "metrics that only the rules know",
            set(re.findall(r"seatrial_\w+", RULES.read_text())) - known,
            set(),
        )


def check_page(scratch, site):
    page = browse(f"{site}/", scratch)
    yield "markup from a server", {"img", "script"} & set(page.tags), set()
    yield "a server's words as text", [NAME in page.text, ERROR in page.text], [True, True]
    yield "charts", page.tags.count("svg") >= 3, True
    yield "what the page loads or links to elsewhere", [url for url in page.urls if "//" in url], []
    yield "the browser's console", page.console, []


def check(scratch):
    servers = {
        "orders": {"command": "python3", "args": [str(ROOT / "examples/orders/server.py")]},
        NAME: {"command": "sh", "args": ["-c", 'echo "$0" >&2; exit 1', ERROR]},
    }
    config = scratch / "seatrial.yaml"
    config.write_text(json.dumps({"servers": servers}))
    run(options.seatrial, "lock", "--config", config, "-s", "orders", seconds=60)
    with Process(
        options.seatrial, "monitor", "--config", config, "--every", "500ms", "--listen", "0"
    ) as monitor:
        site = monitor.wait_until(lambda: re.search(r"listening on (\S+)\n", monitor.errors()))[1]

        def is_settled():
            down, orders = json.loads(get(f"{site}/api/status"))["servers"]
            history = json.loads(get(f"{site}/api/history?server={urllib.parse.quote(NAME)}"))
            return down["down_since"] and orders["state"] and history["servers"][0]["incidents"]

        monitor.wait_until(is_settled)
        parts = (
            check_rules(scratch),
            check_unit(scratch),
            check_prometheus(scratch, site),
            check_page(scratch, site),
        )
        for part in parts:
            try:
                for what, seen, wanted in part:
                    if seen == wanted:
                        print(f"ok {what}")
                    else:
                        yield f"{what}: {seen}, not {wanted}"
            except Failure as failure:
                yield str(failure)


parser = argparse.ArgumentParser(prog="monitor", description=__doc__)
parser.add_argument("seatrial", type=os.path.abspath, help="the binary")
options = parser.parse_args()
main(check)
