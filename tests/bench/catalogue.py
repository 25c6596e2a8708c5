"""The experiments, in running order. docs/reference/performance.md has the method of each."""
from collections.abc import Sequence
from functools import partial

import burst
import counts
import fairness
import locks
import overload
import pages
import probes
import recipes
import reload
import service
import survey
from experiment import Case, Experiment, Target
from figures import BUSY, CLIENT_BUSY, CPU, P50, P99, RATE
from load import Client, H2load, Load
from pages import HELLO, MIB, SMALL_FILES, TEXT, Page, route, sleep
from recipes import PEERS, eagerd_with

EAGERD = Case("eagerd", recipes.eagerd)
NGINX, H2O, GO, *THREADED_PEERS = (Case(name, peer.recipe) for name, peer in PEERS.items())
ALL = [EAGERD, NGINX, H2O, GO, *THREADED_PEERS]
SECURE = [Case(case.name, partial(case.recipe, tls=True)) for case in (EAGERD, NGINX, H2O)]
WORKING = [Case("eagerd", recipes.eagerd_work), GO]
RELOADING = [Case("eagerd", reload.sample_config), NGINX]

BOTH_BUSY = [BUSY, CLIENT_BUSY]
OPEN_FILES = "open_file_cache max=1000;"
CACHING_PEERS = ["nginx, open_file_cache", "h2o"]
LARGE_FILE, GUARDED_FILE = pages.file(MIB), pages.with_password(pages.file(4096))

# With the request line and Host, a head of 500 bytes.
BROWSER_HEADERS = (
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language: en-US,en;q=0.5",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Referer: http://127.0.0.1/api/index.html",
    "Connection: keep-alive",
    "Cookie: session=6f1c2a9e4b7d48e0a3c5f8b1d2e7a904; theme=dark",
    "Sec-Fetch-Dest: document",
    "Sec-Fetch-Mode: navigate",
    "Sec-Fetch-Site: same-origin",
    "Priority: u=0, i",
)


def file_servers(files: Sequence[Page], tls: bool = False) -> list[Case]:
    """eagerd, h2o, nginx, and nginx with its cache."""
    return [Case(name, partial(recipe, files=files, tls=tls)) for name, recipe in (
        ("eagerd", recipes.eagerd_static), ("h2o", recipes.h2o), ("nginx", recipes.nginx_static),
        ("nginx, open_file_cache", partial(recipes.nginx_static, more=OPEN_FILES)))]


def large_file(protocol: str, title: str, load: Load) -> Experiment:
    return Experiment(
        f"static-1m-{protocol}", f"A file of 1 MB over {title}",
        file_servers([LARGE_FILE], tls=True)[:2], load, [Target(0.95, 1.2, ["h2o"])], also=[BUSY],
        pages=[LARGE_FILE])


def body(name: str, title: str, page: Page) -> Experiment:
    return Experiment(f"body-{name}", title, WORKING, Client([page], 16),
                      [Target(1.0, 1.5, ["Go"])], also=BOTH_BUSY, pages=[page])


def idle(protocol: str, title: str, http2: bool) -> Experiment:
    return Experiment(
        f"idle-{protocol}", f"Memory per idle {title} connection", SECURE[:2],
        probes.idle_bytes(1000, http2), [Target(1.0, 0.5, ["nginx"])], probes.BYTES, fresh=True,
        most_rounds=2)


def routes_in_turn(count: int, *headers: str) -> Load:
    return Client([route(number).with_headers(*headers) for number in range(count)])


def scale(name: str, large: Case, small: Case, page: Page = HELLO,
          sliced: bool = False, peer: Sequence[Case] = ()) -> Experiment:
    """A `peer` is a large and a small case too, whose ratio is only shown."""
    shown = [Target(against=[peer[1].name], case=2)] if peer else []
    return Experiment(
        f"scale-{name}", f"Ten times the {name}", [large, small, *peer], Client(),
        [Target(1.5, 1.1, [small.name]), *shown], CPU, [RATE, probes.SLEEPERS], [page],
        sliced=sliced)


def connections(count: int, warm_up_ms: int) -> Case:
    return Case(f"eagerd, {count:,} connections", recipes.eagerd,
                probes.none_refused(probes.busy_connections(count, warm_up_ms)))


def nginx_connections(count: int, warm_up_ms: int) -> Case:
    return Case(f"nginx, {count:,} connections", partial(recipes.nginx, connections=16384),
                probes.busy_connections(count, warm_up_ms))


def routes(count: int) -> Case:
    return Case(f"eagerd, {count:,} routes", partial(recipes.eagerd_routes, count=count),
                routes_in_turn(count))


def threads(count: int, sleep_ms: int) -> Case:
    return Case(f"eagerd, {count:,} threads",
                eagerd_with(MaxThreads=count, MaxQueueSize=count, ReservedThreads=0),
                probes.busy_threads(count, sleep_ms))


def growth(kind: str, expected_threads: int) -> Case:
    return Case(f"eagerd, Growth {kind}",
                eagerd_with(Growth=kind, MinSpareThreads=10, MaxThreads=100,
                            MaxQueueSize=burst.REQUESTS, ReservedThreads=0),
                burst.burst(expected_threads))


def pool_or_not(name: str, title: str, page: Page) -> Experiment:
    per_request = Case("eagerd, thread per request", eagerd_with(
        MinSpareThreads=0, MaxIdleTime=0, MaxThreads=10000, ReservedThreads=0))
    pool = Case("eagerd, pool of 80",
                eagerd_with(MinSpareThreads=80, MaxThreads=80, ReservedThreads=0))
    return Experiment(
        f"threads-{name}", f"A pool or a thread per request: {title}", [pool, per_request],
        probes.counting_threads(Client([page], 300)), [Target(against=[per_request.name])],
        also=[P99, probes.MOST_THREADS, probes.STARTED], pages=[page], weight=0.5,
        is_optional=True)


# Those with fresh servers come last or first, since they end the warm JVMs.
EXPERIMENTS = [
    Experiment(
        "resident", "Memory of the idle server", ALL, probes.resident, [Target(8, 4)], probes.PSS,
        [probes.RSS], fresh=True, most_rounds=3),
    Experiment(
        "idle", "Memory per idle connection", ALL, probes.idle_bytes(5000), [Target(512, 400)],
        probes.BYTES, fresh=True, most_rounds=2),
    idle("tls", "TLS", http2=False),
    idle("http2", "HTTP/2", http2=True),
    Experiment(
        "throughput", "A 13-byte reply, 64 connections",
        [EAGERD, Case("eagerd, scraped", recipes.eagerd_metrics,
                      probes.meanwhile(Client(), 0.5, probes.scrape)), *ALL[1:]],
        Client(), [Target(1.1, 1.3, ["nginx"]), Target(1.0, against=["h2o"]),
                   Target(0.9, against=["nginx"], case=1)], also=[*BOTH_BUSY, P99]),
    Experiment(
        "seccomp", "The same where io_uring is forbidden",
        [Case("eagerd", recipes.eagerd_without_io_uring), NGINX], Client(),
        [Target(1.0, 1.15, ["nginx"])], also=BOTH_BUSY),
    Experiment(
        "browser", "Browser's headers, 200 routes, access log",
        [Case("eagerd", partial(recipes.eagerd_routes, count=200,
                                more=f"CustomLog {recipes.ACCESS_LOG} combined")),
         Case("nginx", partial(recipes.nginx_routes, count=200))],
        probes.logged(routes_in_turn(200, *BROWSER_HEADERS)), [Target(1.0, 1.15, ["nginx"])],
        also=BOTH_BUSY, pages=[route(199)]),
    Experiment(
        "pipelined", "Pipelined by 16", [EAGERD, NGINX, H2O, GO], Client(depth=16),
        [Target(3, 5, ["nginx"])], also=BOTH_BUSY),
    Experiment(
        "latency", "One connection", [EAGERD, NGINX], Client(connections=1),
        [Target(1.4, 1.15, ["nginx"])], P50, [RATE]),
    Experiment(
        "connect", "A new connection per request", [EAGERD, NGINX], Client(closes=True),
        [Target(1.1, 0.9, ["nginx"])], CPU, [RATE, *BOTH_BUSY]),
    Experiment(
        "blocking", "A 10 ms handler on 200 threads",
        [Case("eagerd", eagerd_with(ReservedThreads=0)), *THREADED_PEERS],
        Client([sleep(10)], 400), [Target(0.9, 0.97, of=20000)], also=[P99], pages=[sleep(10)],
        sliced=False),
    Experiment(
        "blocking-cpu", "A 10 ms handler, 190 at once", [EAGERD, GO], Client([sleep(10)], 190),
        [Target(0.85, 0.5, ["Go"])], CPU, [RATE, P99], [sleep(10)], sliced=False),
    Experiment(
        "service", "Four routes on PostgreSQL", service.CASES, Client(service.MIX, sleeps=True),
        [Target(0.75, 0.5, ["Go", "Tomcat"])], CPU, [RATE, BUSY, P99], service.MIX[:4]),
    Experiment(
        "fairness", "A fast route beside a flooded one",
        [EAGERD, Case("eagerd, no flood", recipes.eagerd, fairness.FAST),
         *(case for case in THREADED_PEERS if case.name != "Jetty")],
        fairness.beside_flood, [Target(5, 1)], P99, [RATE, fairness.RUNNING, fairness.QUEUED],
        weight=1.5, sliced=False, warm_up=fairness.FAST),
    Experiment(
        "overload", "Twice the capacity offered",
        [Case(f"eagerd, {policy}", eagerd_with(MaxThreads=overload.THREADS, QueuePolicy=policy))
         for policy in ("codel", "fifo")],
        overload.overload, [Target(0.9, 0.98, of=overload.CAPACITY),
                            Target(aim=3, of=overload.SLEEP_MS, metric=P99)],
        overload.ANSWERED, [P99, overload.OFFERED, overload.SHED], [overload.PAGE], sliced=False),
    Experiment(
        "static-small", "Files of 1K to 32K", file_servers(SMALL_FILES), Client(SMALL_FILES),
        [Target(1.5, 2, ["nginx"]), Target(1.0, 1.2, CACHING_PEERS)], also=BOTH_BUSY,
        pages=SMALL_FILES[:3]),
    Experiment(
        "static-small-http2", "Files of 1K to 32K over HTTP/2",
        file_servers(SMALL_FILES, tls=True)[:3], H2load(SMALL_FILES, 8, 8, 100),
        [Target(0.8, 1.1, ["h2o"])], also=[BUSY], pages=SMALL_FILES[:3]),
    Experiment(
        "static-1m", "A file of 1 MB", file_servers([LARGE_FILE])[::2], Client([LARGE_FILE]),
        [Target(0.9, 1.1, ["nginx"])], also=BOTH_BUSY, pages=[LARGE_FILE]),
    large_file("tls", "TLS", H2load([LARGE_FILE], 16, 0, 100)),
    large_file("http2", "HTTP/2", H2load([LARGE_FILE], 4, 4, 100)),
    Experiment(
        "gzip", "A text file of 32K, compressed",
        [Case("eagerd", partial(recipes.eagerd_gzip, files=[TEXT])),
         *(Case(f"nginx, {line}", partial(recipes.nginx_static, files=[TEXT], more=f"{line};"))
           for line in ("gzip on", "gzip_static on"))],
        Client([pages.gzipped(TEXT)]),
        [Target(10, against=["nginx, gzip on"]), Target(aim=1, against=["nginx, gzip_static on"])],
        also=BOTH_BUSY, pages=[pages.gzipped(TEXT)]),
    Experiment(
        "password", "A file of 4K behind a bcrypt password",
        [Case(name, partial(recipe, files=[GUARDED_FILE])) for name, recipe in (
            ("eagerd", recipes.eagerd_password), ("nginx", recipes.nginx_password),
            ("eagerd, unguarded", recipes.eagerd_static))],
        Client([GUARDED_FILE]),
        [Target(10, against=["nginx"]), Target(aim=0.5, against=["eagerd, unguarded"])],
        also=BOTH_BUSY, pages=[GUARDED_FILE]),
    body("in", "A POST of 1 MB", pages.upload(MIB)),
    body("out", "A handler's reply of 1 MB", pages.download(MIB)),
    Experiment(
        "tls", "TLS, keep-alive", SECURE, H2load(), [Target(0.9, 1.1, ["nginx", "h2o"])],
        also=[BUSY]),
    Experiment(
        "http2", "HTTP/2 over TLS", SECURE, H2load(connections=8, streams=8, warm_up_ms=100),
        [Target(0.8, 1.1, ["h2o"])], also=[BUSY]),
    scale("connections", connections(10000, 1500), connections(1000, 300),
          peer=[nginx_connections(10000, 1500), nginx_connections(1000, 300)]),
    scale("routes", routes(2000), routes(200), route(199), sliced=True),
    scale("threads", threads(2000, 100), threads(200, 10)),
    Experiment(
        "shared", "Server and client share two CPUs",
        [*(Case(f"eagerd, IOThreads {count}", partial(recipes.eagerd, more=f"IOThreads {count}"))
           for count in (1, 2, 4)),
         Case("nginx, 1 worker", recipes.nginx),
         Case("nginx, 2 workers", partial(recipes.nginx, workers=2)),
         Case("h2o, 2 threads", partial(recipes.h2o, threads=2))],
        Client(sleeps=True),
        [Target(against=["nginx, 1 worker", "nginx, 2 workers", "h2o, 2 threads"], case=case)
         for case in range(3)], also=[BUSY], weight=0.5, shared_cpus=True, is_optional=True),
    pool_or_not("hello", "no blocking", HELLO),
    pool_or_not("sleep", "5 ms handler", sleep(5)),
    Experiment(
        "reload-alone", "A reload", RELOADING, reload.alone,
        [Target(100), Target(against=["nginx"])], reload.RELOAD, pages=(), weight=2,
        shared_cpus=True),
    Experiment(
        "reload-idle", "A reload with 10,000 idle TLS connections",
        [Case("eagerd", reload.PATIENT, reload.beside_idle(10000)),
         Case("eagerd, none", reload.PATIENT)], reload.beside_idle(0),
        [Target(1.5, against=["eagerd, none"])], reload.RELOAD, fresh=True, most_rounds=3,
        shared_cpus=True),
    Experiment(
        "burst", "A burst that fits in the queue", [growth("eager", 100), growth("lazy", 10)],
        Client(), [Target(1 / 8, against=["eagerd, Growth lazy"])], burst.LAST_ANSWER,
        [probes.MOST_THREADS], fresh=True, most_rounds=3),
    Experiment(
        "counts", "Counts per keep-alive request", [EAGERD, NGINX, H2O], counts.counts,
        [Target(against=["nginx", "h2o"])], counts.INSTRUCTIONS,
        [counts.SYSTEM_CALLS, counts.ALLOCATIONS, counts.SWITCHES], fresh=True, most_rounds=1,
        is_optional=True),
    Experiment(
        "lock", "The executor's lock, on two shared CPUs",
        [Case(f"eagerd, IOThreads {count}", partial(locks.metered, io_threads=count))
         for count in (1, 2, 4)],
        locks.busiest_lock, [], locks.HELD, [locks.HOLDS, locks.CONTENDED, locks.INTERRUPTED, RATE],
        fresh=True, most_rounds=3, shared_cpus=True, is_optional=True),
    *survey.experiments(),
]
