"""The metrics, the alert rules and Grafana's queries, as the real Prometheus takes them."""
import contextlib
import json
import re
import time
from pathlib import Path
from string import Template

import pytest

from harness import SOURCE, pool, program, run, wait_until
from monitoring import STATUS, saturate, scrape, start_with_every_metric
from prometheus import RULES, Prometheus

pytestmark = pytest.mark.extra

RULE_CASES = Path(__file__).with_name("prometheus_rules.yml")
GRAFANA = SOURCE / "conf/grafana-dashboard.json"


@pytest.fixture
def watch(prepare, tmp_path):
    """watch(server) gives a Prometheus, which ends before the server is checked for leftovers."""
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(
            contextlib.closing(Prometheus(tmp_path / "prometheus", server))).start()


def promtool(*arguments):
    result = run(program("promtool"), *arguments)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("config", ["", "MaxReportedRoutes 0"])
def test_promtool_finds_nothing_wrong_with_the_metrics(prepare, tmp_path, config):
    (tmp_path / "metrics").write_text(scrape(start_with_every_metric(prepare, config)).text)
    result = run("sh", "-c", '"$0" check metrics <metrics', program("promtool"), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_each_rule_fires_and_stays_quiet_when_it_should():
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", RULE_CASES)
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(
        re.findall(r'alertname="(\w+)"', RULE_CASES.read_text()))


def test_prometheus_gives_the_p99_queue_wait_of_a_saturated_server(serve, watch):
    server = serve(STATUS + pool(MaxThreads=2, MaxQueueSize=20))
    prometheus = watch(server)
    first_sent = time.monotonic()
    clients = saturate(server, 2, 20)
    all_queued = time.monotonic()
    prometheus.wait_for('eagerd_executor_active{executor="default"} == 2')
    prometheus.wait_for('count_over_time((eagerd_executor_queued == 20)[1m:250ms]) >= 5')
    shortest = time.monotonic() - all_queued
    server.gate.release(22)
    assert {client.response().status for client in clients} == {200}
    longest = time.monotonic() - first_sent

    prometheus.wait_for('eagerd_executor_completed_total{executor="default"} == 22')
    [p99] = prometheus.query("histogram_quantile(0.99, rate("
                             'eagerd_executor_queue_wait_seconds_bucket{executor="default"}[1m]))')
    assert shortest / 2 < p99 < longest * 2  # a bucket spans a doubling


def expand(query):
    """As Grafana does, with every instance and executor chosen."""
    return Template(query).substitute(instance=".*", executor=".*", __rate_interval="1m",
                                      __range="1h")


def test_prometheus_answers_each_query_of_the_grafana_dashboard_and_runs_each_rule(prepare, watch):
    server = start_with_every_metric(prepare, pool(MaxThreads=1, MaxQueueSize=1,
                                                   AlarmClearAfter="1h"))
    server.allow_log("alarm")
    prometheus = watch(server)
    # Some panels show only trouble.
    server.ask("reload")
    server.settle()
    saturate(server, 1, 1)
    prometheus.wait_for('eagerd_route_responses_total{class="5xx"} == 1')
    assert server.request("/hold").status == 503
    server.gate.release(2)

    dashboard = json.loads(GRAFANA.read_text())
    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    assert len(targets) + 1 == GRAFANA.read_text().count('"expr"')
    for target in targets + dashboard["annotations"]["list"]:
        prometheus.wait_for(expand(target["expr"]))
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert prometheus.ask(f"label/{label}/values", **{"match[]": expand(series)})

    wait_until(lambda: {rule["health"] for group in prometheus.ask("rules")["groups"]
                        for rule in group["rules"]} == {"ok"}, "every rule being evaluated")
