"""What the tests of the five providers share."""
import contextlib
import json

import pytest

from centre_servers import Consul, Etcd, ZooKeeper
from centre_standins import Apollo, NacosV1, NacosV3, Relay
from harness import pool, wait_until
from receivers import NO_PROXIES

REAL = [Etcd, ZooKeeper, Consul]
ALL = [*REAL, NacosV1, NacosV3, Apollo]
OVER_HTTP = [kind for kind in ALL if kind is not ZooKeeper]
FILE = (50, "file")  # MaxThreads, with no value from a centre


def for_each(kinds):
    return pytest.mark.parametrize("kind", [
        pytest.param(kind, id=kind.__name__, marks=[pytest.mark.extra] * (kind in REAL))
        for kind in kinds])


def threads(count):
    return f"default.MaxThreads={count}"


class Watcher:
    """A server with one ConfigCentre line."""

    def __init__(self, server, centre, options, addresses, key, secret, config=""):
        self.server, self.centre, self.key = server, centre, key or centre.key
        self.give(secret)
        if secret:
            options += " " + centre.credentials.format("file:secret")
        if centre.polling_s:
            options += f" every={centre.polling_s}s"
        if isinstance(centre, Apollo) and "app=" not in options:
            options += " app=eagerd"
        server.configure(
            f'LoadModule {centre.name} "{centre.module()}"\n'
            f"ConfigCentre {centre.name} {','.join(addresses or [centre.address()])} "
            f"{json.dumps(self.key, ensure_ascii=False)} {options}\n{config}\n"
            + pool(MaxThreads=FILE[0]))

    def give(self, secret):
        """For the connections from now on."""
        scratch = self.server.folder / "secret.new"
        scratch.write_text(f"{secret}\n")
        scratch.replace(scratch.with_suffix(""))

    def state(self):
        return self.server.status()["centres"][self.centre.name]

    def threads(self):
        setting = self.server.counters()["settings"]["MaxThreads"]
        return setting["value"], setting["source"]

    def wait(self, condition, what):
        """Returns the first state that meets the condition."""
        try:
            return wait_until(lambda: condition(state := self.state()) and state, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.state()}\n{self.server.log()}") from None

    def wait_for(self, **wanted):
        return self.wait(lambda state: wanted.items() <= state.items(), wanted)

    def wait_for_failures(self, count=1):
        """Waits for that many more, and returns the error."""
        goal = self.state()["failed"] + count
        return self.wait(lambda state: state["failed"] >= goal and not state["connected"],
                         "failures")["error"]

    def wait_for_threads(self, count):
        """None is for the file's."""
        wanted = (count, self.centre.name) if count else FILE
        self.wait(lambda _: self.threads() == wanted, f"MaxThreads {wanted}")
        return self.state()

    def check_write(self, count, **where):
        """Writes to the centre, and waits until that is in force."""
        version = self.centre.put(self.key, threads(count), **where)
        self.wait_for_threads(count)
        return self.wait_for(version=version, connected=True)

    def assert_discreet(self, *secrets):
        shown = self.server.log() + self.server.ask("status") + self.server.ask("status", "--json")
        shown += "".join(path.read_text() for path in self.server.folder.glob("run/centre-*"))
        assert not [secret for secret in secrets if secret and secret in shown]


class Stage:
    """Starts centres, relays and servers, and ends them: the servers first."""

    def __init__(self, folder, prepare, stack):
        self.folder, self.prepare, self.stack = folder, prepare, stack
        self.centres, self.watchers = [], []

    def make(self, kind, **options):
        """A centre that has not started."""
        self.centres.append(kind(self.folder / f"centre{len(self.centres)}", **options))
        return self.stack.enter_context(contextlib.closing(self.centres[-1]))

    def start(self, kind, **options):
        kind.module()
        return self.make(kind, **options).start()

    def relay(self, centre=None):
        return self.stack.enter_context(contextlib.closing(Relay(centre and centre.port)))

    def follow(self, centre, options="", addresses=(), key=None, secret=True, config=""):
        """`secret` is the right one, another, or None."""
        watcher = Watcher(self.prepare(), centre, options, addresses, key,
                          centre.secret if secret is True else secret, config)
        watcher.server.start(env=NO_PROXIES)
        self.watchers.append(watcher)
        return watcher

    def finish(self):
        """Every test also fails if a secret has been shown."""
        for watcher in self.watchers:
            if watcher.server.process.returncode is None:
                watcher.assert_discreet(*watcher.centre.secrets())
                # Connections may still come and go, which would confuse the harness's checks.
                assert watcher.server.stop() == 0, watcher.server.log()


@pytest.fixture(name="stage")
def stage_fixture(tmp_path, prepare):
    with contextlib.ExitStack() as stack:
        yield (stage := Stage(tmp_path, prepare, stack))
        stage.finish()
