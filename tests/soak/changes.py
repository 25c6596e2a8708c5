"""What is done to the server while it is under load. Each change asserts its own result."""
import json
import random
import re
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accounts import Change, History, Outcome
from certificates import signed
from deploys import FAULTY, put_faulty, refused
from harness import Server, at, compile_module, is_alive, pool, wait_until
from senders import PATTERN, Load

SLOW_THREADS = 3
IN_PLACE = {"bad_deploy": 1, "reopen": 1, "set": 2, "reset": 1}
REPLACING = IN_PLACE | {"reload": 5, "rollback": 2, "renew": 1, "crash": 3, "crash_in_reload": 1}
FIXED = f"""
LoadModule soak mod_soak.so
SoakLedger ledger
SoakPattern pattern
CustomLog access.log "%P %s %r"
CrashDrainTimeout 15s
KeepAliveTimeout 1h
{at("/", "SetHandler soak")}
{at("/slow", "Executor slow")}
{pool(MaxThreads=16, MaxQueueSize=1000)}
{pool("slow", MaxThreads=SLOW_THREADS, MaxQueueSize=1000)}
"""
CRASH_LINES = (r'\[core:crit\] .*\[route /slow/crash\] module "soak" '
               r"(crashed with SIGSEGV \(address 0x0\)|crashed with SIGABRT|called exit\(3\))")


class Changes:
    def __init__(self, server: Server, load: Load, seed: int, gap_s: float, faults: list[str]):
        self.server, self.load, self.gap_s, self.faults = server, load, gap_s, faults
        self.random = random.Random(seed)
        self.loop_count = 1 + seed % 3  # changing it would replace the front
        self.history, self.done = History(), Counter()
        self.builds = {name: compile_module(server.folder / f"build-{name}.so",
                                            Path(__file__).with_name("mod_soak.c"),
                                            f'-DBUILD="{name}"', level)
                       for name, level in (("a", "-O0"), ("b", "-O2"))}
        self.build, self.edition = "a", 0  # of the files
        self.serving = self.previous = ""
        self.slow_threads = SLOW_THREADS
        (server.folder / "pattern").write_bytes(PATTERN)

    def write_files(self, more: str = "") -> str:
        """Returns the name that responses will give this deploy."""
        shutil.copyfile(self.builds[self.build], self.server.folder / "mod_soak.so")
        self.server.configure(
            f"Listen 127.0.0.1:{self.load.ports['tls']} https\n{FIXED}"
            f"SoakEdition {self.edition}\nSoakFaults {','.join(self.faults) or 'none'}\n"
            f"IOThreads {self.loop_count}\n"
            f"{signed(edition=1 + self.edition % 2).lines()}{more}", probe=False)
        return f"{self.build}-{self.edition}"

    def start(self) -> None:
        self.serving = self.write_files()
        self.history.deploys.append(Change(0, 0, self.serving))
        self.server.start()

    def deploy(self, command: str, name: str) -> None:
        change = Change(time.monotonic(), deploy=name)
        self.history.deploys.append(change)
        self.server.ask(command)
        change.ended = time.monotonic()
        if name != self.serving:
            self.previous, self.serving = self.serving, name

    # ---- The changes ----

    def reload(self) -> None:
        """Changes the config, the module or both, so the deploy differs from the serving one."""
        while True:
            luck = self.random.randrange(3)
            self.edition += luck != 0
            self.build = self.build if luck == 1 else "ab"[self.build == "a"]
            if (name := self.write_files()) != self.serving:
                return self.deploy("reload", name)

    def rollback(self) -> None:
        if not self.previous:
            self.reload()
        self.deploy("rollback", self.previous)

    def renew(self) -> None:
        self.deploy("renew", self.serving)

    def reopen(self) -> None:
        log = self.server.folder / "access.log"
        log.rename(log.with_suffix(".old"))
        self.server.ask("reopen")
        assert log.exists(), "reopen has made no new access log"

    def bad_deploy(self) -> None:
        before = self.server.status()["pid"]
        how = self.random.choice(["directive", "truncated", "key", "error", "segv"])
        self.edition += 1
        self.write_files({"directive": "Unknown\n", "error": FAULTY, "segv": FAULTY}.get(how, ""))
        if how == "truncated":
            (self.server.folder / "mod_soak.so").write_bytes(self.builds["a"].read_bytes()[:5000])
        elif how == "key":
            config = self.server.config
            config.write_text(re.sub(r"(SSLCertificateKeyFile) .*", rf"\1 {signed(edition=3).key}",
                                     config.read_text()))
        elif how != "directive":
            put_faulty(self.server, "init", how)
        refused(self.server, "reload")
        assert self.server.status()["pid"] == before, f"a bad deploy ({how}) has had an effect"

    def set(self) -> None:
        self.slow_threads = self.random.choice([1, 2, 8])
        self.server.ask("set", "slow", f"MaxThreads={self.slow_threads}")
        self.server.ask("set", "default", f"MaxThreads={self.random.choice([4, 8, 32])}",
                        f"Growth={self.random.choice(['eager', 'eager', 'lazy'])}")

    def reset(self) -> None:
        self.slow_threads = SLOW_THREADS
        self.server.ask("reset", "slow")
        self.server.ask("reset", "default")

    def crash(self, protocol: str = "") -> None:
        """Returns once the crashed process has gone and its replacement serves."""
        change = Change(time.monotonic())
        self.history.crashes.append(change)
        request = self.load.send_one("slow/crash", protocol or self.pick_protocol())
        assert request.outcome is Outcome.CRASHED, f"it should have crashed: {request}"
        pid = self.process_that_ran(request.id)
        wait_until(lambda: not is_alive(pid), "the crashed process ending")
        wait_until(self.is_serving, "the respawn")
        change.ended = time.monotonic()

    def crash_in_reload(self) -> None:
        protocol, delay_s = self.pick_protocol(), self.random.random() / 20
        with ThreadPoolExecutor(1) as other:
            reload = other.submit(self.reload)
            time.sleep(delay_s)
            self.crash(protocol)
            reload.result()

    def pick_protocol(self) -> str:
        return self.random.choice(list(self.load.ports))

    def process_that_ran(self, number: int) -> int:
        ledger = (self.server.folder / "ledger").read_text()
        return int(re.search(rf"^run (\d+) {number}$", ledger, re.MULTILINE)[1])

    def is_serving(self) -> bool:
        return json.loads(self.server.control("status", "--json").stdout)["state"] == "serving"

    # ---- The schedule ----

    def plan(self, seconds: float, weights: dict[str, int]) -> list[tuple[float, str]]:
        """Dealt from shuffled decks, so that a short run has most kinds too."""
        names: list[str] = []
        count = max(round(seconds / self.gap_s), 3)
        while len(names) < count:
            names += self.random.sample(list(Counter(weights).elements()), sum(weights.values()))
        return list(zip(sorted(self.random.random() * seconds for _ in range(count)), names))

    def run_for(self, seconds: float, weights: dict[str, int]) -> None:
        began = time.monotonic()
        for due_s, name in self.plan(seconds, weights):
            time.sleep(max(began + due_s - time.monotonic(), 0))
            with self.load.surging():
                time.sleep(self.random.random() / 30)
                getattr(self, name)()
            self.done[name] += 1
            setting = self.server.counters("slow")["settings"]["MaxThreads"]
            assert setting["value"] == self.slow_threads, f"after {name}, MaxThreads is {setting}"
        time.sleep(max(began + seconds - time.monotonic(), 0))
