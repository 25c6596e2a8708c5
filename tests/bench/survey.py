"""Times every feature briefly, with a small and a large input, over each protocol. Nothing here
has a target: it is for finding the next slow corner."""
import html
import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import pages
import recipes
import reload
import service
from experiment import Case, Experiment, Target
from figures import BUSY, CPU, RATE, Metric, Sample
from load import Client, H2load, Load, client, throughput
from pages import HELLO, MIB, TEXT, Page
from server import Server, running
from setting import Setting

BRIEF = 0.25  # the weight of a round
LISTENERS, EVENTS = 300, 100
PROSE = "It's a <b>\"quiet\"</b> harbour & a long day, with nothing much to do but watch boats. "
PER_EVENT, START = Metric("CPU µs/event", 2), Metric("ms", 1)

# By a case's name, a recipe that also takes `tls`. The first is compared with the second.
Servers = dict[str, Callable[..., list[str]]]


# ---- Inputs ----

def stream(count: int, size: int) -> Page:
    return Page(f"/stream?count={count}&size={size}", b"x" * count * size)


def events(count: int) -> Page:
    return Page(f"/events?count={count}", b"data: tick\n\n" * count)


def form(count: int, repeats: int) -> Page:
    return Page("/form", str(count * repeats * len(PROSE)).encode(),
                ("Content-Type: application/x-www-form-urlencoded",),
                urlencode([("item", PROSE * repeats)] * count).encode())


def multipart(size: int) -> Page:
    line = b"------FormBoundary7MA4YWxkTrZu0gW"
    part = line + b'\r\nContent-Disposition: form-data; name="%s\r\n\r\n%s\r\n'
    return Page("/upload", str(size).encode(),
                (f"Content-Type: multipart/form-data; boundary={line[2:].decode()}",),
                part % (b'title"', b"A file")
                + part % (b'file"; filename="a.bin"', pages.file(size).body) + line + b"--\r\n")


def json_echo(count: int) -> Page:
    """The keys are in order, since Go sorts them."""
    items = [{"id": number, "tags": ["new", "sale"], "text": "A quiet harbour, and a long day"}
             for number in range(count)]
    text = json.dumps({"items": items, "version": 1}, separators=(",", ":")).encode()
    return Page("/json", text, ("Content-Type: application/json",), text)


def escape(repeats: int) -> Page:
    return Page("/escape", html.escape(PROSE).replace("&#x27;", "&#39;").encode() * repeats,
                ("Content-Type: text/plain",), PROSE.encode() * repeats)


def part_of(page: Page, size: int) -> Page:
    return Page(page.path, page.body[1000:1000 + size], (f"Range: bytes=1000-{999 + size}",),
                status=206)


# ---- Servers ----

WORK: Servers = {"eagerd": recipes.eagerd_work, "Go": recipes.go}


def with_files(page: Page, ours: Callable[..., list[str]] = recipes.eagerd_static,
               theirs: Callable[..., list[str]] = recipes.nginx_static) -> Servers:
    return {"eagerd": partial(ours, files=[page]), "nginx": partial(theirs, files=[page])}


def filtered(setting: Setting, folder: Path, port: int, tls: bool) -> list[str]:
    modules = recipes.load_module(setting, "token") + recipes.load_module(setting, "headers")
    return recipes.eagerd_work(setting, folder, port, tls, modules,
                               "Filter token\nToken secret\nHeader set X-Frame-Options DENY")


def compressing(setting: Setting, folder: Path, port: int, tls: bool) -> list[str]:
    return recipes.eagerd_work(setting, folder, port, tls, recipes.load_module(setting, "deflate"),
                               "SetOutputFilter DEFLATE")


def with_hosts(count: int) -> Servers:
    names = [f"host{number}.example" for number in range(count)]
    return {"eagerd": partial(recipes.eagerd, more="".join(
                f"<VirtualHost *>\nServerName {name}\n</VirtualHost>\n" for name in names)),
            "nginx": partial(recipes.nginx, hosts=names)}


def with_room(setting: Setting, folder: Path, port: int, tls: bool) -> list[str]:
    return recipes.eagerd(setting, folder, port, recipes.mount(setting, "events", "/room"), tls=tls)


def with_metrics(setting: Setting, folder: Path, port: int, tls: bool, routes: int) -> list[str]:
    return recipes.eagerd_routes(setting, folder, port, routes, tls=tls,
                                 more=recipes.mount(setting, "status", "/server-status"))


# ---- Loads ----

def handshakes(option: str, mark: str) -> Load:
    """s_time prints a mark for each connection, which tells whether it was resumed."""
    def measure(server: Server, _seconds: float) -> Sample:
        cpu_used_s, began = server.stopwatch(), time.monotonic()
        with client(server, 2, "openssl", "s_time", "-connect", f"127.0.0.1:{server.port}", option,
                    "-time", "1", "-www", HELLO.path) as process:
            report, _ = process.communicate()
        if not (marks := "".join(re.findall(r"(?m)^[*r]+$", report))):
            raise server.fault(f"gave s_time no result:\n{report}")
        return throughput(len(marks), len(marks) / (time.monotonic() - began), cpu_used_s(),
                          len(marks) - marks.count(mark))
    return measure


def fan_out(protocol: str) -> Load:
    def measure(server: Server, _seconds: float) -> Sample:
        def post(text: str) -> bool:
            return server.get("/room/", urlencode({"text": text})) == b"sent to %d\n" % LISTENERS

        with server.idle_connections(LISTENERS, Page("/room/stream", b""),
                                     protocol == "http2") as listeners:
            server.wait_for(lambda: post("ready"), f"did not reach {LISTENERS} listeners")
            cpu_used_s = server.stopwatch()
            for number in range(EVENTS):
                post(f"event {number}.")
            for listener in listeners:
                heard = b""
                while b"event %d." % (EVENTS - 1) not in heard:
                    if not (more := listener.recv(65536)):
                        raise server.fault("has closed a listener's connection")
                    heard += more
            return {PER_EVENT: cpu_used_s() * 1e6 / (LISTENERS * EVENTS)}
    return measure


def scrapes(routes: int) -> Load:
    """Of a server whose routes have all been used."""
    def measure(server: Server, seconds: float) -> Sample:
        H2load([pages.route(number) for number in range(routes)], 1).send(server, routes)
        return H2load([Page(recipes.METRICS_PATH, b"")], 1, warm_up_ms=50)(server, 4 * seconds)
    return measure


def start(model: Server, _seconds: float) -> Sample:
    began = time.monotonic()
    with running(model.name, model.recipe, model.setting) as server:
        server.get(HELLO.path)
        return {START: (time.monotonic() - began) * 1000}


# ---- Experiments ----

def brief(name: str, servers: Servers, load: Load, checked: Sequence[Page] = (HELLO,),
          metric: Metric = CPU, tls: bool = False, fresh: bool = False) -> Experiment:
    cases = [Case(who, partial(recipe, tls=tls)) for who, recipe in servers.items()]
    return Experiment(f"survey-{name}", "Part of the survey", cases, load,
                      [Target(against=[case.name]) for case in cases[1:]], metric, [RATE, BUSY],
                      checked, weight=BRIEF, fresh=fresh, most_rounds=3, is_optional=True)


def over_each_protocol(name: str, servers: Servers, page: Page) -> Iterator[Experiment]:
    loads: dict[str, Load] = {"http1": Client([page], 16), "tls": H2load([page], 16, 0, 100),
                              "http2": H2load([page], 4, 4, 100)}
    for protocol, load in loads.items():
        yield brief(f"{name}-{protocol}", servers, load, [page], tls=protocol != "http1")


SMALL, LARGE = pages.file(2048), pages.file(8 * MIB)
LONG_TEXT = Page("/long.html", TEXT.body * 8)
GZIP = {"ours": recipes.eagerd_gzip, "theirs": partial(recipes.nginx_static, more="gzip on;")}
FILTERS: Servers = {"eagerd": filtered, "eagerd, without": recipes.eagerd_work}
TOKEN = "Authorization: Bearer secret"

# By feature: the servers and the request with a small input, and with a large one.
FEATURES: dict[str, list[tuple[Servers, Page]]] = {
    "upload": [(WORK, pages.upload(size)) for size in (2048, 200_000)],
    "download": [(WORK, pages.download(size)) for size in (2048, 200_000)],
    "read": [(WORK, pages.upload(size, "/read")) for size in (2048, 4 * MIB)],
    "stream": [(WORK, stream(20, 100)), (WORK, stream(256, 16384))],
    "events": [(WORK, events(count)) for count in (3, 1000)],
    "form": [(WORK, form(5, 1)), (WORK, form(500, 10))],
    "multipart": [(WORK, multipart(size)) for size in (2048, 4 * MIB)],
    "json": [(WORK, json_echo(count)) for count in (2, 2000)],
    "escape": [(WORK, escape(repeats)) for repeats in (2, 500)],
    "file": [(with_files(page), page) for page in (SMALL, LARGE)],
    "range": [(with_files(LARGE), part_of(LARGE, size)) for size in (2048, MIB)],
    "gzip": [(with_files(page, **GZIP), pages.gzipped(page))
             for page in (Page("/short.html", TEXT.body[:2048]), LONG_TEXT)],
    "deflate": [({"eagerd": compressing}, pages.gzipped(escape(repeats))) for repeats in (20, 500)],
    "password": [(with_files(page, recipes.eagerd_password, recipes.nginx_password),
                  pages.with_password(page)) for page in (SMALL, pages.file(MIB))],
    "filter": [(FILTERS, pages.download(size).with_headers(TOKEN)) for size in (13, 200_000)],
    "hosts": [(with_hosts(count), HELLO.with_headers(f"Host: host{count - 1}.example"))
              for count in (2, 2000)],
}


def experiments() -> Iterator[Experiment]:
    for feature, inputs in FEATURES.items():
        for size, (servers, page) in zip(("small", "large"), inputs):
            yield from over_each_protocol(f"{feature}-{size}", servers, page)
    for protocol in ("http1", "tls", "http2"):
        yield brief(f"fanout-{protocol}", {"eagerd": with_room, "Go": recipes.go},
                    fan_out(protocol), metric=PER_EVENT, tls=protocol != "http1", fresh=True)
    for name, option, mark in (("full", "-new", "*"), ("resumed", "-reuse", "r")):
        yield brief(f"handshake-{name}", {"eagerd": recipes.eagerd, "nginx": recipes.nginx},
                    handshakes(option, mark), tls=True, fresh=True)
    for size, count in (("small", 2), ("large", 2000)):
        yield brief(f"metrics-{size}", {"eagerd": partial(with_metrics, routes=count)},
                    scrapes(count), [pages.route(0)], fresh=True)
        yield brief(f"start-{size}", with_hosts(count), start, metric=START, fresh=True)
        yield brief(f"reload-{size}", with_hosts(count), reload.alone, metric=reload.RELOAD)
    for route, asked in service.ROUTES.items():
        yield Experiment(
            f"survey-service-{route}", "One route of the service", service.CASES,
            Client(asked, sleeps=True), [Target(against=["Go", "Tomcat"])], CPU, [RATE, BUSY],
            asked[:1], most_rounds=3, is_optional=True)
