"""Config for the status module, and a strict reader of its metrics."""
import json
import re

from certificates import signed
from harness import BUNDLED_MODULES, at, compile_module, pool, wait_until
from shelf import SHELF, Shelf

LOAD_STATUS = f'LoadModule status "{BUNDLED_MODULES}/mod_status.so"\n'
STATUS = LOAD_STATUS + at("/server", "SetHandler status")
CREW = (f'LoadModule crew "{BUNDLED_MODULES}/mod_crew.so"\n' + pool("crew")
        + at("/chores", "SetHandler crew"))

PAGER = """
#include <eagerd_hooks.h>
static int page(eg_message *message, const eg_options *options) { return 0; }
static const eg_notifier notifiers[] = {{.type = "pager", .send = page}, {0}};
EG_MODULE(pager, .notifiers = notifiers);
"""

LABEL = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'
SAMPLE = re.compile(rf"(?P<name>\w+)(?:{{(?P<labels>{LABEL}(?:,{LABEL})*)}})? "
                    r"(?P<value>\d+(?:\.\d+)?)")


class Metrics:
    """One scrape. It fails on a malformed line, a repeated series or a scattered family."""

    def __init__(self, text):
        self.text = text
        self.types = {}
        self.samples = {}
        assert text.endswith("\n")
        for line in text.splitlines():
            if line.startswith("# TYPE "):
                family, kind = line.split()[2:]
                assert family not in self.types, line
                self.types[family] = kind
            elif not line.startswith("# HELP "):
                sample = SAMPLE.fullmatch(line)
                assert sample and sample["name"].startswith(family), line
                labels = frozenset((name, json.loads(f'"{value}"', strict=False))
                                   for name, value in re.findall(LABEL, sample["labels"] or ""))
                assert (sample["name"], labels) not in self.samples, line
                self.samples[sample["name"], labels] = float(sample["value"])

    def __call__(self, name, **labels):
        """The value of exactly that series, or None."""
        return self.samples.get((name, frozenset(labels.items())))

    def series(self, name, **having):
        """The labels and the value of each series that has those labels."""
        return [(dict(labels), value) for (found, labels), value in self.samples.items()
                if found == name and having.items() <= labels]

    def names(self, **having):
        return {name for name, labels in self.samples if having.items() <= labels}


def scrape(client):
    """`client` is a Server or a Client."""
    response = client.request("/server/metrics")
    assert response.status == 200, response
    return Metrics(response.text)


def saturate(server, threads, queue):
    """Fills the default executor, which has those limits, and returns the waiting clients."""
    clients = server.hold(threads + queue)
    server.gate.wait(threads)
    server.wait_for(active=threads, queued=queue)
    assert server.request("/hold").status == 503
    return clients


def start_with_every_metric(prepare, config=""):
    server = prepare()
    shelf = Shelf(server.folder / "shelf")
    shelf.put("admin.MaxQueueSize=99")
    broken = Shelf(server.folder / "broken")
    broken.behave("fail")
    server.configure(f"{STATUS}{CREW}LoadModule pager mod_pager.so\nNotify night pager\n{SHELF}"
                     f"ConfigCentre shelf {broken.folder},{shelf.folder} pools\n"
                     f"Listen unix:secure https\n{signed().lines()}{config}")
    compile_module(server.folder / "mod_pager.so", PAGER)
    server.start()
    assert server.request("/").status == 200
    server.ask("alarm-test")
    wait_until(lambda: server.status()["centres"]["shelf"]["applied"])
    return server
