"""The dashboard: how its files are served, and what Chromium makes of them."""
import json
import os
import re
import shlex
import signal
from urllib.parse import urljoin, urlsplit

import pytest

from browser import element
from deploys import Traffic, allow_crashes, refused
from harness import BUILD, BUNDLED_MODULES, SOURCE, at, compile_module, pool, run, wait_until
from shelf import SHELF

FOLDER = SOURCE / "modules/status/dashboard"
LOAD = f'LoadModule status "{BUNDLED_MODULES}/mod_status.so"\n'
STATUS = LOAD + at("/ops", "SetHandler status")
MARKUP = "<img/src=x/onerror=alert(1)>"


def urls_in(page):
    return re.findall(r'(?:href|src)="([^"]*)"', page.text)


def serve_without_chart_js(prepare):
    """As if configure had been given a file that is not there."""
    server = prepare("LoadModule status mod_status.so\n" + at("/ops", "SetHandler status"))
    sources = [path for path in FOLDER.parent.rglob("*.c") if path.name != "embedded.c"]
    compile_module(server.folder / "mod_status.so", BUILD / "modules/status/dashboard/embedded.c",
                   *sources, f"-I{FOLDER}", f'-DCHART_JS="{server.folder}/absent.js"', "-ljansson")
    return server.start()


# ---- The files ----

@pytest.mark.parametrize("mount, asked", [
    ("/ops", "/ops"), ("/ops", "/ops/"), ("/", "/"), ("/a/b", "/a/b?c=/"),
    ("/状态:1", "/%E7%8A%B6%E6%80%81:1"), ("/a&amp;'b", "/a&amp;'b")])
def test_the_page_finds_its_files_wherever_it_is_mounted(serve, mount, asked):
    server = serve(LOAD + at(mount, "SetHandler status"), probe=False)
    page = server.request(asked)
    assert (page.status, page.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert len(urls_in(page)) == 6
    for url in urls_in(page):
        assert re.fullmatch(r"[\w./%-]+", url)
        # As a browser sees it behind a proxy that strips /outer.
        path = urlsplit(urljoin(f"http://proxy/outer{asked}", url)).path
        assert path.startswith("/outer/")
        assert server.request(path.removeprefix("/outer")).status == 200, path


def test_every_file_is_served_as_it_is_written_and_is_never_cached(serve):
    server = serve(STATUS)
    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml",
             ".html": "text/html"}
    for file in (FOLDER / "page").iterdir():
        response = server.request("/ops/" + ("" if file.stem == "index" else f"assets/{file.name}"))
        assert response.body == file.read_bytes(), file
        assert response.headers["content-type"].startswith(types[file.suffix])
        assert response.headers["cache-control"] == "no-store"
        assert response.headers["x-content-type-options"] == "nosniff"
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none';") and not re.search(r"unsafe|[*:]", policy)


def test_nothing_else_is_served(serve):
    server = serve(STATUS)
    for name in ("absent.js", "main", "index.html", "dashboard.c", "page%2Fmain.js", ""):
        assert server.request(f"/ops/assets/{name}").status in (400, 404), name


# ---- Its figures ----

def test_the_report_and_the_gauges_count_a_draining_generation_even_a_silent_one(serve):
    server = serve(STATUS + pool(MaxThreads=4, LivenessAlarmHold=0))
    server.hold(12)
    server.wait_for(active=4, queued=8)
    wait_until(lambda: "queued 8" in str(server.status()["alarms"]["open"]), "a load sample")
    old = server.pid
    server.ask("reload")

    def is_counted(has_answered):
        draining = json.loads(server.request("/ops/status.json").text).get("draining")
        metrics = server.request("/ops/metrics").text.splitlines()
        return (draining and ("serving_ms" in draining[0]) == has_answered
                and draining[0]["executors"]["default"]["queued"] == 8
                and 'eagerd_executor_queued{executor="default"} 8' in metrics
                and 'eagerd_route_active{executor="default",route="/hold"} 4' in metrics
                and 'eagerd_executor_submitted_total{executor="default"} 0' in metrics)

    wait_until(lambda: is_counted(True))
    os.kill(old, signal.SIGSTOP)
    try:
        wait_until(lambda: is_counted(False))
    finally:
        os.kill(old, signal.SIGCONT)
    server.gate.release(12)


# ---- In a browser ----

def open_dashboard(browser, server, path="/ops"):
    browser.watch().visit(f"http://127.0.0.1:{server.port}{path}")
    browser.wait_for("!document.querySelector('main').hidden")


def wait_to_see(browser, selector, pattern):
    """Waits until one of those elements shows the pattern, with any blanks as one space."""
    def shown():
        return [" ".join(text.split()) for text in browser.texts(selector)]
    try:
        wait_until(lambda: any(re.search(pattern, text) for text in shown()))
    except AssertionError:
        pytest.fail(f"{selector} never showed {pattern!r}, but {shown()}")


def line(browser, label):
    """The values of the charts' first line of that name, with None where it has a gap."""
    return browser.evaluate(f"""Object.values(Chart.instances).flatMap(chart => chart.data.datasets)
        .find(line => line.label == {json.dumps(label)}).data.map(point => point.y)""")


def drawn(browser, title):
    """The names of the lines that a chart shows."""
    return browser.evaluate(f"""Chart.getChart({element(f'canvas[aria-label^="{title}"]')})
        .getSortedVisibleDatasetMetas().map(line => line.label)""")


def assert_fits_a_phone(browser):
    browser.emulate(390, 844, "dark")
    browser.wait_for("innerWidth == 390 && document.documentElement.scrollWidth == 390")
    browser.emulate(1280, 800)


def assert_quiet(browser, server, but="^$"):
    assert [text for text in browser.complaints() if not re.search(but, text)] == []
    assert {urlsplit(url).netloc for url in browser.requested()} == {f"127.0.0.1:{server.port}"}


@pytest.mark.extra
def test_routes_past_the_limit_are_shown_added_up(serve, browser):
    server = serve(STATUS + "MaxReportedRoutes 0\n")
    server.hold(2)
    open_dashboard(browser, server)
    wait_to_see(browser, "#routes tbody tr:first-child", r"^\(other routes\) default 2 ")
    wait_to_see(browser, "#routes", r"Past MaxReportedRoutes, \d+ more are added up")
    assert_quiet(browser, server)


@pytest.mark.extra
def test_load_overload_a_reload_a_stop_and_a_new_start(serve, browser):
    server = serve(STATUS + at("/hold", "Executor db") + pool(
        "db", MaxThreads=2, MaxQueueSize=3, StuckThreshold="200ms", StallThreshold="off",
        AlarmClearAfter="10m"))
    server.allow_log("stuck|alarm")
    browser.emulate(1280, 800)
    open_dashboard(browser, server)
    assert browser.text("h1") == os.uname().nodename
    wait_to_see(browser, "#troubles", "^All is well")

    with Traffic(server, clients=2):
        wait_to_see(browser, "#routes tbody tr:first-child", r"^/echo default \d+ \d+ [1-9]")
        wait_to_see(browser, "figcaption", r"^Run time p50 [\d.]+ [µm]s")
        assert max(filter(None, line(browser, "done"))) > 0
    assert drawn(browser, "Queue") == ["queued"]

    # Overload. The charts and the settings turn to the executor that is in trouble.
    held = server.hold(5, f"/hold?{MARKUP}")
    server.wait_for("db", active=2, queued=3)
    assert [server.request("/hold").status for _ in range(10)] == [503] * 10
    wait_to_see(browser, ".card", "^db overloaded Refusing")
    wait_to_see(browser, ".card", "2 handlers stuck in /hold 2 of 2 threads busy 3 waiting "
                "Its threads are held by /hold 2 of 2 Open alarms .*reject for")
    assert re.match("db (overloaded|stuck) ", browser.evaluate("document.title"))
    wait_to_see(browser, "#identity", r"\d open alarms")
    wait_to_see(browser, "#routes tbody tr:first-child", "^/hold db 2 3 .* 10$")
    wait_to_see(browser, "#requests tbody tr", re.escape(f"stuck GET /hold?{MARKUP}"))
    wait_to_see(browser, "figcaption", "^Queue queued 3 offering 0 max 3$")
    assert drawn(browser, "Queue") == ["queued", "max"]
    wait_to_see(browser, "figcaption", "^Threads active 2 threads 2 max 2$")
    wait_to_see(browser, "#alarms", "raised db: reject")
    wait_to_see(browser, ".advice", "^Advice: threads are the limit")
    assert max(filter(None, line(browser, "refused"))) > 0
    assert browser.texts("img") == []
    assert_fits_a_phone(browser)

    # What the user has opened, focused and selected outlives updates that add and move rows.
    browser.evaluate("""document.querySelector('#alarms details').open = true;
        document.querySelector('#alarms summary').focus();
        getSelection().selectAllChildren(document.querySelector('#requests code'))""")
    server.ask("set", "db", "MaxQueueSize=4")
    wait_to_see(browser, "#settings", "^Settings of db .* MaxThreads 2 file .* 4 eagerctl ")
    wait_to_see(browser, "#alarms", "notice db: settings")
    assert browser.evaluate("[document.activeElement.parentNode.open, String(getSelection())]") == [
        True, f"GET /hold?{MARKUP}"]

    # A reload. The counters start again, and the stuck requests stay with the old generation.
    server.ask("reload")
    wait_to_see(browser, "#identity", "serving .*generation 2")
    wait_to_see(browser, "#deploys", "^draining Generation 1 .* reload #2")
    wait_to_see(browser, ".card",
                r"^db stuck 2 handlers stuck in /hold \(2 from before a deploy\) 2 of 2 threads")
    wait_to_see(browser, "figcaption", "^Requests a second done 0 refused 0")
    assert all(0 <= rate <= 40 for rate in line(browser, "refused") if rate is not None)
    assert browser.evaluate("Chart.instances[0].options.plugins.deploys.marks[0].name") == (
        "reload #2")
    server.gate.release(len(held))
    server.ask("set", "db", "AlarmClearAfter=500ms")
    wait_to_see(browser, "#troubles", "^All is well")
    assert_quiet(browser, server)

    assert server.stop() == 0
    wait_to_see(browser, "#banner", r"^The server is unreachable\. These figures are from")
    wait_to_see(browser, "#identity", "no contact")
    assert browser.text("#troubles") == "The last report showed no trouble."
    server.start()
    wait_to_see(browser, "#identity", "serving generation 1")
    assert browser.evaluate("document.querySelector('#banner').hidden")
    assert re.search(r"2, .*None, 0", str(line(browser, "active"))), "the past, and then a gap"
    assert_quiet(browser, server, but="^Failed to load resource")


@pytest.mark.extra
def test_following_the_advice_turns_the_card_green(serve, browser):
    server = serve(STATUS + pool(MaxThreads=13, LivenessAlarmHold=0, AlarmClearAfter="500ms"))
    server.hold(10)
    open_dashboard(browser, server)
    wait_to_see(browser, ".card", "^default alarm 10 of 13 threads busy Its threads are held by "
                "/hold 10 of 13 .* Advice: .* about 16")
    assert browser.evaluate("document.querySelector('.holders progress').position") == 10 / 13
    assert_fits_a_phone(browser)
    program, *arguments = shlex.split(browser.text(".advice code"))
    assert run(BUILD / program, *arguments).returncode == 0
    wait_to_see(browser, "#troubles", "^All is well")
    assert browser.texts(".advice") == browser.texts("#executors .warning") == []
    assert_quiet(browser, server)


@pytest.mark.extra
@pytest.mark.parametrize("is_removed", [False, True])
def test_every_figure_counts_a_draining_generation(serve, browser, is_removed):
    server = serve(STATUS + at("/hold", "Executor db") + pool(
        "db", MaxThreads=4, LivenessAlarm="off", StallThreshold="off"))
    server.hold(12)
    server.wait_for("db", active=4, queued=8)
    if is_removed:
        server.configure(STATUS)
    server.ask("reload")
    open_dashboard(browser, server)
    wait_to_see(browser, ".card", r"^db .*8 waiting \(8 from before a deploy\) .* /hold 4")
    wait_to_see(browser, ".tile", "^Running 5 8 waiting")
    wait_to_see(browser, ".tile", r"^Connections 1[3-9] of")
    wait_to_see(browser, "#executors tr", r"^db \w+ 4( of 4)? 8")
    wait_to_see(browser, "#routes tr", "^/hold db 4 8 ")
    wait_to_see(browser, "figcaption", "^Queue queued 8 ")
    wait_to_see(browser, "#deploys", "^draining Generation 1 .* 4 running, 8 waiting ")

    # Its rates count too. The page needs a report with its counters to take them from.
    wait_to_see(browser, "#routes tr", "^/hold db 4 8 0 ")
    server.gate.release(6)
    wait_to_see(browser, "#routes tr", r"^/hold db 4 2 [\d.]*[1-9]")
    server.gate.release(6)
    wait_to_see(browser, "#troubles", "^All is well")
    assert_quiet(browser, server)


@pytest.mark.extra
def test_a_crash_a_failed_reload_a_refusal_and_a_hang(deploy, browser):
    server = deploy(STATUS)
    allow_crashes(server)
    server.allow_log("alarm|denied")
    open_dashboard(browser, server, "/ops/")
    assert server.request("/faulty/segv").status == 500
    wait_to_see(browser, ".card", "^The server crashed Respawned")
    wait_to_see(browser, "#deploys", "respawn #2")

    server.reconfigure(STATUS + "Nonsense 1\n")
    refused(server, "reload")
    wait_to_see(browser, ".card", "The last reload failed")
    wait_to_see(browser, "#deploys", "failed reload .*Nonsense")

    server.reconfigure(LOAD + at("/ops", "SetHandler status", "Require all denied"))
    server.ask("reload")
    wait_to_see(browser, "#banner", r"^The server refuses \(403: Forbidden\)")
    server.ask("rollback")
    wait_to_see(browser, "#identity", "serving .*generation 4")

    server.settle()
    os.kill(server.pid, signal.SIGSTOP)
    try:
        wait_to_see(browser, "#banner", "^The server has not answered within 4 s")
    finally:
        os.kill(server.pid, signal.SIGCONT)
    browser.wait_for("document.querySelector('#banner').hidden")
    assert_quiet(browser, server, but="^Failed to load resource")


@pytest.mark.extra
def test_a_config_centre_that_works_is_refused_and_is_down(serve, shelf, browser):
    server = serve(STATUS + "CentreValueAlarm off\n")
    server.allow_log("shelf")
    open_dashboard(browser, server)
    assert browser.evaluate("document.querySelector('#centres-panel').hidden")
    version = shelf.put("default.MaxThreads=20\nmail.MaxThreads=1")
    server.configure(STATUS + "CentreValueAlarm off\n" + SHELF + shelf.line())
    server.ask("reload")
    wait_to_see(browser, "#centres", f"^connected shelf pools at .* Version {version}, applied .*"
                "Skipped: mail")
    shelf.put(f"default.MaxThreads={MARKUP}")
    wait_to_see(browser, "#centres .bad", re.escape(MARKUP))
    wait_to_see(browser, ".card", "Settings do not follow shelf")
    assert_fits_a_phone(browser)
    shelf.behave("fail")
    wait_to_see(browser, "#centres", "^not connected shelf .* is refused with nothing")
    assert browser.texts("img") == []
    assert_quiet(browser, server)


MANY_ROUTES = r"""
#include <stdio.h>
static int fail(eg_request *req) { return eg_text(req, 502, ""); }
static int init(eg_mount *mount) {
    char pattern[256];
    for (int i = 0; i < 20; i++) {
        snprintf(pattern, sizeof pattern, "GET /%d/%0100d/订单<b>", i, 0);
        eg_route(mount, pattern, fail);
    }
    return 0;
}
EG_MODULE(many, .init = init);
"""


@pytest.mark.extra
def test_50_executors_1000_routes_and_awkward_names(prepare, browser):
    names = ["__proto__", "constructor", "w" * 60, *(f"pool{i}" for i in range(47))]
    server = prepare(
        STATUS + f'LoadModule crew "{BUNDLED_MODULES}/mod_crew.so"\nLoadModule many mod_many.so\n'
        + "MaxReportedRoutes 2000\n" + pool("crew") + "".join(
            pool(name, MinSpareThreads=0) + at(f"/{i}", "SetHandler many", f"Executor {name}")
            for i, name in enumerate(names)))
    compile_module(server.folder / "mod_many.so", MANY_ROUTES)
    client = server.start().connect()
    open_dashboard(browser, server, "/ops#executor=__proto__")
    for number in range(1000):
        target = f"/{number // 20}/{number % 20}/{0:0100}/%E8%AE%A2%E5%8D%95%3Cb%3E"
        assert client.request(target).status == 502
    wait_to_see(browser, "#troubles", "errors .* get 5xx from 20 routes")
    wait_to_see(browser, "[data-expand=routes]", r"^Show all 1,00\d$")
    wait_to_see(browser, "#settings", "^Settings of __proto__ .* MinSpareThreads 0 file")

    browser.click("[data-expand=executors]")
    assert len(browser.texts("#executors tbody tr")) == 53
    assert_fits_a_phone(browser)
    wait_to_see(browser, "#executors tr", "^crew ok a pool of crew 0 of 2")
    browser.click("#executors [data-executor=crew]")
    wait_to_see(browser, "#settings", "^Settings of crew ")

    browser.type("#filter", "__PROTO")
    wait_to_see(browser, "[data-expand=routes]", "^Show all 20$")
    wait_to_see(browser, "#routes tbody tr", r"^GET /0/\d+/0{100}/订单<b> __proto__ .* 1$")
    assert_quiet(browser, server)


@pytest.mark.extra
def test_without_chart_js_the_rest_works_and_can_be_paused(prepare, browser):
    server = serve_without_chart_js(prepare)
    server.expect_log(r"the dashboard has no charts: cannot read \S+/absent.js")
    open_dashboard(browser, server)
    wait_to_see(browser, "#charts", "^There are no charts.*absent.js.*install libjs-chart.js")

    browser.click("#pause")
    server.hold(1)
    server.gate.wait()
    # The page asks again only when it has dealt with a report, so the second proves the first.
    asked = len(browser.requested())
    wait_until(lambda: sum(url.endswith(".json") for url in browser.requested()[asked:]) >= 2)
    wait_to_see(browser, "#banner", r"^Paused\. These figures are from .* ago")
    assert browser.text("#requests") == "Nothing is running."
    browser.click("#pause")
    wait_to_see(browser, "#requests", "GET /hold")
    assert_quiet(browser, server, but="404|chart.js")


@pytest.mark.extra
def test_arithmetic_memory_updates_and_the_style_sheet(serve, browser):
    """These need no live figures, and share a browser because starting one is what takes time."""
    open_dashboard(browser, serve(STATUS), "/ops/")

    def last_point(*reports):
        return browser.evaluate(f"""import('./assets/history.js').then(({{History}}) => {{
            const past = new History();
            {json.dumps(reports)}.forEach(report => past.add(report));
            const {{completed, run50, run90, run99}} = past.samples.pop().points.get('db');
            return [completed, run50, run90, run99];
        }})""")

    def report(serving_ms, buckets, time_ms=None, pid=7, draining=()):
        count = sum(count for _, count in buckets)
        return {"pid": pid, "time_ms": time_ms or serving_ms, "serving_ms": serving_ms,
                "generation": pid, "draining": draining,
                "executors": {"db": {"completed": count, "run_time": {
                    "count": count, "max_us": 4000, "buckets": buckets}}}}

    before, buckets = report(1000, [[7, 5000]]), [[7, 5010], [63, 79], [511, 9], [4095, 2]]
    assert last_point(before, report(3000, buckets)) == [50, 63, 511, 4000]
    assert last_point(before, report(3000, [[7, 5000]])) == [0, None, None, None]
    assert last_point(before, report(3000, buckets, pid=8)) == [None] * 4
    assert last_point(before, report(3000, buckets, time_ms=60000)) == [None] * 4

    # Draining generations count; one that has ended, or was silent before, makes no jump.
    old, ended = report(9000, [[511, 50]], pid=5), report(9000, [[7, 900]], pid=4)
    after = report(3000, [[7, 5010]], draining=[report(11000, [[511, 80]], pid=5)])
    assert last_point({**before, "draining": [ended, old]}, after) == [20, 511, 511, 511]
    assert last_point({**before, "draining": [{"generation": 5}]}, after) == [5, 7, 7, 7]

    # A route in two executors: what one of them refuses is no error of the other.
    assert browser.evaluate("""import('./assets/figures.js').then(({Interval}) => new Interval(
        {serving_ms: 0}, {serving_ms: 1000, responses: {r: {'5xx': 9}}, executors: {
            a: {routes: {r: {rejected: 9}}}, b: {routes: {r: {completed: 5}}}}})
        .routes().map(route => route.errors))""") == [9, 0]

    # One request waits: for an idle thread, for a new one, and for one that is not reserved.
    assert browser.evaluate("""import('./assets/trouble.js').then(({judgeExecutor}) =>
        [[2, 10], [10, 10], [16, 20]].map(([active, threads]) => judgeExecutor(
            {active, waiting: 1, maxThreads: 20, now: {}, own: {active, queued: 1, threads,
             settings: {ReservedThreads: {value: 4}}}}, [], {}).word))
    """) == ["ok", "queueing", "queueing"]

    # Two hours of reports, with a reload every minute.
    assert browser.evaluate("""import('./assets/history.js').then(({History}) => {
        const past = new History();
        for (let ms = 0; ms < 7200000; ms += 1000)
            past.add({time_ms: ms, serving_ms: ms % 60000, deploys: [{time_ms: ms - ms % 60000}]});
        return [past.samples.length, past.reports.length, past.deploys.size];
    })""") == [901, 6, 15]

    # Rows move around the one that has the focus, and a selection stays in text that changes.
    assert browser.evaluate("""import('./assets/dom.js').then(({h, render}) => {
        const list = document.body.appendChild(document.createElement('div'));
        const show = (keys, count) =>
            render(list, [...keys].map(key => h('button', {key}, `${key} ${count}`)));
        show('abc', 9);
        const last = list.lastChild;
        last.focus();
        getSelection().setBaseAndExtent(last.firstChild, 0, last.firstChild, 1);
        show('dcba', 10);
        return [list.textContent, document.activeElement === last, String(getSelection())];
    })""") == ["d 10c 10b 10a 10", True, "c"]

    # A browser drops what it cannot parse without a word.
    sheet = re.sub(r"/\*.*?\*/", "", (FOLDER / "page/style.css").read_text(), flags=re.DOTALL)
    assert set(re.findall(r"var\((--[\w-]+)", sheet)) <= set(re.findall(r"(--[\w-]+):", sheet))
    rules = re.findall(r"([^{}]+){([^{}]*)}", sheet)
    claims = [claim.strip() for _, body in rules for claim in body.split(";") if claim.strip()]
    claims += [f"selector({selector.strip()})" for selectors, _ in rules
               for selector in selectors.split(",") if "::-moz-" not in selector]
    assert browser.evaluate(f"{json.dumps(claims)}.filter(claim => !CSS.supports(claim))") == []
