"""What the metrics say, and that the manual and the shipped files agree with them."""
import re
import shutil

import pytest

from deploys import FAULTY, allow_crashes, put_faulty, refused
from harness import SOURCE, at, compile_module, pool, run, wait_until
from monitoring import CREW, STATUS, saturate, scrape, start_with_every_metric

DEFAULT = {"executor": "default"}


def test_a_saturated_executor_shows_its_load_its_limits_and_the_route_to_blame(serve):
    server = serve(STATUS + pool(MaxThreads=2, MaxQueueSize=3, RunTimeout="90500ms"))
    saturate(server, 2, 3)
    metrics = scrape(server)
    assert '\neagerd_executor_active{executor="default"} 2\n' in metrics.text
    assert '\neagerd_executor_queued{executor="default"} 3\n' in metrics.text
    work = dict(active=2, queued=3, offering=0, submitted_total=6, rejected_total=1,
                completed_total=0, queue_wait_seconds_count=2, run_time_seconds_count=0)
    wanted = dict(work, threads=2, largest_threads=2, max_threads=2, max_queue_size=3, stalled=0,
                  run_timeout_seconds=90.5, queue_timeout_seconds=0)
    assert {name: metrics(f"eagerd_executor_{name}", **DEFAULT) for name in wanted} == wanted
    assert {name: metrics(f"eagerd_route_{name}", route="/hold", **DEFAULT)
            for name in work} == work
    assert metrics("eagerd_open_connections") >= 6
    server.ask("set", "default", "MaxThreads=9")
    assert scrape(server)("eagerd_executor_max_threads", **DEFAULT) == 9


def test_a_stall_and_stuck_handlers_show_until_they_end(serve):
    server = serve(STATUS + pool(MaxThreads=1, StallThreshold="20ms", StuckThreshold="20ms"))
    server.allow_log("stall|stuck|has run for")

    def hang():
        metrics = scrape(server)
        return [metrics(f"eagerd_executor_{name}", **DEFAULT)
                for name in ("stalled", "stuck_handlers", "stuck_total")]
    server.hold(1)
    server.gate.wait()
    server.connect().start("/")
    wait_until(lambda: hang() == [1, 1, 1])
    server.ask("set", "default", "StuckThreshold=off")
    server.gate.release()
    wait_until(lambda: hang() == [0, 0, 1])


def test_responses_are_counted_by_pattern_and_class_whatever_the_paths(serve):
    server = serve(STATUS)
    client = server.connect()
    for number in range(5):
        client.request(f"/show/{number}")
        client.request(f"/nowhere/{number}")
    client.request("/status?code=503")
    client.request("/bytes?size=5000")
    metrics = scrape(client)
    assert {(labels["route"], labels["class"]): count
            for labels, count in metrics.series("eagerd_route_responses_total") if count} == {
        ("/show/{rest...}", "2xx"): 5, ("(no route)", "4xx"): 5, ("GET /status", "5xx"): 1,
        ("GET /bytes", "2xx"): 1}
    assert len(metrics.series("eagerd_route_responses_total", route="GET /bytes")) == 4
    assert 5000 <= metrics("eagerd_route_sent_bytes_total", route="GET /bytes") < 5500


@pytest.mark.parametrize("field", ["queue_wait", "run_time"])
def test_a_histogram_has_fixed_buckets_with_the_reports_exact_counts(serve, field):
    server = serve(STATUS + pool(MaxThreads=1, MaxQueueSize=10))
    clients = [server.connect().start(f"/sleep?ms={ms}") for ms in (0, 0, 1, 2, 3, 4, 7, 8, 16, 33)]
    assert {client.response().status for client in clients} == {200}
    metrics, report = scrape(server), server.counters()[field]
    wanted = {2 ** power / 1e6: sum(count for us, count in report["buckets"] if us < 2 ** power)
              for power in range(6, 27)} | {float("inf"): 10}
    for kind, labels in ("executor", DEFAULT), ("route", {"route": "GET /sleep", **DEFAULT}):
        name = f"eagerd_{kind}_{field}_seconds"
        assert {float(found["le"]): count
                for found, count in metrics.series(f"{name}_bucket", **labels)} == wanted
        assert metrics(f"{name}_sum", **labels) == report["sum_us"] / 1e6
        assert metrics(f"{name}_count", **labels) == 10


def test_a_modules_pool_has_only_the_series_that_it_can_have(serve):
    server = serve(STATUS + CREW)
    assert server.request("/chores?ms=0", "POST").status == 202
    wait_until(lambda: scrape(server)("eagerd_executor_completed_total", executor="crew") == 1)
    assert {name.removeprefix("eagerd_executor_") for name in scrape(server).names(executor="crew")
            if not name.startswith("eagerd_alarm_")} == {
        "threads", "largest_threads", "max_threads", "max_queue_size", "active", "queued",
        "submitted_total", "completed_total", "rejected_total", "expired_total", "cancelled_total"}


ODD_ROUTES = r"""
static int say(eg_request *req) { return eg_text(req, 200, "hello"); }
static int init(eg_mount *mount) {
    eg_route(mount, "GET /a\"b", say);
    eg_route(mount, "GET /a\\\"b", say);
    eg_route(mount, "GET /订单", say);
    return eg_route(mount, "GET /\xff", say);
}
EG_MODULE(odd, .init = init);
"""


def test_any_route_is_a_good_label_and_may_run_on_two_executors(prepare):
    server = prepare(STATUS + "LoadModule odd mod_odd.so\n" + at("/odd", "SetHandler odd")
                     + pool("other") + at("/show/other", "Executor other"))
    compile_module(server.folder / "mod_odd.so", ODD_ROUTES)
    client = server.start().connect()
    for path in "a%22b", "a%5C%22b", "%E8%AE%A2%E5%8D%95", "%FF", "../show/a", "../show/other":
        assert client.request(f"/odd/{path}").status == 200
    metrics = scrape(client)
    assert {(labels["executor"], labels["route"])
            for labels, count in metrics.series("eagerd_route_completed_total") if count} == {
        ("default", 'GET /odd/a"b'), ("default", r'GET /odd/a\"b'), ("default", "GET /odd/订单"),
        ("default", r"GET /odd/\xff"), ("default", "/show/{rest...}"), ("other", "/show/{rest...}")}


COMMA = """
#include <locale.h>
static int start(eg_module *module) {
    return !setlocale(LC_NUMERIC, "comma") || *localeconv()->decimal_point != ',';
}
EG_MODULE(comma, .start = start);
"""


def test_a_locale_that_another_module_sets_changes_no_number(prepare):
    server = prepare(f"{STATUS}LoadModule comma mod_comma.so")
    compile_module(server.folder / "mod_comma.so", COMMA)
    source = server.folder / "comma.def"
    source.write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\n'
                      "END LC_NUMERIC\n")
    if shutil.which("localedef"):
        run("localedef", "--force", "-i", source, server.folder / "comma")
    if not (server.folder / "comma/LC_NUMERIC").exists():
        pytest.skip("localedef cannot make a locale; on Debian, install locales")
    server.start(env={"LOCPATH": str(server.folder)})
    assert scrape(server)("process_cpu_seconds_total") > 0
    assert "," not in server.request("/server?auto").text


def test_scrapes_go_on_through_reloads_and_only_the_servers_counters_last(serve):
    server = serve(STATUS)
    client, generations = server.connect(), []
    client.request("/")
    for _ in range(3):
        with server.begin("reload") as reload:
            while reload.poll() is None:
                generations.append(scrape(client)("eagerd_generation"))
        assert reload.returncode == 0
    assert generations == sorted(generations)
    server.settle()
    server.configure("Nonsense")
    refused(server, "reload")
    metrics = scrape(client)
    assert [metrics(f"eagerd_{name}") for name in (
        "generation", "reloads_total", "failed_reloads_total", "draining_generations")] == [
            4, 3, 1, 0]
    assert metrics("eagerd_executor_completed_total", **DEFAULT) == 0
    assert metrics("eagerd_uptime_seconds") > metrics("eagerd_generation_uptime_seconds")


def test_a_crash_is_counted_by_the_next_generation(prepare):
    server = prepare(STATUS + FAULTY)
    put_faulty(server)
    allow_crashes(server)
    assert scrape(server.start())("eagerd_crashes_total") == 0
    assert server.request("/faulty/segv").status == 500
    wait_until(lambda: scrape(server)("eagerd_generation") == 2)
    assert scrape(server)("eagerd_crashes_total") == 1
    server.settle()


def open_alarms(server):
    return [labels for labels, value in scrape(server).series("eagerd_alarm_open") if value]


def test_an_alarm_is_0_then_open_then_0_and_stays_counted(serve):
    server = serve(STATUS + pool(MaxThreads=1, LivenessAlarmHold=0, AlarmClearAfter="500ms"))
    liveness = {"kind": "liveness", **DEFAULT}
    server.allow_log("alarm")
    metrics = scrape(server)
    assert [metrics(f"eagerd_alarm_{name}", **liveness) for name in ("open", "raised_total")] == [
        0, 0]
    server.hold(1)
    assert wait_until(lambda: open_alarms(server)) == [liveness]
    server.gate.release(1)
    wait_until(lambda: not open_alarms(server))
    assert scrape(server)("eagerd_alarm_raised_total", **liveness) == 1


def test_the_alarm_of_a_failed_reload_is_shown_with_the_default_executor(serve):
    server = serve(STATUS)
    server.allow_log("alarm")
    server.configure("Nonsense")
    refused(server, "reload")
    assert wait_until(lambda: open_alarms(server)) == [{"kind": "reload", **DEFAULT}]


def test_the_manual_lists_every_metric_and_the_shipped_files_name_no_other(prepare):
    metrics = scrape(start_with_every_metric(prepare))
    assert metrics("eagerd_notifier_info", notifier="night", type="pager") == 1
    assert metrics("eagerd_notifier_last_attempt_successful", notifier="night") == 1
    rows = re.findall(r"(?m)^\| (`(?:eagerd|process)_.*?) \| (\w+) \|",
                      (SOURCE / "docs/operating/monitoring.md").read_text())
    assert {name: kind for names, kind in rows
            for name in re.findall(r"`(\w+)`", names)} == metrics.types
    for file in "prometheus-rules.yml", "grafana-dashboard.json":
        named = set(re.findall(r"\b(?:eagerd|process)_\w+", (SOURCE / "conf" / file).read_text()))
        assert named and named <= metrics.names(), file


def test_the_rules_and_the_grafana_dashboard_are_installed(installed):
    assert {"prometheus-rules.yml", "grafana-dashboard.json"} <= {
        path.name for path in installed.files() if path.parent.name == "eagerd"}
