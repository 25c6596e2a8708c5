"""MaxReportedRoutes: reports stay small, their totals add up, and no counter falls."""
import json
import re
from pathlib import Path

import pytest

from harness import SANITIZED, at, bundled, compile_module, pool, wait_until
from monitoring import STATUS, scrape

OTHER, OTHER_TASKS = "(other routes)", "(other tasks)"

MODULE = r"""
#include <stdio.h>

static eg_job *job;

static int chore(void *data) { return 0; }
static int hello(eg_request *req) { return eg_text(req, 200, "hello"); }
static int submit(eg_request *req) { return eg_submit(job, NULL) || hello(req); }

static int init(eg_mount *mount) {
    char pattern[32];
    for (int number = 0; number < 5000; number++) {
        snprintf(pattern, sizeof pattern, "GET /%d", number);
        eg_route(mount, pattern, hello);
    }
    job = eg_add_job(mount, "chore", NULL, chore, NULL);
    return eg_route(mount, "GET /submit", submit);
}

EG_MODULE(routes, .init = init);
"""


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """Config for the status module, and for the routes /r/0 to /r/4999."""
    path = compile_module(tmp_path_factory.mktemp("routes") / "mod_routes.so", MODULE)
    return f'{STATUS}LoadModule routes "{path}"\n' + at("/r", "SetHandler routes")


def visit(server, numbers):
    client = server.connect()
    assert {client.request(f"/r/{number}").status for number in numbers} == {200}


def completed(server, executor="default"):
    return {name: route["completed"] for name, route in server.counters(executor)["routes"].items()}


def assert_totals_add_up(metrics):
    for (name, labels), value in metrics.samples.items():
        of_routes = name.replace("eagerd_executor_", "eagerd_route_")
        if of_routes != name and of_routes in metrics.names() and ("executor", "default") in labels:
            parts = metrics.series(of_routes, **dict(labels))
            assert sum(part for _, part in parts) == pytest.approx(value), (name, labels)


def test_5000_routes_give_a_small_scrape_and_report(serve, routes):
    server = serve(routes)
    visit(server, range(5000))
    wait_until(lambda: sum(route["2xx"] for route in server.status()["responses"].values()) == 5000)
    metrics = scrape(server)
    assert len(metrics.text) < 2 << 20
    assert len(metrics.series("eagerd_route_completed_total", executor="default")) == 251
    assert metrics("eagerd_route_completed_total", executor="default", route=OTHER) == 4750
    assert metrics("eagerd_route_responses_total", route=OTHER, **{"class": "2xx"}) == 4750
    assert metrics("eagerd_unlisted_routes") == 4751  # with the scrape's own
    assert len(server.request("/server/status.json").body) < 256 << 10
    for command in "status", "top":
        text = server.ask(command)
        assert OTHER in text and "past MaxReportedRoutes" in text and text.count("\n") < 300
    assert server.log().count("raise MaxReportedRoutes") == 1


def test_the_busiest_routes_get_the_room_and_keep_it(serve, routes):
    server = serve(routes + "MaxReportedRoutes 3\n")
    visit(server, [9])
    assert completed(server) == {"GET /r/9": 1}
    assert server.status()["unlisted_routes"] == 0 and "MaxReportedRoutes" not in server.log()
    visit(server, [1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 4])
    assert completed(server) == {"GET /r/9": 1, "GET /r/2": 4, "GET /r/4": 3, OTHER: 4}
    before = scrape(server)

    visit(server, [1] * 9 + [5])
    assert server.request("/absent/").status == 404
    assert completed(server) == {"GET /r/9": 1, "GET /r/2": 4, "GET /r/4": 3, OTHER: 14}
    wait_until(lambda: "(no route)" in server.status()["responses"])
    after = scrape(server)
    assert_totals_add_up(after)
    for (name, labels), value in before.samples.items():
        if name.startswith("eagerd_route_") and name.endswith(("total", "bucket", "sum", "count")):
            assert after.samples[name, labels] >= value, (name, labels)


def test_the_rest_keep_their_executor_and_their_load(serve, routes):
    server = serve(routes + "MaxReportedRoutes 0\n" + pool(MaxThreads=2, MaxQueueSize=1)
                   + pool("apart") + at("/r/7", "Executor apart"))
    visit(server, [6, 7, 7])
    server.hold(3)
    server.wait_for(active=2, queued=1)
    assert server.request("/r/8").status == 503
    metrics = scrape(server)
    assert [metrics(f"eagerd_route_{name}", executor="default", route=OTHER)
            for name in ("active", "queued", "rejected_total", "completed_total")] == [2, 1, 1, 1]
    assert completed(server, "apart") == {OTHER: 2}
    assert_totals_add_up(metrics)
    assert "/hold" in server.ask("requests")


def test_jobs_are_added_up_apart_from_requests(serve, routes):
    server = serve(routes + "MaxReportedRoutes 0\n")
    visit(server, ["submit"])
    wait_until(lambda: completed(server) == {OTHER: 1, OTHER_TASKS: 1})
    assert OTHER_TASKS not in server.status()["responses"]


def test_1000_hosts_give_a_small_report(prepare):
    server = prepare(STATUS + bundled("static") + "".join(
        f"<VirtualHost *>\nServerName host{number}\n"
        + at("/", "SetHandler static", "DocumentRoot .") + "</VirtualHost>\n"
        for number in range(1000)), probe=False)
    client = server.start().connect()
    assert {client.request("/eagerd.conf", "HEAD", headers={"Host": f"host{number}"}).status
            for number in range(1000)} == {200}
    assert completed(server)[OTHER] == 750
    assert len(json.loads(client.request("/server/status.json").text)["responses"]) <= 252


def anonymous_bytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has its own allocator")
def test_with_a_raised_limit_all_are_listed_and_the_memory_comes_back(serve, routes):
    server = serve(routes + "MaxReportedRoutes 10000\n")
    visit(server, range(5000))
    before = {pid: anonymous_bytes(pid) for pid in (server.process.pid, server.pid)}
    assert len(completed(server)) == 5000
    assert b'route="GET /r/4999"' in server.request("/server/metrics").body
    wait_until(lambda: all(anonymous_bytes(pid) < size + (8 << 20) for pid, size in before.items()),
               "the supervisor's and the generation's memory falling")
