"""The experiments, in running order. docs/reference/performance.md has the method of each."""
from collections.abc import Sequence
from functools import partial

import burst
import counts
import fairness
import locks
import overload
import probes
import recipes
import reload
from experiment import Case, Experiment, Target
from figures import BUSY, CPU, P50, P99, RATE
from load import H2load, Wrk
from recipes import HELLO, PEERS, Page, eagerd_with, route, sleep

EAGERD = Case("eagerd", recipes.eagerd)
NGINX, H2O, *BLOCKING_PEERS = (Case(name, peer.recipe) for name, peer in PEERS.items())
ALL = [EAGERD, NGINX, H2O, *BLOCKING_PEERS]
SECURE = [Case("eagerd", recipes.eagerd_tls), Case("nginx", recipes.nginx_tls),
          Case("h2o", recipes.h2o_tls)]
RELOADING = [Case("eagerd", reload.sample_config), NGINX]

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


def static(name: str, size: int, title: str) -> Experiment:
    page = recipes.file(size)
    return Experiment(
        f"static-{name}", f"A static file of {title}",
        [Case("eagerd", partial(recipes.eagerd_static, page=page)),
         Case("nginx", partial(recipes.nginx_static, page=page))],
        Wrk(page.path), [Target(0.9, 1.1, ["nginx"])], also=[BUSY], page=page)


def scale(name: str, large: Case, small: Case, page: Page = HELLO,
          sliced: bool = False, peer: Sequence[Case] = ()) -> Experiment:
    """A `peer` is a large and a small case too, whose ratio is only shown."""
    shown = [Target(against=[peer[1].name], case=2)] if peer else []
    return Experiment(
        f"scale-{name}", f"Ten times the {name}", [large, small, *peer], Wrk(),
        [Target(1.5, 1.1, [small.name]), *shown], CPU, [RATE, probes.SLEEPERS], page, sliced=sliced)


def connections(count: int, warm_up_ms: int) -> Case:
    return Case(f"eagerd, {count:,} connections", recipes.eagerd,
                probes.none_refused(probes.busy_connections(count, warm_up_ms)))


def nginx_connections(count: int, warm_up_ms: int) -> Case:
    return Case(f"nginx, {count:,} connections", partial(recipes.nginx, connections=16384),
                probes.busy_connections(count, warm_up_ms))


def routes(count: int) -> Case:
    return Case(f"eagerd, {count:,} routes", partial(recipes.eagerd_routes, count=count),
                Wrk(route(0).path, routes=count))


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
        probes.counting_threads(Wrk(page.path, 300)), [Target(against=[per_request.name])],
        also=[P99, probes.MOST_THREADS, probes.STARTED], page=page, weight=0.5)


# Those with fresh servers come last or first, since they end the warm JVMs.
EXPERIMENTS = [
    Experiment(
        "resident", "Memory of the idle server", ALL, probes.resident, [Target(8, 4)], probes.PSS,
        [probes.RSS], fresh=True, most_rounds=3),
    Experiment(
        "idle", "Memory per idle connection", ALL, probes.idle_bytes, [Target(512, 400)],
        probes.BYTES, fresh=True, most_rounds=3),
    Experiment(
        "throughput", "A 13-byte reply, 64 connections",
        [EAGERD, Case("eagerd, scraped", recipes.eagerd_metrics,
                      probes.meanwhile(Wrk(), 0.5, probes.scrape)), *ALL[1:]],
        Wrk(), [Target(1.0, 1.15, ["nginx", "h2o"]), Target(0.9, against=["nginx"], case=1)],
        also=[BUSY, P99], weight=2.5),
    Experiment(
        "browser", "Browser's headers, 200 routes, access log",
        [Case("eagerd", partial(recipes.eagerd_routes, count=200, log=True)),
         Case("nginx", partial(recipes.nginx_routes, count=200))],
        probes.logged(Wrk(route(0).path, headers=BROWSER_HEADERS, routes=200)),
        [Target(1.0, 1.15, ["nginx"])], also=[BUSY], page=route(199)),
    Experiment(
        "pipelined", "Pipelined by 16", ALL, Wrk(depth=16), [Target(1.0, 3, ["nginx"])],
        also=[BUSY]),
    Experiment(
        "latency", "One connection", [EAGERD, NGINX], Wrk(connections=1),
        [Target(1.4, 1.15, ["nginx"])], P50, [RATE]),
    Experiment(
        "connect", "A new connection per request", [EAGERD, NGINX],
        Wrk(headers=("Connection: close",)), [Target(1.3, 1.0, ["nginx"])], CPU, [RATE]),
    Experiment(
        "blocking", "A 10 ms handler on 200 threads",
        [Case("eagerd", eagerd_with(ReservedThreads=0)), *BLOCKING_PEERS],
        Wrk(sleep(10).path, 400), [Target(0.9, 0.97, of=20000)], also=[P99], page=sleep(10),
        weight=2, sliced=False),
    Experiment(
        "fairness", "A fast route beside a flooded one",
        [EAGERD, Case("eagerd, no flood", recipes.eagerd, fairness.FAST),
         Case("eagerd, ReservedThreads 0", eagerd_with(ReservedThreads=0)), *BLOCKING_PEERS],
        fairness.beside_flood, [Target(5, 1)], P99, [RATE, fairness.RUNNING, fairness.QUEUED],
        weight=2, sliced=False, warm_up=fairness.FAST),
    Experiment(
        "overload", "Twice the capacity offered",
        [Case(f"eagerd, {policy}", eagerd_with(MaxThreads=overload.THREADS, QueuePolicy=policy))
         for policy in ("codel", "fifo")],
        overload.overload, [Target(0.9, 0.98, of=overload.CAPACITY),
                            Target(aim=3, of=overload.SLEEP_MS, metric=P99)],
        overload.ANSWERED, [P99, overload.OFFERED, overload.SHED], overload.PAGE, sliced=False),
    static("4k", 4096, "4 KB"),
    static("1m", 2**20, "1 MB"),
    Experiment(
        "tls", "TLS, keep-alive", SECURE, H2load(), [Target(0.9, 1.1, ["nginx", "h2o"])],
        also=[BUSY]),
    Experiment(
        "http2", "HTTP/2 over TLS", SECURE, H2load(connections=8, streams=8, warm_up_ms=100),
        [Target(0.9, 1.1, ["nginx", "h2o"])], also=[BUSY]),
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
        Wrk(), [Target(against=["nginx, 1 worker", "nginx, 2 workers", "h2o, 2 threads"], case=case)
                for case in range(3)], also=[BUSY], weight=0.5, shared_cpus=True),
    pool_or_not("hello", "no blocking", HELLO),
    pool_or_not("sleep", "5 ms handler", sleep(5)),
    Experiment(
        "reload-alone", "A reload", RELOADING, reload.alone,
        [Target(100), Target(against=["nginx"])], reload.RELOAD, page=None, weight=2,
        shared_cpus=True),
    Experiment(
        "reload-idle", "A reload with 10,000 idle TLS connections",
        [Case("eagerd", reload.PATIENT, reload.beside_idle(10000)),
         Case("eagerd, none", reload.PATIENT)], reload.beside_idle(0),
        [Target(1.5, against=["eagerd, none"])], reload.RELOAD, fresh=True, most_rounds=3,
        shared_cpus=True),
    Experiment(
        "burst", "A burst that fits in the queue", [growth("eager", 100), growth("lazy", 10)],
        Wrk(), [Target(1 / 8, against=["eagerd, Growth lazy"])], burst.LAST_ANSWER,
        [probes.MOST_THREADS], fresh=True, most_rounds=3),
    Experiment(
        "counts", "Counts per keep-alive request", [EAGERD, NGINX, H2O], counts.counts,
        [Target(against=["nginx", "h2o"])], counts.INSTRUCTIONS,
        [counts.SYSTEM_CALLS, counts.ALLOCATIONS, counts.SWITCHES], fresh=True, most_rounds=1),
    Experiment(
        "lock", "The executor's lock, on two shared CPUs",
        [Case(f"eagerd, IOThreads {count}", partial(locks.metered, io_threads=count))
         for count in (1, 2, 4)],
        locks.busiest_lock, [], locks.HELD, [locks.HOLDS, locks.CONTENDED, locks.INTERRUPTED, RATE],
        fresh=True, most_rounds=3, shared_cpus=True),
]
