"""The fixtures of the wire tests."""
import contextlib
import os
import resource

import pytest

from browser import Browser
from deploys import FAULTY, SWAPPED, Runs, allow_crashes, put_faulty, put_probe
from harness import Server
from installation import Installation
from recorders import Recorder
from shelf import Shelf


def pytest_configure(config):
    config.addinivalue_line("markers", "extra: needs a browser or another server (check --all)")
    config.addinivalue_line("markers", "over: the protocols that it runs on; by default, http1")
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def pytest_generate_tests(metafunc):
    over = metafunc.definition.get_closest_marker("over")
    if over and "protocol" in metafunc.fixturenames:
        metafunc.parametrize("protocol", over.args)


def pytest_collection_modifyitems(config, items):
    if not os.environ.get("EAGERD_CHECK_ALL"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("extra")])
        items[:] = [item for item in items if not item.get_closest_marker("extra")]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Shared, so no test may change it."""
    return Installation(tmp_path_factory.mktemp("installed"))


@pytest.fixture
def protocol():
    return "http1"


@pytest.fixture
def prepare(tmp_path, protocol):
    """prepare(config) gives a Server that has not started. It is checked and ended afterwards."""
    servers = []
    with contextlib.ExitStack() as stack:
        def make(config="", probe=True):
            servers.append(Server(tmp_path / f"server{len(servers)}", config, probe, protocol))
            stack.callback(servers[-1].finish)
            return servers[-1]
        yield make


@pytest.fixture
def serve(prepare):
    """serve(config) gives a running Server."""
    return lambda config="", probe=True, **options: prepare(config, probe).start(**options)


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def recorder(tmp_path):
    return Recorder(tmp_path / "recorder")


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "shelf")


@pytest.fixture
def browser(prepare, tmp_path):
    """Chromium, for a test marked extra. It ends before the servers are checked for leftovers."""
    with contextlib.closing(Browser(tmp_path / "chromium")) as browser:
        yield browser.start()


@pytest.fixture
def deploy(prepare):
    """deploy(config) gives a running Server with files of its own: the probe's v1, and faulty."""
    def start(config="", faulty=(), **options):
        server = prepare(SWAPPED + FAULTY + config, probe=False)
        server.reconfigure = lambda config: server.configure(SWAPPED + FAULTY + config, False)
        put_probe(server, "v1")
        put_faulty(server, *faulty)
        return server.start(**options)
    return start


@pytest.fixture
def crashing(deploy):
    """As `deploy`, for a server that may log crashes."""
    def start(*arguments, **options):
        server = deploy(*arguments, **options)
        allow_crashes(server)
        return server
    return start


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "runs")
